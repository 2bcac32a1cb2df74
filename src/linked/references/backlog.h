/* backlog.h: waiting for finalizers that have fallen behind, on whichever thread runs them.
 *
 * A thread that runs finalizers itself never waits here. And a finalizer may be waiting for a lock
 * that the caller holds, so no wait for one is without end. */
#ifndef TINGE_LINKED_REFERENCES_BACKLOG_H
#define TINGE_LINKED_REFERENCES_BACKLOG_H

#include "linked/threads/mutator.h"

/* For a running thread that is adding finalizers: while many are due, waits until `count` more have
 * finished. A safepoint. */
void tinge_backlog_keep_step(tinge_mutator *mutator, unsigned count);

/* For a blocked thread that is short of memory. False if none is due, or none finishes: soon,
 * or for a patient thread at all. */
bool tinge_backlog_await_some(bool is_patient);

/* For a running thread that the heap has refused: waits for all that are due. A safepoint. */
void tinge_backlog_await_all(tinge_mutator *mutator);

/* Whether the caller would do any waiting in that. */
bool tinge_backlog_can_be_awaited(void);

#endif
