/* leaks.c: finding leaks, and the log file. Each library reports in its own words. */
#include "race.h"

#include <dlfcn.h>
#include <stdio.h>

#define LOST 100
#define FIND_LEAK .settings = "GC_FIND_LEAK=1"

static void *volatile last;

static NOINLINE void lose_objects(void)
{
    for (size_t i = 0; i < LOST; i++)
        last = GC_debug_malloc(1000, __FILE__, __LINE__);
    last = NULL;
}

static void check_only_the_lost_are_reported(void)
{
    static void *volatile kept;

    kept = GC_malloc(100);
    GC_free(GC_malloc(100));
    CHECK(GC_get_find_leak() && !*output_of(collect));
    lose_objects();

    const char *report = output_of(collect);
    CHECK(strstr(report, "leak") && strstr(report, "leaks.c:") && kept);
    GC_set_find_leak(0);
}

TEST(leaks_are_found_when_the_environment_asks, FIND_LEAK)
{
    check_only_the_lost_are_reported();
}

TEST(leaks_are_found_when_the_program_asks_first, .uninitialized = true)
{
    GC_set_find_leak(1);
    GC_init();
    check_only_the_lost_are_reported();
}

TEST(leaks_are_found_when_the_program_asks_late, .tinge_only = true)
{
    static void *volatile older;

    older = GC_malloc(100);
    GC_set_find_leak(1);
    check_only_the_lost_are_reported();
    CHECK(older);
}

TEST(leaks_are_reported_at_exit_and_leave_the_status_alone, FIND_LEAK, .says = "leaks.c:")
{
    lose_objects();
}

TEST(a_leak_can_stop_the_program, .settings = "GC_FIND_LEAK=1 GC_ABORT_ON_LEAK=1", .dies = true,
     .says = "leaks.c:")
{
    lose_objects();
    collect();
}

static void describe(void *start, char *text)
{
    (void)start;
    memcpy(text, "a basket", sizeof "a basket");
}

TEST(a_leak_is_reported_with_the_programs_own_words_for_it, FIND_LEAK)
{
    GC_register_describe_type_fn(GC_I_NORMAL, describe);
    for (size_t i = 0; i < LOST; i++)
        last = GC_debug_malloc(1000, "shop.c", 42);

    const char *report = output_of(collect);
    CHECK(strstr(report, "a basket") && strstr(report, "shop.c:42"));
    GC_set_find_leak(0);
}

static NOINLINE void lose_a_list(void)
{
    for (size_t i = 0; i < 3; i++) {
        void **node = GC_realloc(GC_malloc(60), 50);

        *node = last;
        last = node;
    }
    last = NULL;
}

static void *run_losers(void *unused)
{
    lose_objects();
    lose_a_list();
    return unused;
}

/* The thread takes its stale words with it, so the counts are exact. */
TEST(a_report_has_stacks_and_sizes_and_each_leak_once, FIND_LEAK, .tinge_only = true)
{
    join_thread(start_thread(run_losers, NULL));

    const char *report = output_of(collect);
    CHECK(strstr(report, "Direct leak of 100000 bytes in 100 blocks"));
    CHECK(strstr(report, "Indirect leak of 100 bytes in 2 blocks"));
    CHECK(strstr(report, "#0  lose_objects") && strstr(report, "#0  lose_a_list"));
    CHECK(!*output_of(collect));
}

TEST(leaks_can_be_suppressed, .uninitialized = true, .tinge_only = true, FIND_LEAK)
{
    char path[] = "/tmp/tinge-rules-XXXXXX";

    CHECK(dprintf(mkstemp(path), "function: lose_objects\n") > 0);
    setenv("TINGE_LEAK_SUPPRESSIONS", path, 1);
    join_thread(start_thread(run_losers, NULL));

    const char *report = output_of(collect);
    unlink(path);
    CHECK(strstr(report, "lose_a_list") && !strstr(report, "lose_objects"));
}

