/* thread.c: the calls of tingegc/thread.h. */
#include "base/owner.h"
#include "base/sanitizer.h"
#include "linked/api/caller.h"
#include "linked/api/fork.h"
#include "linked/references/exiting.h"
#include "linked/threads/ranges.h"

#include <errno.h>
#include <pthread.h>

/* The C library calls a thread's key destructors in rounds. A thread that first attaches in one of
 * them meets ours from the second round on, so ours cannot count on them all. */
#define EXIT_ROUNDS (TINGE_DESTRUCTOR_ROUNDS - 1)

TINGE_OF_PROCESS static struct {
    tinge_lock lock;
    _Atomic bool exists; /* sequentially consistent; it publishes the key */
    pthread_key_t key;
} ending;

static _Thread_local unsigned exit_rounds;

void tinge_caller_examine(tinge_thread *t, const char *call)
{
    tinge_require_running(call);
    tinge_fork_step_aside();
    TINGE_CHECK(tinge_self, "%s: the calling thread is not attached: call tinge_attach()", call);
    TINGE_CHECK(t, "%s: the thread handle is NULL", call);
    TINGE_CHECK(!tinge_self->in_blocking_region, "%s: the thread is inside a blocking region",
                call);
    TINGE_CHECK(t == tinge_current(),
                "%s: the handle belongs to another thread, or to a fiber that is not running",
                call);
}

/* The thread's stack has been unwound, and with it its frames, its regions and any fiber that it
 * was running. What is left can serve the other destructors. */
static void forget_stack(tinge_mutator *mutator)
{
    tinge_context *own = mutator->own, *current = tinge_mutator_context(mutator);

    /* Before unblocking, which would heal them. The cycle heals a parked context under its lock. */
    tinge_lock_acquire(&own->lock);
    own->handle.frames_ = NULL;
    tinge_ranges_forget_stack(own);
    tinge_lock_release(&own->lock);
    if (current != own) {
        current->handle.frames_ = NULL;
        current->ranges = NULL;
    }

    if (mutator->in_blocking_region) {
        mutator->in_blocking_region = false;
        tinge_unblock(mutator);
    }
    if (current != own) {
        current->stack.low = own->stack.low;
        current->stack.high = own->stack.high;
        tinge_context_switch(mutator, own);
        tinge_context_destroy(current);
    }
    tinge_latch_rearm(mutator);
}

/* The thread stays attached for as many rounds as it can. */
static void end_thread(void *unused)
{
    tinge_mutator *mutator = tinge_self;

    (void)unused;
    exit_rounds++;
    if (!mutator)
        return;
    forget_stack(mutator);
    if (exit_rounds >= EXIT_ROUNDS || pthread_setspecific(ending.key, &ending) != 0)
        tinge_detach(&mutator->own->handle);
}

/* Destructors run in the order of their keys, so an early key forgets the stack before any other
 * destructor can reach a safepoint. */
__attribute__((constructor(101))) static void create_exit_key(void)
{
    tinge_lock_acquire(&ending.lock);
    if (!ending.exists)
        ending.exists = pthread_key_create(&ending.key, end_thread) == 0;
    tinge_lock_release(&ending.lock);
}

tinge_thread *tinge_attach(void)
{
    tinge_require_running(__func__);
    tinge_fork_step_aside();
    /* A destructor cannot know whether ours has detached the thread yet. */
    if (tinge_self && exit_rounds)
        return tinge_current();
    TINGE_CHECK(!tinge_self, "tinge_attach: the calling thread is already attached");

    if (tinge_exiting_wants_watch(false))
        tinge_exiting_watch_thread();
    if (!ending.exists)
        create_exit_key();
    if (!ending.exists || pthread_setspecific(ending.key, &ending) != 0 ||
        !tinge_mutator_attach()) {
        errno = ENOMEM;
        return NULL;
    }
    return &tinge_self->own->handle;
}

void tinge_detach(tinge_thread *t)
{
    tinge_mutator *mutator = tinge_waiting_caller(t, __func__);

    TINGE_CHECK(t == &mutator->own->handle, "tinge_detach: the thread is running a fiber");
    TINGE_CHECK(!t->frames_, "tinge_detach: the frames are unbalanced: one is still open");
    TINGE_CHECK(!mutator->own->ranges || exit_rounds,
                "tinge_detach: a root range has not been removed");
    mutator->own->ranges = NULL;
    tinge_mutator_detach(mutator);
}

tinge_thread *tinge_current(void)
{
    return tinge_self ? &tinge_mutator_context(tinge_self)->handle : NULL;
}

void tinge_poll_slow(tinge_thread *t)
{
    tinge_context *context = tinge_caller(t, "tinge_poll");
    int saved_errno = errno;

    if (!tinge_latch_is_disabled(context))
        tinge_safepoint(context->carrier);
    errno = saved_errno;
}

void tinge_blocking_begin(tinge_thread *t)
{
    tinge_mutator *mutator = tinge_waiting_caller(t, __func__);
    int saved_errno = errno;

    /* An allocation in the region then takes the slow path, which refuses it. */
    __atomic_store_n(&t->latch_, TINGE_LATCH_TRIGGERED, __ATOMIC_RELAXED);
    mutator->in_blocking_region = true;
    tinge_block(mutator);
    errno = saved_errno;
}

void tinge_blocking_end(tinge_thread *t)
{
    tinge_mutator *mutator = tinge_self;
    int saved_errno = errno;

    tinge_fork_step_aside();
    /* A child that forked inside the region may leave it on its way to exec. */
    if (!mutator && tinge_fork_lost_heap())
        return;
    if (mutator) {
        TINGE_CHECK(mutator->in_blocking_region, "tinge_blocking_end: no blocking region is open");
        mutator->in_blocking_region = false;
    }
    tinge_unblock(tinge_caller(t, __func__)->carrier);
    errno = saved_errno;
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
    TINGE_CHECK(context && context->in_use && !context->home && !context->carrier,
                "tinge_fiber_destroy: the handle is not a parked fiber");
    tinge_context_destroy(context);
}
