/* codegen_test.c: emits machine code and runs it while cycles move objects. It prints TAP and uses
 * no framework, so that it also runs under an emulator. */
#include "../../../holding.h"
#include "../cells.h"
#include "sequences.h"

#include <errno.h>
#include <sched.h>

#define THREADS 3
#define SLOTS_PER_CARD ((size_t)64)
#define MAGIC 0x5eedL
#define IMMEDIATE ((void *)~(uintptr_t)2)

#define EXPECT(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))

static tinge_thread *t;
static bool verifying; /* then every barrier takes its slow path */

__attribute__((noreturn)) static void fail(int line, const char *text)
{
    printf("not ok - line %d: %s\n", line, text);
    exit(1);
}

static void a_poll_is_recognised_for_every_register(void)
{
    uint8_t code[TINGE_POLL_MAX_BYTES];
    unsigned usable = 0;

    for (unsigned thread = 0; thread < 40; thread++) {
        size_t bytes = tinge_codegen_poll(code, sizeof code, thread, thread ? 0 : 1, -4096);
        if (!bytes) {
            EXPECT(errno == EINVAL);
            continue;
        }
        usable++;
        EXPECT(tinge_codegen_is_poll(code, bytes) && !tinge_codegen_is_poll(code, bytes - 1));
        code[2] ^= 0x80;
        EXPECT(!tinge_codegen_is_poll(code, bytes));
    }
    EXPECT(usable == 15 || usable == 31);
    EXPECT(!tinge_codegen_poll(code, 4, 3, 9, 0) && errno == ENOSPC);
    EXPECT(!tinge_codegen_poll(code, sizeof code, 3, 9, (ptrdiff_t)1 << 32) && errno == ERANGE);
    EXPECT(!tinge_codegen_poll(code, sizeof code, 3, 9, PTRDIFF_MIN) && errno == ERANGE);
}

static void the_layout_fits_older_and_newer_callers(void)
{
    struct {
        tinge_codegen_layout known;
        size_t later;
    } both;

    memset(&both, 0xff, sizeof both);
    tinge_codegen_layout_for(tinge_default_heap(), 2, &both.known, sizeof(size_t));
    EXPECT(both.known.mode == TINGE_MODE && both.known.latch_offset == SIZE_MAX);
    tinge_codegen_layout_for(tinge_default_heap(), 2, &both.known, sizeof both);
    EXPECT(both.later == 0 && both.known.poll_slow == tinge_poll_slow);
}

static void load_function(assembler *a, const tinge_constants *constants)
{
    (void)constants;
    emit_load(a);
}

static void a_load_follows_a_moved_object(void)
{
    static tinge_ref root;
    compiled load = compile(load_function);

    tinge_root_add(t, &root);
    EXPECT(run(load, t, &root, NULL) == 0);
    tinge_store(t, &root, lonely_cell(t, 42));
    uintptr_t before = place_of(cell_in(t, &root));

    /* The workers have copied nothing yet, so the barrier has to. */
    tinge_hold_run_to(t, OBJECTS_MOVE ? TINGE_YOUNG : TINGE_OLD,
                      OBJECTS_MOVE ? TINGE_HOLD_RELOCATE_STARTED : TINGE_HOLD_MARK_ENDED);
    cell *loaded = (cell *)run(load, t, &root, NULL);
    EXPECT(loaded->value == 42 && (place_of(loaded) != before) == OBJECTS_MOVE);
    EXPECT(loaded == (cell *)run(load, t, &root, NULL) && loaded == cell_in(t, &root));
    tinge_store(t, &root, IMMEDIATE);
    EXPECT(run(load, t, &root, NULL) == (uintptr_t)IMMEDIATE);
    EXPECT(verifying || slow_calls.loads == OBJECTS_MOVE);
    tinge_hold_finish(t, OBJECTS_MOVE ? TINGE_YOUNG : TINGE_OLD);
    tinge_root_remove(t, &root);
}

static void store_function(assembler *a, const tinge_constants *constants)
{
    (void)constants;
    emit_store(a);
}

