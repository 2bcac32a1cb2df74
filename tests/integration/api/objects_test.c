/* objects_test.c: every shape of object keeps its contents, and its identity, as it moves. */
#include "fixture.h"

TestSuite(objects, .timeout = 120);

typedef struct closure {
    long arity;
    tinge_ref code;
    tinge_ref captured[];
} closure;

typedef struct string {
    uint8_t kind;
    char text[];
} string;

typedef struct entry {
    long hash;
    tinge_ref key;
    uintptr_t disguised; /* looks like a reference, and is none */
    tinge_ref values[2];
} entry;

typedef struct variant {
    bool boxed;
    union {
        tinge_ref slot;
        uintptr_t raw;
    } items[];
} variant;

typedef struct vector {
    _Alignas(16) double lanes[3];
} vector;

static void trace_variant(void *object, size_t length, tinge_visit_fn *visit, void *context)
{
    variant *self = object;

    for (size_t i = 0; self->boxed && i < length; i++)
        visit(&self->items[i].slot, context);
}

static const tinge_type closure_type = TINGE_FLEX_TYPE(captured, (closure, code), TINGE_SLOTS);
static const tinge_type string_type = TINGE_FLEX_TYPE(text, (string), (char));
static const tinge_type entries_type = TINGE_ARRAY_TYPE(entry, key, values);
static const tinge_type variant_type = TINGE_TRACED_FLEX_TYPE(variant, items, trace_variant);
static const tinge_type vector_type = TINGE_TYPE(vector);
static const tinge_type vectors_type = TINGE_ARRAY_TYPE(vector);

static closure *new_closure(tinge_thread *t, size_t length)
{
    closure *made = tinge_alloc_array(t, &closure_type, length);

    TINGE_FRAME(t, made);
    made->arity = (long)length;
    tinge_store(t, &made->code, new_cell(t, -1));
    for (size_t i = 0; i < length; i += 1 + length / 100)
        tinge_store(t, &made->captured[length - 1 - i], new_cell(t, (long)i));
    return made;
}

static void assert_closure(tinge_thread *t, closure *made, size_t length)
{
    cr_assert(tinge_type_of(made) == &closure_type && tinge_length(made) == length);
    cr_assert(made->arity == (long)length && cell_in(t, &made->code)->value == -1);
    for (size_t i = 0; i < length; i += 1 + length / 100)
        cr_assert_eq(cell_in(t, &made->captured[length - 1 - i])->value, (long)i);
}

Test(objects, a_flexible_tail_of_any_length_is_traced)
{
    static const size_t lengths[] = { 0, 1, 511, 32766, 32767, 100000, 400000 };
    const size_t count = sizeof lengths / sizeof *lengths;
    tinge_thread *t = start();
    tinge_ref *all = tinge_alloc_refs(t, count);

    TINGE_FRAME(t, all);
    for (size_t i = 0; i < count; i++)
        tinge_store(t, &all[i], new_closure(t, lengths[i]));
    uintptr_t before = place_of(tinge_load(t, &all[1]));

    tinge_collect_young(t);
    ASSERT_MOVED(tinge_load(t, &all[1]), before);
    collect_and_reuse(t);
    for (size_t i = 0; i < count; i++)
        assert_closure(t, tinge_load(t, &all[i]), lengths[i]);
}

Test(objects, a_tail_of_bytes_keeps_its_exact_length)
{
    tinge_thread *t = start();
    tinge_ref *all = tinge_alloc_refs(t, 40);

    TINGE_FRAME(t, all);
    for (size_t length = 0; length < 40; length++) {
        string *made = tinge_alloc_array(t, &string_type, length);

        memset(made->text, 'a' + (int)length, length);
        tinge_store(t, &all[length], made);
    }
    collect_and_reuse(t);
    for (size_t length = 0; length < 40; length++) {
        const string *made = tinge_load(t, &all[length]);

        cr_assert(tinge_length(made) == length && made->kind == 0);
        for (size_t i = 0; i < length; i++)
            cr_assert_eq(made->text[i], (char)('a' + length));
    }
}

