/* Pins, taken and dropped at each point of a cycle. */
#include "fixture.h"

TestSuite(pin, .init = start_heap);

Test(pin, a_pin_alone_keeps_an_object_in_place_and_what_it_refers_to_alive)
{
    cell *pinned = tinge_pin(self, make_list(50, 100));

    run_cycle();
    run_cycle();
    tinge_collect(self);
    cr_assert_eq(stats().relocated_objects, 0);
    assert_list(pinned, 50);
    cr_assert_eq(addr_of(tinge_pinned_object(self, pinned)).at, (uintptr_t)pinned);

    tinge_unpin(self, pinned);
    tinge_collect(self);
    cr_assert_eq(stats().used_bytes, 0);
}

Test(pin, a_pin_taken_at_any_point_holds)
{
    for (tinge_hold_point point = TINGE_HOLD_MARK_STARTED; point <= TINGE_HOLD_RELOCATED; point++) {
        put(0, make_list(5, 100));
        tinge_addr first = peek(&roots[0]);

        run_to(point);
        cell *pinned = tinge_pin(self, get(0));
        cr_assert_eq((uintptr_t)pinned == first.at, point < TINGE_HOLD_RELOCATE_STARTED);
        finish_cycle();
        cr_assert_eq(addr_of(get(0)).at, (uintptr_t)pinned, "pinned at %d, it moved", (int)point);
        tinge_collect(self);
        cr_assert_eq(addr_of(get(0)).at, (uintptr_t)pinned);
        assert_list(pinned, 5);

        tinge_unpin(self, pinned);
        tinge_collect(self);
        cr_assert_neq(addr_of(get(0)).at, (uintptr_t)pinned, "unpinned, it never moved");
    }
}

Test(pin, a_mutator_does_not_copy_from_a_page_that_was_pinned_after_its_choice)
{
    put(0, make(1));
    run_to(TINGE_HOLD_PAGES_CHOSEN);
    cr_assert_not_null(tinge_forwarding_at(tinge_nursery(), peek(&roots[0])));
    cell *pinned = tinge_pin(self, get(0));

    run_to(TINGE_HOLD_RELOCATE_STARTED);
    cr_assert_eq(addr_of(get(0)).at, (uintptr_t)pinned);
    finish_cycle();
    assert_cell(pinned, 1);
}

Test(pin, an_object_that_is_unpinned_at_any_point_lives_on_as_a_local)
{
    cell *local = NULL;
    TINGE_FRAME(self, local);

    for (tinge_hold_point point = TINGE_HOLD_MARK_STARTED; point <= TINGE_HOLD_RELOCATED; point++) {
        cell *pinned = tinge_pin(self, make_list(5, 100));

        run_to(point);
        local = tinge_pinned_object(self, pinned);
        tinge_unpin(self, pinned);
        finish_cycle();
        assert_list(local, 5);
    }
}

Test(pin, pins_are_counted)
{
    put(0, make(1));
    cell *pinned = tinge_pin(self, get(0));

    cr_assert_eq(tinge_pin(self, pinned), pinned);
    tinge_unpin(self, pinned);
    tinge_collect(self);
    cr_assert_eq(peek_cell(0), pinned);
    tinge_unpin(self, pinned);
    tinge_collect(self);
    cr_assert_neq(peek_cell(0), pinned);
}

