/* young_test.c: what a young cycle frees, and each way in which an old object keeps a young one. */
#include "fixture.h"

#include "blocks/blocks.h"
#include "linked/fixed/card_scan.h"
#include "linked/fixed/cards.h"
#include "linked/fixed/objects.h"
#include "linked/fixed/tracer.h"
#include "linked/references/reference.h"
#include "memory/granules.h"

TestSuite(young, .init = start_heap, .timeout = 60);

static tinge_generation_stats stats_of(tinge_generation_id generation)
{
    tinge_generation_stats stats;

    tinge_generation_stats_get(generation, &stats, sizeof stats);
    return stats;
}

static bool is_young(const void *object)
{
    return tinge_block_is_young(tinge_block_of((tinge_addr){ (uintptr_t)object }));
}

/* Returns how many objects it marked. */
static uint64_t collect_young(void)
{
    tinge_generation_stats before = stats_of(TINGE_YOUNG);
    uint64_t old_cycles = stats_of(TINGE_OLD).cycles;

    tinge_collect_young(self);
    cr_assert_eq(stats_of(TINGE_YOUNG).cycles, before.cycles + 1);
    cr_assert_eq(stats_of(TINGE_OLD).cycles, old_cycles);
    return stats_of(TINGE_YOUNG).marked_objects - before.marked_objects;
}

static void *made_old(void *object)
{
    TINGE_FRAME(self, object);

    collect_young();
    cr_assert_not(is_young(object));
    return object;
}

static cell *store_new_cell(tinge_ref *slot, long value)
{
    cell *made = new_cell(self, value);

    tinge_store(self, slot, made);
    return made;
}

Test(young, a_cycle_frees_the_young_and_leaves_the_old_unvisited)
{
    cell *dead_old = made_old(new_cell(self, 1));
    cell *list = made_old(new_list(1000));
    cell *kept = new_cell(self, 2);
    cell *dead = new_cell(self, 3);
    TINGE_FRAME(self, list, kept);

    cr_assert(is_young(kept));
    cr_assert_eq(collect_young(), 1);
    assert_swept(dead);
    assert_kept(kept, 2);
    assert_kept(dead_old, 1);
    assert_list(list, 1000);
    cr_assert_eq(stats_of(TINGE_YOUNG).promoted_bytes, 1002 * (sizeof(cell) + 8));
}

Test(young, an_old_cycle_frees_both_generations_and_ignores_the_cards)
{
    cell *dead_old = made_old(new_cell(self, 1));
    cell *dead = store_new_cell(&dead_old->left, 2);

    run_to(TINGE_HOLD_MARK_STARTED);
    finish_cycle();
    assert_swept(dead_old);
    assert_swept(dead);
    cr_assert_eq(stats_of(TINGE_YOUNG).cycles, 1);
}

Test(young, an_old_slot_keeps_its_object_through_either_table)
{
    cell *holder = made_old(new_cell(self, 0));
    TINGE_FRAME(self, holder);

    for (long round = 0; round < 4; round++) {
        cell *held = store_new_cell(&holder->left, round);
        uint64_t cards = stats_of(TINGE_OLD).cards_scanned;

        cr_assert_eq(collect_young(), 1);
        assert_kept(held, round);
        cr_assert_gt(stats_of(TINGE_OLD).cards_scanned, cards);
    }

    uint64_t cards = stats_of(TINGE_OLD).cards_scanned;
    collect_young();
    collect_young();
    cr_assert_eq(stats_of(TINGE_OLD).cards_scanned, cards, "a card stayed dirty");
}

