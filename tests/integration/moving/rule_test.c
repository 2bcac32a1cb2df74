/* The rules that keep two generations right. tests/mutations/ breaks each one in turn, and checks
 * that its test here then fails. */
#include "fixture.h"
#include "linked/moving/tracer.h"

TestSuite(rule, .init = start_heap);

/* An old cell on a sparse page, under a root. */
static cell *make_old(int root, long value)
{
    put(root, make(value));
    tinge_collect(self);
    return get(root);
}

/* A young page that is full of one list. Nothing else is young, so the next cycle promotes it. */
static void fill_young_page(int root)
{
    put(root, make_list(CELLS_PER_PAGE, 0));
}

/* The pointer's color picks the table, and the target's page the new color and the marker. */

Test(rule, a_young_color_picks_the_young_table_though_its_page_is_now_old)
{
    put(0, make(1));
    tinge_addr from = peek(&roots[0]);
    run_cycle();

    tinge_extent extent;
    do {
        cr_assert(
            tinge_granules_take((tinge_granule_request){ .bytes = TINGE_GRANULE_BYTES }, &extent));
    } while (tinge_granule_of(extent.start) != tinge_granule_of(from));
    tinge_page_create(extent, TINGE_PAGE_SMALL, tinge_old, 0);

    assert_cell(get(0), 1);
}

Test(rule, a_pointer_to_a_promoted_object_heals_to_the_old_color)
{
    put(0, make(1));
    promote(&roots[0]);
    cr_assert(is_young_colored(&roots[0]));

    assert_cell(get(0), 1);
    cr_assert_eq(tinge_slot_read(&roots[0]) & tinge_layout.all_colors, tinge_old->good);
}

Test(rule, the_old_generation_marks_the_old_target_of_a_young_colored_pointer)
{
    put(0, make(1));
    promote(&roots[0]);
    cr_assert(is_young_colored(&roots[0]));

    run_old_cycle();
    assert_cell(get(0), 1);
}

/* Promotion in place takes effect in the pause, and makes a new old page. */

Test(rule, a_page_turns_old_in_the_relocate_start_pause)
{
    fill_young_page(0);
    run_to(TINGE_HOLD_PAGES_CHOSEN);
    cr_assert_gt(stats_of(TINGE_YOUNG).promoted_in_place_bytes, 0);
    cell *pinned = tinge_pin(self, get(0));
    cr_assert_eq(tinge_pinned_object(self, pinned), get(0), "one object has two good pointers");
    cr_assert(tinge_compare_exchange(self, &roots[0], get(0), get(0)));
    cr_assert_not(is_old(get(0)));

    run_to(TINGE_HOLD_RELOCATE_STARTED);
    cell *head = get(0);
    cr_assert(is_old(head));
    tinge_store(self, &head->other, make(1));
    cr_assert(is_dirty(&head->other));
}

Test(rule, a_page_promoted_during_an_old_mark_survives_it)
{
    fill_young_page(0);
    tinge_hold_run_to(self, TINGE_OLD, TINGE_HOLD_MARK_DRAINED);
    promote(&roots[0]);
    cr_assert_eq(stats().relocated_bytes, 0);

    tinge_hold_finish(self, TINGE_OLD);
    assert_list(get(0), CELLS_PER_PAGE);
}

/* Copying or promoting dirties the card of each young-colored slot, and scans touch no other. */

Test(rule, a_copy_dirties_a_young_colored_slot_whose_target_is_old_already)
{
    put(0, make_forward_pair());
    promote(&roots[0]);
    tinge_ref *slot = &peek_cell(0)->next;
    cr_assert(is_young_colored(slot) && tinge_generation_at(peek(slot)) == tinge_old);

    /* The slot's table goes, and then its color comes round again. */
    run_cycle();
    run_cycle();
    assert_list(get(0), 2);
}

