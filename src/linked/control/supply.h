/* supply.h: getting memory for a thread, through stalls and ever stronger cycles if need be.
 *
 * Threads pass through one gate, and a stalled thread stays in it. So what a cycle frees cannot be
 * taken from under the thread that waited for it, and when the last resort fails the heap really is
 * full. */
#ifndef TINGE_LINKED_CONTROL_SUPPLY_H
#define TINGE_LINKED_CONTROL_SUPPLY_H

#include "linked/threads/mutator.h"

typedef struct tinge_need {
    /* Tries to take the memory, leaving `leave_bytes` of the heap free. The thread is blocked. */
    bool (*take)(struct tinge_need *need, size_t leave_bytes);
    /* Puts it to use. The thread is running again, and still in the gate. May be NULL. */
    void (*install)(struct tinge_need *need);
} tinge_need;

/* For a running thread; a safepoint. With its latch disabled it tries once, outside the gate. */
bool tinge_supply(tinge_mutator *mutator, tinge_need *need);

/* In a forked child: opens the gate, in case a thread that was left behind was in it. */
void tinge_supply_after_fork(void);

#endif
