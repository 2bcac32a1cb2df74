#include "linked/api/attach.h"

#include "base/clock.h"
#include "base/owner.h"
#include "base/sanitizer.h"
#include "linked/api/caller.h"
#include "linked/api/fork.h"
#include "linked/api/module.h"
#include "linked/references/exiting.h"
#include "linked/threads/ranges.h"

#include <errno.h>
#include <pthread.h>

/* The C library calls a thread's key destructors in rounds. A thread that first attaches in one of
 * them meets ours from the second round on, so ours cannot count on them all. */
#define EXIT_ROUNDS (TINGE_DESTRUCTOR_ROUNDS - 1)

#define UNLOAD_PATIENCE_NS TINGE_SECOND
#define UNLOAD_LOOK_NS TINGE_MS

TINGE_OF_PROCESS static struct {
    _Atomic bool exists;      /* sequentially consistent; it publishes the key */
    pthread_key_t key;        /* written under tinge_process_lock */
    _Atomic unsigned threads; /* inside end_thread(); sequentially consistent */
} ending;

static _Thread_local unsigned exit_rounds;

/* The thread's stack has been unwound, and with it its frames. It must not block or unblock before
 * this, since either lets them be healed. The cycle heals a parked context under its lock. */
static void forget_locals(tinge_mutator *mutator)
{
    tinge_context *own = mutator->own, *current = tinge_mutator_context(mutator);

    tinge_lock_acquire(&own->lock);
    own->handle.frames_ = NULL;
    tinge_ranges_forget_stack(own);
    tinge_lock_release(&own->lock);
    if (current != own) {
        current->handle.frames_ = NULL;
        current->ranges = NULL;
    }
}

/* Its regions are gone too, with any fiber that it was running. It is running, and does not wait.
 */
static void forget_calls(tinge_mutator *mutator)
{
    tinge_context *own = mutator->own, *current = tinge_mutator_context(mutator);

    if (current != own) {
        current->stack.low = own->stack.low;
        current->stack.high = own->stack.high;
        tinge_context_switch(mutator, own);
        tinge_context_destroy(current);
    }
    tinge_context_forget_regions(own);
    own->entries = mutator->attachments = 1;
    own->finalizers_running = 0;
    tinge_latch_rearm(mutator);
}

static void block_in_every_heap(void)
{
    for (tinge_mutator *mutator = tinge_me.entered; mutator; mutator = mutator->next_entered) {
        tinge_turn_to_mutator(mutator);
        forget_locals(mutator);
        if (!mutator->in_blocking_region) {
            forget_calls(mutator);
            tinge_block(mutator);
        }
    }
}

static void run_afresh(tinge_mutator *blocked)
{
    tinge_turn_to_mutator(blocked);
    blocked->in_blocking_region = false;
    tinge_unblock(blocked);
    forget_calls(blocked);
}

/* The default heap's, or else the latest. The thread has only borrowed what floats. */
static tinge_mutator *one_to_keep_entered(void)
{
    tinge_mutator *kept = NULL;

    for (tinge_mutator *mutator = tinge_me.entered; mutator; mutator = mutator->next_entered)
        if (!mutator->floats && (!kept || mutator->own->heap == &tinge_this_))
            kept = mutator;
    return kept;
}

/* The thread stays attached for as many rounds as it can. It runs on one handle at a time, since
 * it could otherwise hold up a pause that it is waiting for. */
static void end_thread(void *unused)
{
    (void)unused;
    ending.threads++;
    exit_rounds++;
    tinge_me.is_watched = false;

    bool is_last =
        exit_rounds >= EXIT_ROUNDS || !tinge_mutators_are_bound() || !tinge_watch_thread_end();
    tinge_mutator *kept = is_last ? NULL : one_to_keep_entered();

    block_in_every_heap();
    for (tinge_mutator *mutator = tinge_me.entered, *next; mutator; mutator = next) {
        next = mutator->next_entered;
        if (mutator == kept)
            continue;
        run_afresh(mutator);
        if (is_last && !mutator->floats)
            tinge_detach(&mutator->own->handle);
        else
            tinge_leave(&mutator->own->handle);
    }
    if (kept)
        run_afresh(kept);
    if (is_last)
        tinge_mutators_detach_left();
    ending.threads--;
}

/* Destructors run in the order of their keys, so an early key forgets the stack before any other
 * destructor can reach a safepoint. */
