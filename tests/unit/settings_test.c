#include "base/parse.h"
#include "os/memory.h"
#include "sandbox.h"
#include "settings/settings.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

Test(parse, sizes_as_people_type_them)
{
    static const char *const texts[] = { "512M",   "512m",  "512MB",     "512MiB",     "512 M",
                                         "0.5G",   ".5gb",  " 512 mib ", "524288K",    "512Mi",
                                         "512.0M", "0512M", "536870912", "536870912 B" };

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        size_t bytes = 0;

        cr_assert(tinge_parse_size(texts[i], tinge_machine_memory_bytes, &bytes), "%s", texts[i]);
        cr_assert_eq(bytes, 512 * TINGE_MIB, "%s", texts[i]);
    }
}

Test(parse, percentage_is_of_usable_memory)
{
    size_t bytes;

    cr_assert(tinge_parse_size("12.5 %", tinge_machine_memory_bytes, &bytes));
    cr_assert_eq(bytes, tinge_machine_read("").memory_bytes / 8);
}

Test(parse, nonsense_is_no_size)
{
    static const char *const texts[] = { "",     " ",    "M",         ".",
                                         "-1M",  "1.5",  "1,5G",      "1e9",
                                         "12X",  "1MBs", "1 2M",      "1.2.3G",
                                         "101%", "0x10", "16777216T", "18446744073709551616" };

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        size_t bytes = 7;

        cr_assert(!tinge_parse_size(texts[i], tinge_machine_memory_bytes, &bytes) && bytes == 7,
                  "%s", texts[i]);
    }
}

Test(parse, switches_and_counts)
{
    static const char *const words[] = { "OFF", "On", "0", " 1 ", "False", "TRUE", "no", "yEs" };
    uint64_t count;
    bool on;

    for (size_t i = 0; i < COUNT_OF(words); i++)
        cr_assert(tinge_parse_switch(words[i], &on) && on == i % 2, "%s", words[i]);
    cr_assert_not(tinge_parse_switch("", &on) || tinge_parse_switch("2", &on) ||
                  tinge_parse_switch("only", &on));

    cr_assert(tinge_parse_count("18446744073709551615", &count) && count == UINT64_MAX);
    cr_assert(tinge_parse_count("0xfF", &count) && count == 255);
    cr_assert(tinge_parse_count(" 010 ", &count) && count == 10);
    cr_assert_not(tinge_parse_count("18446744073709551616", &count) ||
                  tinge_parse_count("-1", &count) || tinge_parse_count("0x", &count) ||
                  tinge_parse_count("3 cores", &count) || tinge_parse_count("", &count));
}

Test(parse, random_text_that_is_accepted_agrees_with_strtod)
{
    static const char alphabet[] = "0123456789..  kKmMgGiBb-+x";
    uint64_t seed = 1;
    size_t accepted = 0;

    for (unsigned round = 0; round < 200000; round++) {
        char text[12] = { 0 }, *unit;
        size_t bytes;

        for (size_t i = random_below(&seed, sizeof text); i--;)
            text[i] = alphabet[random_below(&seed, sizeof alphabet - 1)];
        if (!tinge_parse_size(text, tinge_machine_memory_bytes, &bytes))
            continue;

        long double expected = strtold(text, &unit);
        expected *= strpbrk(unit, "kK") ? 0x1p10 : strpbrk(unit, "mM") ? 0x1p20 : 1;
        expected *= strpbrk(unit, "gG") ? 0x1p30 : 1;
        if (bytes != (size_t)expected)
            cr_assert_fail("\"%s\" gave %zu", text, bytes);
        accepted++;
    }
    cr_assert_gt(accepted, 10000);
}

static tinge_settings settings;

static void settings_setup(void)
{
    clearenv();
    capture_stderr();
    tinge_settings_default(&settings);
}

TestSuite(settings, .init = settings_setup);

Test(settings, defaults_follow_the_machine)
{
    tinge_settings_fill(&settings, &(tinge_machine){ .memory_bytes = 8 * TINGE_GIB, .cpus = 6 });
    cr_assert(settings.max_heap_bytes == 6 * TINGE_GIB && settings.max_heap_is_default);
    cr_assert(settings.soft_max_heap_bytes == 4 * TINGE_GIB && settings.workers == 6);
    cr_assert(settings.generational && settings.write_tracking && !settings.log);
}

Test(settings, defaults_stay_within_the_limits)
{
    tinge_settings tiny = settings;

    tinge_settings_fill(&settings,
                        &(tinge_machine){ .memory_bytes = 4096 * TINGE_GIB, .cpus = 256 });
    cr_assert(settings.max_heap_bytes == TINGE_MAX_HEAP_BYTES && settings.workers == 16);
    tinge_settings_fill(&tiny, &(tinge_machine){ .memory_bytes = 6 * TINGE_MIB, .cpus = 1 });
    cr_assert_eq(tiny.max_heap_bytes, TINGE_MIN_HEAP_BYTES);
}

