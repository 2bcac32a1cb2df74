/* finalizers.h: functions that are called, on the program's threads, for objects that have died. */
#ifndef TINGE_UNAIDED_LIBGC_FINALIZERS_H
#define TINGE_UNAIDED_LIBGC_FINALIZERS_H

#include "unaided/conservative.h"
#include "unaided/libgc/interface.h"

/* Whether an allocating thread has any to run, or to tell the program of. It changes under the
 * lock. */
extern TINGE_GC_HIDDEN _Atomic bool tinge_gc_finalizers_wait;

/* Relaxed: a hint. */
static inline bool tinge_gc_finalizers_are_ready(void)
{
    return atomic_load_explicit(&tinge_gc_finalizers_wait, memory_order_relaxed);
}

/* Runs them, or calls the notifier if the program runs them itself. True if any ran. */
bool tinge_gc_finalizers_attend(void);

/* In a pause: each finalizer's data is a root, and so is an object that waits for its own. */
void tinge_gc_finalizers_scan(tinge_scanner *scanner);

/* In the closing pause: queues the finalizers that are due, and marks all that any could reach. */
void tinge_gc_finalizers_choose(void);

/* For that pause's host, afterwards: tells the program which objects it queued, and warns of one
 * whose finalizer can never be due. */
void tinge_gc_finalizers_tell(void);

/* With the lock: visits the objects whose finalizers are not yet due. */
void tinge_gc_finalizers_each(void (*visit)(void *object));

#endif
