/* The store barrier's filter, the dirty-card queue, and card scans. */
#include "fixture.h"

#define SLOTS_PER_CARD (TINGE_CARD_BYTES / sizeof(tinge_ref))

TestSuite(card, .init = start_heap);

/* Makes the object old, under the first root. */
static void *tenured(void *object)
{
    put(0, object);
    tinge_collect(self);
    cr_assert(is_old(get(0)));
    return get(0);
}

static tinge_ref *old_array(void)
{
    return get(0);
}

/* Runs a young cycle, and returns how many cards it scanned. */
static uint64_t cards_scanned_by_a_cycle(void)
{
    uint64_t before = stats_of(TINGE_OLD).cards_scanned;

    run_cycle();
    return stats_of(TINGE_OLD).cards_scanned - before;
}

static size_t queued(void)
{
    return self->cards_.buffer_ ? TINGE_CARD_BUFFER_ENTRIES - self->cards_.index_ : 0;
}

Test(card, only_a_young_value_in_an_old_object_dirties_a_card)
{
    cell *old = tenured(make(0));
    cell *young = make(1);

    tinge_store(self, &old->next, old);
    tinge_store(self, &old->next, NULL);
    tinge_store(self, &old->next, (void *)((uintptr_t)young | 1));
    tinge_store(self, &young->next, young);
    tinge_store(self, &young->other, old);
    put(1, young);
    cr_assert_not(is_dirty(&old->next) || is_dirty(&young->next));
    cr_assert_eq(queued(), 0);

    tinge_store(self, &old->next, young);
    cr_assert(is_dirty(&old->next));
    cr_assert_eq(queued(), 1);
    tinge_store(self, &old->other, young);
    cr_assert_eq(queued(), 1, "a dirty card was queued again");
}

Test(card, the_inline_filter_keeps_other_stores_from_the_slow_path, .exit_code = DIED_AS_EXPECTED)
{
    cell *old = tenured(make(0));
    cell *young = make(1);
    tinge_context twin = *tinge_context_of(self);
    tinge_thread *copy = &twin.handle; /* every slow path refuses it */

    twin.carrier = NULL;
    tinge_store(copy, &old->next, old);
    tinge_store(copy, &old->next, NULL);
    tinge_store(copy, &young->next, young);
    tinge_store(copy, &young->other, old);
    cr_assert_eq(tinge_load(copy, &young->other), old);
    expect_fatal("tinge_store: the handle belongs to another thread");
    tinge_store(copy, &old->next, young);
}

Test(card, every_way_to_write_a_slot_dirties_its_card)
{
    tinge_ref *old = tenured(tinge_alloc_refs(self, 6 * SLOTS_PER_CARD));
    tinge_ref *pinned = tinge_pin(self, old);

    tinge_exchange(self, &old[0], make(0));
    tinge_compare_exchange(self, &old[SLOTS_PER_CARD], NULL, make(1));
    tinge_store_call(self, &old[2 * SLOTS_PER_CARD], make(2));
    tinge_store(self, &pinned[3 * SLOTS_PER_CARD], make(3));
    put(1, make(4));
    tinge_copy_refs(self, &old[4 * SLOTS_PER_CARD], &roots[1], 1);
    put(1, NULL);

    cr_assert_eq(cards_scanned_by_a_cycle(), 5);
    for (size_t i = 0; i < 5; i++)
        assert_cell(tinge_load(self, &pinned[i * SLOTS_PER_CARD]), (long)i);
}

Test(card, a_young_cycle_leaves_untouched_old_objects_alone)
{
    tenured(make_list(100000, 0));
    uint64_t marked = stats_of(TINGE_YOUNG).marked_objects + stats_of(TINGE_OLD).marked_objects;

    make_garbage(TINGE_MIB);
    cr_assert_eq(cards_scanned_by_a_cycle(), 0);
    cr_assert_eq(stats_of(TINGE_YOUNG).marked_objects + stats_of(TINGE_OLD).marked_objects, marked);
    cr_assert_not(is_stale(&roots[0]), "a young flip made an old pointer bad");
}

/* Stores a young cell in every `step`th slot, and checks that only their cards are scanned. */
static void scan_sparse_array(size_t bytes, size_t step)
{
    size_t length = bytes / sizeof(tinge_ref);
    size_t stored = 0;

    tenured(tinge_alloc_refs(self, length));
    for (size_t i = length - 1; i < length; i -= step, stored++)
        tinge_store(self, &old_array()[i], make((long)i));

    cr_assert_eq(cards_scanned_by_a_cycle(), stored);
    cr_assert_geq(stats_of(TINGE_OLD).cards_dirtied, stored);
    for (size_t i = length - 1; i < length; i -= step)
        assert_cell(tinge_load(self, &old_array()[i]), (long)i);
}

