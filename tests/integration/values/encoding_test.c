/* encoding_test.c: tags survive moves, and no other word is taken for a reference. */
#include "fixture.h"

#define COUNT 600U

TestSuite(encoding, .timeout = 120);

static tinge_ref *new_tagged_cells(tinge_thread *t, size_t count)
{
    tinge_ref *array = tinge_alloc_refs(t, count);

    TINGE_FRAME(t, array);
    for (unsigned i = 0; i < count; i++) {
        tinge_store_value(t, &array[i], tagged(new_cell(t, i), i));
        litter(t, 512);
    }
    return array;
}

static void assert_tagged_cells(tinge_thread *t, const tinge_ref *array)
{
    for (unsigned i = 0; i < tinge_length(array); i++)
        ASSERT_CELL(tinge_load_value(t, &array[i]), i, i);
}

Test(encoding, tags_in_an_array_survive_every_kind_of_cycle)
{
    tinge_thread *t = start();
    tinge_ref *array = new_tagged_cells(t, COUNT);
    uintptr_t before = place_of(tinge_load(t, &array[1]));

    TINGE_FRAME(t, array);
    tinge_collect_young(t);
    ASSERT_MOVED(tinge_load(t, &array[1]), before);
    for (int i = 0; i < 4; i++)
        tinge_collect_young(t);
    collect_and_reuse(t);
    assert_tagged_cells(t, array);
    cr_assert_eq(survivors(t, &cell_type), COUNT);
}

Test(encoding, tags_in_fields_survive_the_markers_short_way)
{
    tinge_thread *t = start();
    cell *head = NULL;

    TINGE_FRAME(t, head);
    for (unsigned i = 0; i < COUNT; i++) {
        cell *made = lonely_cell(t, i);

        tinge_store_value(t, &made->next, head ? tagged(head, i) : 0);
        head = made;
    }
    collect_and_reuse(t);
    collect_and_reuse(t);
    for (unsigned i = COUNT - 1; i; i--, head = cell_in(t, &head->next))
        ASSERT_CELL(tinge_load_value(t, &head->next), i - 1, i);
}

Test(encoding, the_barrier_keeps_tags_when_it_gets_there_first)
{
    tinge_thread *t = start();
    tinge_ref *array = new_tagged_cells(t, COUNT);

    TINGE_FRAME(t, array);
    hold_with_stale_slots(t);
    assert_tagged_cells(t, array);
    assert_tagged_cells(t, array);
    tinge_hold_finish(t, NURSERY);
    collect_and_reuse(t);
    assert_tagged_cells(t, array);
}

Test(encoding, an_old_slot_keeps_a_young_tagged_value)
{
    tinge_thread *t = start();
    tinge_ref *array = tinge_alloc_refs(t, COUNT);

    TINGE_FRAME(t, array);
    tinge_collect(t);
    for (unsigned i = 0; i < COUNT; i++)
        tinge_store_value(t, &array[i], tagged(lonely_cell(t, i), i));
    tinge_collect_young(t);
    litter(t, 4 * MIB);
    assert_tagged_cells(t, array);
}

Test(encoding, a_value_overwritten_during_a_mark_lives_on_in_a_local)
{
    tinge_thread *t = start();
    tinge_ref *array = new_tagged_cells(t, 4);
    tinge_value taken = 0;

    TINGE_FRAME(t, array, taken);
    tinge_hold_run_to(t, NURSERY, TINGE_HOLD_MARK_STARTED);
    taken = tinge_load_value(t, &array[3]);
    tinge_store_value(t, &array[3], 0);
    tinge_hold_finish(t, NURSERY);
    cr_assert_eq(allocated(t, &cell_type), 4);
    litter(t, 4 * MIB);
    ASSERT_CELL(taken, 3, 3);
}

Test(encoding, frames_and_ranges_hold_values_beside_bare_pointers)
{
    tinge_thread *t = start();
    tinge_value value = 0, words[2] = { 0 };
    void *as_pointer = NULL;
    cell *bare = NULL;
    tinge_range range = { .begin = (void **)words, .end = (void **)words + 2 };

    TINGE_FRAME(t, value, bare, value);
    TINGE_VALUE_FRAME(t, as_pointer);
    tinge_range_add(t, &range);
    value = tagged(lonely_cell(t, 1), 1);
    as_pointer = (void *)tagged(lonely_cell(t, 2), 2);
    words[1] = tagged(lonely_cell(t, 3), 11);
    bare = lonely_cell(t, 4);

    uintptr_t before = place_of(cell_of(words[1]));
    tinge_collect_young(t);
    ASSERT_MOVED(cell_of(words[1]), before);
    collect_and_reuse(t);
    ASSERT_CELL(value, 1, 1);
    ASSERT_CELL((uintptr_t)as_pointer, 2, 2);
    ASSERT_CELL(words[1], 3, 11);
    cr_assert_eq(bare->value, 4);
    tinge_range_remove(t, &range);
}

