/* snapshot_test.c: the sizes, edges, roots, names and ids in a snapshot. */
#include "../api/fiber.h"
#include "../api/fixture.h"
#include "reader.h"

TestSuite(snapshot, .timeout = 240);

#define CELL_BYTES (8 + sizeof(cell))

typedef struct entry {
    long hash;
    tinge_ref key;
    tinge_tagged_weak_ref value;
} entry;

typedef struct table {
    long count;
    tinge_ref list;
    tinge_weak_ref cache;
    entry entries[];
} table;

static const tinge_type table_type =
    TINGE_FLEX_TYPE(entries, (table, list, cache), (entry, key, value.slot));
static tinge_ref root;

static cell *new_list(tinge_thread *t, size_t length, void *rest)
{
    TINGE_FRAME(t, rest);
    while (length--) {
        cell *front = new_cell(t, (long)length);

        tinge_store(t, &front->next, rest);
        rest = front;
    }
    return rest;
}

/* An object that a snapshot shows as `words` + 2 words. */
static void *sized(tinge_thread *t, size_t words)
{
    return tinge_alloc_bytes(t, 8 * words);
}

#define ASSERT_SIZED(node, words) cr_assert_eq((node)->bytes, 16 + 8 * (words))

static node *only_target(const node *from)
{
    cr_assert_eq(from->edge_count, 1, "%s has %zu edges", from->name, from->edge_count);
    return from->edges[0].to;
}

Test(snapshot, sizes_and_paths_are_those_of_the_heap_after_a_move)
{
    tinge_thread *t = start();
    cell *shared = new_list(t, 10, NULL);
    table *top = NULL;
    char place[64];

    snprintf(place, sizeof place, "snapshot_test.c:%d of thread %d", __LINE__ + 1, gettid());
    TINGE_FRAME(t, top, shared);
    top = tinge_alloc_array(t, &table_type, 3);
    tinge_store(t, &top->list, new_list(t, 100, shared));
    tinge_store(t, &top->entries[2].key, sized(t, 1000));
    tinge_store(t, &top->entries[1].key, &root);
    tinge_store(t, &top->entries[0].key, IMMEDIATE(7));
    tinge_root_add(t, &root);
    tinge_store(t, &root, top);
    top = NULL;
    new_list(t, 5000, NULL);
    tinge_collect_young(t);
    cr_assert_eq(stats_now().relocated_objects >= 112, OBJECTS_MOVE);
    new_list(t, 50, NULL);

    graph taken = take(t);
    node *found = only_target(named(&taken, "(global roots)"));
    size_t table_bytes = 16 + sizeof(table) + 3 * sizeof(entry);
    cr_assert_str_eq(found->name, "table");
    cr_assert_str_eq(found->kind, "object");
    cr_assert(found->bytes == table_bytes && found->edge_count == 2);
    ASSERT_SIZED(along(found, "property", "[2]+8"), 1000);
    cr_assert_eq(retained_bytes(&taken, found), table_bytes + 8016 + 100 * CELL_BYTES);

    found = along(found, "property", "+8");
    for (int i = 0; i < 100; i++)
        found = along(found, "property", "+0");
    cr_assert_eq(found, along(named(&taken, place), "context", "shared"));
    cr_assert_eq(retained_bytes(&taken, found), 10 * CELL_BYTES);

    tinge_tally *tally = tinge_tally_take(t, TINGE_REACHABLE);
    cr_assert_eq(reached_bytes(&taken, NULL), tally->bytes);
    cr_assert_eq(taken.count, tally->objects + 3);
    tinge_tally_free(tally);
    drop(&taken);
}