Test(card, a_few_dirty_cards_of_a_large_array_are_found)
{
    scan_sparse_array(LARGE_BYTES, 300007);
    cr_assert_gt(stats_of(TINGE_OLD).card_scan_large_ns, 0);
}

Test(card, several_buffers_of_dirty_cards_are_found)
{
    scan_sparse_array(LARGE_BYTES, 3 * SLOTS_PER_CARD + 1);
}

Test(card, every_card_of_a_medium_array_is_found)
{
    scan_sparse_array(MEDIUM_BYTES, SLOTS_PER_CARD);
    cr_assert_gt(stats_of(TINGE_OLD).card_scan_ordinary_ns, 0);
    cr_assert_eq(stats_of(TINGE_OLD).card_scan_large_ns, 0);
}

Test(card, the_far_end_of_the_longest_small_object_is_found)
{
    scan_sparse_array(TINGE_SMALL_OBJECT_BYTES, 20011);
}

Test(card, a_card_whose_queue_entry_was_lost_is_still_found)
{
    tinge_ref *old = tenured(tinge_alloc_refs(self, LARGE_BYTES / 8));

    /* As when there is no memory for a buffer. */
    tinge_card.live->cards[tinge_card_index((uintptr_t)&old[5000])] = TINGE_CARD_DIRTY;
    tinge_card.live->entries_lost = true;
    tinge_store(self, &old[5000], make(1));
    cr_assert_eq(queued(), 0);
    run_cycle();
    assert_cell(tinge_load(self, &old[5000]), 1);
}

/* A young cell in a slot whose card is left clean: a scan that reaches the slot will heal it. */
static uintptr_t plant_decoy(tinge_ref *slot)
{
    return slot->bits_ = addr_of(make(-1)).at | tinge_young->good;
}

Test(card, the_clean_part_of_an_array_is_not_visited)
{
    tinge_ref *old = tenured(tinge_alloc_refs(self, LARGE_BYTES / 8));
    size_t first = 1000 * SLOTS_PER_CARD - TINGE_BLOCK_PREFIX_BYTES / sizeof(tinge_ref);
    size_t last = first + SLOTS_PER_CARD - 1;
    uintptr_t before = plant_decoy(&old[first - 1]);
    uintptr_t after = plant_decoy(&old[last + 1]);

    tinge_store(self, &old[first], make(1));
    tinge_store(self, &old[last], make(2));
    cr_assert_eq(cards_scanned_by_a_cycle(), 1);
    cr_assert(tinge_slot_read(&old[first - 1]) == before &&
              tinge_slot_read(&old[last + 1]) == after);
    assert_cell(tinge_load(self, &old[first]), 1);
    assert_cell(tinge_load(self, &old[last]), 2);
}

typedef struct entry {
    tinge_ref first;
    uintptr_t number;
    tinge_ref second;
} entry;

static bool same_card(const void *a, const void *b)
{
    return tinge_card_index((uintptr_t)a) == tinge_card_index((uintptr_t)b);
}

Test(card, only_the_dirty_part_of_an_array_of_structs_is_visited)
{
    static const tinge_type entries_type = TINGE_ARRAY_TYPE(entry, first, second);
    entry *old = tenured(tinge_alloc_array(self, &entries_type, LARGE_BYTES / sizeof(entry)));
    entry *split = &old[100000];

    while (same_card(&split->first, &split->number) == same_card(&split->first, &split->second))
        split++;
    uintptr_t decoy = plant_decoy(&split->first);
    split[1].number = decoy;
    tinge_store(self, &split->second, make(1));

    cr_assert_eq(cards_scanned_by_a_cycle(), 1);
    cr_assert(tinge_slot_read(&split->first) == decoy && split[1].number == decoy);
    assert_cell(tinge_load(self, &split->second), 1);
}

typedef struct traced {
    long unused;
    tinge_ref slots[];
} traced;

static void trace_slots(void *object, size_t length, tinge_visit_fn *visit, void *context)
{
    for (size_t i = 0; i < length; i++)
        visit(&((traced *)object)->slots[i], context);
}

Test(card, slots_that_only_a_trace_function_knows_are_found)
{
    static const tinge_type traced_type = TINGE_TRACED_FLEX_TYPE(traced, slots, trace_slots);
    traced *old = tenured(tinge_alloc_array(self, &traced_type, 5000));
    TINGE_FRAME(self, old);

    for (long i = 0; i < 5000; i += 700)
        tinge_store(self, &old->slots[i], make(i));
    run_cycle();
    run_cycle();
    for (long i = 0; i < 5000; i += 700)
        assert_cell(tinge_load(self, &old->slots[i]), i);
}