Test(rule, old_relocation_dirties_the_cards_of_the_copy)
{
    tinge_addr first = addr_of(make_old(0, 0));

    tinge_hold_run_to(self, TINGE_OLD, TINGE_HOLD_PAGES_CHOSEN);
    tinge_store(self, &peek_cell(0)->next, make(1));
    tinge_hold_finish(self, TINGE_OLD);
    cr_assert_neq(peek(&roots[0]).at, first.at);

    run_cycle();
    assert_list(get(0), 2);
}

Test(rule, old_relocation_dirties_a_young_colored_slot_whose_target_is_old_already)
{
    /* The holder is copied after its target has been promoted, with the slot still young. */
    make_old(0, 0);
    tinge_store(self, &peek_cell(0)->next, make(1));
    put(1, tinge_load(self, &peek_cell(0)->next));
    while (tinge_generation_at(peek(&roots[1])) != tinge_old)
        run_old_cycle();
    put(1, NULL);
    cr_assert(is_young_colored(&peek_cell(0)->next));
    cr_assert(is_dirty(&peek_cell(0)->next));

    run_cycle();
    run_cycle();
    assert_list(get(0), 2);
}

Test(rule, promotion_in_place_dirties_the_cards_of_young_slots)
{
    fill_young_page(0);
    run_to(TINGE_HOLD_MARK_ENDED);
    cell *fresh = make(1);
    tinge_store(self, &((cell *)get(0))->other, fresh);
    finish_cycle();
    cr_assert(is_old(get(0)));

    run_cycle();
    assert_cell(tinge_load(self, &peek_cell(0)->other), 1);
}

Test(rule, compaction_in_place_dirties_the_cards_where_objects_land)
{
    put(0, make_list(2, 5000));
    put(1, tinge_alloc_bytes(self, 5000));
    put(2, make(0));
    tinge_collect(self);
    put(0, NULL);
    put(1, NULL);

    tinge_hold_run_to(self, TINGE_OLD, TINGE_HOLD_PAGES_CHOSEN);
    tinge_addr first = peek(&roots[2]);
    tinge_store(self, &peek_cell(2)->next, make(1));
    exhaust_pages();
    tinge_hold_finish(self, TINGE_OLD);
    cr_assert_eq(stats().in_place_pages, 1);
    cr_assert_geq(first.at - peek(&roots[2]).at, TINGE_CARD_BYTES);

    run_cycle();
    assert_list(get(2), 2);
}

Test(rule, a_card_scan_leaves_old_colored_slots_alone)
{
    put(0, make_list(2, 0));
    tinge_collect(self);
    cell *dead = get(0);
    tinge_store(self, &dead->other, make(1));
    put(0, NULL);

    /* The card is scanned as the old mark begins, and again inside it. */
    tinge_hold_run_to(self, TINGE_OLD, TINGE_HOLD_MARK_STARTED);
    uint64_t scanned = stats_of(TINGE_OLD).cards_scanned;
    run_cycle();
    cr_assert_gt(stats_of(TINGE_OLD).cards_scanned, scanned);
    tinge_hold_finish(self, TINGE_OLD);
    cr_assert_eq(stats_of(TINGE_OLD).live_bytes, 0, "a dead object's card kept an old one alive");
}

/* The old mark ends after the young one that began with it, and its tables outlive both. */

Test(rule, an_old_object_that_only_a_young_one_holds_survives_an_old_cycle)
{
    make_old(0, 1);
    cell *young = make(0);
    tinge_store(self, &young->next, get(0));
    put(0, young);

    run_old_cycle();
    assert_list(get(0), 2);
}

Test(rule, old_tables_last_until_the_young_objects_slots_are_healed)
{
    tinge_addr first = addr_of(make_old(0, 1));
    cell *young = make(0);
    tinge_store(self, &young->next, get(0));
    put(0, young);
    tinge_pin(self, young);

    run_old_cycle();
    run_cycle();
    cr_assert(!is_old(peek_cell(0)) && is_stale(&peek_cell(0)->next));
    cr_assert_neq(peek(&peek_cell(0)->next).at, first.at);

    run_old_cycle();
    assert_list(get(0), 2);
}

/* Promotion costs the old mark no entries. */