Test(snapshot, weak_slots_and_references_retain_nothing)
{
    tinge_thread *t = start();
    table *top = tinge_alloc_array(t, &table_type, 2);
    tinge_weak_ref *weaks = NULL;
    void *soft = NULL, *key = NULL, *live = NULL, *dying = NULL;

    TINGE_FRAME(t, top, weaks, soft, key, live, dying);
    tinge_weak_store(t, &top->cache, new_list(t, 2, NULL));
    tinge_weak_store_tagged(t, &top->entries[1].value, tinge_tag_object(5, sized(t, 2)));
    weaks = tinge_alloc_weak_refs(t, 4);
    tinge_weak_store(t, &weaks[3], sized(t, 3));
    soft = sized(t, 4);
    key = sized(t, 5);
    soft = tinge_reference_create(t, TINGE_SOFT, soft, NULL, key);
    key = sized(t, 6);
    live = sized(t, 7);
    live = tinge_ephemeron_create(t, key, live);
    dying = sized(t, 8);
    dying = tinge_ephemeron_create(t, dying, dying);

    graph taken = take(t);
    const node *frame = named(&taken, "(frame at ");
    const node *found = along(frame, "context", "top");
    cr_assert_str_eq(only_target(along(found, "weak", "+16"))->name, "cell");
    ASSERT_SIZED(along(found, "weak", "[1]+16"), 2);
    cr_assert_eq(retained_bytes(&taken, found), found->bytes);
    ASSERT_SIZED(along(along(frame, "context", "weaks"), "weak", "[3]"), 3);
    ASSERT_SIZED(along(along(frame, "context", "soft"), "weak", "referent"), 4);
    ASSERT_SIZED(along(along(frame, "context", "soft"), "property", "payload"), 5);

    found = along(along(frame, "context", "live"), "weak", "key");
    cr_assert_eq(found, along(frame, "context", "key"));
    ASSERT_SIZED(along(found, "internal", "value of an ephemeron"), 7);
    ASSERT_SIZED(along(along(frame, "context", "dying"), "weak", "value"), 8);

    tinge_tally *tally = tinge_tally_take(t, TINGE_REACHABLE);
    cr_assert_eq(reached_bytes(&taken, NULL), tally->bytes);
    tinge_tally_free(tally);
    drop(&taken);
}

typedef struct call {
    long line;
    void *closure;
} call;

/* Far from its range's bounds, as a register that was saved elsewhere is. */
static void *spilled;

static void map_spilled(tinge_range *range, tinge_local_visit_fn *visit, void *context)
{
    (void)range;
    visit(&spilled, TINGE_LOCAL_POINTER, context);
}

static void hold_in_fiber(fiber *self)
{
    void *pair[2] = { NULL, sized(self->t, 6) };

    TINGE_FRAME(self->t, pair[0], pair[((void)0, 1)]);
    fiber_yield(self);
}

static bool has_words(const tinge_object_info *object, void *words)
{
    return object->type == &tinge_bytes_type && object->length == 8 * (uintptr_t)words;
}

static tinge_root_kind root_kind_of(tinge_thread *t, uintptr_t words)
{
    tinge_path *path = tinge_path_to_match(t, has_words, (void *)words);
    tinge_root_kind kind = path->root_kind;

    cr_assert_eq(path->step_count, 1);
    tinge_path_free(path);
    return kind;
}

static void *as_value(tinge_thread *t, void *object)
{
    return (void *)tinge_box_(t, object);
}

static node *range_node(const graph *taken, const tinge_range *range)
{
    char name[64];

    snprintf(name, sizeof name, "(range %p of thread ", (const void *)range);
    return named(taken, name);
}

Test(snapshot, every_kind_of_root_is_named)
{
    static const tinge_record call_record = TINGE_RECORD(call, closure);
    tinge_thread *t = start();
    void *words[3] = { 0 };
    call calls[2] = { 0 };
    tinge_range plain = { words, words + 3, NULL }, mapped = { words, words + 1, NULL };
    tinge_range records = { (void **)calls, (void **)(calls + 2), NULL };

    tinge_range_add(t, &plain);
    tinge_range_add_records(t, &records, &call_record);
    tinge_range_add_mapped(t, &mapped, map_spilled);
    words[2] = as_value(t, sized(t, 1));
    calls[1].closure = sized(t, 2);
    spilled = sized(t, 3);

    tinge_stack *stack = tinge_stack_create(t, NULL, 4);
    tinge_stack_open(t, stack);
    stack = tinge_unmoving_address(t, stack);
    *stack->end++ = NULL;
    *stack->end = as_value(t, sized(t, 4));
    stack->end++;
    tinge_pin(t, sized(t, 5));
    fiber *parked = fiber_start(t, hold_in_fiber, 0);
    tinge_collect_young(t);

    graph taken = take(t);
    ASSERT_SIZED(along(range_node(&taken, &plain), "element", "[2]"), 1);
    ASSERT_SIZED(along(range_node(&taken, &records), "element", "[3]"), 2);
    ASSERT_SIZED(only_target(range_node(&taken, &mapped)), 3);
    ASSERT_SIZED(along(named(&taken, "(open stack of thread "), "element", "[1]"), 4);
    cr_assert_str_eq(along(named(&taken, "(open stack"), "internal", "stack")->name, "tinge_stack");
    ASSERT_SIZED(only_target(named(&taken, "(pins)")), 5);
    ASSERT_SIZED(along(named(&taken, " of fiber 0x"), "context", "pair[((void)0, 1)]"), 6);
    for (uintptr_t size = 1; size <= 4; size++)
        cr_assert_eq(root_kind_of(t, size), TINGE_ROOT_RANGE, "of %zu words", (size_t)size);
    cr_assert_eq(root_kind_of(t, 6), TINGE_ROOT_FRAME);
    drop(&taken);
    fiber_free(t, parked);
    tinge_range_remove(t, &plain);
    tinge_range_remove(t, &records);
    tinge_range_remove(t, &mapped);
}

