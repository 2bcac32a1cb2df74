/* A heap at its limit, with pins so close on every page that only small objects fit between. */
#include "fixture.h"
#include "linked/moving/reuse.h"
#include "memory/commit.h"
#include "memory/granule_holes.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define LIMIT_BYTES (16 * TINGE_MIB)
#define GAP_BYTES (120 * TINGE_KIB)
#define MOST_PINS (LIMIT_BYTES / GAP_BYTES)

static cell *pinned[MOST_PINS];
static long pin_count;

/* With safepoints disabled, allocation takes the last page and then fails without a cycle. */
static void start_pinned_heap(void)
{
    set("TINGE_MAX_HEAP", "16M");
    start_heap();

    tinge_latch earlier = tinge_safepoints_disable(self);
    for (size_t i = 1; tinge_alloc_bytes(self, TINGE_KIB - 16); i++) {
        cell *object = i % (GAP_BYTES / TINGE_KIB) ? NULL : tinge_alloc(self, &cell_type);

        if (object) {
            object->value = pin_count;
            pinned[pin_count++] = tinge_pin(self, object);
        }
    }
    tinge_safepoints_restore(self, earlier);
    cr_assert_eq(tinge_granules_used_bytes(), LIMIT_BYTES);
}

TestSuite(lending, .init = start_pinned_heap);

/* 0 where discarded memory stays. */
static size_t resident_bytes(void)
{
    size_t bytes = 0;

    if (tinge_commit_discard(tinge_granule_count() - 1, 1) == TINGE_DISCARD_DATA_MAY_REMAIN)
        return 0;
    for (size_t at = 0; at < tinge_granules_high_water().bytes; at += TINGE_GRANULE_BYTES) {
        unsigned char resident[TINGE_GRANULE_BYTES / (4 * TINGE_KIB)] = { 0 };

        if (mincore((void *)(tinge_layout.base + at), TINGE_GRANULE_BYTES, resident) != 0)
            return SIZE_MAX;
        for (size_t i = 0; i < sizeof resident; i++)
            bytes += (resident[i] & 1U) * tinge_kernel_page_bytes();
    }
    return bytes;
}

static void assert_within_limit(void)
{
    cr_assert_leq(tinge_granules_committed_bytes() - tinge_granules_hole_bytes(), LIMIT_BYTES);
    cr_assert_leq(resident_bytes(), LIMIT_BYTES);
}

static void assert_pins_are_whole(void)
{
    for (long i = 0; i < pin_count; i++)
        assert_cell(pinned[i], i);
}

static void unpin_all(void)
{
    while (pin_count)
        tinge_unpin(self, pinned[--pin_count]);
}

/* Adds arrays to the list at a root until the heap is full, and returns their bytes. */
static size_t fill(int root, size_t array_bytes)
{
    size_t bytes = 0;

    for (tinge_ref *array; (array = tinge_alloc_refs(self, array_bytes / 8));) {
        for (size_t i = 0; i < array_bytes / 8; i += 256)
            tinge_store(self, &array[i], get(root));
        put(root, array);
        bytes += array_bytes;
    }
    cr_assert_eq(errno, ENOMEM);
    assert_within_limit();
    return bytes;
}

static void assert_fills_the_heap(size_t array_bytes)
{
    cr_assert_gt(fill(0, array_bytes), LIMIT_BYTES * 2 / 3);
    cr_assert_gt(tinge_granules_used_bytes(), LIMIT_BYTES);
    assert_pins_are_whole();
}

Test(lending, small_objects_that_fit_no_gap_fill_the_heap)
{
    assert_fills_the_heap(220 * TINGE_KIB);
}

Test(lending, medium_objects_fill_the_heap)
{
    assert_fills_the_heap(MEDIUM_BYTES);
}

Test(lending, large_objects_fill_the_heap)
{
    assert_fills_the_heap(2 * TINGE_GRANULE_BYTES - TINGE_KIB);
}

