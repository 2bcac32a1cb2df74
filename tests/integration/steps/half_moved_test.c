/* half_moved_test.c: a page that a step has left half evacuated, or half compacted in place, can be
 * used through the barrier. */
#include "fixture.h"
#include "linked/moving/relocate.h"
#include "linked/moving/select.h"
#include "memory/granules.h"

#define COUNT 10000 /* they and their garbage fit on one page */

TestSuite(half_moved, .timeout = 120);

/* Roots, so that nothing but the cells is on the page. Each cell leads to the one before. */
static tinge_ref roots[COUNT];
static uintptr_t places[COUNT];

static tinge_thread *start_with_cells(void)
{
    tinge_thread *t = start_with(options_for(TINGE_OFF, 16 * MIB));

    for (size_t i = 0; i < COUNT; i++) {
        new_cell(t, -1);

        cell *made = new_cell(t, (long)i);
        tinge_store(t, &made->next, i ? cell_in(t, &roots[i - 1]) : NULL);
        tinge_root_add(t, &roots[i]);
        tinge_store(t, &roots[i], made);
        places[i] = place_of(made);
    }
    return t;
}

static void take_every_free_granule(void)
{
    tinge_extent extent;

    while (tinge_granules_take((tinge_granule_request){ .bytes = TINGE_GRANULE_BYTES }, &extent))
        continue;
}

/* Steps until the page's evacuation is halfway through that stage. */
static const tinge_forwarding *step_halfway(tinge_thread *t, unsigned stage)
{
    tinge_driver_demand(TINGE_CYCLE_YOUNG, "test");
    while (take_least_step(t)) {
        const tinge_forwarding *table =
            tinge_selected.evacuated_count ? tinge_selected.evacuated[0] : NULL;

        if (table && table->progress.stage == stage && table->progress.at.rank.index >= COUNT / 2) {
            cr_assert_lt(table->progress.at.rank.index, COUNT / 2 + 500);
            cr_assert_not(table->claimed, "STEP-WHOLE");
            return table;
        }
    }
    cr_assert_fail("no step ended halfway");
    return NULL;
}

/* Reads both ways to a cell, and writes to it. */
static void use(tinge_thread *t, size_t index)
{
    cell *used = cell_in(t, &roots[index]);

    if (used->value != (long)index || cell_in(t, &cell_in(t, &roots[index + 1])->next) != used)
        cr_assert_fail("cell %zu is wrong", index);
    used->value += COUNT;
}

/* The cells at multiples of `stride` below `end` have been used. */
static void finish_and_check(tinge_thread *t, size_t stride, size_t end)
{
    size_t wrong = 0, moved = 0;

    while (take_least_step(t))
        continue;
    for (size_t i = 0; i < COUNT; i++) {
        const cell *each = cell_in(t, &roots[i]);

        wrong += each->value != (long)(i % stride == 0 && i < end ? i + COUNT : i);
        wrong += cell_in(t, &each->next) != (i ? cell_in(t, &roots[i - 1]) : NULL);
        moved += place_of(each) != places[i];
    }
    cr_assert_eq(wrong, 0);
    cr_assert_geq(moved, COUNT - 1);
    cr_assert_eq(stats_now().relocated_objects, moved, "one was moved twice");
}

Test(half_moved, the_barrier_copies_only_what_it_meets_of_the_other_half)
{
    tinge_thread *t = start_with_cells();
    const tinge_forwarding *table = step_halfway(t, TINGE_COPYING_OUT);

    for (size_t i = 0; i < COUNT; i += 10)
        use(t, i);
    cr_assert_not(tinge_relocate_is_finished(table));
    finish_and_check(t, 10, COUNT);

    tinge_stats stats = stats_now();
    cr_assert(stats.mutator_relocated_objects > COUNT / 20 &&
              stats.mutator_relocated_objects <= COUNT / 10);
    cr_assert(stats.in_place_pages == 0 && stats.stalls == 0);
}

Test(half_moved, what_has_slid_is_used_with_no_wait)
{
    tinge_thread *t = start_with_cells();

    take_every_free_granule();

    const tinge_forwarding *table = step_halfway(t, TINGE_COMPACTING);
    size_t rank = table->progress.at.rank.index;
    for (size_t i = 0; i < COUNT / 2 - 1; i++)
        use(t, i);
    cr_assert_eq(table->progress.at.rank.index, rank);
    finish_and_check(t, 1, COUNT / 2 - 1);
    cr_assert(stats_now().in_place_pages == 1 && stats_now().stalls == 0);
}

/* No other thread could, so a barrier that only waited would hang. */
Test(half_moved, the_barrier_goes_on_compacting_for_what_has_yet_to_slide)
{
    tinge_thread *t = start_with_cells();

    take_every_free_granule();

    const tinge_forwarding *table = step_halfway(t, TINGE_COMPACTING);
    for (size_t i = 0; i < COUNT / 4 * 3; i += 100)
        use(t, i);
    cr_assert_gt(table->progress.at.rank.index, COUNT / 4 * 3 - 100);
    finish_and_check(t, 100, COUNT / 4 * 3);
    cr_assert(stats_now().in_place_pages == 1 && stats_now().stalls > 0);
}

Test(half_moved, a_page_that_runs_out_of_room_halfway_is_compacted_from_there)
{
    tinge_thread *t = start_with_cells();
    const tinge_forwarding *table = step_halfway(t, TINGE_COPYING_OUT);
    tinge_addr rest;

    take_every_free_granule();
    tinge_page_bump(table->progress.chunk.page, 8, TINGE_GRANULE_BYTES, &rest);
    for (size_t i = 0; i < COUNT; i += 10)
        use(t, i);
    finish_and_check(t, 10, COUNT);
    cr_assert(stats_now().in_place_pages == 1 && stats_now().stalls > 0);
}