/* Promotes the pair under root 0, and returns its slot: young-colored between two old objects. */
static const tinge_ref *promote_pair(void)
{
    promote(&roots[0]);
    const tinge_ref *slot = &peek_cell(0)->next;

    cr_assert(is_young_colored(slot) && tinge_generation_at(peek(slot)) == tinge_old);
    return slot;
}

Test(rule, the_old_mark_follows_the_slots_of_what_was_promoted_just_before_it)
{
    put(0, make_forward_pair());
    const tinge_ref *slot = promote_pair();

    tinge_hold_run_to(self, TINGE_OLD, TINGE_HOLD_MARK_STARTED);
    cr_assert(is_stale(slot) && !is_young_colored(slot));
    tinge_hold_finish(self, TINGE_OLD);
    assert_list(get(0), 2);
}

Test(rule, what_died_as_it_was_promoted_goes_in_the_next_old_cycle)
{
    put(0, make_forward_pair());
    promote_pair();
    put(0, NULL);

    run_old_cycle();
    cr_assert_eq(stats_of(TINGE_OLD).live_bytes, 0);
}

Test(rule, what_is_promoted_during_an_old_mark_gives_it_no_work)
{
    tinge_hold_run_to(self, TINGE_OLD, TINGE_HOLD_MARK_DRAINED);
    put(0, make_forward_pair());
    const tinge_ref *slot = promote_pair();

    run_cycle();
    cr_assert(!is_stale(slot) && !is_young_colored(slot));
    cr_assert_not(tinge_marker_has_work(&tinge_markers[TINGE_OLD]));
    tinge_hold_finish(self, TINGE_OLD);
    assert_list(get(0), 2);
}

/* No young cycle runs while old pages move, and a freed page takes its cards with it. */

Test(rule, a_young_cycle_waits_for_the_end_of_old_relocation)
{
    make_old(0, 0);
    tinge_hold_run_to(self, TINGE_OLD, TINGE_HOLD_MARK_ENDED);
    tinge_store(self, &peek_cell(0)->next, make(1));
    uint64_t young_cycles = stats_of(TINGE_YOUNG).cycles;
    tinge_ticket ticket = tinge_driver_demand(TINGE_CYCLE_YOUNG, "test");

    tinge_hold_run_to(self, TINGE_OLD, TINGE_HOLD_RELOCATED);
    cr_assert_eq(stats_of(TINGE_YOUNG).cycles, young_cycles);
    tinge_hold_finish(self, TINGE_OLD);
    AWAIT_POLLING(tinge_driver_has_finished(TINGE_CYCLE_YOUNG, ticket));
    assert_list(get(0), 2);
}

static uint64_t bytes_copied_by_an_old_cycle(void)
{
    uint64_t before = stats_of(TINGE_OLD).relocated_bytes;

    run_old_cycle();
    return stats_of(TINGE_OLD).relocated_bytes - before;
}

Test(budget_rule, an_old_cycle_copies_256_mib_and_leaves_the_rest_to_a_later_one)
{
    enum { COUNT = 2200, EACH_BYTES = 200 * TINGE_KIB };
    const size_t budget_bytes = 256 * TINGE_MIB;

    set("TINGE_MAX_HEAP", "1G");
    start_heap();
    tinge_ref *all = tinge_alloc_refs(self, COUNT);
    TINGE_FRAME(self, all);
    for (long i = 0; i < COUNT; i++) {
        long *item = tinge_alloc_bytes(self, EACH_BYTES);

        *item = i;
        tinge_store(self, &all[i], item);
    }
    tinge_collect(self);
    /* Three of each page's ten, by address: two workers have copied them in no fixed order. */
    long kept = 0;
    for (long i = 0; i < COUNT; i++) {
        if ((uintptr_t)tinge_load(self, &all[i]) % TINGE_GRANULE_BYTES / EACH_BYTES % 3 == 1)
            tinge_store(self, &all[i], NULL);
        else
            kept++;
    }

    uint64_t copied_bytes = bytes_copied_by_an_old_cycle();
    cr_assert_geq(copied_bytes, budget_bytes);
    cr_assert_lt(copied_bytes, budget_bytes + TINGE_GRANULE_BYTES);

    uint64_t before_bytes = stats_of(TINGE_OLD).relocated_bytes;
    tinge_collect(self);
    cr_assert_gt(stats_of(TINGE_OLD).relocated_bytes - before_bytes, TINGE_GRANULE_BYTES,
                 "no sparse page was left");
    for (long i = 0; i < COUNT; i++) {
        const long *item = tinge_load(self, &all[i]);

        kept -= item && *item == i;
    }
    cr_assert_eq(kept, 0);
}

