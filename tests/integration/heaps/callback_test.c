/* callback_test.c: callbacks that come back in another heap, or on another thread. */
#include "fixture.h"

#include <ucontext.h>

TestSuite(callback, .timeout = 60);

typedef struct census {
    tinge_heap *doomed;
    size_t objects;
} census;

static bool count_and_destroy(const tinge_object_info *object, void *argument)
{
    census *self = argument;

    (void)object;
    self->objects++;
    if (tinge_heap_destroy(self->doomed, TINGE_FINALIZE_NONE) == 0)
        self->doomed = NULL;
    return false;
}

Test(callback, a_walk_stays_in_its_heap)
{
    static machine vm;

    machine_start(&vm, new_heap(), false, 0);
    for (tinge_scope scope = 0; scope <= TINGE_ALLOCATED; scope++) {
        census seen = { new_heap(), 0 };
        TINGE_ENTER(vm.t);

        cr_assert_eq(tinge_heap_walk(vm.t, scope, count_and_destroy, &seen), 0);
        cr_assert(!seen.doomed && seen.objects >= LIST_CELLS);
    }
    cr_assert(machine_run(&vm));
}

/* A sanitizer must be told of each change of stack. */
#if !IS_SANITIZED
static tinge_thread *fiber, *carrier;
static ucontext_t on_fiber, on_thread;
static size_t finalized;

static void yield(tinge_thread *t, void *object, void *data)
{
    (void)object, (void)data;
    tinge_fiber_switch(t, carrier);
    swapcontext(&on_fiber, &on_thread);
}

static void run_finalizers(void)
{
    finalized = tinge_finalizers_run(fiber, 0);
    yield(fiber, NULL, NULL);
}

static void *resume(void *heap)
{
    carrier = tinge_heap_attach(heap);
    tinge_fiber_switch(carrier, fiber);
    swapcontext(&on_thread, &on_fiber);
    tinge_leave(carrier);
    return NULL;
}

Test(callback, a_finalizer_that_moves_to_another_thread_does_not_keep_the_heap_busy)
{
    static char stack[256 * 1024];
    tinge_heap *heap = new_heap_with((tinge_options){ .finalizer_thread = TINGE_OFF });
    tinge_thread *t = tinge_heap_attach(heap);

    tinge_finalizer_add(t, new_cell(t, 0), yield, NULL);
    tinge_collect(t);
    fiber = tinge_fiber_create(t, stack, sizeof stack);
    tinge_leave(t);
    getcontext(&on_fiber);
    on_fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
    makecontext(&on_fiber, run_finalizers, 0);

    resume(heap);
    cr_assert_eq(finalized, 0);
    join(start_thread(resume, heap));
    cr_assert_eq(finalized, 1);
    tinge_enter(t);
    cr_assert_eq(tinge_heap_destroy(heap, TINGE_FINALIZE_ALL), 0);
}
#endif
