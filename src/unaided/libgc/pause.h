/* pause.h: stopping the program, where it expects to be stopped.
 *
 * PAUSE-HOSTED  A pause happens only while one of the program's threads, its host, is inside a call
 *               that may collect. The cycle's thread asks, and waits until one comes.
 *
 * Programs rely on that. One with a single thread may hide a pointer, switch stacks or leave its
 * structures in disorder between two allocations, and is never sent a signal. The host also runs
 * the program's callbacks, which may use its thread-local data and its descriptors.
 *
 * PAUSE-ANNOUNCED  The host calls the start callback before every pause, since programs take it to
 *                  mean that they will not run again until marking is over. They empty caches that
 *                  are not roots in it, or take a lock that their root callback gives up. So a
 *                  program with both callbacks waits for a stop however long that takes.
 *
 * PAUSE-UNSWEPT  The sweep waits until the closing pause's host has shown the dead objects to the
 *                program. The host does that with the lock, but with the other threads running,
 *                since the program's code may need a lock that one of them holds. */
#ifndef TINGE_UNAIDED_LIBGC_PAUSE_H
#define TINGE_UNAIDED_LIBGC_PAUSE_H

#include "unaided/collection.h"
#include "unaided/libgc/interface.h"

#include <stdatomic.h>

extern const tinge_program_access tinge_gc_program;

extern TINGE_GC_HIDDEN tinge_pause_request *_Atomic tinge_gc_wanted_pause;

/* Relaxed: a hint, which the host checks. One that waits has read tinge_crew_news() before. */
static inline bool tinge_gc_pause_is_wanted(void)
{
    return atomic_load_explicit(&tinge_gc_wanted_pause, memory_order_relaxed) != NULL;
}

/* With the lock: says that the caller will be the host, with its registers and all that it needs
 * above `frame`. A cycle that it then runs itself needs no more. */
void tinge_gc_pause_volunteer(uintptr_t frame);

/* After that: hosts the pause that is wanted, if one still is. */
void tinge_gc_pause_host(void);

/* The `closed` hook: settles links and finalizers. */
void tinge_gc_pause_close(void);

/* For a host, with the lock but not the loader's list: does nothing unless its pause closed. */
void tinge_gc_pause_show_the_dead(void);

/* For the thread that runs the cycle, before it sweeps. One that is its own host does not wait. */
void tinge_gc_pause_await_sweep(void);

void tinge_gc_pause_after_fork(void);

#endif