Test(young, every_call_that_stores_dirties_the_card)
{
    enum { APART = 2 * TINGE_FIXED_CARD_BYTES / sizeof(tinge_ref) };
    tinge_ref *slots = made_old(tinge_alloc_refs(self, 4 * (size_t)APART));
    cell *holder = new_holder(3);
    cell *held[] = { new_cell(self, 0), new_cell(self, 1), new_cell(self, 2),
                     tinge_load(self, &holder->left) };
    TINGE_FRAME(self, slots);

    tinge_store_call(self, &slots[0], held[0]);
    tinge_exchange(self, &slots[APART], held[1]);
    tinge_compare_exchange(self, &slots[2 * (size_t)APART], NULL, held[2]);
    tinge_copy_refs(self, &slots[3 * (size_t)APART], &holder->left, 1);
    cr_assert_eq(collect_young(), 4);
    for (long i = 0; i < 4; i++)
        assert_kept(held[i], i);
}

/* The holder is promoted by the cycle during which it is given a newer object. */
Test(young, what_is_made_during_a_cycle_stays_young_and_is_remembered)
{
    static const tinge_hold_point points[] = { TINGE_HOLD_MARK_STARTED, TINGE_HOLD_MARK_DRAINED,
                                               TINGE_HOLD_SWEEP_STARTED, TINGE_HOLD_SWEPT };

    for (long round = 0; round < 8; round++) {
        tinge_generation_id generation = round % 2 ? TINGE_OLD : TINGE_YOUNG;
        cell *holder = new_holder(-1);
        TINGE_FRAME(self, holder);

        tinge_hold_run_to(self, generation, points[round / 2]);
        cell *held = store_new_cell(&holder->left, round);
        cell *dead = new_cell(self, 0);
        tinge_hold_finish(self, generation);
        cr_assert(is_allocated(dead) && is_young(held) && !is_young(holder));
        cr_assert_eq(collect_young(), 1);
        assert_kept(held, round);
        assert_swept(dead);
    }
}

Test(young, an_object_taken_from_an_old_slot_before_its_card_is_read_is_kept)
{
    cell *holder = made_old(new_cell(self, 0));
    cell *taken = NULL;
    TINGE_FRAME(self, holder, taken);

    store_new_cell(&holder->left, 7);
    tinge_hold_run_to(self, TINGE_YOUNG, TINGE_HOLD_MARK_STARTED);
    taken = tinge_load(self, &holder->left);
    tinge_store(self, &holder->left, NULL);
    tinge_hold_finish(self, TINGE_YOUNG);
    assert_kept(taken, 7);
}

/* Blocks of 40 bytes straddle cards, and one of them straddles each end of a run. */
Test(young, each_slot_of_an_object_that_straddles_cards_is_found)
{
    typedef struct wide {
        tinge_ref slots[4];
    } wide;
    static const tinge_type wide_type = TINGE_TYPE(wide, slots);
    enum { COUNT = 64 };
    tinge_ref *all = tinge_alloc_refs(self, COUNT);
    TINGE_FRAME(self, all);

    for (size_t i = 0; i < COUNT; i++)
        tinge_store(self, &all[i], tinge_alloc(self, &wide_type));
    collect_young();
    for (long i = 0; i < 4L * COUNT; i++) {
        cell *held = store_new_cell(&((wide *)tinge_load(self, &all[i / 4]))->slots[i % 4], i);

        collect_young();
        assert_kept(held, i);
    }
}

typedef struct traced {
    long unused;
    tinge_ref slots[];
} traced;

static _Atomic unsigned traces;

static void trace_all(void *object, size_t length, tinge_visit_fn *visit, void *context)
{
    traces++;
    for (size_t i = 0; i < length; i++)
        visit(&((traced *)object)->slots[i], context);
}

Test(young, a_large_traced_object_is_traced_once_for_all_its_cards)
{
    static const tinge_type traced_type = TINGE_TRACED_FLEX_TYPE(traced, slots, trace_all);
    enum { COUNT = 20, APART = 1000 };
    traced *large = made_old(tinge_alloc_array(self, &traced_type, (size_t)COUNT * APART));
    cell *held[COUNT];
    TINGE_FRAME(self, large);

    for (long i = 0; i < COUNT; i++)
        held[i] = store_new_cell(&large->slots[(i + 1) * APART - 1], i);
    traces = 0;
    cr_assert_eq(collect_young(), COUNT);
    cr_assert_eq(traces, 1);
    for (long i = 0; i < COUNT; i++)
        assert_kept(held[i], i);
}