Test(settings, environment_overrides_options)
{
    settings.max_heap_bytes = TINGE_GIB;
    settings.workers = 3;
    setenv("TINGE_MAX_HEAP", "64 MiB", 1);
    setenv("TINGE_WORKERS", "", 1);
    setenv("TINGE_GENERATIONAL", "Off", 1);
    setenv("TINGE_COLLECT_EVERY", "1m", 1);
    setenv("TINGE_RECLAIM", "Both", 1);
    setenv("TINGE_CHAOS", "77", 1);
    setenv("TINGE_STATS", "a b.json", 1);

    cr_assert(tinge_settings_resolve(&settings));
    cr_assert(settings.max_heap_bytes == 64 * TINGE_MIB && !settings.max_heap_is_default);
    cr_assert_eq(settings.soft_max_heap_bytes, 64 * TINGE_MIB);
    cr_assert(settings.workers == 3 && !settings.generational && settings.chaos_seed == 77);
    cr_assert(settings.collect_every_bytes == TINGE_MIB && settings.reclaim == TINGE_RECLAIM_BOTH);
    cr_assert_str_eq(settings.stats_path, "a b.json");
    cr_assert_str_empty(captured());
}

Test(settings, the_heap_factor_is_read_as_people_type_it)
{
    static const char *const good[] = { "2.5", " 2.50 ", "2.5x", "2.5 X" };
    static const char *const bad[] = { "1", "101", "-2", "2,5", "twice", "250%" };

    for (size_t i = 0; i < COUNT_OF(good); i++) {
        tinge_settings read = settings;

        setenv("TINGE_HEAP_FACTOR", good[i], 1);
        cr_assert(tinge_settings_resolve(&read), "%s", good[i]);
        cr_assert_float_eq(read.heap_factor, 2.5, 1e-9);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        setenv("TINGE_HEAP_FACTOR", bad[i], 1);
        cr_assert_not(tinge_settings_resolve(&settings), "%s", bad[i]);
    }
    ASSERT_HAS(captured(), "TINGE_HEAP_FACTOR=2,5 is not valid");
}

Test(settings, soft_limit_gives_way_to_the_hard_one)
{
    settings.soft_max_heap_bytes = TINGE_GIB;
    setenv("TINGE_MAX_HEAP", "32M", 1);
    cr_assert(tinge_settings_resolve(&settings));
    cr_assert_eq(settings.soft_max_heap_bytes, 32 * TINGE_MIB);
}

Test(settings, every_bad_value_is_reported_with_what_is_accepted)
{
    setenv("TINGE_MAX_HEAP", "512", 1);
    setenv("TINGE_SOFT_MAX_HEAP", "1T", 1);
    setenv("TINGE_WORKERS", "65", 1);
    setenv("TINGE_LOG", "%s%n", 1);
    setenv("TINGE_RECLAIM", "all", 1);

    cr_assert_not(tinge_settings_resolve(&settings));
    ASSERT_HAS(captured(), "TINGE_MAX_HEAP=512 is not valid: expected a size from 8M to 512G");
    ASSERT_HAS(captured(), "TINGE_SOFT_MAX_HEAP=1T is not valid");
    ASSERT_HAS(captured(), "TINGE_WORKERS=65 is not valid: expected a whole number from 1 to 64");
    ASSERT_HAS(captured(), "TINGE_LOG=%s%n is not valid: expected on, off");
    ASSERT_HAS(captured(), "expected freed, unreachable, either or both");
}

Test(settings, bad_options_are_named)
{
    settings.max_heap_bytes = 4096;
    settings.workers = 1000;
    cr_assert_not(tinge_settings_resolve(&settings));
    ASSERT_HAS(captured(), "max_heap_bytes = 4096");
    ASSERT_HAS(captured(), "workers = 1000");
}

Test(settings, mistyped_name_gets_the_nearest_real_one)
{
    static const char *const cases[][2] = {
        { "TINGE_MAXHEAP", "TINGE_MAX_HEAP?" },
        { "TINGE_MAX_HEAP_SIZE", "TINGE_MAX_HEAP?" },
        { "TINGE_HEAP", "TINGE_MAX_HEAP?" },
        { "TINGE_log", "TINGE_LOG?" },
        { "TINGE_STAT", "TINGE_STATS?" },
        { "TINGE_VERFIY", "TINGE_VERIFY?" },
        { "TINGE_SOFT_MAX", "TINGE_SOFT_MAX_HEAP?" },
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        settings_setup();
        setenv(cases[i][0], "1", 1);
        cr_assert(tinge_settings_resolve(&settings));
        ASSERT_HAS(captured(), cases[i][0]);
        ASSERT_HAS(captured(), cases[i][1]);
    }
}
