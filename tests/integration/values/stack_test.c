/* stack_test.c: coroutines' stacks, ranges of records, and stack maps. */
#include "fixture.h"

#define DEPTH 1500U

TestSuite(stack, .timeout = 120);

typedef struct call {
    cell *closure;
    uintptr_t counter; /* looks like a pointer, and is none */
    tinge_value receiver;
} call;

static const tinge_record call_record = TINGE_RECORD(call, closure, receiver);

static void push_cells(tinge_thread *t, tinge_stack *stack, unsigned count)
{
    TINGE_FRAME(t, stack);
    for (unsigned i = 0; i < count; i++) {
        tinge_value value = tagged(new_cell(t, i), i);

        *stack->end++ = (void *)value;
        litter(t, 512);
    }
}

static void assert_cells(const tinge_stack *stack, unsigned count)
{
    cr_assert_eq(stack->end - stack->begin, count);
    for (unsigned i = 0; i < count; i++)
        ASSERT_CELL((uintptr_t)stack->begin[i], i, i);
}

Test(stack, its_words_are_locals_while_it_is_open_and_slots_while_it_is_closed)
{
    tinge_thread *t = start();
    tinge_stack *stack = tinge_stack_create(t, NULL, DEPTH);
    void **begin = stack->begin;

    TINGE_FRAME(t, stack);
    tinge_stack_open(t, stack);
    push_cells(t, stack, DEPTH);

    uintptr_t before = place_of(cell_of((uintptr_t)begin[1]));
    tinge_collect_young(t);
    ASSERT_MOVED(cell_of((uintptr_t)begin[1]), before);
    assert_cells(stack, DEPTH);
    tinge_stack_close(t, stack);
    collect_and_reuse(t);
    ASSERT_CELL(tinge_load_value(t, (tinge_ref *)&begin[7]), 7, 7);
    tinge_stack_open(t, stack);
    cr_assert(stack->begin == begin && stack->limit == begin + DEPTH);
    assert_cells(stack, DEPTH);
    tinge_stack_close(t, stack);
}

Test(stack, it_lives_while_it_is_open_and_then_dies_with_what_it_holds)
{
    tinge_thread *t = start();
    tinge_stack *stack = tinge_stack_create(t, NULL, 10);
    tinge_stack *address = tinge_unmoving_address(t, stack);

    tinge_stack_open(t, stack);
    push_cells(t, stack, 10);
    address->end -= 2;
    cr_assert_eq(survivors(t, &cell_type), 8, "only the words in use count");
    stack = tinge_unmoving_object(t, address);
    *address->end++ = (void *)tagged(stack, 0);
    tinge_stack_close(t, stack);
    cr_assert_eq(survivors(t, &cell_type), 0);
}

Test(stack, an_old_one_keeps_the_young_values_that_it_was_closed_with)
{
    tinge_thread *t = start();
    tinge_stack *stack = tinge_stack_create(t, NULL, DEPTH);

    TINGE_FRAME(t, stack);
    tinge_collect(t);
    tinge_stack_open(t, stack);
    push_cells(t, stack, DEPTH);
    tinge_stack_close(t, stack);
    for (int i = 0; i < 2; i++) {
        tinge_collect_young(t);
        litter(t, 4 * MIB);
    }
    tinge_stack_open(t, stack);
    assert_cells(stack, DEPTH);
    tinge_stack_close(t, stack);
}

Test(stack, it_may_be_opened_or_closed_at_any_point_of_a_cycle)
{
    static const tinge_hold_point points[] = { TINGE_HOLD_MARK_STARTED, TINGE_HOLD_MARK_DRAINED,
                                               TINGE_HOLD_MARK_ENDED,
                                               OBJECTS_MOVE ? TINGE_HOLD_RELOCATE_STARTED
                                                            : TINGE_HOLD_SWEEP_STARTED };
    tinge_thread *t = start();

    for (unsigned round = 0; round < 8; round++) {
        tinge_stack *stack = tinge_stack_create(t, NULL, 100);
        bool opens = round % 2;

        TINGE_FRAME(t, stack);
        tinge_stack_open(t, stack);
        push_cells(t, stack, 100);
        if (opens)
            tinge_stack_close(t, stack);
        tinge_hold_run_to(t, NURSERY, points[round / 2]);
        (opens ? tinge_stack_open : tinge_stack_close)(t, stack);
        tinge_hold_finish(t, NURSERY);
        litter(t, 4 * MIB);
        if (!opens)
            tinge_stack_open(t, stack);
        assert_cells(stack, 100);
        tinge_stack_close(t, stack);
    }
}