Test(young, an_old_weak_slot_loses_a_dead_young_object_and_keeps_a_live_one)
{
    tinge_weak_ref *weak = made_old(tinge_alloc_weak_refs(self, 2));
    cell *kept = new_cell(self, 1);
    cell *dead = new_cell(self, 2);
    TINGE_FRAME(self, weak, kept);

    tinge_weak_store(self, &weak[0], kept);
    tinge_weak_store(self, &weak[1], dead);
    tinge_hold_run_to(self, TINGE_YOUNG, TINGE_HOLD_MARK_ENDED);
    cr_assert_null(tinge_weak_load(self, &weak[1]));
    tinge_hold_finish(self, TINGE_YOUNG);
    assert_swept(dead);
    cr_assert(tinge_weak_is_empty(&weak[1]));
    cr_assert_eq(tinge_weak_load(self, &weak[0]), kept);
}

Test(young, an_old_ephemeron_keeps_a_young_value)
{
    cell *key = new_cell(self, 0);
    TINGE_FRAME(self, key);
    tinge_ephemeron *ephemeron = made_old(tinge_ephemeron_create(self, key, NULL));
    TINGE_FRAME(self, ephemeron);
    cell *value = new_cell(self, 7);

    tinge_ephemeron_set_value(self, ephemeron, value);
    collect_young();
    assert_kept(value, 7);
}

Test(young, an_old_stack_keeps_what_was_pushed_while_it_was_open)
{
    tinge_stack *stack = made_old(tinge_stack_create(self, NULL, 1000));
    TINGE_FRAME(self, stack);

    tinge_stack_open(self, stack);
    cell *held = new_cell(self, 7);
    stack->end += 900;
    *stack->end++ = held;
    tinge_stack_close(self, stack);
    collect_young();
    assert_kept(held, 7);
}

/* The cycle takes `dying` out of the registry, and so links its two neighbours itself. */
Test(young, a_store_by_the_cycle_dirties_the_card)
{
    tinge_queue *queue = tinge_queue_create(self);
    cell *kept = new_cell(self, 0);
    TINGE_FRAME(self, queue, kept);
    tinge_reference *oldest = tinge_reference_create(self, TINGE_FINAL, kept, queue, NULL);

    for (int i = 0; i < 100; i++) /* so that no other store dirties its card */
        tinge_reference_create(self, TINGE_FINAL, new_cell(self, 0), queue, NULL);
    tinge_hold_run_to(self, TINGE_YOUNG, TINGE_HOLD_MARK_ENDED);
    tinge_reference *newest = tinge_reference_create(self, TINGE_FINAL, kept, queue, NULL);
    tinge_hold_finish(self, TINGE_YOUNG);

    const tinge_ref *link = &((tinge_final *)oldest)->newer;
    cr_assert(tinge_load(self, link) == newest && is_young(newest) && !is_young(oldest));
    cr_assert(*tinge_fixed_card_at(tinge_fixed_cards.live, (uintptr_t)link));
}

static void store_from_here(tinge_thread *t, void *slot)
{
    tinge_store(t, (tinge_ref *)slot, new_cell(t, 7));
}

Test(young, a_thread_that_has_ended_leaves_its_cards_dirty)
{
    cell *holder = made_old(new_cell(self, 0));
    TINGE_FRAME(self, holder);

    on_another_thread(store_from_here, &holder->left);
    collect_young();
    assert_kept((cell *)tinge_load(self, &holder->left), 7);
}

Test(young, cards_that_overlap_stand_for_every_address)
{
    enum { COUNT = 4 };
    size_t apart = TINGE_SLICE_BYTES / sizeof(tinge_ref);
    tinge_ref *slots = made_old(tinge_alloc_refs(self, COUNT * apart));
    cell *held[COUNT];
    TINGE_FRAME(self, slots);

    tinge_fixed_cards.live =
        (tinge_fixed_card_table){ tinge_meta_map(TINGE_SLICE_CARDS), TINGE_SLICE_CARDS - 1 };
    tinge_fixed_cards_refresh(self);
    for (size_t i = 0; i < COUNT; i++)
        held[i] = store_new_cell(&slots[i * apart], (long)i);
    collect_young();
    for (long i = 0; i < COUNT; i++)
        assert_kept(held[i], i);
    collect_young();
    cr_assert_geq((tinge_fixed_cards.live.mask + 1) * TINGE_FIXED_CARD_BYTES,
                  tinge_granules_high_water().bytes, "the table did not grow");
}

