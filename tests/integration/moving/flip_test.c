/* flip_test.c: a relocation that moves nothing leaves the colors alone (FLIP-IDLE). */
#include "fixture.h"

static void make_old_list(long count)
{
    start_heap();
    put(0, make_list(count, 0));
    tinge_collect(self);
}

Test(flip, slots_stay_good_after_a_cycle_that_moves_nothing)
{
    enum { COUNT = 12 * CELLS_PER_PAGE + 100 };

    make_old_list(COUNT);
    for (int cycle = 0; cycle < 3; cycle++) {
        uint64_t moved_bytes = stats().relocated_bytes;

        run_old_cycle();
        cr_assert_eq(stats().relocated_bytes, moved_bytes);
        cr_assert_eq(tinge_old->good, tinge_old->marked);
        cr_assert_not(is_stale(&roots[0]));
        cr_assert_not(is_stale(&peek_cell(0)->next));
    }
    assert_list(get(0), COUNT);
}

Test(flip, slots_that_stayed_good_follow_their_objects_in_a_later_cycle)
{
    enum { COUNT = 12 * CELLS_PER_PAGE };

    make_old_list(COUNT);
    run_old_cycle();
    cr_assert_eq(tinge_old->good, tinge_old->marked);

    cell *last = get(0);
    while (last->value < 99)
        last = tinge_load(self, &last->next);
    tinge_store(self, &last->next, NULL);

    tinge_addr before = peek(&roots[0]);
    run_old_cycle();
    cr_assert(is_stale(&roots[0]));
    cr_assert_neq(peek(&roots[0]).at, before.at);
    assert_list(get(0), 100);
}
