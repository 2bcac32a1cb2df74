/* Growing old, by copying and in place, and young cycles inside an old one. */
#include "fixture.h"

TestSuite(ageing, .init = start_heap);

Test(ageing, a_survivor_ages_before_it_is_promoted)
{
    put(0, make_list(100, 1000));
    cr_assert_eq(page_of(get(0))->age, 0);
    run_cycle();
    cr_assert_not(is_old(get(0)));
    cr_assert_eq(page_of(get(0))->age, 1);
    cr_assert_gt(stats_of(TINGE_YOUNG).tenuring_threshold, 0);
    cr_assert_eq(stats_of(TINGE_YOUNG).promoted_bytes, 0);

    promote(&roots[0]);
    cr_assert_eq(stats_of(TINGE_YOUNG).promoted_bytes, 100 * CELL_BYTES);
    cr_assert_eq(stats_of(TINGE_YOUNG).promoted_in_place_bytes, 0);
    cr_assert_eq(stats_of(TINGE_OLD).cycles, 0);
    assert_list(get(0), 100);
}

Test(ageing, what_dies_after_one_cycle_never_reaches_the_old_generation)
{
    for (int cycle = 0; cycle < 8; cycle++) {
        put(0, make_list(100, 1000));
        run_cycle();
    }
    cr_assert_eq(tinge_generation_bytes(tinge_old), 0);
}

Test(ageing, when_everything_survives_nothing_is_copied)
{
    const long count = 3 * CELLS_PER_PAGE;

    put(0, make_list(count, 0));
    promote(&roots[0]);

    cr_assert_eq(stats().relocated_bytes, 0);
    cr_assert_eq(stats_of(TINGE_YOUNG).promoted_in_place_bytes, (size_t)count * CELL_BYTES);
    cr_assert_eq(tinge_generation_bytes(tinge_old), 3 * TINGE_GRANULE_BYTES);
    cr_assert_eq(tinge_generation_bytes(tinge_young), 0);
    run_cycle();
    run_cycle();
    assert_list(get(0), count);
}

Test(ageing, a_dense_page_among_garbage_ages_where_it_is)
{
    put(0, make_list(CELLS_PER_PAGE, 0));
    tinge_addr first = peek(&roots[0]);
    make_garbage(16 * TINGE_MIB);

    run_cycle();
    cr_assert_not(is_old(get(0)));
    cr_assert_eq(page_of(get(0))->age, 1);
    promote(&roots[0]);
    cr_assert_eq(peek(&roots[0]).at, first.at);
}

Test(young_budget, pages_past_the_tables_budget_stay_young_for_the_next_cycle)
{
    const long count = 2500000;
    const size_t budget_bytes = 8 * TINGE_MIB;

    set("TINGE_MAX_HEAP", "256M");
    start_heap();
    put(0, make_list(count, TINGE_WORD_BYTES));

    run_cycle();
    uint64_t copied_bytes = stats().relocated_bytes;
    cr_assert_geq(tinge_forward_used_bytes(tinge_young), budget_bytes);
    cr_assert_lt(tinge_forward_used_bytes(tinge_young), budget_bytes + TINGE_GRANULE_BYTES / 8);
    cr_assert_eq(stats_of(TINGE_YOUNG).promoted_in_place_bytes, 0);

    run_cycle();
    cr_assert_gt(stats().relocated_bytes - copied_bytes, count * CELL_BYTES / 4);
    assert_list(get(0), count);
}

Test(ageing, a_large_object_can_die_young)
{
    tinge_alloc_bytes(self, LARGE_BYTES);
    run_cycle();
    cr_assert_eq(stats().used_bytes, 0);
}

Test(ageing, old_garbage_waits_for_an_old_cycle)
{
    put(0, make_list(1000, 0));
    promote(&roots[0]);
    put(0, NULL);
    run_cycle();
    cr_assert_gt(tinge_generation_bytes(tinge_old), 0);

    run_old_cycle();
    cr_assert_eq(tinge_generation_bytes(tinge_old), 0);
    cr_assert_geq(stats_of(TINGE_OLD).reclaimed_bytes, 1000 * CELL_BYTES);
}

Test(ageing, young_cycles_reclaim_and_promote_while_the_old_generation_is_marked)
{
    put(0, make_list(1000, 0));
    tinge_collect(self);

    for (int point = TINGE_HOLD_MARK_STARTED; point <= TINGE_HOLD_MARK_DRAINED; point++) {
        tinge_hold_run_to(self, TINGE_OLD, (tinge_hold_point)point);
        uint64_t reclaimed = stats_of(TINGE_YOUNG).reclaimed_bytes;

        put(point, make_list(100, 20000));
        promote(&roots[point]);
        cr_assert_eq(tinge_old->phase, TINGE_PHASE_MARK);
        cr_assert_geq(stats_of(TINGE_YOUNG).reclaimed_bytes - reclaimed, 100 * 20000);
    }
    tinge_hold_finish(self, TINGE_OLD);
    assert_list(get(0), 1000);
    assert_list(get(TINGE_HOLD_MARK_STARTED), 100);
    assert_list(get(TINGE_HOLD_MARK_DRAINED), 100);
}

Test(ageing, the_old_workers_make_way_for_a_young_cycle_and_lose_nothing)
{
    const long count = 4 * CELLS_PER_PAGE;

    put(0, make_list(count, 0));
    tinge_collect(self);
    uint64_t marked = stats_of(TINGE_OLD).marked_objects;

    /* One cycle is held while the old one is asked for, so the next is the one that it begins with.
     * A young cycle that is asked for during that one is due as soon as old marking starts. */
    run_to(TINGE_HOLD_RELOCATED);
    tinge_ticket old = tinge_driver_demand(TINGE_CYCLE_OLD, "test");
    run_to(TINGE_HOLD_MARK_ENDED);
    tinge_driver_demand(TINGE_CYCLE_YOUNG, "test");
    run_to(TINGE_HOLD_MARK_STARTED);

    cr_assert_eq(tinge_old->phase, TINGE_PHASE_MARK);
    cr_assert_lt(stats_of(TINGE_OLD).marked_objects - marked, (uint64_t)count);
    finish_cycle();
    AWAIT_POLLING(tinge_driver_has_finished(TINGE_CYCLE_OLD, old));
    cr_assert_eq(stats_of(TINGE_OLD).marked_objects - marked, (uint64_t)count);
    assert_list(get(0), count);
}

Test(small_heap, a_page_can_be_promoted_by_compacting_it_in_place)
{
    set("TINGE_MAX_HEAP", "10M");
    start_heap();
    put(0, make_list(100, 1000));
    tinge_page *page = page_of(get(0));

    run_to(TINGE_HOLD_PAGES_CHOSEN);
    cr_assert(tinge_forwarding_at(tinge_young, page->start)->promotes);
    tinge_store(self, &peek_cell(0)->other, make(7));
    tinge_extent spare;
    cr_assert(tinge_granules_take((tinge_granule_request){ .bytes = TINGE_GRANULE_BYTES }, &spare));
    exhaust_pages();
    finish_cycle();
    cr_assert(stats().in_place_pages == 1 && tinge_generation_at(page->start) == tinge_old);
    cr_assert_eq(tinge_generation_bytes(tinge_old), TINGE_GRANULE_BYTES);

    tinge_granules_give(spare.start, spare.bytes);
    run_cycle();
    run_cycle();
    assert_list(get(0), 100);
    assert_cell(tinge_load(self, &peek_cell(0)->other), 7);
}
