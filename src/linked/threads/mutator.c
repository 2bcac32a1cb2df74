/* mutator.c: threads joining and leaving the registry. */
#include "linked/threads/mutator.h"

#include "base/owner.h"
#include "linked/threads/safepoint.h"
#include "linked/threads/stack_roots.h"
#include "os/thread.h"

#include <stdlib.h>
#include <unistd.h>

TINGE_OF_HEAP tinge_registry tinge_threads_;
_Thread_local tinge_mutator *tinge_self;

/* Called with the registry's lock. */
static bool enlist(tinge_mutator *mutator, uintptr_t stack_low, uintptr_t stack_high)
{
    tinge_context *own = tinge_context_create(stack_low, stack_high);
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

    mutator->next = tinge_threads.mutators;
    tinge_threads.mutators = mutator;
    atomic_fetch_add_explicit(&tinge_threads.count, 1, memory_order_relaxed); /* only a count */
    return true;
}

tinge_mutator *tinge_mutator_attach(void)
{
    uintptr_t stack_low = 0;
    uintptr_t stack_high = 0;

    if (tinge_threads.conservative && !tinge_thread_stack(&stack_low, &stack_high))
        return NULL;

    tinge_mutator *mutator = malloc(sizeof *mutator);
    if (!mutator)
        return NULL;
    *mutator = (tinge_mutator){ .status = TINGE_STATUS_BLOCKED, .thread_id = gettid() };

    tinge_lock_acquire(&tinge_threads.lock);
    bool enlisted = enlist(mutator, stack_low, stack_high);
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

void tinge_mutator_detach(tinge_mutator *mutator)
{
    tinge_block(mutator);
    tinge_lock_acquire(&tinge_threads.lock);
    delist(mutator);
    tinge_lock_release(&tinge_threads.lock);
    tinge_self = NULL;
}

void tinge_mutators_after_fork(void)
{
    for (tinge_mutator *mutator = tinge_threads.mutators, *next; mutator; mutator = next) {
        next = mutator->next;
        if (mutator == tinge_self) {
            mutator->thread_id = gettid();
        } else {
            mutator->own->lock = (tinge_lock){ 0 }; /* a thread that ends takes it while blocked */
            delist(mutator);
        }
    }
}
