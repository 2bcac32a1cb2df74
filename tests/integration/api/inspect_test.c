/* inspect_test.c: walking the heap, counting it, and the path from each kind of root. */
#include "fiber.h"
#include "fixture.h"

#include <stdatomic.h>

TestSuite(inspect, .timeout = 240);

typedef struct pair {
    long tag;
    tinge_ref left, right;
} pair;

static const tinge_type pair_type = TINGE_TYPE(pair, left, right);
static tinge_ref root;

/* `length` cells, numbered from 0 at the far end, in front of `rest`. */
static cell *new_list(tinge_thread *t, size_t length, void *rest)
{
    TINGE_FRAME(t, rest);
    for (size_t i = 0; i < length; i++) {
        cell *front = new_cell(t, (long)i);

        tinge_store(t, &front->next, rest);
        rest = front;
    }
    return rest;
}

static bool is_pair(const tinge_object_info *object, void *unused)
{
    (void)unused;
    return object->type == &pair_type;
}

static bool add_values(const tinge_object_info *object, void *sum)
{
    if (object->type == &cell_type)
        *(long *)sum += ((const cell *)object->address)->value;
    return false;
}

/* Good until the next call. */
static const char *printed(const tinge_path *path, const tinge_tally *tally)
{
    static char text[8192];
    FILE *stream = fmemopen(text, sizeof text, "w");

    cr_assert_eq(path ? tinge_path_print(path, stream) : tinge_tally_print(tally, stream), 0);
    cr_assert_eq(fclose(stream), 0);
    return text;
}

static long sum_of(tinge_thread *t, tinge_scope scope)
{
    long sum = 0;

    cr_assert_eq(tinge_heap_walk(t, scope, add_values, &sum), 0);
    return sum;
}

Test(inspect, a_walk_visits_each_object_of_its_scope_once)
{
    tinge_thread *t = start();

    cr_assert(sum_of(t, TINGE_REACHABLE) == 0 && sum_of(t, TINGE_ALLOCATED) == 0);
    cell *ring = new_cell(t, 1000000);
    TINGE_FRAME(t, ring);
    tinge_store(t, &ring->next, new_list(t, 1000, ring));
    new_list(t, 100, tinge_alloc(t, &pair_type));

    cr_assert_eq(sum_of(t, TINGE_REACHABLE), 1000000 + 499500);
    cr_assert_eq(sum_of(t, TINGE_ALLOCATED), 1000000 + 499500 + 4950);
    cr_assert_eq(tinge_heap_walk(t, TINGE_ALLOCATED, is_pair, NULL), 1);
    cr_assert_eq(tinge_heap_walk(t, TINGE_REACHABLE, is_pair, NULL), 0);
    cr_assert_eq(stats_now().pauses, 0);

    /* The objects have moved, and no slot has been healed since. */
    tinge_collect_young(t);
    cr_assert_eq(stats_now().relocated_objects > 1000, OBJECTS_MOVE);
    cr_assert_eq(sum_of(t, TINGE_REACHABLE), 1000000 + 499500);
    cr_assert_eq(sum_of(t, TINGE_ALLOCATED), 1000000 + 499500);
}

Test(inspect, a_tally_counts_by_type_with_the_most_bytes_first)
{
    enum { TYPES = 200 };
    static tinge_type types[TYPES];
    tinge_thread *t = start();
    tinge_ref *all = tinge_alloc_refs(t, 1 + TYPES);

    TINGE_FRAME(t, all);
    tinge_store(t, &all[TYPES], new_list(t, 1000, tinge_alloc_bytes(t, 5 * MIB)));
    for (size_t i = 0; i < TYPES; i++) {
        types[i] = (tinge_type){ .size = sizeof *types, .name = "two\nlines", .fixed_bytes = 8 };
        tinge_store(t, &all[i], tinge_alloc(t, &types[i]));
    }

    tinge_tally *tally = tinge_tally_take(t, TINGE_REACHABLE);
    cr_assert(tally->row_count == 3 + TYPES && tally->objects == 1002 + TYPES);
    cr_assert(tally->rows[0].type == &tinge_bytes_type && tally->rows[0].bytes == 5 * MIB + 16);
    cr_assert(tally->rows[1].type == &cell_type && tally->rows[1].objects == 1000);
    cr_assert_eq(tally->bytes, 5 * MIB + 16 + 24000 + (16 + 8 + 8 * TYPES) + 16 * TYPES);
    ASSERT_HAS(printed(NULL, tally), "1000          24000  cell\n");
    ASSERT_HAS(printed(NULL, tally), "two?lines\n");
    tinge_tally_free(tally);
}