static void push_calls(tinge_thread *t, void ***end)
{
    for (unsigned i = 0; i < 10; i++) {
        call *top = (call *)*end;

        *top = (call){ 0 };
        *end = (void **)(top + 1);
        top->closure = lonely_cell(t, i);
        top->receiver = tagged(lonely_cell(t, -(long)i), i);
        top->counter = tagged(lonely_cell(t, 99), 0);
    }
}

static void assert_calls(tinge_thread *t, void **begin, uintptr_t last_counter)
{
    const call *calls = (const call *)begin;

    cr_assert_eq(allocated(t, &cell_type), 20);
    cr_assert_eq(calls[9].counter, last_counter);
    for (unsigned i = 0; i < 10; i++) {
        cr_assert_eq(calls[i].closure->value, i);
        ASSERT_CELL(calls[i].receiver, -(long)i, i);
    }
}

Test(stack, one_of_records_holds_only_their_locals)
{
    tinge_thread *t = start();
    tinge_stack *stack = tinge_stack_create(t, &call_record, 10);
    tinge_stack *address = tinge_unmoving_address(t, stack);

    TINGE_FRAME(t, stack);
    tinge_stack_open(t, stack);
    push_calls(t, &address->end);

    uintptr_t counter = ((call *)stack->begin)[9].counter;
    tinge_stack_close(t, stack);
    collect_and_reuse(t);
    tinge_stack_open(t, stack);
    assert_calls(t, stack->begin, counter);
    tinge_stack_close(t, stack);
}

Test(stack, a_value_of_a_pointer_type_keeps_its_tags_in_a_value_record)
{
    static const tinge_record values_record = TINGE_VALUE_RECORD(call, closure);
    tinge_thread *t = start();
    tinge_stack *stack = tinge_stack_create(t, &values_record, 1);

    TINGE_FRAME(t, stack);
    tinge_stack_open(t, stack);

    tinge_value value = tagged(lonely_cell(t, 8), 5);
    stack->begin[0] = (void *)value;
    stack->end = stack->limit;
    tinge_stack_close(t, stack);
    collect_and_reuse(t);
    tinge_stack_open(t, stack);
    ASSERT_CELL((uintptr_t)stack->begin[0], 8, 5);
    tinge_stack_close(t, stack);
}

/* As a compiler's map would, it goes from the innermost frame outwards. */
static void map_calls(tinge_range *range, tinge_local_visit_fn *visit, void *context)
{
    for (call *frame = (call *)range->end; frame-- != (call *)range->begin;) {
        visit(&frame->closure, TINGE_LOCAL_POINTER, context);
        visit(&frame->receiver, TINGE_LOCAL_VALUE, context);
    }
}

Test(stack, a_range_of_records_or_with_a_map_holds_only_its_locals)
{
    tinge_thread *t = start();

    for (int is_mapped = 0; is_mapped < 2; is_mapped++) {
        call calls[10];
        tinge_range range = { .begin = (void **)calls, .end = (void **)calls };

        if (is_mapped)
            tinge_range_add_mapped(t, &range, map_calls);
        else
            tinge_range_add_records(t, &range, &call_record);
        push_calls(t, &range.end);

        uintptr_t counter = calls[9].counter, before = place_of(calls[3].closure);
        tinge_collect_young(t);
        ASSERT_MOVED(calls[3].closure, before);
        collect_and_reuse(t);
        assert_calls(t, range.begin, counter);
        tinge_range_remove(t, &range);
    }
}

static void assert_refused(int misuse, const char *message)
{
    pid_t child = fork_captured();

    if (child == 0) {
        tinge_thread *t = start();
        tinge_stack *stack = tinge_stack_create(t, NULL, 4);

        if (misuse == 0)
            tinge_stack_close(t, stack);
        stack->end += misuse == 1;
        tinge_stack_open(t, stack);
        if (misuse == 2)
            tinge_stack_open(t, stack);
        stack->end += 5;
        tinge_stack_close(t, stack);
        _exit(0);
    }
    assert_stopped(child, message);
}

Test(stack, misuse_is_named)
{
    assert_refused(0, "does not have the stack open");
    assert_refused(1, "moved while it was closed");
    assert_refused(2, "open already");
    assert_refused(3, "end lies outside it");
}

Test(stack, one_too_large_for_the_heap_fails_with_enomem)
{
    tinge_thread *t = start();

    cr_assert(!tinge_stack_create(t, &call_record, SIZE_MAX / 2) && errno == ENOMEM);
}
