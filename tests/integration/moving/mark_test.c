/* Marking a real heap. The marker's own parts are tested in unit/marker_test.c. */
#include "fixture.h"
#include "linked/cycle/marking.h"
#include "linked/cycle/space.h"
#include "linked/moving/mark.h"
#include "linked/moving/tracer.h"

TestSuite(mark, .init = start_heap);

static tinge_generation_stats nursery_stats(void)
{
    return stats_of(tinge_nursery()->id);
}

static cell *make_tree(int depth)
{
    cell *tree = make(depth);
    TINGE_FRAME(self, tree);

    if (depth) {
        tinge_store(self, &tree->next, make_tree(depth - 1));
        make(-1);
        tinge_store(self, &tree->other, make_tree(depth - 1));
    }
    return tree;
}

static void mark_a_tree_and_a_ring(void)
{
    const uint64_t live = (1 << 17) - 1 + 1000;
    cell *last = NULL;

    put(0, make_tree(16));
    put(1, get(0));
    put(2, make_list(1000, 0));
    for (cell *at = get(2); at; at = tinge_load(self, &at->next))
        last = at;
    if (last)
        tinge_store(self, &last->next, get(2));

    run_cycle();
    cr_assert_eq(nursery_stats().marked_objects, live);
    cr_assert_eq(nursery_stats().live_bytes, live * CELL_BYTES);
}

Test(mark, each_reachable_object_is_counted_once)
{
    mark_a_tree_and_a_ring();
}

Test(many_workers, each_reachable_object_is_counted_once)
{
    set("TINGE_WORKERS", "16");
    start_heap();
    mark_a_tree_and_a_ring();
}

/* Steps start from both ends of many short lists with links both ways, and meet within a patch. */
Test(many_workers, neighbours_that_two_steps_scan_at_once_are_counted_once)
{
    enum { LISTS = 2000, LENGTH = 16, ENDS = 2 * LISTS };

    set("TINGE_WORKERS", "4");
    start_heap();
    put(0, tinge_alloc_refs(self, ENDS));
    for (long i = 0; i < LISTS; i++) {
        cell *at = make_list(LENGTH, 0);
        tinge_ref *ends = get(0);

        tinge_store(self, &ends[i], at);
        for (cell *next; (next = tinge_load(self, &at->next)); at = next)
            tinge_store(self, &next->other, at);
        tinge_store(self, &ends[LISTS + i], at);
    }
    tinge_collect(self);
    for (int cycle = 0; cycle < 20; cycle++) {
        uint64_t before = stats_of(TINGE_OLD).marked_objects;

        run_old_cycle();
        cr_assert_eq(stats_of(TINGE_OLD).marked_objects - before, LISTS * LENGTH + 1);
    }
    assert_list(tinge_load(self, get(0)), LENGTH);
}

Test(mark, a_removed_root_keeps_nothing_and_is_left_alone)
{
    static tinge_ref root;

    tinge_root_add(self, &root);
    tinge_root_add(self, &root);
    tinge_store(self, &root, make(1));
    tinge_root_remove(self, &root);
    tinge_collect(self);
    assert_cell(tinge_load(self, &root), 1);

    uintptr_t bits = tinge_slot_read(&root);
    tinge_root_remove(self, &root);
    tinge_collect(self);
    cr_assert_eq(stats().live_bytes, 0);
    cr_assert_eq(tinge_slot_read(&root), bits);
}

Test(mark, what_is_allocated_during_a_cycle_outlives_it_unmarked)
{
    make(0);
    for (tinge_hold_point point = TINGE_HOLD_MARK_STARTED; point <= TINGE_HOLD_RELOCATED; point++) {
        run_to(point);
        put(point, make(point));
    }
    finish_cycle();
    cr_assert_eq(nursery_stats().marked_objects, 0);
    for (tinge_hold_point point = TINGE_HOLD_MARK_STARTED; point <= TINGE_HOLD_RELOCATED; point++)
        assert_cell(get(point), point);
}

static size_t stale_slots(tinge_ref *array)
{
    size_t stale = 0;

    for (size_t i = 0; i < tinge_length(array); i++)
        stale += is_stale(&array[i]);
    return stale;
}

Test(mark, a_long_array_is_scanned_a_part_at_a_time)
{
    enum { LENGTH = 100001 };

    put(0, tinge_alloc_refs(self, LENGTH));
    for (long i = 0; i < LENGTH; i++)
        tinge_store(self, &((tinge_ref *)get(0))[i], make(i));
    run_to(TINGE_HOLD_MARK_STARTED);

    /* The cycle is held, so the test can stand in for its first worker. */
    tinge_tracer *tracer = tinge_tracer_for(0, tinge_nursery());
    tinge_mark_slot(tracer, &roots[0]);
    cr_assert_eq(tinge_tracer_drain(&tinge_cycles[tinge_nursery()->id], &(tinge_step){ 0 }),
                 TINGE_STEP_MORE);
    size_t healed = LENGTH - stale_slots(get(0));
    cr_assert(healed >= TINGE_MARK_PART_BYTES / sizeof(tinge_ref) && healed < LENGTH / 10);

    run_to(TINGE_HOLD_MARK_ENDED);
    cr_assert_eq(stale_slots(get(0)), 0);
    cr_assert_eq(nursery_stats().marked_objects, LENGTH + 1);
}