Test(encoding, a_lookalike_is_neither_changed_nor_followed)
{
    tinge_thread *t = start();
    tinge_ref *array = tinge_alloc_refs(t, 1);
    cell *holder = NULL;
    tinge_value local = 0;

    TINGE_FRAME(t, array, holder, local);
    holder = new_cell(t, 0);
    tinge_collect(t);

    const tinge_value hidden = ~lookalike(lonely_cell(t, 1));
    local = ~hidden;
    tinge_store_value(t, &array[0], local);
    tinge_store_value(t, &holder->next, local);
    tinge_collect_young(t);
    cr_assert_eq(survivors(t, &cell_type), 1);
    cr_assert_eq(local, ~hidden);
    cr_assert_eq(tinge_load_value(t, &array[0]), ~hidden);
    cr_assert_eq(tinge_load_value(t, &holder->next), ~hidden);
}

Test(encoding, random_words_pass_through_slots)
{
    tinge_thread *t = start();
    tinge_ref *array = tinge_alloc_refs(t, 20000);
    uint64_t *expected = calloc(20000, sizeof *expected), random = 88172645463325252U;

    TINGE_FRAME(t, array);
    for (size_t i = 0; i < 20000; i++) {
        random ^= random << 13, random ^= random >> 7, random ^= random << 17;
        /* The default encoding has no place for a word that is no address and has no low bit. */
        expected[i] = TINGE_ENCODED_ || random & 7 ? random : random >> 20 << 3;
        expected[i] = tinge_refers(expected[i]) ? 0 : expected[i];
        tinge_store_value(t, &array[i], expected[i]);
        if (i % 5000 == 0)
            tinge_collect_young(t);
    }
    collect_and_reuse(t);
    for (size_t i = 0; i < 20000; i++)
        cr_assert_eq(tinge_load_value(t, &array[i]), expected[i]);
    free(expected);
}

Test(encoding, an_address_outside_the_heap_is_left_alone)
{
    static cell constant;
    static const char text[] = "unaligned";
    tinge_thread *t = start();
    const void *outside[] = { &constant, malloc(8), malloc(MIB), &t, text + 1, text + 2, text + 3 };
    const size_t count = sizeof outside / sizeof *outside;
    tinge_ref *array = tinge_alloc_refs(t, count);
    cell *holder = NULL;

    TINGE_FRAME(t, array, holder);
    holder = lonely_cell(t, 0);
    for (int round = 0; round < 3; round++) {
        for (size_t i = 0; i < count; i++)
            tinge_store(t, &array[i], outside[i]);
        tinge_store(t, &holder->next, outside[round]);
        cr_assert(
            tinge_compare_exchange(t, &holder->next, (void *)(uintptr_t)outside[round], &constant));
        tinge_collect_young(t);
        collect_and_reuse(t);
        for (size_t i = 0; i < count; i++)
            cr_assert_eq(tinge_load(t, &array[i]), outside[i]);
        cr_assert_eq(tinge_exchange(t, &holder->next, NULL), &constant);
    }
    cr_assert_eq(
        tinge_reference_get(t, tinge_reference_create(t, TINGE_WEAK, &constant, NULL, NULL)),
        &constant);
}

Test(encoding, the_calls_on_objects_take_values_and_give_bare_pointers)
{
    tinge_thread *t = start();
    cell *kept = lonely_cell(t, 5), *holder = NULL;
    tinge_reference *weak = NULL;
    tinge_ephemeron *pair = NULL;

    TINGE_FRAME(t, kept, holder, weak, pair);
    holder = new_cell(t, 0);
    weak = tinge_reference_create(t, TINGE_WEAK, (void *)tagged(kept, 1), NULL, NULL);
    pair = tinge_ephemeron_create(t, kept, NULL);
    tinge_value value = tagged(lonely_cell(t, 6), 2);
    cr_assert(tinge_ephemeron_store_value(t, pair, value));
    tinge_store_value(t, &holder->next, tagged(kept, 1));
    collect_and_reuse(t);

    cr_assert_eq(tinge_reference_get(t, weak), kept);
    cr_assert_eq(tinge_identity_hash(t, (void *)tagged(kept, 2)), tinge_identity_hash(t, kept));
    ASSERT_CELL(tinge_ephemeron_load_value(t, pair), 6, 2);
    cr_assert_eq(tinge_load_call(t, &holder->next), kept);
    cr_assert(tinge_compare_exchange(t, &holder->next, kept, holder));
    cr_assert_eq(tinge_exchange_value(t, &holder->next, tagged(kept, 2)), tagged(holder, 0));
    cr_assert_eq(tinge_compare_exchange_value(t, &holder->next, tagged(kept, 1), 0),
                 tags_for(1) == tags_for(2));
}

