/* collecting.c: when collections run, and the figures that describe them. */
#include "harness.h"

static NOINLINE void drop_atomic(size_t bytes, size_t each)
{
    for (size_t done = 0; done < bytes; done += each)
        CHECK(GC_malloc_atomic(each));
}

TEST(allocation_alone_starts_collections)
{
    herd *dropped = herd_make(probe_create);
    GC_word before = GC_get_gc_no();

    drop_atomic(256 * MIB, 1000);
    drop_atomic(1024 * MIB, MIB);
    CHECK(GC_get_gc_no() >= before + 2 && GC_get_heap_size() < 192 * MIB);
    CHECK(herd_count_alive(dropped) <= HERD - MOST);
}

TEST(each_explicit_collection_is_counted)
{
    for (int i = 0; i < 5; i++) {
        GC_word before = GC_get_gc_no();
        GC_gcollect();
        CHECK(GC_get_gc_no() == before + 1 && GC_gc_no == before + 1);
    }
}

TEST(disabling_nests_and_stops_every_collection)
{
    GC_disable();
    GC_disable();
    GC_word before = GC_get_gc_no();
    herd *dropped = herd_make(probe_create);
    GC_enable();
    drop_atomic(64 * MIB, 64 * KIB);
    collect();
    CHECK(GC_is_disabled() && GC_get_gc_no() == before && herd_count_alive(dropped) == HERD);
    GC_enable();
    CHECK(!GC_is_disabled());
    CHECK_RECLAIMED(dropped);
}

static int never_stop(void)
{
    return 0;
}

TEST(trying_to_collect_says_whether_it_did)
{
    GC_word before = GC_get_gc_no();

    CHECK(GC_try_to_collect(never_stop) == 1 && GC_get_gc_no() > before);
    GC_disable();
    CHECK(GC_try_to_collect(never_stop) == 0);
}

TEST(collecting_a_little_comes_to_an_end)
{
    void *locals[HERD];
    herd *held = herd_in(locals);

    for (int round = 0; round < 20; round++) {
        churn(256 * KIB);
        while (GC_collect_a_little())
            continue;
    }
    CHECK_KEPT(held);
    GC_reachable_here(locals);
}

TEST(the_incremental_mode_loses_nothing, .uninitialized = true)
{
    GC_set_warn_proc(GC_ignore_warn_proc);
    GC_enable_incremental();
    CHECK(GC_is_init_called());
    void **slots = GC_malloc(HERD * sizeof(void *));
    collect();
    herd *held = herd_in(slots);
    churn(4 * MIB);
    CHECK_KEPT(held);
    GC_reachable_here(slots);
}

TEST(the_byte_counts_follow_allocation)
{
    collect();
    GC_disable();
    size_t total = GC_get_total_bytes();
    CHECK(GC_get_bytes_since_gc() < MIB);
    drop_atomic(8 * MIB, 1000);
    drop_atomic(8 * MIB, MIB);
    CHECK(GC_get_total_bytes() - total > 15 * MIB && GC_get_total_bytes() - total < 20 * MIB);
    CHECK(GC_get_bytes_since_gc() > 15 * MIB && GC_get_bytes_since_gc() < 20 * MIB);
    CHECK(GC_get_heap_size() - GC_get_free_bytes() > 15 * MIB && GC_get_memory_use() > 15 * MIB);

    GC_enable();
    collect();
    CHECK(GC_get_bytes_since_gc() < MIB && GC_get_total_bytes() - total > 15 * MIB);
    CHECK(GC_get_free_bytes() <= GC_get_heap_size());
    CHECK(GC_get_heap_size() - GC_get_free_bytes() < 8 * MIB);
}