#if TINGE_MODE != TINGE_COLORED
Test(snapshot, a_conservative_stack_holds_by_an_interior_pointer)
{
    tinge_thread *t = start_conservative();
    char *volatile inside = (char *)sized(t, 9) + 13;
    graph taken = take(t);

    ASSERT_SIZED(named(&taken, "(conservative stack of thread ")->edges[0].to, 9);
    cr_assert(inside);
    drop(&taken);
}
#endif

enum { SEATS = 600, ROUNDS = 12, MEDIUM_SEAT = 1 };

static bool is_replaced(size_t seat, size_t round)
{
    return !round || (seat % 2 == 0 && seat / 2 % 3 != round % 3);
}

/* A pin among them has the holes of its page reused, where objects move. */
Test(snapshot, ids_last_through_moves_and_are_never_given_again)
{
    static size_t ids[SEATS];
    static uintptr_t places[ROUNDS][SEATS];
    tinge_thread *t = start();
    tinge_ref *seats = tinge_alloc_refs(t, SEATS);
    size_t highest = 0, moves = 0, reuses = 0;

    TINGE_FRAME(t, seats);
    tinge_pin(t, sized(t, 1));
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t seat = 0; seat < SEATS; seat++) {
            if (!is_replaced(seat, round))
                continue;
            if (seat == MEDIUM_SEAT)
                tinge_store(t, &seats[seat], sized(t, 40000));
            else if (round && seat % 4 == 0)
                tinge_store(t, &seats[seat], tinge_clone(t, cell_in(t, &seats[3])));
            else
                tinge_store(t, &seats[seat], new_cell(t, 0));
            if (seat % 5 == 0)
                tinge_identity_hash(t, cell_in(t, &seats[seat]));
        }

        graph taken = take(t);
        const node *array = along(named(&taken, "(frame at "), "context", "seats");
        size_t earlier = highest;
        cr_assert_eq(array->edge_count, SEATS);
        for (size_t seat = 0; seat < SEATS; seat++) {
            size_t id = array->edges[seat].to->id;

            places[round][seat] = place_of(cell_in(t, &seats[seat]));
            if (is_replaced(seat, round) ? id <= earlier || id % 2 == 0 : id != ids[seat])
                cr_assert_fail("round %zu: seat %zu had %zu, and has %zu", round, seat, ids[seat],
                               id);
            for (size_t other = 0; other < seat; other++)
                if (ids[other] == id)
                    cr_assert_fail("two objects have the id %zu", id);
            moves += !is_replaced(seat, round) && places[round][seat] != places[round - 1][seat];
            for (size_t i = 0; round && is_replaced(seat, round) && i < SEATS; i++)
                reuses += places[round - 1][i] == places[round][seat];
            ids[seat] = id;
            highest = id > highest ? id : highest;
        }
        drop(&taken);
        for (size_t seat = 0; seat < SEATS; seat++)
            if (is_replaced(seat, round + 1))
                tinge_store(t, &seats[seat], NULL);
        (round % 3 == 2 ? tinge_collect : tinge_collect_young)(t);
    }
    cr_assert_eq(moves > SEATS, OBJECTS_MOVE, "%zu moves", moves);
    cr_assert_gt(reuses, 0, "no new object came where a numbered one had been");
}