/* The table is large enough that the scan follows the queues, and does not walk the cards. */
static void a_store_keeps_young_objects_in_an_old_array(void)
{
    const size_t count = 300;
    compiled store = compile(store_function);
    tinge_ref *table = tinge_alloc_refs(t, count * SLOTS_PER_CARD);
    void *ballast = tinge_alloc_bytes(t, 96 * MIB);

    TINGE_FRAME(t, table, ballast);
    tinge_collect(t);
    /* Each round dirties the other of the two card tables. */
    for (long round = 0; round < 2; round++) {
        for (size_t i = 0; i < count; i++) {
            cell *young = new_cell(t, (long)i + round);

            run(store, t, &table[i * SLOTS_PER_CARD], young);
            run(store, t, &table[i * SLOTS_PER_CARD + 1], IMMEDIATE);
        }
        tinge_collect_young(t);
        EXPECT(allocated(t, &cell_type) >= count);
        litter(t, 4 * MIB);
        for (size_t i = 0; i < count; i++)
            EXPECT(cell_in(t, &table[i * SLOTS_PER_CARD])->value == (long)i + round &&
                   tinge_load(t, &table[i * SLOTS_PER_CARD + 1]) == IMMEDIATE);
        tinge_collect(t);
    }
    EXPECT(!verifying || slow_calls.stores == 4 * count);
    EXPECT(verifying || !OBJECTS_MOVE || (slow_calls.stores >= 2 && slow_calls.stores <= 8));
}

/* Empties the slot at A1 into the slot at A2. */
static void transfer_function(assembler *a, const tinge_constants *constants)
{
    (void)constants;
    emit_move(a, S0, A1);
    emit_move(a, S1, A2);
    emit_load(a);
    emit_move(a, A1, S1);
    emit_move(a, A2, RESULT);
    emit_store(a);
    emit_move(a, A1, S0);
    emit_number(a, A2, 0);
    emit_store(a);
}

/* The mark will find the first array empty, and does not scan the second, which is new. Only the
 * barriers can tell it of the cells: the load's, or in the fixed mode the SATB queue. */
static void barriers_tell_the_mark_of_objects_that_change_hands(void)
{
    const size_t count = 3000;
    compiled transfer = compile(transfer_function);
    tinge_ref *from = tinge_alloc_refs(t, count), *to = NULL;

    TINGE_FRAME(t, from, to);
    for (size_t i = 0; i < count; i++)
        tinge_store(t, &from[i], new_cell(t, (long)i));
    tinge_collect(t);

    tinge_hold_run_to(t, TINGE_OLD, TINGE_HOLD_MARK_STARTED);
    to = tinge_alloc_refs(t, count);
    for (size_t i = 0; i < count; i++)
        run(transfer, t, &from[i], &to[i]);
    EXPECT(verifying || (OBJECTS_MOVE ? slow_calls.loads == count
                                      : slow_calls.stores > 0 && slow_calls.stores < count / 10));
    tinge_hold_finish(t, TINGE_OLD);

    EXPECT(allocated(t, &cell_type) == count);
    for (size_t i = 0; i < count; i++)
        EXPECT(!tinge_load(t, &from[i]) && cell_in(t, &to[i])->value == (long)i);
}

static void alloc_refs_function(assembler *a, const tinge_constants *constants)
{
    (void)constants;
    emit_alloc(a, &tinge_refs_type);
}

static void inline_allocation_makes_whole_objects(void)
{
    const size_t count = 1000;
    compiled alloc = compile(alloc_refs_function);
    tinge_ref *all = tinge_alloc_refs(t, count);

    TINGE_FRAME(t, all);
    for (size_t i = 0; i < count; i++) {
        tinge_store(t, &all[i], (void *)run(alloc, t, NULL, (void *)(1 + i % 9)));
        litter(t, 1);
    }
    EXPECT(slow_calls.allocations < count / 10);
    EXPECT(!run(alloc, t, NULL, (void *)(SIZE_MAX / 4)) && errno == ENOMEM);

    uintptr_t before = place_of(tinge_load(t, &all[0]));
    tinge_collect_young(t);
    EXPECT((place_of(tinge_load(t, &all[0])) != before) == OBJECTS_MOVE);
    EXPECT(survivors(t, &tinge_refs_type) == count + 1);
    for (size_t i = 0; i < count; i++) {
        tinge_ref *array = tinge_load(t, &all[i]);

        EXPECT(tinge_type_of(array) == &tinge_refs_type && tinge_length(array) == 1 + i % 9);
        EXPECT(!tinge_load(t, &array[i % 9]));
    }
}

/* An immediate value, a cell of MAGIC, and null. */
static tinge_ref *new_constants(void)
{
    tinge_ref *array = tinge_alloc_refs(t, 3);

    TINGE_FRAME(t, array);
    tinge_store(t, &array[0], IMMEDIATE);
    tinge_store(t, &array[1], lonely_cell(t, MAGIC));
    return array;
}