Test(inspect, a_path_is_the_shortest_and_names_each_slot)
{
    tinge_thread *t = start();
    cell *target = new_cell(t, 42);
    pair *top = NULL;

    TINGE_FRAME(t, target, top);
    top = tinge_alloc(t, &pair_type);
    tinge_store(t, &top->left, new_list(t, 9, target));
    tinge_store(t, &top->right, new_list(t, 3, target));
    tinge_root_add(t, &root);
    tinge_store(t, &root, top);
    tinge_collect_young(t);

    tinge_path *path = tinge_path_to(t, target);
    cr_assert(path->step_count == 5 && path->root_kind == TINGE_ROOT_GLOBAL);
    cr_assert(path->root_address == &root && !path->owner);
    cr_assert(path->steps[0].type == &pair_type);
    cr_assert_eq(path->steps[0].slot_offset, offsetof(pair, right));
    cr_assert_eq(place_of(path->steps[4].address), place_of(target));
    ASSERT_HAS(printed(path, NULL), "a global root at 0x");
    ASSERT_HAS(printed(path, NULL), ", offset 16\n  -> cell at 0x");
    ASSERT_HAS(printed(path, NULL), ", offset 0 (and 2 more like it)\n");
    tinge_path_free(path);
}

/* The path to the one pair, which is behind one cell. */
static tinge_path *assert_root(tinge_thread *t, tinge_root_kind kind, const void *address,
                               const char *text)
{
    static tinge_path *path;

    tinge_path_free(path);
    path = tinge_path_to_match(t, is_pair, NULL);
    cr_assert(path->step_count == 2 && path->root_kind == kind && path->root_address == address,
              "%s", printed(path, NULL));
    ASSERT_HAS(printed(path, NULL), text);
    return path;
}

NOT_INLINED static cell *cell_before_pair(tinge_thread *t)
{
    return new_list(t, 1, tinge_alloc(t, &pair_type));
}

static void hold_in_fiber(fiber *self)
{
    cell *held = cell_before_pair(self->t);

    TINGE_FRAME(self->t, held);
    self->shown = &held;
    fiber_yield(self);
}

Test(inspect, a_path_says_which_kind_of_root_it_starts_from)
{
    tinge_thread *t = start();
    void *held = cell_before_pair(t), *word = NULL;
    tinge_range range = { &word, &word + 1, NULL };

    TINGE_FRAME(t, held);
    tinge_path *path = assert_root(t, TINGE_ROOT_FRAME, &held, "a frame variable at 0x");
    cr_assert(path->owner == t && path->thread_id == gettid() && !path->in_fiber);

    tinge_range_add(t, &range);
    word = held;
    held = NULL;
    assert_root(t, TINGE_ROOT_RANGE, &word, "a word of a root range");

    void *pinned = tinge_pin(t, word);
    assert_root(t, TINGE_ROOT_PIN, NULL, "a pin\n");
    tinge_unpin(t, pinned);

    fiber *parked = fiber_start(t, hold_in_fiber, 0);
    path = assert_root(t, TINGE_ROOT_FRAME, parked->shown, "of parked fiber 0x");
    cr_assert(path->owner == parked->t && path->thread_id == 0 && path->in_fiber);
}

Test(inspect, an_object_that_only_the_argument_holds_has_no_path)
{
    tinge_thread *t = start();
    tinge_path *path = tinge_path_to(t, new_cell(t, 0));

    cr_assert_eq(path->step_count, 0);
    cr_assert_str_eq(printed(path, NULL), "no root leads to it\n");
    tinge_path_free(path);
}

static size_t steps_to_pair(tinge_thread *t)
{
    tinge_path *path = tinge_path_to_match(t, is_pair, NULL);
    size_t count = path->step_count;

    tinge_path_free(path);
    return count;
}

Test(inspect, a_referent_is_no_edge_and_a_payload_is)
{
    tinge_thread *t = start();
    tinge_reference *reference = NULL;

    TINGE_FRAME(t, reference);
    for (tinge_reference_kind kind = TINGE_SOFT; kind <= TINGE_WEAK; kind++) {
        reference = tinge_reference_create(t, kind, tinge_alloc(t, &pair_type), NULL, NULL);
        cr_assert(steps_to_pair(t) == 0 && tinge_reference_get(t, reference));
    }
    reference = tinge_reference_create(t, TINGE_WEAK, NULL, NULL, tinge_alloc(t, &pair_type));
    cr_assert_eq(steps_to_pair(t), 2);
}

Test(inspect, a_final_reference_leads_to_its_referent_once_enqueued)
{
    tinge_thread *t = start();
    tinge_queue *queue = tinge_queue_create(t);

    TINGE_FRAME(t, queue);
    pair *doomed = tinge_alloc(t, &pair_type);
    tinge_reference_create(t, TINGE_FINAL, doomed, queue, NULL);
    cr_assert_eq(steps_to_pair(t), 0);
    tinge_collect(t);
    cr_assert_eq(steps_to_pair(t), 3);
}

