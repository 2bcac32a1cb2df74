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

/* Calls `run` with the lock, and with the loader's list held still, as a pause needs. It returns
 * with the lock alone, for the caller to let go of.
 *
 * GC-UNTANGLED  No thread waits for either of the two while it holds the other for this. The
 * program may take them in any order: it may allocate inside dl_iterate_phdr, for one. */
void tinge_gc_call_with_both_locks(void (*run)(void *), void *argument);

/* Whether some thread may be in that call, holding the list without the lock. */
bool tinge_gc_lock_has_suitors(void);

/* With the lock, around a fork: the child must not find the loader's list held for that call. */
void tinge_gc_lock_before_fork(void);
void tinge_gc_lock_after_fork(bool in_child);

/* With the lock: has every thread that waits for it ask again. */
void tinge_gc_lock_rouse_waiters(void);

/* Whether the calling thread holds it, or is the collector's and works for one that does. */
bool tinge_gc_is_locked(void);

#endif
