/* settings.c: the tuning calls, their variables, and the environment. */
#include "harness.h"

TEST(the_version_is_that_of_the_interface)
{
    CHECK(GC_get_version() >> 16 == GC_VERSION_MAJOR);
}

TEST(the_defaults_are_the_usual_ones)
{
    CHECK(GC_get_free_space_divisor() == 3 && GC_get_full_freq() == 19);
    CHECK(GC_get_java_finalization() == 1 && GC_java_finalization == 1);
    CHECK(!GC_get_finalize_on_demand() && !GC_get_finalizer_notifier());
    CHECK(!GC_get_dont_expand() && !GC_get_no_dls() && !GC_get_find_leak());
    CHECK(GC_get_max_retries() <= 2 && GC_get_time_limit() > 0 && GC_get_parallel() >= 0);
    CHECK(GC_get_oom_fn() && GC_get_warn_proc() && GC_get_abort_func());
}

#define CHECK_SETTING(name, value)                                                                 \
    do {                                                                                           \
        GC_set_##name(value);                                                                      \
        CHECK(GC_get_##name() == (value) && GC_##name == (value));                                 \
    } while (0)

TEST(a_setting_reads_back_by_call_and_by_variable)
{
    CHECK_SETTING(free_space_divisor, 7);
    CHECK_SETTING(full_freq, 4);
    CHECK_SETTING(max_retries, 5);
    CHECK_SETTING(time_limit, 12);
    CHECK_SETTING(dont_expand, 1);
    CHECK_SETTING(dont_expand, 0);
    CHECK_SETTING(java_finalization, 0);
    CHECK_SETTING(finalize_on_demand, 1);
    CHECK_SETTING(non_gc_bytes, 4096);
    CHECK_SETTING(dont_precollect, 1);
    CHECK_RECLAIMED(herd_make(probe_create));
}

static GC_word count_collections(GC_word divisor)
{
    GC_set_free_space_divisor(divisor);
    GC_gcollect_and_unmap();
    GC_gcollect_and_unmap();
    GC_word before = GC_get_gc_no();
    /* Each collection is seen through, so the count does not depend on how long one takes. */
    for (int i = 0; i < 1500; i++) {
        CHECK(GC_malloc_atomic(60 * KIB));
        while (GC_collect_a_little())
            continue;
    }
    return GC_get_gc_no() - before;
}

TEST(a_larger_divisor_collects_more_often)
{
    void *live = GC_malloc(16 * MIB);
    GC_word often = count_collections(12);

    CHECK(often > count_collections(1));
    GC_reachable_here(live);
}

TEST(the_environment_can_stop_collection, .settings = "GC_DONT_GC=1")
{
    herd *dropped = herd_make(probe_create);

    collect();
    CHECK(GC_is_disabled() && herd_count_alive(dropped) == HERD);
}

TEST(the_environment_can_size_the_first_heap, .settings = "GC_INITIAL_HEAP_SIZE=96M")
{
    GC_word before = GC_get_gc_no();

    CHECK(GC_get_heap_size() >= 96 * MIB);
    for (int i = 0; i < 800; i++)
        CHECK(GC_malloc_atomic(60 * KIB));
    CHECK(GC_get_gc_no() <= before + 1);
}

TEST(a_size_may_be_bare_or_in_lower_case,
     .settings = "GC_INITIAL_HEAP_SIZE=33554432 GC_MAXIMUM_HEAP_SIZE=65536k")
{
    GC_set_warn_proc(GC_ignore_warn_proc);
    CHECK(GC_get_heap_size() >= 32 * MIB);
    CHECK(GC_malloc_atomic(24 * MIB) && !GC_malloc_atomic(70 * MIB));
}

TEST(a_bad_size_gets_a_warning, .settings = "GC_INITIAL_HEAP_SIZE=lots", .says = "lots")
{
    CHECK_RECLAIMED(herd_make(probe_create));
}

TEST(the_environment_sets_the_tuning,
     .settings = "GC_FREE_SPACE_DIVISOR=9 GC_FULL_FREQUENCY=6 GC_PAUSE_TIME_TARGET=25")
{
    CHECK(GC_get_free_space_divisor() == 9 && GC_get_full_freq() == 6 && GC_get_time_limit() == 25);
}

TEST(the_environment_can_insist_on_interior_pointers, .settings = "GC_ALL_INTERIOR_POINTERS=1",
     .uninitialized = true)
{
    GC_set_all_interior_pointers(0);
    GC_init();
    void **slots = GC_malloc(HERD * sizeof(void *));
    CHECK_KEPT(herd_spread(slots, 1, 24));
    GC_reachable_here(slots);
}

TEST(the_environment_can_ask_for_one_marker, .settings = "GC_MARKERS=1")
{
    GC_allow_register_threads();
    CHECK(GC_get_parallel() == 0);
    CHECK_RECLAIMED(herd_make(probe_create));
}

TEST(the_environment_can_ask_for_several_markers, .settings = "GC_MARKERS=3")
{
    GC_allow_register_threads();
    CHECK(GC_get_parallel() == 2);
    CHECK_RECLAIMED(herd_make(probe_create));
}

TEST(other_tuning_in_the_environment_is_accepted,
     .settings = "GC_NPROCS=1 GC_UNMAP_THRESHOLD=2 GC_FORCE_UNMAP_ON_GCOLLECT=1 "
                 "GC_USE_ENTIRE_HEAP=1 GC_DISABLE_INCREMENTAL=1 GC_LARGE_ALLOC_WARN_INTERVAL=9")
{
    void *locals[HERD];

    CHECK_KEPT(herd_in(locals));
    GC_reachable_here(locals);
}

TEST(the_environment_can_ask_for_a_log, .settings = "GC_PRINT_STATS=1", .says = SOMETHING)
{
    collect();
}