/* Each value is the next key, and the search meets every ephemeron before any key. */
Test(inspect, an_ephemeron_leads_to_its_value_while_its_key_is_reached)
{
    const size_t count = 100000;
    tinge_thread *t = start();
    tinge_ref *table = tinge_alloc_refs(t, count + 1);
    void *value = NULL;

    TINGE_FRAME(t, table, value);
    value = tinge_alloc(t, &pair_type);
    for (size_t i = 0; i < count; i++) {
        cell *key = new_cell(t, 1);

        TINGE_FRAME(t, key);
        tinge_store(t, &table[i], tinge_ephemeron_create(t, key, value));
        value = key;
    }
    tinge_store(t, &table[count], new_list(t, 1, value));
    value = NULL;
    cr_assert(steps_to_pair(t) == 3 && sum_of(t, TINGE_REACHABLE) == (long)count);

    tinge_store(t, &table[count], NULL);
    cr_assert(steps_to_pair(t) == 0 && sum_of(t, TINGE_REACHABLE) == 0);
}

#if defined(TINGE_MODE_PLAIN) || defined(TINGE_MODE_FIXED)
static void hold_on_stack(fiber *self)
{
    long *volatile inside = &cell_before_pair(self->t)->value;

    fiber_yield(self);
    *inside = 1;
}

static bool is_cell(const tinge_object_info *object, void *unused)
{
    (void)unused;
    return object->type == &cell_type;
}

Test(inspect, a_path_can_start_from_a_conservative_stack)
{
    tinge_thread *t = start_conservative();
    fiber *parked = fiber_start(t, hold_on_stack, 0);
    tinge_path *path = tinge_path_to_match(t, is_cell, NULL);

    cr_assert(path->root_kind == TINGE_ROOT_STACK && path->owner == parked->t);
    ASSERT_HAS(printed(path, NULL), "the conservative stack of parked fiber");
    tinge_path_free(path);
}

Test(inspect, a_path_can_start_inside_an_object)
{
    tinge_thread *t = start();
    long *inside = &cell_before_pair(t)->value;

    TINGE_FRAME(t, inside);
    assert_root(t, TINGE_ROOT_FRAME, &inside, "cell");
}
#endif

Test(inspect, the_middle_of_a_long_path_is_left_out_of_print)
{
    tinge_thread *t = start();
    void *list = tinge_alloc(t, &pair_type);

    TINGE_FRAME(t, list);
    for (size_t i = 0; i < 500; i++) {
        tinge_ref *link = tinge_alloc_refs(t, 2);

        tinge_store(t, &link[i % 2], list);
        list = link;
    }

    tinge_path *path = tinge_path_to_match(t, is_pair, NULL);
    ASSERT_HAS(printed(path, NULL), "\n  ... 461 more\n");
    cr_assert_eq(occurrences(printed(path, NULL), "\n"), 42);
    tinge_path_free(path);
}

/* The search is the same in every mode, so one of them takes the full length. */
#define LONG_LIST ((size_t)(TINGE_MODE == TINGE_COLORED ? 20000000 : 1000000))

static void *search_long_list(void *unused)
{
    tinge_thread *t = tinge_attach();

    (void)unused;
    tinge_root_add(t, &root);
    tinge_store(t, &root, new_list(t, LONG_LIST, tinge_alloc(t, &pair_type)));
    return tinge_path_to_match(t, is_pair, NULL);
}

Test(inspect, a_long_list_is_searched_on_a_small_stack)
{
    tinge_thread *t = start_with((tinge_options){ .max_heap_bytes = 640 * MIB });
    pthread_attr_t small;
    pthread_t thread;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    cr_assert_eq(pthread_create(&thread, &small, search_long_list, NULL), 0);

    tinge_path *path = join_thread(t, thread);
    cr_assert_eq(path->step_count, LONG_LIST + 1);
    cr_assert_eq(occurrences(printed(path, NULL), "\n"), 3);
    tinge_path_free(path);
}

static _Atomic bool stop;

static void *churn(void *unused)
{
    tinge_thread *t = tinge_attach();

    while (!stop)
        tinge_alloc_bytes(t, 100);
    tinge_detach(t);
    return unused;
}

Test(inspect, answers_are_exact_while_other_threads_run_cycles)
{
    tinge_thread *t = start_with((tinge_options){ .collect_every_bytes = MIB });
    cell *target = NULL;
    pthread_t thread = start_thread(churn, NULL);

    TINGE_FRAME(t, target);
    tinge_root_add(t, &root);
    for (int round = 0; round < 20 || stats_now().cycles < 10; round++) {
        target = new_cell(t, 0);
        tinge_store(t, &root, new_list(t, 100, target));

        tinge_path *path = tinge_path_to(t, target);
        cr_assert(path->step_count == 101 && sum_of(t, TINGE_REACHABLE) == 4950);
        tinge_path_free(path);
    }
    stop = true;
    join_thread(t, thread);
}
