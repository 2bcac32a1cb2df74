/* options_test.c: tinge_init() refuses what is wrong by name, and can then be called again. */
#include "fixture.h"
#include "settings/settings.h"

TestSuite(options, .timeout = 120);

#define OTHER_MODE (TINGE_MODE == TINGE_PLAIN ? TINGE_COLORED : TINGE_PLAIN)

static void assert_refused(const tinge_options *options, int error, const char *message)
{
    cr_assert(ftruncate(STDERR_FILENO, 0) == 0 && lseek(STDERR_FILENO, 0, SEEK_SET) == 0);
    cr_assert(tinge_init(options) == -1 && errno == error, "%s", message);
    ASSERT_HAS(captured(), message);
}

Test(options, each_bad_one_is_named, .init = capture_stderr)
{
    assert_refused(&(tinge_options){ .size = 3 }, EINVAL, "TINGE_OPTIONS_INIT");
    assert_refused(&(tinge_options){ .log = (tinge_switch)7 }, EINVAL, "tinge_options.log is 7");
    assert_refused(&(tinge_options){ .mode = (tinge_mode)9 }, EINVAL, "tinge_options.mode is 9");
    assert_refused(&(tinge_options){ .max_heap_bytes = 100 }, EINVAL, "heap");
    assert_refused(&(tinge_options){ .max_heap_bytes = SIZE_MAX }, EINVAL, "heap");
    assert_refused(&(tinge_options){ .workers = 1000000 }, EINVAL, "workers");
    assert_refused(&(tinge_options){ .mode = OTHER_MODE }, EINVAL, "modes are mixed");
    assert_refused(&(tinge_options){ .encoding = { .tags = 0x100 } }, EINVAL, "tags is 0x100");
    assert_refused(&(tinge_options){ .encoding = { .spare = UINT64_C(1) << 50 } }, EINVAL,
                   "tags is 0");
    assert_refused(&(tinge_options){ .encoding = { .tags = 1, .prefix = 8 } }, EINVAL, "47 to 63");
    assert_refused(&(tinge_options){ .encoding = { .tags = 3 } }, EINVAL, "encodings are mixed");
    if (TINGE_MODE == TINGE_COLORED)
        assert_refused(&(tinge_options){ .conservative_stacks = TINGE_ON }, EINVAL,
                       "-DTINGE_MODE_PLAIN");
    setenv("TINGE_MAX_HEAP", "lots", true);
    assert_refused(NULL, EINVAL, "TINGE_MAX_HEAP");
    unsetenv("TINGE_MAX_HEAP");

    tinge_thread *t = start();
    assert_refused(NULL, EALREADY, "");
    cr_assert_str_eq(captured(), "");
    cr_assert_eq(new_cell(t, 42)->value, 42);
}

Test(options, a_newer_struct_is_accepted_unless_it_uses_what_is_new, .init = capture_stderr)
{
    struct {
        tinge_options known;
        size_t later;
    } newer = { { .size = sizeof newer, .max_heap_bytes = 32 * MIB }, 1 };

    assert_refused(&newer.known, EINVAL, "does not have");
    newer.later = 0;
    cr_assert_eq(tinge_init(&newer.known), 0);
    cr_assert_eq(stats_now().max_heap_bytes, 32 * MIB);
}

Test(options, the_environment_overrides_them)
{
    setenv("TINGE_MAX_HEAP", "48M", true);
    start();
    cr_assert_eq(stats_now().max_heap_bytes, 48 * MIB);
}

/* In parentheses it is the function, which does not know its caller. */
Test(options, give_the_build_where_no_file_does)
{
    const uint64_t top = UINT64_C(1) << 63;
    tinge_options options = { .mode = OTHER_MODE,
                              .encoding = { 5, top | top >> 1, top },
                              .torture = 1000 };

    cr_assert_eq((tinge_init)(&options), 0);
    cr_assert_eq(memcmp(&tinge_config.encoding, &(tinge_encoding){ 5, top >> 1, top },
                        sizeof(tinge_encoding)),
                 0);
    cr_assert(tinge_config.torture == 1000 &&
              tinge_layout.has_views == (OTHER_MODE == TINGE_COLORED));
}

Test(options, without_those_the_loaded_files_decide)
{
    tinge_codegen_layout layout;

    cr_assert_eq((tinge_init)(NULL), 0);
    tinge_codegen_layout_for(tinge_default_heap(), 2, &layout, sizeof layout);
    cr_assert_eq(layout.mode, TINGE_MODE);
}

/* This is the call that each file's constructor makes. */
Test(options, files_of_two_modes_are_both_named, .init = capture_stderr)
{
    tinge_module_declare(&tinge_this_module_, TINGE_BUILD_ - TINGE_MODE + OTHER_MODE, "stranger.c");
    assert_refused(NULL, EINVAL, "modes are mixed");
    ASSERT_HAS(captured(), "stranger.c");
    ASSERT_HAS(captured(), "_test.c");
}
