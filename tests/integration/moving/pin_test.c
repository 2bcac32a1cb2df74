/* Pins, taken and dropped at each point of a cycle. */
#include "fixture.h"
#include "linked/threads/safepoint.h"

TestSuite(pin, .init = start_heap);

Test(pin, a_pin_alone_keeps_an_object_in_place_and_what_it_refers_to_alive)
{
    cell *pinned = tinge_pin(self, make_list(50, 100));

    run_cycle();
    run_cycle();
    tinge_collect(self);
    cr_assert_geq(stats().relocated_objects, 49, "the pin held more than its object");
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

Test(pin, a_mutator_does_not_copy_an_object_that_was_pinned_after_its_page_was_chosen)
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

static void relocate(void *unused)
{
    (void)unused;
    run_to(TINGE_HOLD_RELOCATE_STARTED);
}

/* The cycle has been through the set of pins by then. */
Test(pin, a_pin_taken_while_the_pause_waits_for_its_thread_holds)
{
    helper other;

    put(0, make(1));
    run_to(TINGE_HOLD_PAGES_CHOSEN);
    start_attached(&other, relocate, NULL);
    AWAIT(atomic_load(&tinge_self->status) & TINGE_STATUS_PAUSE_WANTED);
    cell *pinned = tinge_pin(self, get(0));

    join(&other);
    finish_cycle();
    cr_assert_eq(peek_cell(0), pinned);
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

static void collect(void *unused)
{
    (void)unused;
    tinge_collect(self);
}

/* With one pinned page in a small old generation, the next is left young. */
static void use_up_old_holes(void)
{
    tinge_pin(self, tinge_alloc_bytes(self, MEDIUM_BYTES));
    tinge_collect(self);
}

/* Root 1 is a young cell. Root 2 refers weakly to a dead one beside it, which a dead old object
 * holds, so that only an old mark can find it out. */
static void arrange_dead_neighbour(void)
{
    put(0, tinge_alloc_refs(self, LARGE_BYTES / 8));
    tinge_collect(self);

    put(1, make(1));
    put(2, make(2));
    cr_assert_eq(page_of(get(1)), page_of(get(2)));
    tinge_store(self, (tinge_ref *)get(0), get(2));
    put(2, tinge_reference_create(self, TINGE_WEAK, get(2), NULL, NULL));
    put(0, NULL);
}

static cell *collect_with_a_late_pin(void)
{
    helper collector;

    tinge_hold_next_at(tinge_nursery()->id, TINGE_HOLD_PAGES_CHOSEN);
    start_attached(&collector, collect, NULL);
    run_to(TINGE_HOLD_PAGES_CHOSEN);
    cr_assert_not_null(tinge_forwarding_at(tinge_nursery(), peek(&roots[1])));
    cell *pinned = tinge_pin(self, get(1));
    finish_cycle();
    join(&collector);

    cr_assert_null(tinge_reference_get(self, get(2)));
    cr_assert_eq(peek_cell(1), pinned);
    assert_cell(pinned, 1);
    return pinned;
}

Test(pin, collect_is_exact_though_a_pin_comes_between_the_choice_and_the_pause)
{
    arrange_dead_neighbour();
    cr_assert(is_old(collect_with_a_late_pin()));
}

Test(pin, collect_is_exact_though_that_pin_stays_young)
{
    use_up_old_holes();
    arrange_dead_neighbour();
    cr_assert_eq(tinge_generation_at(addr_of(collect_with_a_late_pin())), tinge_nursery());
}

Test(pin, collect_is_exact_though_the_pins_neighbours_have_nowhere_to_go)
{
    if (!tinge_is_generational())
        cr_skip_test("the heap has one generation");

    use_up_old_holes();
    arrange_dead_neighbour();
    exhaust_pages();
    cr_assert(is_old(collect_with_a_late_pin()));
    cr_assert_gt(stats().in_place_pages, 0);
}

Test(pin, a_pinned_reference_does_not_keep_an_old_referent_for_ever)
{
    put(0, make(0));
    tinge_collect(self);
    tinge_reference *pinned =
        tinge_pin(self, tinge_reference_create(self, TINGE_WEAK, get(0), NULL, NULL));
    put(0, NULL);

    run_cycle();
    run_old_cycle();
    cr_assert_null(tinge_reference_get(self, tinge_pinned_object(self, pinned)));
}

Test(pin, an_object_that_stays_pinned_is_promoted_with_cards_for_its_young_slots)
{
    put(0, make(0));
    cell *pinned = tinge_pin(self, get(0));

    for (int cycles = 0; cycles == 0 || !is_old(pinned); cycles++) {
        cr_assert_leq(cycles, TINGE_OLDEST_YOUNG_AGE, "it was never promoted");
        tinge_store(self, &((cell *)get(0))->next, make(1));
        run_cycle();
    }
    run_cycle();
    run_cycle();
    assert_list(pinned, 2);
}

Test(pin, a_promoted_neighbour_gives_a_young_pinned_object_its_own_color)
{
    if (!tinge_is_generational())
        cr_skip_test("the heap has one generation");

    use_up_old_holes();
    put(0, make_list(2, 0));
    cell *pinned = tinge_pin(self, tinge_load(self, &peek_cell(0)->next));

    tinge_collect(self);
    cr_assert(is_old(get(0)));
    cr_assert_not(is_old(pinned));
    cr_assert(is_young_colored(&peek_cell(0)->next) && is_dirty(&peek_cell(0)->next));
    tinge_unpin(self, pinned);
    run_cycle();
    assert_list(get(0), 2);
}

Test(pin, with_no_room_for_copies_objects_slide_up_to_the_pinned_ones)
{
    enum { CELLS = 100, EVERY = 10 };
    cell *pinned[CELLS / EVERY];
    uint64_t hashes[CELLS];

    put(0, make_list(CELLS, 100));
    cell *at = get(0);
    for (int i = 0; i < CELLS; i++, at = tinge_load(self, &at->next)) {
        hashes[i] = tinge_identity_hash(self, at);
        if (i % EVERY == 0)
            pinned[i / EVERY] = tinge_pin(self, at);
    }
    exhaust_pages();
    run_cycle();
    cr_assert_eq(stats().in_place_pages, 1);
    cr_assert_eq(stats().relocated_objects, CELLS - CELLS / EVERY);
    make_garbage(TINGE_GRANULE_BYTES / 2);

    assert_list(get(0), CELLS);
    at = get(0);
    for (int i = 0; i < CELLS; i++, at = tinge_load(self, &at->next)) {
        cr_assert_eq(tinge_identity_hash(self, at), hashes[i]);
        cr_assert(i % EVERY || addr_of(at).at == (uintptr_t)pinned[i / EVERY]);
    }
}