Test(lending, one_cycle_is_enough)
{
    cr_assert_not_null(tinge_alloc_bytes(self, LARGE_BYTES));
    stop_collecting();
    cr_assert_eq(stats().cycles, 1);
}

Test(lending, holes_are_used_before_their_memory_is_lent)
{
    tinge_collect(self);
    tinge_trim(self);
    cr_assert_gt(tinge_granules_hole_bytes(), LIMIT_BYTES / 2);
    cr_assert_gt(fill(0, 256), LIMIT_BYTES * 8 / 10);
    cr_assert_eq(tinge_granules_high_water().bytes, LIMIT_BYTES);
}

Test(lending, lent_holes_are_not_filled_until_the_borrowers_die)
{
    size_t bytes = fill(0, MEDIUM_BYTES);

    cr_assert_leq(bytes + fill(1, 4 * TINGE_KIB), LIMIT_BYTES);
    put(0, NULL);
    put(1, NULL);
    cr_assert_gt(fill(1, 4 * TINGE_KIB), LIMIT_BYTES * 8 / 10);
    assert_pins_are_whole();
}

Test(lending, a_page_that_has_lent_is_freed_when_its_pins_go)
{
    size_t bytes = fill(0, MEDIUM_BYTES);

    unpin_all();
    tinge_collect(self);
    cr_assert_eq(tinge_granules_hole_bytes(), 0);
    assert_within_limit();
    cr_assert_gt(bytes + fill(1, 4 * TINGE_KIB), LIMIT_BYTES * 8 / 10);
}

/* Leaves no room for a copy, and none for a page to take its holes back. */
static void borrow_the_rest(void)
{
    tinge_granule_request request = { .bytes = TINGE_GRANULE_BYTES, .borrows = true };

    for (tinge_extent extent; tinge_granules_take(request, &extent);)
        memset(tinge_addr_pointer(extent.start), 1, extent.bytes);
}

Test(lending, garbage_between_live_objects_is_recovered_from_pages_that_have_lent)
{
    /* Root 2 holds what will be discarded, and root 1 nine in ten of the small arrays between. */
    tinge_collect(self);
    tinge_latch earlier = tinge_safepoints_disable(self);
    for (size_t i = 0;; i++) {
        int root = i % 1000 == 0 ? 2 : i % 10 != 1;
        tinge_ref *array = tinge_alloc_refs(self, root == 2 ? 4096 : 10);

        if (!array)
            break;
        tinge_store(self, &array[0], get(root));
        put(root, array);
    }
    tinge_safepoints_restore(self, earlier);
    put(2, NULL);
    tinge_collect(self);
    tinge_trim(self);
    borrow_the_rest();
    cr_assert_gt(tinge_granules_used_bytes(), LIMIT_BYTES);

    put(1, NULL);
    cr_assert_gt(fill(1, 4 * TINGE_KIB), LIMIT_BYTES / 3);
    assert_pins_are_whole();
}

Test(lending, unpinned_objects_slide_on_a_page_that_has_lent)
{
    long count = pin_count;
    uint64_t hash = tinge_identity_hash(self, tinge_pinned_object(self, pinned[1]));

    fill(0, MEDIUM_BYTES);
    fill(1, 4 * TINGE_KIB);
    for (long i = 0; i + 1 < count; i++)
        tinge_store(self, &pinned[i]->next, tinge_pinned_object(self, pinned[i + 1]));
    put(2, tinge_pinned_object(self, pinned[0]));

    size_t lent_bytes = tinge_granules_hole_bytes();
    uint64_t compacted = stats().in_place_pages;
    borrow_the_rest();
    unpin_all();
    tinge_collect(self);
    cr_assert_gt(stats().in_place_pages, compacted);
    cr_assert_gt(tinge_granules_hole_bytes(), lent_bytes / 2);
    assert_within_limit();
    assert_list(get(2), count);

    put(0, NULL);
    tinge_collect(self);
    tinge_collect(self);
    cr_assert_eq(tinge_granules_hole_bytes(), 0);
    assert_list(get(2), count);
    cr_assert_eq(tinge_identity_hash(self, tinge_load(self, &((cell *)get(2))->next)), hash);
}