Test(card, a_card_is_dirtied_again_for_as_long_as_it_points_to_a_young_object)
{
    tenured(make(0));
    tinge_store(self, &peek_cell(0)->next, make(1));
    /* A pin keeps the cell young for a few cycles. */
    void *pinned = tinge_pin(self, tinge_load(self, &peek_cell(0)->next));

    for (uint64_t cycles = 1; cycles <= 3; cycles++) {
        cr_assert_eq(cards_scanned_by_a_cycle(), 1);
        cr_assert_eq(stats_of(TINGE_OLD).cards_redirtied, cycles);
        cr_assert(is_dirty(&peek_cell(0)->next));
    }
    assert_cell(tinge_load(self, &peek_cell(0)->next), 1);

    tinge_unpin(self, pinned);
    tinge_store(self, &peek_cell(0)->next, NULL);
    cr_assert_eq(cards_scanned_by_a_cycle(), 1);
    cr_assert_not(is_dirty(&peek_cell(0)->next));
    cr_assert_eq(cards_scanned_by_a_cycle(), 0);
}

Test(card, the_program_dirties_a_clean_table_while_the_shadow_is_scanned)
{
    tinge_ref *old = tenured(tinge_alloc_refs(self, 1000));

    tinge_store(self, &old[0], make(1));
    run_to(TINGE_HOLD_MARK_STARTED);
    cr_assert_not(is_dirty(&old[0]));
    cr_assert(tinge_cards_any_dirty(tinge_card.shadow, (uintptr_t)&old[0], 8));

    tinge_store(self, &old[999], make(2));
    cr_assert(is_dirty(&old[999]));
    finish_cycle();
    cr_assert_not(tinge_cards_any_dirty(tinge_card.shadow, (uintptr_t)old, 8000));
    run_cycle();
    assert_cell(tinge_load(self, &old[0]), 1);
    assert_cell(tinge_load(self, &old[999]), 2);
}

static void store_young(void *unused)
{
    (void)unused;
    tinge_store(self, &old_array()[7], make(7));
}

Test(card, a_thread_that_detaches_leaves_its_queue_behind)
{
    helper storer;

    tenured(tinge_alloc_refs(self, LARGE_BYTES / 8));
    start_attached(&storer, store_young, NULL);
    join(&storer);
    run_cycle();
    assert_cell(tinge_load(self, &old_array()[7]), 7);
}

Test(overlap, a_dirty_card_stands_for_every_address_that_maps_to_it)
{
    tinge_card.most = 1024;
    start_heap();
    tinge_ref *old = tenured(tinge_alloc_refs(self, LARGE_BYTES / 8));
    size_t span = tinge_card.most * SLOTS_PER_CARD;

    for (size_t i = 100; i < tinge_length(old); i += span)
        tinge_store(self, &old[i], make((long)i));
    cr_assert_eq(queued(), 1);
    run_cycle();
    run_cycle();
    for (size_t i = 100; i < tinge_length(old); i += span)
        assert_cell(tinge_load(self, &old[i]), (long)i);
}

static void start_verified(void)
{
    set("TINGE_VERIFY", "1");
    start_heap();
}

TestSuite(verify_cards, .init = start_verified);

Test(verify_cards, a_young_pointer_on_a_clean_card, .exit_code = DIED_AS_EXPECTED)
{
    cell *old = tenured(make(0));

    plant_decoy(&old->next);
    expect_fatal("is young, on a clean card");
    run_old_cycle();
}

Test(verify_cards, an_old_color_on_a_young_object, .exit_code = DIED_AS_EXPECTED)
{
    roots[0].bits_ = addr_of(make(0)).at | tinge_old->good;
    expect_fatal("is colored old but is young");
    run_old_cycle();
}

Test(card, an_object_is_dirtied_and_tested_whole)
{
    put(0, tinge_alloc_refs(self, 10 * TINGE_CARD_BYTES / sizeof(tinge_ref)));
    tinge_collect(self);
    tinge_addr array = addr_of(get(0));
    cr_assert_not(tinge_cards_object_is_dirty(tinge_card.live, array));

    tinge_cards_dirty_object(&self->cards_, array);
    cr_assert(tinge_cards_object_is_dirty(tinge_card.live, array));
    for (size_t card = 0; card < 12; card++)
        cr_assert_eq(tinge_cards_any_dirty(tinge_card.live, array.at + card * TINGE_CARD_BYTES, 1),
                     card <= 10, "card %zu", card);

    run_cycle();
    cr_assert_not(tinge_cards_object_is_dirty(tinge_card.live, array));
}