static void constant_function(assembler *a, const tinge_constants *constants)
{
    emit_guard(a, constants);
    emit_constant(a, RESULT, constants, 1);
}

static void a_guard_heals_code_that_slept_through_many_cycles(void)
{
    compiled get = compile(constant_function);
    void **values = (void **)(get.constants + 1);

    tinge_constants_add(t, get.constants, new_constants());
    uintptr_t before = place_of((void *)run(get, t, NULL, NULL));

    /* Colors come round again, so every short number of cycles is tried. */
    for (size_t cycles = 1; cycles <= 5; cycles++) {
        for (size_t i = 0; i < cycles; i++) {
            (cycles % 2 ? tinge_collect_young : tinge_collect)(t);
            litter(t, MIB);
        }

        cell *constant = (cell *)run(get, t, NULL, NULL);
        EXPECT(constant->value == MAGIC);
        EXPECT(cycles > 1 || (place_of(constant) != before) == OBJECTS_MOVE);
        EXPECT(constant == (cell *)run(get, t, NULL, NULL));
        EXPECT(values[0] == IMMEDIATE && !values[2]);
        EXPECT(OBJECTS_MOVE ? slow_calls.guards == 1 + cycles : slow_calls.guards >= 1);
    }
    EXPECT(survivors(t, &cell_type) == 1);
    tinge_constants_remove(t, get.constants);
    EXPECT(survivors(t, &cell_type) == 0);
}

static void constants_can_die_with_their_code(void)
{
    compiled get = compile(constant_function);
    tinge_ref *closure = new_constants();

    TINGE_FRAME(t, closure);
    for (int round = 0; round < 2; round++) {
        tinge_constants_heal_from(t, get.constants, closure, 3);
        EXPECT((void *)run(get, t, NULL, NULL) == tinge_load(t, &closure[1]));
        EXPECT(survivors(t, &cell_type) == 1);
    }
    EXPECT(slow_calls.guards == 0);
    closure = NULL;
    EXPECT(survivors(t, &cell_type) == 0);
}

static struct {
    compiled function;
    _Atomic uintptr_t stop;
    _Atomic unsigned entered;
} shared;

/* Polls many times, each time checking that the constant is the object that the frame's cell refers
 * to. */
static void poll_and_compare(assembler *a, const tinge_constants *constants, label wrong)
{
    label again = new_label(a);

    emit_number(a, S3, 1000);
    place(a, again);
    emit_poll(a);
    emit_guard(a, constants);
    emit_constant(a, S2, constants, 1);
    emit_read(a, A1, LOCALS, FRAME_VARIABLE);
    emit_load(a);
    emit_jump_if(a, RESULT, DIFFERENT, S2, wrong);
    emit_offset(a, S3, S3, -1);
    emit_jump_unless_zero(a, S3, again);
}

/* Until the word at A1 is set, replaces the cell in A2 with a new one that refers to the constant
 * and has its value added. Returns the last, or 0 if the constant was ever wrong. */
static void loop_function(assembler *a, const tinge_constants *constants)
{
    label again = new_label(a), wrong = new_label(a), done = new_label(a);

    emit_move(a, S0, A1);
    emit_frame_open(a, A2);
    place(a, again);
    poll_and_compare(a, constants, wrong);
    emit_alloc(a, &cell_type);
    emit_move(a, S1, RESULT);
    emit_guard(a, constants);
    emit_constant(a, S2, constants, 1);

    emit_read(a, A1, LOCALS, FRAME_VARIABLE);
    emit_read(a, RESULT, A1, offsetof(cell, value));
    emit_read(a, SPARE, S2, offsetof(cell, value));
    emit_operation(a, ADD, RESULT, SPARE);
    emit_write(a, S1, offsetof(cell, value), RESULT);
    emit_move(a, A1, S1);
    emit_move(a, A2, S2);
    emit_store(a);
    emit_write(a, LOCALS, FRAME_VARIABLE, S1);

    emit_read(a, SPARE, S0, 0);
    emit_jump_if_zero(a, SPARE, again);
    emit_move(a, RESULT, S1);
    emit_jump(a, done);
    place(a, wrong);
    emit_number(a, RESULT, 0);
    place(a, done);
    emit_frame_close(a);
}

static void *run_loop(void *constant)
{
    tinge_thread *self = tinge_attach();
    cell *first = new_cell(self, 0);

    tinge_store(self, &first->next, tinge_handle_get(self, constant));
    shared.entered++;

    const cell *last = (cell *)run(shared.function, self, &shared.stop, first);
    EXPECT(last && last->value > 0 && last->value % MAGIC == 0);
    tinge_detach(self);
    return NULL;
}

