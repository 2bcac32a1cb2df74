/* lock.h: the allocation lock, as the interface calls it. Allocation does not take it.
 *
 * GC-LOCKED  A pause happens only while its host holds this lock. It guards the threads, roots,
 *            links and finalizers, which the collector's threads use only in a pause. So whoever
 *            holds it is not stopped, and sees no object between being found dead and having its
 *            links cleared.
 *
 * It nests, so that a callback may call back. */
#ifndef TINGE_UNAIDED_LIBGC_LOCK_H
#define TINGE_UNAIDED_LIBGC_LOCK_H

#include <stdbool.h>

void tinge_gc_lock(void);
void tinge_gc_unlock(void);

/* Whether the calling thread holds it, or is the collector's and works for one that does. */
bool tinge_gc_is_locked(void);

#endif