/* The second round stores young cells in the old array, whose elements straddle cards. */
Test(objects, an_array_of_structs_is_traced_in_its_slots_alone)
{
    const size_t count = 1000;
    tinge_thread *t = start();
    entry *table = tinge_alloc_array(t, &entries_type, count);

    TINGE_FRAME(t, table);
    uintptr_t disguised = (uintptr_t)new_cell(t, 0);
    for (long round = 1; round <= 2; round++) {
        for (size_t i = 0; i < count; i++) {
            tinge_store(t, &table[i].key, new_cell(t, round * (long)i));
            tinge_store(t, &table[i].values[1], new_cell(t, -round * (long)i));
            table[i].disguised = disguised;
        }
        tinge_collect_young(t);
        cr_assert_eq(survivors(t, &cell_type), 2 * count);
        for (size_t i = 0; i < count; i++)
            cr_assert(cell_in(t, &table[i].key)->value == round * (long)i &&
                      cell_in(t, &table[i].values[1])->value == -round * (long)i &&
                      table[i].disguised == disguised);
    }
}

Test(objects, a_trace_function_decides_which_words_are_slots)
{
    const size_t count = 300;
    tinge_thread *t = start();
    variant *boxed = tinge_alloc_array(t, &variant_type, count), *raw = NULL;

    boxed->boxed = true;
    TINGE_FRAME(t, boxed, raw);
    raw = tinge_alloc_array(t, &variant_type, 1);
    uintptr_t bits = (uintptr_t)new_cell(t, 0), before = place_of(boxed);
    raw->items[0].raw = bits;

    for (long round = 1; round <= 2; round++) {
        for (size_t i = 0; i < count; i++)
            tinge_store(t, &boxed->items[i].slot, new_cell(t, round * (long)i));
        tinge_collect_young(t);
        cr_assert_eq(survivors(t, &cell_type), count);
        for (size_t i = 0; i < count; i++)
            cr_assert_eq(cell_in(t, &boxed->items[i].slot)->value, round * (long)i);
        if (round == 1)
            ASSERT_MOVED(boxed, before);
    }
    cr_assert_eq(raw->items[0].raw, bits);
}

Test(objects, a_type_can_be_made_at_run_time)
{
    static tinge_type type = { .size = sizeof type, .name = "made", .fixed_bytes = 24 };
    tinge_thread *t = start();

    type.fields[type.field_count++] = (tinge_field){ 8, 2 };
    tinge_ref *unchecked = tinge_alloc(t, &type), *checked = NULL;
    TINGE_FRAME(t, unchecked, checked);
    tinge_type_check(&type);
    checked = tinge_alloc(t, &type);
    tinge_store(t, &unchecked[1], new_cell(t, 1));
    tinge_store(t, &checked[2], new_cell(t, 2));
    collect_and_reuse(t);
    cr_assert(cell_in(t, &unchecked[1])->value == 1 && cell_in(t, &checked[2])->value == 2);
}

/* Neighbours of odd sizes, and hashes that make objects grow, upset any lucky alignment. */
Test(objects, alignment_to_16_survives_moves)
{
    const size_t count = 3000;
    tinge_thread *t = start();
    tinge_ref *all = tinge_alloc_refs(t, 2 * count);
    uint64_t seed = 16;

    TINGE_FRAME(t, all);
    for (size_t i = 0; i < count; i++) {
        vector *made = i % 2 ? tinge_alloc(t, &vector_type)
                             : tinge_alloc_array(t, &vectors_type, i ? 1 + i % 5 : 10000);

        cr_assert_eq((uintptr_t)made % 16, 0);
        made->lanes[2] = (double)i;
        if (random_below(&seed, 2))
            tinge_identity_hash(t, made);
        tinge_store(t, &all[i], made);
        tinge_store(t, &all[count + i], tinge_alloc_bytes(t, random_below(&seed, 40)));
    }

    uintptr_t before = place_of(tinge_load(t, &all[1]));
    for (int round = 0; round < 3; round++) {
        (round < 2 ? tinge_collect_young : tinge_collect)(t);
        if (round == 0)
            ASSERT_MOVED(tinge_load(t, &all[1]), before);
        for (size_t i = 0; i < count; i++) {
            const vector *made = tinge_load(t, &all[i]);

            cr_assert((uintptr_t)made % 16 == 0 && made->lanes[2] == (double)i);
        }
    }
}

