/* mutator.c: threads joining and leaving the registry. */
#include "linked/threads/mutator.h"

#include "base/owner.h"
#include "linked/threads/safepoint.h"
#include "linked/threads/stack_roots.h"
#include "os/thread.h"

#include <stdlib.h>
#include <unistd.h>

TINGE_OF_HEAP tinge_registry tinge_threads_;
_Thread_local tinge_os_thread tinge_me __attribute__((tls_model("initial-exec")));

static void lock_registry(void)
{
    tinge_threads.waiting++;
    tinge_lock_acquire(&tinge_threads.lock);
    tinge_threads.waiting--;
}

/* Called with the registry's lock. */
static bool enlist(tinge_mutator *mutator)
{
    tinge_context *own = tinge_context_create(tinge_me.stack.start, tinge_me.stack.end);
    if (!own)
        return false;

    mutator->own = own;
    atomic_init(&mutator->current, own);
    if (!tinge_threads.hooks->attach(mutator)) {
        tinge_context_destroy(own);
        return false;
    }

    tinge_lock_acquire(&own->lock);
    own->carrier = own->home = mutator;
    tinge_lock_release(&own->lock);

    tinge_mutator_note_entered(mutator);
    mutator->next = tinge_threads.mutators;
    tinge_threads.mutators = mutator;
    atomic_fetch_add_explicit(&tinge_threads.count, 1, memory_order_relaxed); /* only a count */
    return true;
}

/* With tinge_process_lock, as is the next. */
static void bind_to_me(tinge_mutator *mutator)
{
    mutator->owner = &tinge_me;
    mutator->next_bound = tinge_me.bound;
    mutator->bound_link = &tinge_me.bound;
    if (mutator->next_bound)
        mutator->next_bound->bound_link = &mutator->next_bound;
    tinge_me.bound = mutator;
}

static void unbind(tinge_mutator *mutator)
{
    if (!mutator->owner)
        return;
    *mutator->bound_link = mutator->next_bound;
    if (mutator->next_bound)
        mutator->next_bound->bound_link = mutator->bound_link;
    mutator->owner = NULL;
}

bool tinge_os_thread_describe(void)
{
    if (!tinge_me.id)
        tinge_me.id = gettid();
    return !tinge_threads.conservative || tinge_me.stack.end ||
           tinge_thread_stack(&tinge_me.stack.start, &tinge_me.stack.end);
}

void tinge_os_thread_after_fork(void)
{
    tinge_me.id = gettid();
    for (tinge_mutator **link = &tinge_me.bound; *link; link = &(*link)->next_bound)
        (*link)->bound_link = link;
}

tinge_mutator *tinge_mutator_attach(bool floats)
{
    tinge_mutator *mutator = tinge_os_thread_describe() ? malloc(sizeof *mutator) : NULL;
    if (!mutator)
        return NULL;
    *mutator = (tinge_mutator){
        .status = TINGE_STATUS_BLOCKED,
        .floats = floats,
        .attachments = 1,
        .thread_id = tinge_me.id,
    };

    lock_registry();
    bool enlisted = enlist(mutator);
    if (enlisted && !floats) {
        tinge_lock_acquire(&tinge_process_lock);
        bind_to_me(mutator);
        tinge_lock_release(&tinge_process_lock);
    }
    tinge_lock_release(&tinge_threads.lock);
    if (!enlisted) {
        free(mutator);
        return NULL;
    }

    tinge_self = mutator;
    tinge_unblock(mutator);
    return mutator;
}

/* Called with the registry's lock. A fiber that it was running ends with it. */
static void delist(tinge_mutator *mutator)
{
    tinge_mutator **link = &tinge_threads.mutators;

    while (*link != mutator)
        link = &(*link)->next;
    *link = mutator->next;
    atomic_fetch_sub_explicit(&tinge_threads.count, 1, memory_order_relaxed); /* only a count */

    tinge_threads.hooks->detach(mutator);
    if (tinge_mutator_context(mutator) != mutator->own)
        tinge_context_destroy(tinge_mutator_context(mutator));
    tinge_context_destroy(mutator->own);
    tinge_handshake_excuse(mutator);
    free(mutator);
}