TEST(the_three_ways_to_read_the_figures_agree)
{
    GC_word heap, free_bytes, unmapped, since, total;
    struct GC_prof_stats_s stats;

    collect();
    GC_disable();
    drop_atomic(4 * MIB, 1000);
    GC_get_heap_usage_safe(NULL, NULL, NULL, NULL, NULL);
    GC_get_heap_usage_safe(&heap, &free_bytes, &unmapped, &since, &total);
    CHECK(heap - free_bytes == GC_get_heap_size() - GC_get_free_bytes() && heap >= 4 * MIB);
    CHECK(since == GC_get_bytes_since_gc() && total == GC_get_total_bytes());
    CHECK(GC_get_prof_stats(&stats, sizeof stats) == sizeof stats);
    CHECK(stats.heapsize_full - stats.free_bytes_full == heap - free_bytes);
    CHECK(stats.gc_no == GC_get_gc_no() && stats.bytes_allocd_since_gc == since);
    CHECK(stats.allocd_bytes_before_gc == total - since);
}

TEST(a_struct_of_another_size_is_filled_as_far_as_it_goes)
{
    GC_word words[32];
    size_t known = sizeof(struct GC_prof_stats_s);

    fill(words, 0x11, sizeof words);
    CHECK(GC_get_prof_stats((struct GC_prof_stats_s *)words, 16) == 16);
    CHECK(is_filled(words + 2, 0x11, sizeof words - 16));
    CHECK(GC_get_prof_stats((struct GC_prof_stats_s *)words, sizeof words) == known);
    CHECK(is_filled((char *)words + known, 0xff, sizeof words - known));
}

TEST(an_expanded_heap_is_larger_and_free)
{
    size_t before = GC_get_heap_size();

    CHECK(GC_expand_hp(64 * MIB));
    CHECK(GC_get_heap_size() >= before + 60 * MIB && GC_get_free_bytes() >= 60 * MIB);
}

TEST(unmapping_shrinks_the_heap)
{
    GC_disable();
    drop_atomic(128 * MIB, MIB);
    GC_enable();
    size_t before = GC_get_heap_size();
    collect();
    GC_gcollect_and_unmap();
    GC_gcollect_and_unmap();
    CHECK(before >= 128 * MIB && GC_get_heap_size() < before / 2);
}

#define CELLS (64 * MIB / KIB)

static void *volatile *cells;

static NOINLINE void make_cells(void)
{
    cells = GC_malloc(CELLS * sizeof *cells);
    for (size_t i = 0; i < CELLS; i++)
        fill(cells[i] = GC_malloc_atomic(KIB - 1), 1, KIB - 1);
}

/* One in `spared` stays, so that with few no span is left empty. */
static NOINLINE void drop_cells(size_t spared)
{
    for (size_t i = 0; i < CELLS; i++)
        if (i % spared)
            cells[i] = NULL;
}

static void await_return_of_memory(size_t full_kib)
{
    double deadline = now_seconds() + 20;

    while (status_field("VmRSS:") > full_kib - 32 * MIB / KIB) {
        CHECK(now_seconds() < deadline);
        usleep(20000);
    }
}

/* These wait for the collector's clock, so they do it side by side. */
static pid_t start_idler(void (*idle)(size_t full_kib))
{
    pid_t child = fork();

    if (child == 0) {
        make_cells();
        collect();
        idle(status_field("VmRSS:"));
        _exit(0);
    }
    return child;
}

static void drop_scattered_cells_after_a_rest(size_t full_kib)
{
    usleep(2200000);
    drop_cells(32);
    collect();
    await_return_of_memory(full_kib);
}

static void leave_a_cycle_waiting(size_t full_kib)
{
    static void *volatile ballast;

    ballast = GC_malloc_atomic(16 * MIB);
    drop_cells(CELLS);
    collect();
    GC_enable_incremental();
    GC_start_incremental_collection();

    GC_word cycles = GC_get_gc_no();
    await_return_of_memory(full_kib);
    CHECK(ballast && GC_get_gc_no() == cycles);
}

TEST(an_idle_program_gives_free_memory_back, .tinge_only = true, .once = true)
{
    pid_t other = start_idler(leave_a_cycle_waiting);

    check_child(start_idler(drop_scattered_cells_after_a_rest));
    check_child(other);
}

TEST(with_no_thread_to_do_that_a_collection_does, .tinge_only = true,
     .settings = "TINGE_BACKGROUND=off")
{
    make_cells();

    size_t full_kib = status_field("VmRSS:");
    drop_cells(32);
    collect();
    CHECK(status_field("VmRSS:") < full_kib - 32 * MIB / KIB);
}