/* Some have every color bit set, and some differ from a pointer only in their tag. */
Test(objects, immediates_pass_through_untouched)
{
    static tinge_ref root;
    tinge_thread *t = start();
    tinge_ref *slots = tinge_alloc_refs(t, 14);
    void *values[14], *words[14];
    tinge_range range = { words, words + 14, NULL };

    TINGE_FRAME(t, slots);
    tinge_collect(t);
    uintptr_t pointer = (uintptr_t)new_cell(t, 0);
    for (uintptr_t i = 0; i < 14; i++) {
        words[i] = values[i] = (void *)((i < 7 ? pointer : ~(uintptr_t)7) | (1 + i % 7));
        tinge_store(t, &slots[i], values[i]);
    }

    void *local = values[0];
    TINGE_FRAME(t, local);
    tinge_range_add(t, &range);
    tinge_root_add(t, &root);
    tinge_store(t, &root, values[3]);
    cr_assert_eq(survivors(t, &cell_type), 0);
    for (size_t i = 0; i < 14; i++)
        cr_assert(tinge_load(t, &slots[i]) == values[i] && words[i] == values[i]);
    cr_assert(local == values[0] && tinge_load(t, &root) == values[3]);
    cr_assert_eq(tinge_identity_hash(t, local), tinge_identity_hash(t, words[0]));
}