Test(snapshot, a_name_stays_text_whatever_bytes_it_holds)
{
    static const char *const names[][2] = {
        { "a\"],\"nodes\":[\\", "a\"],\"nodes\":[\\" },
        { "two\nlines\t\x1b[2J\x7f", "two\nlines\t\x1b[2J\x7f" },
        { "%s%n <b>caf\xc3\xa9 \xf0\x9f\x8c\xb3", "%s%n <b>caf\xc3\xa9 \xf0\x9f\x8c\xb3" },
        { "cut\xe2\x82", "cut\xef\xbf\xbd\xef\xbf\xbd" },
        { "\xff\xed\xa0\x80!", "\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd!" },
        { "", "" },
    };
    enum { COUNT = sizeof names / sizeof *names };
    static tinge_type types[COUNT + 1];
    static char long_name[5000];
    tinge_thread *t = start();
    tinge_ref *all = tinge_alloc_refs(t, COUNT + 1);

    TINGE_FRAME(t, all);
    memset(long_name, '\1', sizeof long_name - 1);
    for (size_t i = 0; i <= COUNT; i++) {
        types[i] =
            (tinge_type){ .size = sizeof *types, .name = i < COUNT ? names[i][0] : long_name };
        tinge_store(t, &all[i], tinge_alloc(t, &types[i]));
    }

    graph taken = take(t);
    const node *array = named(&taken, "references");
    for (size_t i = 0; i <= COUNT; i++)
        cr_assert_str_eq(array->edges[i].to->name, i < COUNT ? names[i][1] : long_name);
    drop(&taken);
}

Test(snapshot, a_failed_write_is_reported_and_harms_nothing)
{
    tinge_thread *t = start();
    FILE *full = fopen("/dev/full", "w");
    graph taken = take(t);

    cr_assert_eq(taken.count, 1);
    drop(&taken);
    tinge_root_add(t, &root);
    tinge_store(t, &root, new_list(t, 3, NULL));
    cr_assert_eq(tinge_snapshot_write(t, full), -1);
    cr_assert_eq(errno, ENOSPC);
    fclose(full);

    tinge_collect(t);
    taken = take(t);
    cr_assert_eq(reached_bytes(&taken, NULL), 3 * CELL_BYTES);
    drop(&taken);
}

/* The pipe is full by the time that this collects, so the writer is in the middle of its file. */
static void *collect_and_read(void *stream)
{
    static graph taken;

    ungetc(fgetc(stream), stream);

    tinge_thread *t = tinge_attach();
    tinge_store(t, &root, NULL);
    collect_and_reuse(t);
    tinge_detach(t);
    taken = read_graph(stream);
    return &taken;
}

Test(snapshot, the_program_runs_while_the_file_is_written)
{
    tinge_thread *t = start();
    int ends[2];

    tinge_root_add(t, &root);
    tinge_store(t, &root, new_list(t, 10000, NULL));
    cr_assert_eq(pipe(ends), 0);

    FILE *in = fdopen(ends[0], "r"), *out = fdopen(ends[1], "w");
    pthread_t reader = start_thread(collect_and_read, in);
    cr_assert_eq(tinge_snapshot_write(t, out), 0);
    fclose(out);

    graph *taken = join_thread(t, reader);
    cr_assert_eq(reached_bytes(taken, NULL), 10000 * CELL_BYTES);
    cr_assert_eq(allocated(t, &cell_type), 0);
    drop(taken);
    fclose(in);
}

Test(snapshot, each_heap_has_its_own)
{
    tinge_thread *t = start();
    cell *here = new_list(t, 2, NULL);

    TINGE_FRAME(t, here);
    for (size_t length = 3; length < 5; length++) {
        tinge_heap *heap = tinge_heap_create(&(tinge_options){ .max_heap_bytes = 32 * MIB });
        tinge_thread *other = tinge_heap_attach(heap);

        tinge_pin(other, new_list(other, length, NULL));
        graph there = take(other), home = take(t);
        cr_assert_eq(reached_bytes(&there, NULL), length * CELL_BYTES);
        cr_assert_eq(reached_bytes(&home, NULL), 2 * CELL_BYTES);
        cr_assert_eq(only_target(named(&home, "(frame at "))->id, 1);
        drop(&there);
        drop(&home);
        cr_assert_eq(tinge_heap_destroy(heap, TINGE_FINALIZE_NONE), 0);
    }
}
