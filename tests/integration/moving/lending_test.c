/* A heap at its limit, with pins so close on every page that only small objects fit between. */
#include "fixture.h"
#include "memory/commit.h"
#include "memory/granule_holes.h"

#include <errno.h>
#include <sys/mman.h>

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

static void assert_within_limit(void)
{
    size_t bytes = 0;

    cr_assert_leq(tinge_granules_committed_bytes() - tinge_granules_hole_bytes(), LIMIT_BYTES);
    if (tinge_commit_discard(tinge_granule_count() - 1, 1) == TINGE_DISCARD_DATA_MAY_REMAIN)
        return;
    for (size_t at = 0; at < tinge_granules_high_water().bytes; at += TINGE_GRANULE_BYTES) {
        unsigned char resident[TINGE_GRANULE_BYTES / (4 * TINGE_KIB)] = { 0 };

        cr_assert_eq(mincore((void *)(tinge_layout.base + at), TINGE_GRANULE_BYTES, resident), 0);
        for (size_t i = 0; i < sizeof resident; i++)
            bytes += (resident[i] & 1U) * tinge_kernel_page_bytes();
    }
    cr_assert_leq(bytes, LIMIT_BYTES);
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

/* There is no room for a copy, and sliding would fill the holes. */
Test(lending, unpinned_objects_stay_on_a_page_that_has_lent_until_there_is_room)
{
    long count = pin_count;
    uint64_t hash = tinge_identity_hash(self, tinge_pinned_object(self, pinned[1]));

    fill(0, MEDIUM_BYTES);
    fill(1, 4 * TINGE_KIB);
    for (long i = 0; i + 1 < count; i++)
        tinge_store(self, &pinned[i]->next, tinge_pinned_object(self, pinned[i + 1]));
    put(2, tinge_pinned_object(self, pinned[0]));

    size_t lent_bytes = tinge_granules_hole_bytes();
    tinge_extent last;
    while (tinge_granules_take(
        (tinge_granule_request){ .bytes = TINGE_GRANULE_BYTES, .borrows = true }, &last))
        continue;
    unpin_all();
    tinge_collect(self);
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

Test(lending, setting_the_limit_again_does_not_make_a_loan_a_gift)
{
    fill(0, MEDIUM_BYTES);
    cr_assert_eq(tinge_set_heap_limits(self, LIMIT_BYTES, 0), 0);
    unpin_all();
    cr_assert_lt(fill(1, MEDIUM_BYTES), LIMIT_BYTES / 3);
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
