/* thread.c: the calls of tingegc/thread.h, but for those of attach.c and entry.c. */
#include "linked/api/caller.h"
#include "linked/api/fork.h"
#include "linked/control/torture.h"

#include <errno.h>

void tinge_turn_to_heap(const tinge_heap *heap, const char *call)
{
    TINGE_CHECK(heap, "%s: the heap is NULL", call);
    if (!tinge_self || heap != &tinge_this || tinge_self->in_blocking_region)
        tinge_turn_to(heap, tinge_mutator_entered_in(heap));
}

__attribute__((noreturn)) static void refuse(tinge_context *context, const char *call)
{
    tinge_mutator *carrier = context->carrier;

    tinge_turn_to(context->heap, NULL);
    tinge_require_running(call);
    TINGE_CHECK(!carrier || tinge_mutator_entrant(carrier),
                "%s: the handle has been left: call tinge_enter()", call);
    TINGE_CHECK(tinge_mutator_entered_in(context->heap),
                "%s: the calling thread is not attached: call tinge_attach()", call);
    tinge_fatal("%s: the handle belongs to another thread, or to a fiber that is not running",
                call);
}

/* Returns the mutator that is running `t` on this thread, in a blocking region or not. */
static tinge_mutator *turn_to_handle(tinge_thread *t, const char *call)
{
    tinge_fork_step_aside();
    TINGE_CHECK(t, "%s: the thread handle is NULL", call);

    tinge_mutator *mutator = tinge_context_of(t)->carrier;
    if (!mutator || tinge_mutator_entrant(mutator) != &tinge_me)
        refuse(tinge_context_of(t), call);
    tinge_turn_to_mutator(mutator);
    return mutator;
}

void tinge_caller_examine(tinge_thread *t, const char *call)
{
    TINGE_CHECK(!turn_to_handle(t, call)->in_blocking_region,
                "%s: the thread is inside a blocking region", call);
}

tinge_thread *tinge_heap_current(tinge_heap *heap)
{
    TINGE_PRESERVE_TURN;

    tinge_turn_to_heap(heap, __func__);
    return tinge_self ? &tinge_mutator_context(tinge_self)->handle : NULL;
}

tinge_thread *tinge_current(void)
{
    tinge_mutator *self = tinge_self;

    return self && !tinge_this_heap ? &tinge_mutator_context(self)->handle
                                    : tinge_heap_current(&tinge_this_);
}

void tinge_poll_slow(tinge_thread *t)
{
    tinge_context *context = tinge_caller(t, "tinge_poll");
    int saved_errno = errno;

    if (!tinge_latch_is_disabled(context))
        tinge_safepoint(context->carrier);
    tinge_torture_safepoint(context->carrier);
    errno = saved_errno;
}

void tinge_blocking_begin(tinge_thread *t)
{
    tinge_mutator *mutator = tinge_waiting_caller(t, __func__);
    int saved_errno = errno;

    tinge_torture_safepoint(mutator);
    /* An allocation in the region then takes the slow path, which refuses it. */
    __atomic_store_n(&t->latch_, TINGE_LATCH_TRIGGERED, __ATOMIC_RELAXED);
    mutator->in_blocking_region = true;
    tinge_block(mutator);
    errno = saved_errno;
}

void tinge_blocking_end(tinge_thread *t)
{
    TINGE_PRESERVE_ERRNO;

    /* A child that forked inside the region may leave it on its way to exec. */
    if (t && tinge_context_of(t)->heap->why_lost)
        return;

    tinge_mutator *mutator = turn_to_handle(t, __func__);
    TINGE_CHECK(mutator->in_blocking_region, "tinge_blocking_end: no blocking region is open");
    tinge_require_no_other_handle(&tinge_this, __func__);
    mutator->in_blocking_region = false;
    tinge_unblock(mutator);
    tinge_torture_safepoint(mutator);
}

tinge_latch tinge_safepoints_disable(tinge_thread *t)
{
    /* Relaxed: a trigger that this overwrites is found again by the rearming. */
    return __atomic_exchange_n(&tinge_caller(t, __func__)->handle.latch_, TINGE_LATCH_DISABLED,
                               __ATOMIC_RELAXED);
}

void tinge_safepoints_restore(tinge_thread *t, tinge_latch earlier)
{
    tinge_context *context = tinge_caller(t, __func__);

    TINGE_CHECK(tinge_latch_is_disabled(context),
                "tinge_safepoints_restore: safepoints are not disabled");
    if (earlier != TINGE_LATCH_DISABLED)
        tinge_latch_rearm(context->carrier);
}

tinge_thread *tinge_fiber_create(tinge_thread *t, void *stack, size_t stack_bytes)
{
    tinge_caller(t, __func__);
    TINGE_CHECK(!tinge_threads.conservative || (stack && stack_bytes),
                "tinge_fiber_create: with conservative stacks, the fiber's stack must be given");

    tinge_context *fiber = tinge_context_create((uintptr_t)stack, (uintptr_t)stack + stack_bytes);
    if (!fiber) {
        errno = ENOMEM;
        return NULL;
    }
    return &fiber->handle;
}

void tinge_fiber_switch(tinge_thread *from, tinge_thread *to)
{
    tinge_mutator *mutator = tinge_waiting_caller(from, __func__);

    TINGE_CHECK(to, "tinge_fiber_switch: the handle to switch to is NULL");
    tinge_poll(from);
    tinge_context_switch(mutator, tinge_context_of(to));
}

void tinge_fiber_destroy(tinge_thread *t, tinge_thread *fiber)
{
    tinge_context *context = tinge_context_of(fiber);

    tinge_caller(t, __func__);
    TINGE_CHECK(context && context->heap == &tinge_this && context->in_use && !context->home &&
                    !context->carrier,
                "tinge_fiber_destroy: the handle is not a parked fiber");
    tinge_context_destroy(context);
}
