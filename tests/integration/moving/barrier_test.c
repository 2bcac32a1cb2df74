/* The load barrier, and the healing of slots and locals. */
#include "fixture.h"

TestSuite(barrier, .init = start_heap);

Test(barrier, a_load_heals_its_slot_at_each_flip)
{
    put(0, make(42));
    tinge_addr first = peek(&roots[0]);
    cr_assert_not(is_stale(&roots[0]));

    run_to(TINGE_HOLD_MARK_STARTED);
    cr_assert(is_stale(&roots[0]));
    cr_assert_eq(addr_of(get(0)).at, first.at);
    cr_assert_eq(tinge_slot_read(&roots[0]), first.at | tinge_nursery()->marked);

    run_to(TINGE_HOLD_RELOCATE_STARTED);
    cr_assert(is_stale(&roots[0]));
    tinge_addr second = addr_of(get(0));
    cr_assert_neq(second.at, first.at, "the cell never moved");
    cr_assert_eq(tinge_slot_read(&roots[0]), second.at | tinge_generation_at(second)->remapped);
    assert_cell(get(0), 42);
}

Test(barrier, a_local_has_a_color_only_with_views)
{
    cell *local = make(7);

    put(0, local);
    cr_assert_eq(get(0), local);
    cr_assert_eq(tinge_slot_read(&roots[0]), addr_of(local).at | tinge_nursery()->good);
    cr_assert_eq((uintptr_t)local & tinge_layout.all_colors,
                 TINGE_MODE == TINGE_COLORED ? tinge_nursery()->good : 0);
    cr_assert_eq(peek_cell(0)->value, 7, "the neutral view shows other memory");
}

Test(barrier, a_copy_heals_its_slots_to_neighbours_that_have_moved)
{
    put(0, make_list(2, 0));
    tinge_addr second = peek(&peek_cell(0)->next);

    run_cycle();
    cr_assert_neq(peek(&peek_cell(0)->next).at, second.at, "the neighbour never moved");
    cr_assert_not(is_stale(&peek_cell(0)->next));
    assert_list(get(0), 2);
}

Test(barrier, the_next_mark_heals_what_no_load_did_and_then_the_tables_go)
{
    put(0, make_forward_pair());
    tinge_addr first = peek(&roots[0]);

    run_cycle();
    cr_assert(is_stale(&roots[0]) && is_stale(&peek_cell(0)->next));
    cr_assert_null(tinge_generation_at(first), "the emptied page was not freed");

    run_to(TINGE_HOLD_MARK_ENDED);
    cr_assert_not_null(tinge_forwarding_at(tinge_nursery(), first));
    cr_assert_not(is_stale(&roots[0]) || is_stale(&peek_cell(0)->next));

    run_to(TINGE_HOLD_PAGES_CHOSEN);
    cr_assert_null(tinge_forwarding_at(tinge_nursery(), first));
    finish_cycle();
    assert_list(get(0), 2);
}

Test(barrier, a_load_marks_what_the_program_then_hides_from_the_marker)
{
    put(0, make_list(3, 0));
    run_to(TINGE_HOLD_MARK_STARTED);

    /* The marker never scans a new object, and the only other path is cut. */
    put(1, make(0));
    cell *hiding = get(1);
    cell *head = get(0);
    tinge_store(self, &hiding->next, tinge_load(self, &head->next));
    tinge_store(self, &head->next, NULL);
    finish_cycle();

    assert_list(get(1), 3);
}

Test(barrier, immediates_and_null_pass_untouched)
{
    /* Every color bit is set, and the rest looks like an object's address. */
    uintptr_t lookalike = addr_of(make(0)).at | tinge_layout.all_colors;
    tinge_ref *array = tinge_alloc_refs(self, 8);
    TINGE_FRAME(self, array);

    for (uintptr_t tag = 1; tag < 8; tag++)
        tinge_store(self, &array[tag], (void *)(lookalike | tag));
    put(0, (void *)(lookalike | 1));
    run_cycle();
    tinge_collect(self);

    cr_assert_null(tinge_load(self, &array[0]));
    cr_assert_eq((uintptr_t)get(0), lookalike | 1);
    for (uintptr_t tag = 1; tag < 8; tag++)
        cr_assert_eq((uintptr_t)tinge_load(self, &array[tag]), lookalike | tag);
    cr_assert_eq(stats_of(TINGE_OLD).cards_dirtied, 0);
}

Test(barrier, locals_and_loads_compare_equal_at_every_point)
{
    cell *local = make(1);
    TINGE_FRAME(self, local);
    tinge_addr first = addr_of(local);

    put(0, local);
    for (tinge_hold_point point = TINGE_HOLD_MARK_STARTED; point <= TINGE_HOLD_RELOCATED; point++) {
        run_to(point);
        cr_assert_eq(get(0), local, "they differ at point %d", (int)point);
        assert_cell(local, 1);
    }
    cr_assert_neq(addr_of(local).at, first.at, "the cell never moved");
}

Test(barrier, atomic_updates_see_through_a_stale_slot)
{
    cell *held = make(1);
    cell *fresh = NULL;
    TINGE_FRAME(self, held, fresh);

    fresh = make(2);
    for (int i = 0; i < 3; i++)
        put(i, held);
    run_cycle();
    cr_assert(is_stale(&roots[0]) && is_stale(&roots[1]) && is_stale(&roots[2]));

    cr_assert(tinge_compare_exchange(self, &roots[0], held, fresh));
    cr_assert_not(tinge_compare_exchange(self, &roots[1], fresh, NULL));
    cr_assert_eq(tinge_exchange(self, &roots[2], fresh), held);
    cr_assert(get(0) == fresh && get(1) == held && get(2) == fresh);
}

Test(barrier, healing_never_undoes_a_store)
{
    put(0, make(1));
    run_cycle();

    /* A thread has read the slot, and another stores to it before the first one heals it. */
    uintptr_t seen = tinge_slot_read(&roots[0]);
    put(0, make(2));
    assert_cell(tinge_load_slow(self, &roots[0], seen), 1);
    assert_cell(get(0), 2);
}