Test(lending, sliding_into_lent_holes_gives_back_what_it_leaves)
{
    tinge_ref *arrays[MOST_PINS * 3 / 4];
    size_t count = sizeof arrays / sizeof *arrays;

    run_cycle();
    for (size_t i = 0; i < count; i++) {
        tinge_alloc_bytes(self, GAP_BYTES * 2 / 5);
        tinge_ref *array = tinge_alloc_refs(self, GAP_BYTES * 2 / 5 / 8);

        tinge_store(self, &array[0], get(2));
        put(2, array);
        arrays[i] = tinge_pin(self, array);
    }
    fill(0, MEDIUM_BYTES);
    borrow_the_rest();
    for (size_t i = 0; i < count; i++)
        tinge_unpin(self, arrays[i]);

    uint64_t moved_bytes = stats().relocated_bytes;
    tinge_reuse_note_borrower(false); /* or the cycle's end would discard the holes anyway */
    tinge_collect(self);
    cr_assert_gt(stats().relocated_bytes - moved_bytes, TINGE_GRANULE_BYTES);
    assert_within_limit();
}

Test(lending, setting_the_limit_again_does_not_make_a_loan_a_gift)
{
    fill(0, MEDIUM_BYTES);
    cr_assert_eq(tinge_set_heap_limits(self, LIMIT_BYTES, 0), 0);
    unpin_all();
    cr_assert_lt(fill(1, MEDIUM_BYTES), LIMIT_BYTES / 3);
}

Test(lending, a_fork_leaves_both_heaps_within_the_limit)
{
    int status;

    fill(0, MEDIUM_BYTES);
    pid_t child = fork();
    if (!child)
        _exit(resident_bytes() > LIMIT_BYTES);
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert_eq(status, 0);
    assert_within_limit();
}

/* Short of a refusal, since that would discard the holes again. */
static bool borrows_within_the_limit(void)
{
    tinge_latch earlier = tinge_safepoints_disable(self);

    while (tinge_granules_used_bytes() <= LIMIT_BYTES + 2 * TINGE_GRANULE_BYTES)
        if (!tinge_alloc_bytes(self, LARGE_BYTES))
            return false;
    tinge_safepoints_restore(self, earlier);
    return resident_bytes() <= LIMIT_BYTES;
}

Test(lending, holes_that_were_discarded_before_a_fork_can_be_lent_after_it)
{
    int status;

    tinge_collect(self);
    tinge_trim(self);
    pid_t child = fork();
    if (!child)
        _exit(!borrows_within_the_limit());
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert_eq(status, 0);
    cr_assert(borrows_within_the_limit());
}

static void churn_large_and_small(void *failures)
{
    for (size_t i = 0; i < 3000; i++) {
        size_t bytes = i % 500 == 499 ? 3 * TINGE_MIB / 2
                       : i % 50       ? 2000
                                      : 150 * TINGE_KIB + 99 * i;

        *(_Atomic int *)failures += !tinge_alloc_bytes(self, bytes);
    }
}

Test(lending, no_thread_fails_while_others_take_the_holes_back)
{
    static helper threads[4];
    _Atomic int failures = 0;

    set_cycles_automatic(true);
    for (int i = 0; i < 4; i++)
        start_attached(&threads[i], churn_large_and_small, &failures);
    for (int i = 0; i < 4; i++)
        join(&threads[i]);
    stop_collecting();
    cr_assert_eq(failures, 0);
    cr_assert_gt(tinge_granules_high_water().bytes, LIMIT_BYTES);
    assert_pins_are_whole();
}