typedef struct entry {
    long key;
    tinge_ref first, second;
} entry;

Test(mark, parts_may_split_an_inline_struct)
{
    enum { LENGTH = 3000 };
    static const tinge_type entries_type = TINGE_ARRAY_TYPE(entry, first, second);
    entry *entries = tinge_alloc_array(self, &entries_type, LENGTH);
    TINGE_FRAME(self, entries);

    for (long i = 0; i < LENGTH; i++) {
        entries[i].key = (long)(addr_of(make(0)).at | tinge_nursery()->good);
        tinge_store(self, &entries[i].first, make(i));
        tinge_store(self, &entries[i].second, make(-i));
    }
    run_cycle();
    cr_assert_eq(nursery_stats().marked_objects, 2 * LENGTH + 1);
    for (long i = 0; i < LENGTH; i++) {
        assert_cell(tinge_load(self, &entries[i].first), i);
        assert_cell(tinge_load(self, &entries[i].second), -i);
    }
}

/* The marker does not know this slot, so a load from it adds work as reading a weak one does. */
static tinge_ref unknown;

Test(mark, a_mark_end_pause_that_finds_work_goes_back_to_marking)
{
    run_cycle();
    uint64_t usual_pauses = stats().pauses;
    cr_assert_eq(usual_pauses, 3);

    tinge_store(self, &unknown, make_list(50000, 0));
    run_to(TINGE_HOLD_MARK_DRAINED);
    cr_assert_eq(nursery_stats().marked_objects, 0);
    put(0, tinge_load(self, &unknown));
    finish_cycle();

    cr_assert_eq(stats().pauses - usual_pauses, usual_pauses + 1);
    cr_assert_eq(nursery_stats().marked_objects, 50000);
    assert_list(get(0), 50000);
}

Test(mark, a_handshake_collects_a_threads_entries_before_the_pause)
{
    tinge_store(self, &unknown, make_list(100, 0));
    run_to(TINGE_HOLD_MARK_STARTED);
    put(0, tinge_load(self, &unknown));

    run_to(TINGE_HOLD_MARK_DRAINED);
    cr_assert_eq(tinge_cycles[tinge_nursery()->id].marked_bytes, 100 * CELL_BYTES);
}

static void load_unknown(void *unused)
{
    (void)unused;
    put(0, tinge_load(self, &unknown));
}

Test(mark, a_thread_that_detaches_leaves_its_entries_behind)
{
    helper loader;

    tinge_store(self, &unknown, make_list(100, 0));
    run_to(TINGE_HOLD_MARK_DRAINED);
    start_attached(&loader, load_unknown, NULL);
    join(&loader);
    finish_cycle();
    assert_list(get(0), 100);
}

Test(mark, a_page_that_loses_its_place_in_the_count_cache_keeps_its_count)
{
    tinge_page far = { 0 };

    put(0, make_list(10, 0));
    run_to(TINGE_HOLD_MARK_STARTED);
    tinge_page *page = page_of(get(0));
    tinge_tracer *tracer = tinge_tracer_for(0, tinge_nursery());

    /* As if a page 2 GiB away had been marked on. */
    far.start = page->start;
    tracer->counts[(page->start.at >> TINGE_GRANULE_SHIFT) % TINGE_LIVE_CACHE_ENTRIES] =
        (struct tinge_live_count){ .page = &far, .objects = 3, .bytes = 96 };
    tinge_agent_flush(tinge_agent_of(tinge_self));
    cr_assert_eq(tinge_tracer_drain(&tinge_cycles[tinge_nursery()->id], &TINGE_ENDLESS_STEP),
                 TINGE_STEP_DONE);
    cr_assert(far.live_objects == 3 && far.live_bytes == 96 && page->live_objects == 0);
    tinge_tracers_tally(&(tinge_cycle){ 0 }, &TINGE_ENDLESS_STEP);
    cr_assert(page->live_objects == 10 && page->live_bytes == 10 * CELL_BYTES);
}

/* A marking in which the program always has one entry more. */
static unsigned flushes;

static void flush_one_more(tinge_mutator *mutator, void *cycle)
{
    flushes++;
    tinge_mark_push(&tinge_agent_of(mutator)->feeds[tinge_nursery()->id],
                    tinge_slot_read(&roots[0]) & tinge_layout.offset_mask);
    tinge_moving_marking.flush(mutator, cycle);
}

Test(mark, a_program_that_always_has_another_entry_cannot_keep_a_mark_from_ending)
{
    static tinge_marking marking;
    static tinge_space space;

    marking = tinge_moving_marking;
    space = *tinge_active_space;
    marking.flush = flush_one_more;
    space.marking = &marking;
    tinge_active_space = &space;
    put(0, make(0));
    tinge_collect_young(self);

    /* Three handshakes before each pause, and the first pause does no marking. */
    cr_assert_eq(flushes, 2 * (3 + 1));
    cr_assert_eq(stats().pauses, 4);
}
