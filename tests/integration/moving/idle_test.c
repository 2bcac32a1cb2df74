/* How much a cycle compacts when nobody asked for it. */
#include "fixture.h"

#define CELLS 1000000
#define LONGER_THAN_IDLE_NS (4100 * TINGE_MS)

TestSuite(idle, .init = start_heap);

/* Leaves a tenth of every old page dead, which only a full compaction finds worth the copying.
 * Returns how many cells are left. */
static long make_dense_garbage(void)
{
    long left = 0;

    put(0, make_list(CELLS, 0));
    tinge_collect(self);
    for (cell *at = get(0); at; at = tinge_load(self, &at->next)) {
        cell *next = tinge_load(self, &at->next);

        if (left++ % 9 == 0 && next)
            tinge_store(self, &at->next, tinge_load(self, &next->next));
    }
    return left;
}

/* The director is let in while an earlier cycle is held, so that its own cannot slip past. */
static void hold_an_idle_cycle(void)
{
    tinge_hold_run_to(self, TINGE_OLD, TINGE_HOLD_RELOCATED);
    /* However long that took, the director sees the program at work now, and then idle. */
    make_garbage(512 * TINGE_KIB);
    tinge_sleep_ns(20 * TINGE_MS);
    tinge_driver_reconsider();
    tinge_sleep_ns(LONGER_THAN_IDLE_NS);
    set_cycles_automatic(true);
    tinge_hold_run_to(self, TINGE_OLD, TINGE_HOLD_MARK_ENDED);
    set_cycles_automatic(false);
}

static uint64_t bytes_copied_by_the_held_cycle(long cells)
{
    uint64_t before = stats_of(TINGE_OLD).relocated_bytes;

    tinge_hold_run_to(self, TINGE_OLD, TINGE_HOLD_RELOCATED);
    for (cell *at = get(0); at; at = tinge_load(self, &at->next))
        cells--;
    cr_assert_eq(cells, 0);
    return stats_of(TINGE_OLD).relocated_bytes - before;
}

Test(idle, a_cycle_compacts_dense_pages_while_the_program_sleeps)
{
    long cells = make_dense_garbage();

    hold_an_idle_cycle();
    cr_assert_gt(bytes_copied_by_the_held_cycle(cells), CELLS * CELL_BYTES / 2);
}

Test(idle, it_leaves_them_once_the_program_is_back_at_work)
{
    long cells = make_dense_garbage();

    hold_an_idle_cycle();
    make_garbage(4 * TINGE_MIB);
    cr_assert_lt(bytes_copied_by_the_held_cycle(cells), CELLS * CELL_BYTES / 4);
}

Test(idle, a_full_cycle_that_was_asked_for_compacts_them_beside_a_busy_program)
{
    long cells = make_dense_garbage();

    tinge_hold_run_to(self, TINGE_OLD, TINGE_HOLD_RELOCATED);
    tinge_driver_demand(TINGE_CYCLE_FULL, "test");
    tinge_hold_run_to(self, TINGE_OLD, TINGE_HOLD_MARK_ENDED);
    make_garbage(4 * TINGE_MIB);
    cr_assert_gt(bytes_copied_by_the_held_cycle(cells), CELLS * CELL_BYTES / 2);
}
