/* locals_test.c: frames, ranges, conservative stacks and fibers as roots. */
#include "fixture.h"

#include <ucontext.h>

#define FIBER_STACK_BYTES (256 * TINGE_KIB)

TestSuite(frames, .init = start_verified_heap, .timeout = 60);
TestSuite(conservative, .init = start_conservative_heap, .timeout = 60);

Test(frames, a_variable_may_point_anywhere_inside_its_object)
{
    static const size_t sizes[] = { 1, 16, 1008, 40000, 3 * TINGE_MIB };

    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        char *first = tinge_alloc_bytes(self, sizes[i]);
        char *garbage = tinge_alloc_bytes(self, sizes[i]);
        char *last = (char *)tinge_alloc_bytes(self, sizes[i]) + sizes[i] - 1;
        TINGE_FRAME(self, first, last);

        tinge_collect(self);
        cr_assert(is_allocated(first) && is_allocated(last), "size %zu", sizes[i]);
        assert_swept(garbage);
    }
}

Test(frames, an_inner_pointer_keeps_what_the_whole_object_refers_to)
{
    cell *holder = new_holder(7);
    cell *child = tinge_load(self, &holder->left);
    long *inside = &holder->value;
    TINGE_FRAME(self, inside);

    tinge_collect(self);
    assert_kept(child, 7);
}

Test(frames, an_immediate_value_keeps_nothing)
{
    cell *garbage = new_cell(self, 0);
    void *immediate = (char *)garbage + 1;
    cell *holder = new_cell(self, 1);
    TINGE_FRAME(self, immediate, holder);

    tinge_store(self, &holder->left, immediate);
    tinge_collect(self);
    assert_swept(garbage);
    cr_assert_eq(tinge_load(self, &holder->left), immediate);
}

Test(frames, a_range_is_scanned_before_its_thread_can_change_it)
{
    cell *hidden = new_cell(self, 7);
    void *words[] = { hidden };
    tinge_range range = { words, words + 1, NULL };

    tinge_range_add(self, &range);
    run_to(TINGE_HOLD_MARK_STARTED);
    words[0] = NULL;
    finish_cycle();
    assert_kept(hidden, 7);
    tinge_collect(self);
    assert_swept(hidden);
}

static struct {
    tinge_thread *handle;
    ucontext_t context, scheduler;
    cell *local; /* not a root */
    tinge_ref *overwrites;
} fiber;

static void park(void)
{
    tinge_fiber_switch(fiber.handle, self);
    swapcontext(&fiber.context, &fiber.scheduler);
}

static void resume_fiber(void)
{
    tinge_fiber_switch(self, fiber.handle);
    swapcontext(&fiber.scheduler, &fiber.context);
}

static void start_fiber(void (*body)(void))
{
    static char stack[FIBER_STACK_BYTES];

    fiber.handle = tinge_fiber_create(self, stack, sizeof stack);
    getcontext(&fiber.context);
    fiber.context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
    makecontext(&fiber.context, body, 0);
    resume_fiber();
}

static void hold_then_drop(void)
{
    cell *held = new_cell(fiber.handle, 7);
    TINGE_FRAME(fiber.handle, held);

    fiber.local = held;
    park();
    held = NULL;
    if (fiber.overwrites)
        tinge_store(fiber.handle, fiber.overwrites, NULL);
    park();
}

Test(frames, a_parked_fiber_keeps_its_locals_until_it_is_destroyed)
{
    start_fiber(hold_then_drop);
    tinge_collect(self);
    assert_kept(fiber.local, 7);
    tinge_fiber_destroy(self, fiber.handle);
    tinge_collect(self);
    assert_swept(fiber.local);
}

Test(frames, a_fiber_resumed_during_marking_is_scanned_first_and_logs_its_stores)
{
    cell *holder = new_holder(8);
    cell *hidden = tinge_load(self, &holder->left);
    TINGE_FRAME(self, holder);

    fiber.overwrites = &holder->left;
    start_fiber(hold_then_drop);
    run_to(TINGE_HOLD_MARK_STARTED);
    resume_fiber();
    finish_cycle();
    assert_kept(fiber.local, 7);
    assert_kept(hidden, 8);

    tinge_collect(self);
    assert_swept(fiber.local);
    assert_swept(hidden);
}

/* A conservative test's addresses are made on another thread and kept off the stack, so that the
 * one word which it then puts there is the only one. Objects of 48 bytes fill their blocks. */
enum { OBJECT_BYTES = 48, OBJECTS = 5 };
static char *volatile objects[OBJECTS];

static void make_objects(tinge_thread *t, void *unused)
{
    (void)unused;
    for (size_t i = 0; i < OBJECTS; i++)
        objects[i] = tinge_alloc_bytes(t, OBJECT_BYTES);
}

static void collect_with_word_at(ptrdiff_t offset)
{
    on_another_thread(make_objects, NULL);

    char *volatile word = objects[1] + offset;
    tinge_collect(self);
    cr_assert(is_allocated(word - offset));
    assert_swept(objects[OBJECTS - 1]);
}

Test(conservative, a_word_keeps_the_object_that_it_points_to)
{
    collect_with_word_at(0);
}

Test(conservative, or_into)
{
    collect_with_word_at(21);
}

Test(conservative, or_just_past)
{
    collect_with_word_at(OBJECT_BYTES);
}

Test(conservative, or_at_the_prefix_of)
{
    collect_with_word_at(-16);
}

Test(conservative, a_word_may_point_at_a_block_that_holds_no_object)
{
    const char *volatile spare = (char *)new_cell(self, 0) + 2 * (sizeof(cell) + 8);

    cr_assert(is_allocated(spare), "it is not on the free list");
    tinge_collect(self);
    assert_swept(spare);
}

static void hold_on_the_stack(void)
{
    char *volatile held = objects[1];

    park();
    (void)held;
}

Test(conservative, a_parked_fiber_s_stack_is_a_root)
{
    on_another_thread(make_objects, NULL);
    start_fiber(hold_on_the_stack);
    tinge_collect(self);
    cr_assert(is_allocated(objects[1]));
    assert_swept(objects[OBJECTS - 1]);
}
