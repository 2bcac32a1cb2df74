/* satb.h: the log of what the program overwrites while a mark runs.
 *
 * SATB-SNAPSHOT  A mark finds all that was reachable when it started. Whatever takes a pointer
 *                out of a slot, the roots or the pins logs it, with no safepoint in between.
 *                Locals need no log, since each handle's are scanned before it runs on.
 * SATB-LOOSE     An entry may be any word: a slot that is about to become a root holds anything.
 *                It is looked up as a conservative root is (FIX-CLOSED).
 *
 * A thread logs into its own buffer. A full one is cleared of what is marked already, and goes to
 * the workers through a wait-free queue only if that leaves it crowded. So stores to marked
 * objects, however many, cannot keep a mark from ending. */
#ifndef TINGE_LINKED_FIXED_SATB_H
#define TINGE_LINKED_FIXED_SATB_H

#include "linked/fixed/agent.h"
#include "linked/fixed/objects.h"

void tinge_satb_init(void);

/* Sets the barrier of the mutator's handle by the phase. For the mutator's owner (MUT-OWNED). */
void tinge_satb_refresh(tinge_mutator *mutator);

/* Gives a running thread's buffer a free entry. */
void tinge_satb_make_room(tinge_mutator *mutator);

/* For a running thread: has the mark, if one is running, keep what the value `word` refers to. */
static inline void tinge_satb_log(tinge_context *context, uintptr_t word)
{
    tinge_thread *t = &context->handle;

    if (!tinge_fixed_is_marking() || !tinge_refers(word))
        return;
    if (TINGE_UNLIKELY(!t->satb_index_))
        tinge_satb_make_room(context->carrier);
    t->satb_buffer_[--t->satb_index_] = word;
}

/* Moves one queued buffer's objects to `feed`. False if there is none, or if the next is still
 * being queued, in which case its thread has a flush to come. */
bool tinge_satb_take(tinge_mark_feed *feed);

/* For the mutator's owner: publishes its buffer's unmarked objects to the marker. It adds a queued
 * buffer, so that the marker has work while the queue does. */
void tinge_satb_flush(tinge_mutator *mutator);

#endif
