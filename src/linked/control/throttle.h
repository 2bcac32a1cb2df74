/* throttle.h: holding a thread back so that the program stays within its goal (goal.h).
 *
 * The pacer does that in small steps. A thread that reaches the goal all the same waits for cycles,
 * and for finalizers unless it is one that runs them.
 *
 * The calls are for a running thread, and are safepoints unless its latch is disabled. */
#ifndef TINGE_LINKED_CONTROL_THROTTLE_H
#define TINGE_LINKED_CONTROL_THROTTLE_H

#include "linked/threads/mutator.h"

/* Waits until the goal has room for `bytes`, which the thread is about to take. */
void tinge_throttle_admit(tinge_mutator *mutator, size_t bytes);

/* Counts `bytes` as allocated, and starts a cycle if one is due. */
void tinge_throttle_charge(tinge_mutator *mutator, size_t bytes);

static inline void tinge_throttle_allocation(tinge_mutator *mutator, size_t bytes)
{
    tinge_throttle_admit(mutator, bytes);
    tinge_throttle_charge(mutator, bytes);
}

/* Before a reference is made. Memory outside the heap is released through one, and may grow much
 * faster than the heap does. */
void tinge_throttle_reference(tinge_mutator *mutator, bool is_final);

#endif
