/* sparse_test.c: the memory around scattered survivors goes back to the system. */
#include "fixture.h"
#include "memory/granule_holes.h"
#include "memory/granules.h"

#include <unistd.h>

/* A span has 32 such blocks, so each keeps one survivor, and none ends. */
enum { BYTES = 1000, BLOCK_BYTES = 1024, COUNT = 20 * 1024, KEPT_EVERY = 32 };

#define FILLED_BYTES ((size_t)COUNT * BLOCK_BYTES)

static tinge_ref survivors;

static void fill_spans(void)
{
    for (size_t i = 0; i < COUNT; i++) {
        char *bytes = memset(tinge_alloc_bytes(self, BYTES), 1, BYTES);

        if (i % KEPT_EVERY == 0)
            tinge_store(self, (tinge_ref *)tinge_load(self, &survivors) + i, bytes);
    }
}

static void start_with_sparse_spans(void)
{
    if (tinge_kernel_page_bytes() != 4 * TINGE_KIB)
        cr_skip_test("every kernel page would have a survivor");
    start_heap();
    tinge_root_add(self, &survivors);
    tinge_store(self, &survivors, tinge_alloc_refs(self, COUNT));
    fill_spans();
    tinge_collect(self);
    cr_assert_geq(stats_now().committed_bytes, FILLED_BYTES);
}

TestSuite(sparse, .init = start_with_sparse_spans, .timeout = 120);

static void assert_survivors_are_whole(void)
{
    for (size_t i = 0; i < COUNT; i += KEPT_EVERY) {
        const char *bytes = tinge_load(self, (tinge_ref *)tinge_load(self, &survivors) + i);

        cr_assert(bytes[0] == 1 && memcmp(bytes, bytes + 1, BYTES - 1) == 0);
    }
}

Test(sparse, trimming_lowers_the_committed_heap_with_rss)
{
    size_t resident_before = status_bytes("RssAnon");

    tinge_trim(self);

    /* A granule that was being committed ahead may still arrive. */
    tinge_stats stats = stats_now();
    cr_assert_lt(stats.committed_bytes, FILLED_BYTES / 2);
    cr_assert_leq(stats.used_bytes, stats.committed_bytes);
    cr_assert(stats.used_bytes >= FILLED_BYTES / 8 && stats.used_bytes < FILLED_BYTES / 6);
    cr_assert_lt(status_bytes("RssAnon"), resident_before - FILLED_BYTES / 2);
    assert_survivors_are_whole();
}

Test(sparse, a_program_at_rest_gives_the_pages_back_unasked)
{
    tinge_blocking_begin(self);
    while (tinge_granules_hole_bytes() < FILLED_BYTES / 8 * 7)
        usleep(10000);
    tinge_blocking_end(self);
    cr_assert_eq(stats_now().cycles, 1);
    assert_survivors_are_whole();
}

Test(sparse, cycles_give_back_the_pages_of_a_size_that_is_no_longer_asked_for)
{
    for (int cycle = 0; cycle < 4; cycle++)
        tinge_collect(self);
    cr_assert_eq(tinge_granules_hole_bytes(), 0, "the program has had no chance to use them");

    for (size_t bytes = 0; bytes < 2 * FILLED_BYTES; bytes += TINGE_MIB) {
        new_list(TINGE_MIB / 32);
        tinge_collect(self);
    }
    cr_assert_geq(tinge_granules_hole_bytes(), FILLED_BYTES / 8 * 7);
    assert_survivors_are_whole();
}

Test(sparse, cycles_keep_the_pages_of_a_size_that_is_in_demand)
{
    for (int cycle = 0; cycle < 4; cycle++) {
        for (size_t i = 0; i < COUNT - COUNT / KEPT_EVERY; i++)
            tinge_alloc_bytes(self, BYTES);
        tinge_collect(self);
        cr_assert_lt(tinge_granules_hole_bytes(), FILLED_BYTES / 8);
    }
}

Test(sparse, pages_that_are_used_again_count_as_committed_again)
{
    tinge_trim(self);
    for (size_t i = 0; i < COUNT - COUNT / KEPT_EVERY; i++) {
        const char *bytes = tinge_alloc_bytes(self, BYTES);

        cr_assert(bytes[0] == 0 && memcmp(bytes, bytes + 1, BYTES - 1) == 0);
    }
    cr_assert_geq(stats_now().committed_bytes, FILLED_BYTES);
    cr_assert_lt(tinge_granules_used_bytes(), FILLED_BYTES + 2 * TINGE_GRANULE_BYTES);
    assert_survivors_are_whole();
}

/* The kernel would otherwise make a huge page of the granule again, in its own time. */
Test(sparse, a_granule_with_holes_stays_on_small_pages_until_it_is_free)
{
    uintptr_t inside =
        (uintptr_t)tinge_load(self, (tinge_ref *)tinge_load(self, &survivors) + COUNT / 2);

    if (!tinge_granules_are_huge())
        cr_skip_test("the kernel gave no huge pages");
    tinge_trim(self);
    cr_assert(mapping_has_flag(inside, "nh"));
    tinge_store(self, &survivors, NULL);
    tinge_collect(self);
    cr_assert(mapping_has_flag(inside, "hg"));
}