Test(young, allocation_alone_brings_young_cycles)
{
    cell *list = new_list(100000);
    TINGE_FRAME(self, list);

    tinge_collect(self);
    set_cycles_automatic(true);
    for (size_t i = 0; i < 3 * HEAP_BYTES / sizeof(cell); i++)
        new_cell(self, 0);
    cr_assert_gt(stats_of(TINGE_YOUNG).cycles, 2 * stats_of(TINGE_OLD).cycles);
    assert_list(list, 100000);
}

Test(young, an_object_in_every_old_slot_is_queued_once)
{
    enum { COUNT = 10000 };
    tinge_ref *slots = made_old(tinge_alloc_refs(self, COUNT));
    cell *held[] = { new_cell(self, 0), new_cell(self, 1) };
    TINGE_FRAME(self, slots);

    for (size_t i = 0; i < COUNT; i++)
        tinge_store(self, &slots[i], held[i % 2]);

    /* The held cycle's contexts are idle, so the test can take a step of the scan in one. */
    tinge_hold_run_to(self, TINGE_YOUNG, TINGE_HOLD_MARK_STARTED);
    tinge_fixed_card_stages->share(&(tinge_cycle){ 0 }, &TINGE_ENDLESS_STEP);

    tinge_mark_feed *feed = &tinge_fixed_tracer_for(0)->feed;
    size_t entries = 0;
    for (size_t i = 0; i < TINGE_MAX_STRIPES; i++)
        entries += feed->stacks[i] ? feed->stacks[i]->count : 0;
    cr_assert(entries == 2 && !tinge_marker_has_work(feed->marker));
    tinge_hold_finish(self, TINGE_YOUNG);
    assert_kept(held[0], 0);
    assert_kept(held[1], 1);
}

Test(young, stalls_bring_an_old_cycle_when_dead_old_objects_hold_the_spans)
{
    enum { A_SPAN = TINGE_SLICE_BYTES / (sizeof(cell) + 8) };
    cell *list = NULL;
    TINGE_FRAME(self, list);

    for (size_t i = 0; tinge_blocks_span_bytes() < HEAP_BYTES / 8 * 7; i++) {
        cell *head = new_cell(self, 0);

        if (i % A_SPAN == 0) {
            tinge_store(self, &head->left, list);
            list = head;
        }
    }
    collect_young();
    cr_assert_geq(tinge_blocks_span_bytes(), HEAP_BYTES / 8 * 7);
    list = NULL;
    for (size_t i = 0; i < HEAP_BYTES / 256; i++)
        tinge_alloc_bytes(self, 240);
    /* The stall only asks for it. */
    while (tinge_work_until(self, tinge_now_ns() + TINGE_MS))
        continue;
    cr_assert_gt(stats_of(TINGE_OLD).cycles, 0);
}

Test(young, small_objects_fit_their_blocks_and_keep_their_alignment)
{
    typedef struct aligned {
        long unused;
        _Alignas(16) char bytes[];
    } aligned;
    static const tinge_type aligned_type = TINGE_FLEX_TYPE(bytes, (aligned), (char));

    for (size_t size = 8; size <= 112; size += 8) {
        tinge_addr bytes = { (uintptr_t)tinge_alloc_bytes(self, size) };

        cr_assert_eq(tinge_block_bytes(tinge_block_of(bytes)), 16 + size);
        for (int i = 0; i < 4; i++)
            cr_assert_eq((uintptr_t)tinge_alloc_array(self, &aligned_type, size) % 16, 0);
    }
}