__attribute__((constructor(101))) static void create_exit_key(void)
{
    tinge_lock_acquire(&tinge_process_lock);
    if (!ending.exists)
        ending.exists = pthread_key_create(&ending.key, end_thread) == 0;
    tinge_lock_release(&tinge_process_lock);
}

/* The code is about to be unmapped. The wait has a limit, since a forked child may have counted a
 * thread that it does not have. */
__attribute__((destructor(101))) static void delete_exit_key(void)
{
    if (tinge_heaps_exist() || !atomic_exchange(&ending.exists, false))
        return;
    pthread_key_delete(ending.key);

    uint64_t deadline_ns = tinge_now_ns() + UNLOAD_PATIENCE_NS;
    while (ending.threads && tinge_now_ns() < deadline_ns)
        tinge_sleep_ns(UNLOAD_LOOK_NS);
}

/* A thread that has no handle then runs none of Tinge's code as it ends. */
static void unwatch_if_idle(void)
{
    if (tinge_me.is_watched && !tinge_me.entered && !tinge_mutators_are_bound()) {
        tinge_me.is_watched = false;
        pthread_setspecific(ending.key, NULL);
    }
}

bool tinge_watch_thread_end(void)
{
    if (!ending.exists)
        create_exit_key();
    return tinge_me.is_watched = ending.exists && pthread_setspecific(ending.key, &ending) == 0;
}

/* A destructor cannot know whether ours has detached the thread yet, so its attachment is free if
 * the handle is as ours keeps it. */
static tinge_thread *attach_again(tinge_mutator *mutator)
{
    tinge_thread *t = &tinge_mutator_context(mutator)->handle;

    if (exit_rounds && tinge_mutator_entrant(mutator) && mutator->attachments == 1)
        return t;
    tinge_enter(t);
    mutator->attachments++;
    return t;
}

/* The heap may be destroyed at any time afterwards. */
static tinge_thread *fail(int error)
{
    tinge_turn_away();
    errno = error;
    return NULL;
}

static tinge_thread *attach(const struct tinge_module_ *caller, tinge_heap *heap, bool floats,
                            const char *call)
{
    tinge_fork_step_aside();
    tinge_turn_to_heap(heap, call);
    tinge_require_running(call);
    if (!tinge_build_suits(caller, heap->build))
        return fail(EINVAL);

    tinge_mutator *bound = floats ? NULL : tinge_mutator_bound_in(heap);
    if (bound)
        return attach_again(bound);
    tinge_require_no_other_handle(heap, call);
    if (tinge_exiting_wants_watch(false))
        tinge_exiting_watch_thread();
    if (!tinge_watch_thread_end() || !tinge_mutator_attach(floats))
        return fail(ENOMEM);
    return &tinge_self->own->handle;
}

tinge_thread *tinge_attach_from(const struct tinge_module_ *caller)
{
    return attach(caller, &tinge_this_, false, "tinge_attach");
}

tinge_thread *tinge_heap_attach_from(const struct tinge_module_ *caller, tinge_heap *heap,
                                     bool floats)
{
    return attach(caller, heap, floats, "tinge_heap_attach");
}

tinge_thread *tinge_attach(void)
{
    return tinge_attach_from(NULL);
}

tinge_thread *tinge_heap_attach(tinge_heap *heap)
{
    return tinge_heap_attach_from(NULL, heap, false);
}

tinge_thread *tinge_heap_attach_floating(tinge_heap *heap)
{
    return tinge_heap_attach_from(NULL, heap, true);
}

void tinge_detach(tinge_thread *t)
{
    tinge_mutator *mutator = t ? tinge_context_of(t)->carrier : NULL;

    if (mutator && !tinge_mutator_entrant(mutator))
        tinge_enter(t);
    mutator = tinge_waiting_caller(t, __func__);
    if (mutator->attachments > 1) {
        mutator->attachments--;
        tinge_leave(t);
        return;
    }

    TINGE_CHECK(t == &mutator->own->handle, "tinge_detach: the thread is running a fiber");
    TINGE_CHECK(!t->frames_, "tinge_detach: the frames are unbalanced: one is still open");
    TINGE_CHECK(!mutator->own->regions, "tinge_detach: a blocking region is still open");
    TINGE_CHECK(!mutator->own->ranges || exit_rounds,
                "tinge_detach: a root range has not been removed");
    mutator->own->ranges = NULL;

    /* The default heap's threads go on counting rounds, in case a late destructor attaches. */
    bool is_default = mutator->own->heap == &tinge_this_;
    tinge_mutator_detach(mutator);
    if (!is_default)
        unwatch_if_idle();
}