static NOINLINE void *lose_in(const char *path, const char *name)
{
    void *plugin = dlopen(path, RTLD_NOW);
    void *(*lose)(void *(*)(size_t)) = (void *(*)(void *(*)(size_t)))dlsym(plugin, name);

    CHECK(plugin && lose);
    for (size_t i = 0; i < LOST; i++)
        lose(GC_malloc);
    dlclose(plugin);
    return (void *)lose;
}

TEST(a_library_that_takes_anothers_place_is_named_for_its_own_leaks, FIND_LEAK, .tinge_only = true)
{
    void *first = lose_in(LEAKY_PLUGIN "first.so", "lose_first");

    if (lose_in(LEAKY_PLUGIN "later.so", "lose_later") != first)
        test_skip("the loader chose another address");

    const char *report = output_of(collect);
    CHECK(strstr(report, "#0  lose_first") && strstr(report, "#0  lose_later"));
    GC_set_find_leak(0);
}

static void must_not_run(void *object, void *data)
{
    CHECK(object == data);
}

TEST(finalizers_and_links_are_off_while_leaks_are_sought, FIND_LEAK, .says = "leak")
{
    static void *link;

    for (size_t i = 0; i < LOST; i++) {
        last = GC_malloc(100);
        GC_register_finalizer(last, must_not_run, NULL, NULL, NULL);
    }
    CHECK(GC_general_register_disappearing_link(&link, last) == GC_UNIMPLEMENTED);
    collect();
}

static void ***slots;

static void replace_and_free(racer *self)
{
    size_t index = racer_pick_own(self);
    void *volatile old = *slots[index];

    *slots[index] = probe_create(index);
    GC_free(old);
}

static atomic_bool is_over;

static void *replace_often(void *unused)
{
    for (racer self = { 0 }; !is_over;)
        replace_and_free(&self);
    return unused;
}

TEST(a_program_that_frees_everything_gets_no_report_during_cycles, FIND_LEAK, .races = true,
     .tinge_only = true)
{
    slots = race_course();
    race_course(); /* too much for one pause */

    pthread_t thread = start_thread(replace_often, NULL);
    for (int i = 0; i < 10; i++)
        GC_gcollect();
    is_over = true;
    join_thread(thread);
}

static char log_path[] = "/tmp/tinge-log-XXXXXX";

static void start_with_log_file(void)
{
    CHECK(dprintf(mkstemp(log_path), "earlier\n") > 0 && chdir("/tmp") == 0);
    setenv("GC_LOG_FILE", log_path + strlen("/tmp/"), 1);
    GC_init();
    CHECK(chdir("/") == 0);
}

static const char *take_log(void)
{
    static char text[MIB];
    FILE *file = fopen(log_path, "r");

    CHECK(file && fread(text, 1, sizeof text - 1, file) > 0);
    fclose(file);
    unlink(log_path);
    CHECK(strncmp(text, "earlier\n", strlen("earlier\n")) == 0);
    return text + strlen("earlier\n");
}

TEST(the_log_of_cycles_goes_to_the_log_file, .uninitialized = true, .settings = "GC_PRINT_STATS=1")
{
    start_with_log_file();
    race_course();
    collect();
    collect();
    CHECK(strstr(take_log(), "KiB"));
}

TEST(warnings_and_leaks_go_to_the_log_file, .uninitialized = true, FIND_LEAK)
{
    start_with_log_file();
    GC_get_warn_proc()((char *)"a warning %lu\n", 7);
    lose_objects();
    collect();
    GC_set_find_leak(0);

    const char *text = take_log();
    CHECK(strstr(text, "a warning 7") && strstr(text, "leaks.c:"));
}

TEST(warnings_can_be_kept_out_of_the_log_file, .uninitialized = true,
     .settings = "GC_ONLY_LOG_TO_FILE=1", .says = "a warning 7")
{
    start_with_log_file();
    GC_get_warn_proc()((char *)"a warning %lu\n", 7);
    CHECK(!*take_log());
}

TEST(a_log_file_that_cannot_be_opened_is_named, .settings = "GC_LOG_FILE=/dev/null/log",
     .says = "/dev/null/log")
{
    CHECK(GC_malloc(8));
}