static void unbind_and_delist(tinge_mutator *blocked)
{
    lock_registry();
    tinge_lock_acquire(&tinge_process_lock);
    unbind(blocked);
    tinge_lock_release(&tinge_process_lock);
    delist(blocked);
    tinge_lock_release(&tinge_threads.lock);
}

/* The heap is held, since it may be destroyed as soon as the thread is seen to have gone. */
void tinge_mutator_detach(tinge_mutator *mutator)
{
    tinge_heap *heap = &tinge_this;

    tinge_lock_acquire(&tinge_process_lock);
    tinge_heap_hold(heap);
    tinge_lock_release(&tinge_process_lock);
    tinge_block(mutator);
    tinge_mutator_note_left(mutator);
    tinge_self = NULL;
    unbind_and_delist(mutator);
    tinge_turn_away();
    tinge_heap_let_go(heap);
}

tinge_mutator *tinge_mutator_bound_in(const tinge_heap *heap)
{
    tinge_lock_acquire(&tinge_process_lock);
    tinge_mutator *mutator = tinge_me.bound;

    while (mutator && mutator->own->heap != heap)
        mutator = mutator->next_bound;
    tinge_lock_release(&tinge_process_lock);
    return mutator;
}

bool tinge_mutators_are_bound(void)
{
    tinge_lock_acquire(&tinge_process_lock);
    bool any = tinge_me.bound != NULL;
    tinge_lock_release(&tinge_process_lock);
    return any;
}

void tinge_mutators_detach_left(void)
{
    for (;;) {
        tinge_lock_acquire(&tinge_process_lock);
        tinge_mutator *mutator = tinge_me.bound;
        tinge_heap *heap = mutator ? mutator->own->heap : NULL;

        if (heap)
            tinge_heap_hold(heap);
        tinge_lock_release(&tinge_process_lock);
        if (!heap)
            return;
        tinge_turn_to(heap, NULL);
        unbind_and_delist(mutator);
        tinge_turn_away();
        tinge_heap_let_go(heap);
    }
}

bool tinge_mutators_are_entered(const tinge_os_thread *(*other)(void))
{
    bool any = false;

    lock_registry();
    for (tinge_mutator *mutator = tinge_threads.mutators; mutator; mutator = mutator->next) {
        const tinge_os_thread *entrant = tinge_mutator_entrant(mutator);

        any |= mutator != tinge_self &&
               (entrant ? entrant != other()
                        : !(atomic_load(&mutator->status) & TINGE_STATUS_BLOCKED));
    }
    tinge_lock_release(&tinge_threads.lock);
    return any;
}

void tinge_mutators_unbind(void)
{
    lock_registry();
    tinge_lock_acquire(&tinge_process_lock);
    for (tinge_mutator *mutator = tinge_threads.mutators; mutator; mutator = mutator->next)
        unbind(mutator);
    tinge_lock_release(&tinge_process_lock);
    tinge_lock_release(&tinge_threads.lock);
}

void tinge_mutators_release(void)
{
    while (tinge_threads.mutators)
        delist(tinge_threads.mutators);
    tinge_contexts_release();
}

/* Every fast path is made to fail. */
void tinge_mutators_abandon(void)
{
    tinge_mutator *mutator = tinge_mutator_bound_in(&tinge_this);

    if (mutator)
        unbind(mutator);
    while ((mutator = tinge_mutator_entered_in(&tinge_this))) {
        tinge_thread *t = &tinge_mutator_context(mutator)->handle;

        t->buffer_top_ = t->buffer_end_ = 0;
        t->bad_mask_ = t->good_mask_ = t->store_mask_ = UINTPTR_MAX;
        t->latch_ = TINGE_LATCH_TRIGGERED;
        tinge_mutator_note_left(mutator);
    }
}

/* A floating one stays unless another thread had entered it. */
void tinge_mutators_after_fork(void)
{
    tinge_threads.waiting = 0;
    for (tinge_mutator *mutator = tinge_threads.mutators, *next; mutator; mutator = next) {
        const tinge_os_thread *thread =
            mutator->floats ? tinge_mutator_entrant(mutator) : mutator->owner;

        next = mutator->next;
        if (thread == &tinge_me || (!thread && mutator->floats)) {
            mutator->thread_id = tinge_me.id;
        } else {
            mutator->own->lock = (tinge_lock){ 0 }; /* a thread that ends takes it while blocked */
            delist(mutator);
        }
    }
}
