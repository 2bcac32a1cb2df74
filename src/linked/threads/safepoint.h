/* safepoint.h: stopping the program's threads, or having each do something, without signals.
 *
 * A mutator is running or blocked. A blocked one is not using the heap, so nothing waits for it,
 * and it cannot run again during a pause or while a handshake is done for it. A poll that finds a
 * pause requested simply blocks and unblocks.
 *
 * The callers of pauses and handshakes must not be running mutators. */
#ifndef TINGE_LINKED_THREADS_SAFEPOINT_H
#define TINGE_LINKED_THREADS_SAFEPOINT_H

#include "linked/threads/mutator.h"
#include "settings/settings.h"
#include "work/step.h"

enum {
    TINGE_STATUS_BLOCKED = 1,
    TINGE_STATUS_PROXIED = 2, /* blocked, and a handshake is being done for it */
    TINGE_STATUS_PAUSE_WANTED = 4,
    TINGE_STATUS_HANDSHAKE_WANTED = 8
};

/* For the mutator's own thread. Unblocking catches up with the epoch. */
void tinge_block(tinge_mutator *mutator);
void tinge_unblock(tinge_mutator *mutator);

/* Block with the image of a conservative stack that the context has. The second does so only if
 * nothing has been requested, and then touches the heap no more. Both preserve errno. */
void tinge_block_as_is(tinge_mutator *mutator);

static inline bool tinge_try_block_as_is(tinge_mutator *mutator)
{
    uint32_t running = 0;

    return atomic_compare_exchange_strong(&mutator->status, &running, TINGE_STATUS_BLOCKED);
}

/* The part of unblocking that follows the change of status. It preserves errno. */
void tinge_resume(tinge_mutator *mutator);

/* Unblocks if nothing has been requested, and returns whether it did. It preserves errno. */
static inline bool tinge_try_unblock(tinge_mutator *mutator, tinge_context *current)
{
    uint32_t blocked = TINGE_STATUS_BLOCKED;

    /* Relaxed: the exchange orders it before the trigger of any request that finds the thread
     * running, and fails for any that did not. */
    __atomic_store_n(&current->handle.latch_, TINGE_LATCH_ENABLED, __ATOMIC_RELAXED);
    if (!atomic_compare_exchange_strong(&mutator->status, &blocked, 0))
        return false;
    if (TINGE_UNLIKELY(mutator->epoch != tinge_threads.epoch || tinge_config.torture))
        tinge_resume(mutator);
    return true;
}

/* Does whatever has been requested of the calling thread. */
void tinge_safepoint(tinge_mutator *mutator);

/* Enables the calling thread's latch, and triggers it again if a request is waiting. */
void tinge_latch_rearm(tinge_mutator *mutator);

static inline bool tinge_latch_is_disabled(const tinge_context *context)
{
    /* Relaxed: only its own thread disables a latch. */
    return __atomic_load_n(&context->handle.latch_, __ATOMIC_RELAXED) == TINGE_LATCH_DISABLED;
}

/* Runs `operation` while every mutator is blocked, and counts the pause.
 *
 * The last thread to arrive runs it, on its own stack, and releases the others. A pause then needs
 * no thread to be scheduled that is not already running, and a lone mutator never sleeps in one. */
void tinge_pause(void (*operation)(void *argument), void *argument);

/* Whether that is running, on any thread. For assertions. */
bool tinge_is_paused(void);

/* A stop for work that the caller must do itself. It is not counted as a pause. */
void tinge_world_stop(void);
void tinge_world_resume(void);

/* The same in two parts, for a stop of several heaps at once, which `serial` names. A thread can
 * stop in only one of them, and is then excused from the others. The second is false at the
 * deadline, and the resumption follows either way. */
void tinge_world_ask_to_stop(uint64_t serial);
bool tinge_world_await_stop(uint64_t deadline_ns);

typedef void tinge_handshake_fn(tinge_mutator *mutator, void *argument);

/* Has `operation`, which may be NULL, run once for each mutator, after that has caught up with the
 * epoch: by its own thread at its next safepoint, or by a step if it is blocked. No thread waits
 * for another. The steps, which must be alone, follow until one says DONE, and before any other
 * request.
 */
void tinge_handshake_begin(tinge_handshake_fn *operation, void *argument);
tinge_outcome tinge_handshake_step(tinge_step *step);

/* With the registry's lock, for a mutator that is leaving: blocked, or excused from a fork. */
void tinge_handshake_excuse(tinge_mutator *mutator);

#endif