Test(encoding, copies_keep_tags_and_a_longer_one_ends_in_zeros)
{
    tinge_thread *t = start();
    tinge_ref *array = new_tagged_cells(t, COUNT), *longer = NULL, *shorter = NULL;

    TINGE_FRAME(t, array, longer, shorter);
    hold_with_stale_slots(t);
    longer = tinge_resize(t, array, 2 * COUNT);
    shorter = tinge_resize(t, array, 7);
    array = NULL;
    tinge_hold_finish(t, NURSERY);
    collect_and_reuse(t);
    cr_assert(tinge_length(shorter) == 7 && tinge_length(longer) == 2 * COUNT);
    assert_tagged_cells(t, shorter);
    for (unsigned i = 0; i < COUNT; i++) {
        ASSERT_CELL(tinge_load_value(t, &longer[i]), i, i);
        cr_assert_eq(tinge_load_value(t, &longer[COUNT + i]), 0);
    }
}

Test(encoding, bytes_that_were_cut_off_do_not_come_back)
{
    tinge_thread *t = start();
    char *text = memcpy(tinge_alloc_bytes(t, 8), "abcdefgh", 8);

    text = tinge_resize(t, text, 3);
    text = tinge_resize(t, text, 8);
    cr_assert_eq(memcmp(text, "abc\0\0\0\0", 8), 0);
}

Test(encoding, a_two_word_value_may_change_its_tag_at_any_time)
{
    static const tinge_type values_type = TINGE_ARRAY_TYPE(tinge_tagged_ref, slot);
    tinge_thread *t = start();
    tinge_tagged_ref *values = tinge_alloc_array(t, &values_type, 3);
    tinge_tagged local = tinge_tag_bits(0, 0);

    TINGE_FRAME(t, values, local.word);
    cr_assert_eq(tinge_tagged_tag(tinge_load_tagged(t, &values[0])), 0);
    cr_assert(tinge_tagged_has_bits(tinge_peek_tagged(&values[0]), 0) && !local.word);
    tinge_store_tagged(t, &values[0], tinge_tag_object(70, lonely_cell(t, 1)));
    tinge_hold_run_to(t, NURSERY, TINGE_HOLD_MARK_STARTED);
    cr_assert(tinge_tagged_has_object(tinge_peek_tagged(&values[0]), 70));
    cr_assert_not(tinge_tagged_has_object(tinge_tag_bits(1, 70), 70));
    local = tinge_load_tagged(t, &values[0]);
    tinge_store_tagged(t, &values[0], tinge_tag_bits(TINGE_MAX_TAG, (uintptr_t)local.word));
    tinge_store_tagged(t, &values[1], local);
    uint64_t bits = (uintptr_t)local.word;
    tinge_hold_finish(t, NURSERY);
    collect_and_reuse(t);

    tinge_tagged number = tinge_load_tagged(t, &values[0]),
                 object = tinge_load_tagged(t, &values[1]);
    cr_assert(tinge_tagged_has_bits(number, TINGE_MAX_TAG) && tinge_tagged_bits(number) == bits);
    cr_assert(!tinge_tagged_is_object(number) && tinge_tagged_tag(number) == TINGE_MAX_TAG);
    cr_assert(tinge_tagged_tag(object) == 70 && object.word == local.word);
    cr_assert_eq(((cell *)object.word)->value, 1);
}

#if TINGE_MODE != TINGE_COLORED
Test(encoding, a_conservative_stack_holds_a_tagged_value)
{
    tinge_thread *t = start_conservative();
    volatile tinge_value value = tagged(lonely_cell(t, 9), 7);

    collect_and_reuse(t);
    ASSERT_CELL(value, 9, 7);
}
#endif

#if TINGE_ENCODED_
static uintptr_t field(const tinge_thread *t, size_t offset)
{
    return *(const uintptr_t *)(const void *)((const char *)t + offset);
}

/* As docs/generated-code.md gives it. */
static tinge_value load_by_layout(const tinge_codegen_layout *layout, tinge_thread *t,
                                  const tinge_ref *slot)
{
    uintptr_t bits = slot->bits_;

    if (layout->mode == TINGE_FIXED || (bits & layout->reference_mask) != layout->reference_bits ||
        !(layout->reference_tags >> (bits & 7) & 1))
        return bits;
    if (bits & field(t, layout->bad_mask_offset))
        return (uintptr_t)layout->load_slow(t, slot, bits);
    return bits & field(t, layout->address_mask_offset);
}

Test(encoding, the_layout_tells_generated_code_what_a_reference_is)
{
    tinge_thread *t = start();
    tinge_ref *array = new_tagged_cells(t, 16);
    tinge_codegen_layout layout;

    TINGE_FRAME(t, array);
    tinge_codegen_layout_for(tinge_default_heap(), 2, &layout, sizeof layout);
    tinge_value other = lookalike(array);
    tinge_store_value(t, &array[0], other);
    hold_with_stale_slots(t);
    cr_assert_eq(load_by_layout(&layout, t, &array[0]), other);
    for (unsigned i = 1; i < 16; i++)
        for (int again = 0; again < 2; again++)
            ASSERT_CELL(load_by_layout(&layout, t, &array[i]), i, i);
    tinge_hold_finish(t, NURSERY);
}
#endif