Test(rule, a_freed_page_leaves_no_dirty_card_and_its_queue_entry_does_no_harm)
{
    put(0, tinge_alloc_refs(self, LARGE_BYTES / 8));
    tinge_collect(self);
    tinge_ref *slot = &((tinge_ref *)peek_cell(0))[9000];
    tinge_store(self, slot, make(1));
    put(0, NULL);

    run_old_cycle();
    cr_assert_null(tinge_generation_at(addr_of(slot)));
    cr_assert_not(is_dirty(slot));
    run_cycle();
    cr_assert_eq(stats_of(TINGE_YOUNG).live_bytes, 0);
}

Test(overlap_rule, freeing_a_page_spares_the_cards_that_it_shares)
{
    tinge_card.most = 1024;
    start_heap();
    put(1, tinge_alloc_bytes(self, LARGE_BYTES));
    cell *holder = tinge_pin(self, make_old(0, 0));
    put(1, NULL);

    tinge_hold_run_to(self, TINGE_OLD, TINGE_HOLD_MARK_ENDED);
    tinge_store(self, &holder->next, make(1));
    tinge_hold_finish(self, TINGE_OLD);
    cr_assert_eq(tinge_generation_bytes(tinge_old), TINGE_GRANULE_BYTES);

    run_cycle();
    assert_list(holder, 2);
}

/* tinge_collect is exact. */

Test(rule, collect_frees_a_dead_ring_through_both_generations)
{
    cell *old = make_old(0, 0);
    cell *young = make(1);

    tinge_store(self, &old->next, young);
    tinge_store(self, &young->next, old);
    put(0, NULL);
    tinge_collect(self);
    cr_assert_eq(stats().live_bytes, 0);
    cr_assert_eq(stats().used_bytes, 0);
}

Test(rule, collect_frees_a_dead_object_beside_a_young_pinned_one)
{
    cell *old = make_old(0, 0);

    tinge_store(self, &old->next, make(1));
    tinge_pin(self, make(2));
    put(0, NULL);
    tinge_collect(self);
    cr_assert_eq(stats().live_bytes, CELL_BYTES);
}

/* Card scans go by the object-start map. */

Test(rule, a_card_scan_finds_an_object_that_the_old_mark_has_not_reached)
{
    make_old(0, 0);
    tinge_hold_run_to(self, TINGE_OLD, TINGE_HOLD_MARK_STARTED);
    cr_assert_not(tinge_is_marked(tinge_old, peek(&roots[0])));
    tinge_store(self, &peek_cell(0)->next, make(1));

    run_cycle();
    assert_list(get(0), 2);
    tinge_hold_finish(self, TINGE_OLD);
    assert_list(get(0), 2);
}

Test(rule, a_card_scan_passes_over_an_object_that_the_last_mark_found_dead)
{
    put(1, make(-1));
    put(0, make(0));
    put(2, make_list(CELLS_PER_PAGE - 2, 0)); /* so that the page is never evacuated */
    tinge_collect(self);
    cell *live = tinge_pin(self, get(0));
    cell *dead = peek_cell(1);
    cr_assert_eq(tinge_card_index((uintptr_t)live), tinge_card_index((uintptr_t)dead));
    tinge_store(self, &dead->next, make(-2));
    put(1, NULL);
    run_old_cycle();

    uint64_t marked = stats_of(TINGE_YOUNG).marked_objects;
    tinge_store(self, &live->next, make(1));
    run_cycle();
    cr_assert_eq(stats_of(TINGE_YOUNG).marked_objects - marked, 1);
    assert_list(live, 2);
}