static int ascending(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

Test(objects, a_hash_survives_moves_and_is_well_mixed)
{
    enum { COUNT = 4096 };
    static uint64_t hashes[COUNT];
    tinge_thread *t = start();
    tinge_ref *all = tinge_alloc_refs(t, COUNT);
    unsigned buckets[16] = { 0 };

    TINGE_FRAME(t, all);
    for (size_t i = 0; i < COUNT; i++) {
        tinge_store(t, &all[i], tinge_alloc_bytes(t, i > 1 ? i % 30 : (1 + 9 * i) * MIB / 3));
        hashes[i] = tinge_identity_hash(t, tinge_load(t, &all[i]));
        buckets[hashes[i] % 16]++;
    }
    for (int round = 0; round < 3; round++) {
        uintptr_t before = place_of(tinge_load(t, &all[2]));

        (round < 2 ? tinge_collect_young : tinge_collect)(t);
        if (round == 0)
            ASSERT_MOVED(tinge_load(t, &all[2]), before);
        for (size_t i = 0; i < COUNT; i++)
            cr_assert_eq(tinge_identity_hash(t, tinge_load(t, &all[i])), hashes[i]);
    }

    qsort(hashes, COUNT, sizeof *hashes, ascending);
    for (size_t i = 1; i < COUNT; i++)
        cr_assert_neq(hashes[i], hashes[i - 1]);
    for (size_t i = 0; i < 16; i++)
        cr_assert(buckets[i] > COUNT / 32 && buckets[i] < COUNT / 8);
}

#if !defined(TINGE_MODE_FIXED)
/* Fills a heap that has no page to spare with cells that record their hashes, and drops some. */
static void compact_hashed_cells_in_place(size_t drop_one_in)
{
    tinge_thread *t = start_with((tinge_options){ .max_heap_bytes = 8 * MIB });
    cell *list = NULL;
    size_t count = 0, wrong = 0;

    TINGE_FRAME(t, list);
    for (cell *made; (made = tinge_alloc(t, &cell_type)); list = made) {
        made->value = (long)tinge_identity_hash(t, made);
        tinge_store(t, &made->next, list);
    }
    for (cell *at = list, *next; at && (next = cell_in(t, &at->next)); at = cell_in(t, &at->next))
        if (++count % (drop_one_in - 1) == 0)
            tinge_store(t, &at->next, cell_in(t, &next->next));

    uint64_t before = stats_now().in_place_pages;
    tinge_collect(t);
    cr_assert_gt(stats_now().in_place_pages, before);

    size_t left = 0;
    for (cell *at = list; at; at = cell_in(t, &at->next), left++)
        wrong += at->value != (long)tinge_identity_hash(t, at);
    cr_assert(left >= count && wrong == 0, "%zu of %zu left, %zu wrong", left, count, wrong);
}

Test(objects, a_hash_survives_compaction_in_place)
{
    compact_hashed_cells_in_place(2);
}

Test(objects, a_page_compacts_in_place_though_its_hashes_outgrow_its_garbage)
{
    compact_hashed_cells_in_place(10);
}
#endif

Test(objects, a_clone_is_shallow_and_has_its_own_identity)
{
    static const size_t lengths[] = { 0, 5, 1000, 50000 };
    tinge_thread *t = start();
    closure *original = NULL, *copy = NULL;

    TINGE_FRAME(t, original, copy);
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        original = new_closure(t, lengths[i]);
        uint64_t hash = tinge_identity_hash(t, original);

        hold_with_stale_slots(t);
        copy = tinge_clone(t, original);
        tinge_hold_finish(t, NURSERY);
        cr_assert(copy != original && tinge_identity_hash(t, copy) != hash);
        cr_assert_eq(tinge_load(t, &copy->code), tinge_load(t, &original->code));
        original = NULL;
        collect_and_reuse(t);
        assert_closure(t, copy, lengths[i]);
    }
}

Test(objects, a_clone_of_a_traced_object_keeps_its_tag)
{
    tinge_thread *t = start();
    variant *object = tinge_alloc_array(t, &variant_type, 1);

    object->boxed = true;
    TINGE_FRAME(t, object);
    tinge_store(t, &object->items[0].slot, new_cell(t, 7));
    object = tinge_clone(t, object);
    collect_and_reuse(t);
    cr_assert_eq(allocated(t, &variant_type), 1);
    cr_assert_eq(cell_in(t, &object->items[0].slot)->value, 7);
}

Test(objects, a_size_that_could_never_fit_fails_without_a_cycle)
{
    tinge_thread *t = start();

    cr_assert(!tinge_alloc_bytes(t, SIZE_MAX) && errno == ENOMEM);
    cr_assert(!tinge_alloc_refs(t, SIZE_MAX / 8 + 2) && errno == ENOMEM);
    cr_assert(!tinge_alloc_array(t, &entries_type, 64 * MIB) && errno == ENOMEM);
    cr_assert(stats_now().failed_allocations == 3 && stats_now().cycles == 0);
    cr_assert_not_null(tinge_alloc_bytes(t, 0));
}

Test(objects, external_memory_starts_a_cycle)
{
    capture_stderr();
    tinge_thread *t = start_with((tinge_options){ .log = TINGE_ON });

    new_cell(t, 0);
    set_cycles_automatic(true);
    tinge_blocking_begin(t);
    tinge_external_add(1024 * MIB);
    EVENTUALLY(strstr(captured(), "cycle (external"));
    tinge_blocking_end(t);

    cr_assert_eq(stats_now().external_bytes, 1024 * MIB);
    cr_assert_not_null(tinge_alloc_bytes(t, 32 * MIB), "it counted against the limit");
    tinge_external_remove(1024 * MIB);
    cr_assert_eq(stats_now().external_bytes, 0);
}