static void threads_stay_inside_one_function_across_flips(void)
{
    tinge_ref *array = new_constants();
    tinge_handle *constant = tinge_handle_create(t, tinge_load(t, &array[1]));
    uintptr_t before = place_of(tinge_handle_get(t, constant));
    pthread_t threads[THREADS];

    shared.function = compile(loop_function);
    tinge_constants_add(t, shared.function.constants, array);
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(run_loop, constant);
    tinge_blocking_begin(t);
    while (shared.entered < THREADS)
        sched_yield();
    tinge_blocking_end(t);

    unsigned moves = 0;
    for (int cycle = 0; cycle < 12; cycle++) {
        size_t healings = slow_calls.guards;

        (cycle % 6 == 5 ? tinge_collect : tinge_collect_young)(t);
        while (slow_calls.guards == healings)
            sched_yield();
        moves += place_of(tinge_handle_get(t, constant)) != before;
        before = place_of(tinge_handle_get(t, constant));
    }
    shared.stop = 1;
    for (size_t i = 0; i < THREADS; i++)
        join_thread(t, threads[i]);

    EXPECT(slow_calls.polls > 0 && (moves > 0) == OBJECTS_MOVE);
    tinge_constants_remove(t, shared.function.constants);
    tinge_handle_destroy(t, constant);
}

static void spin_function(assembler *a, const tinge_constants *constants)
{
    label again = new_label(a);

    (void)constants;
    emit_move(a, S0, A1);
    place(a, again);
    emit_poll(a);
    emit_read(a, SPARE, S0, 0);
    emit_jump_if_zero(a, SPARE, again);
}

static void *run_spin(void *unused)
{
    tinge_thread *self = tinge_attach();

    shared.entered++;
    run(shared.function, self, &shared.stop, NULL);
    tinge_detach(self);
    return unused;
}

static void a_poll_alone_lets_a_cycle_through(void)
{
    compiled spin = compile(spin_function);

    for (size_t at = 0; at < spin.code_bytes; at++)
        EXPECT(tinge_codegen_is_poll(spin.code + at, spin.code_bytes - at) ==
               (at == spin.last_poll_at));

    /* Neither an enabled nor a disabled latch leads to the slow path. */
    shared.stop = 1;
    run(spin, t, &shared.stop, NULL);
    tinge_latch earlier = tinge_safepoints_disable(t);
    run(spin, t, &shared.stop, NULL);
    tinge_safepoints_restore(t, earlier);
    EXPECT(slow_calls.polls == 0);

    shared.function = spin;
    shared.stop = 0;
    shared.entered = 0;
    pthread_t thread = start_thread(run_spin, NULL);
    while (!shared.entered)
        sched_yield();
    tinge_collect(t);
    EXPECT(slow_calls.polls > 0);
    shared.stop = 1;
    join_thread(t, thread);
}

#define CASE(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }

static const struct {
    const char *name;
    void (*function)(void);
} cases[] = {
    CASE(a_poll_is_recognised_for_every_register),
    CASE(the_layout_fits_older_and_newer_callers),
    CASE(a_load_follows_a_moved_object),
    CASE(barriers_tell_the_mark_of_objects_that_change_hands),
    CASE(inline_allocation_makes_whole_objects),
    CASE(a_guard_heals_code_that_slept_through_many_cycles),
    CASE(constants_can_die_with_their_code),
    CASE(threads_stay_inside_one_function_across_flips),
    CASE(a_poll_alone_lets_a_cycle_through),
    CASE(a_store_keeps_young_objects_in_an_old_array),
};

int main(void)
{
    tinge_options options = TINGE_OPTIONS_INIT;

    options.max_heap_bytes = 128 * MIB;
    setvbuf(stdout, NULL, _IOLBF, 0);
    EXPECT(tinge_init(&options) == 0 && (t = tinge_attach()));
    set_cycles_automatic(false);
    tinge_codegen_layout_for(tinge_default_heap(), 2, &layout, sizeof layout);
    verifying = getenv("TINGE_VERIFY") != NULL;

    printf("1..%zu\n", sizeof cases / sizeof *cases);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        tinge_collect(t);
        slow_calls = (struct slow_calls){ 0 };
        cases[i].function();
        printf("ok %zu - %s\n", i + 1, cases[i].name);
    }
    return 0;
}
