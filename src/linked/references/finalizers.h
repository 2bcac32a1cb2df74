/* finalizers.h: the finalizers that are due, and the threads that run them. */
#ifndef TINGE_LINKED_REFERENCES_FINALIZERS_H
#define TINGE_LINKED_REFERENCES_FINALIZERS_H

#include "linked/references/reference.h"

/* For a running thread, before it adds a finalizer. False if the default thread cannot start. */
bool tinge_finalizers_prepare(void);

/* For the cycle: the referent is dead. Once it has said so of them all, it announces them. */
void tinge_finalizers_make_due(const tinge_weak_worker *worker, tinge_final *final);
void tinge_finalizers_announce(void);

/* For the cycle: each of those that it has found keeps about that much of the heap. */
void tinge_finalizers_weigh(size_t bytes_each);

/* What tinge_finalizers_run() and tinge_finalizers_wait() do. */
size_t tinge_finalizers_run_due(tinge_context *context, uint64_t deadline_ns);
void tinge_finalizers_await_due(tinge_context *context);

/* For a thread that is ending the heap. With the first, which waits for the finalizer in hand, it
 * is blocked. With the second it is running, has suspended cycles, and is told whether any is due.
 */
void tinge_finalizers_dismiss_thread(void);
bool tinge_finalizers_make_all_due(tinge_context *context);
void tinge_finalizers_run_all_due(tinge_context *context);
void tinge_finalizers_release(void);

/* Any thread may call the rest. */

/* The default thread, or NULL. */
const tinge_os_thread *tinge_finalizers_thread(void);

/* How many have ever fallen due; have finished, or been cancelled when due; and are left. */
uint64_t tinge_finalizers_due(void);
uint64_t tinge_finalizers_finished(void);
uint64_t tinge_finalizers_backlog(void);

/* About how much of the heap is waiting for them. */
size_t tinge_finalizers_waiting_bytes(void);

/* Whether the calling thread is inside one; and whether it is among those that run them. */
bool tinge_finalizers_are_running_here(void);
bool tinge_finalizers_fall_to_caller(void);

/* Whether some thread can be expected to run those that are due. */
bool tinge_finalizers_have_runner(void);

/* Whether the default thread is running, or only waiting for a processor. It asks the kernel. */
bool tinge_finalizers_thread_is_busy(void);

/* From the first of these until the second, none begins in any heap unless the calling thread asks
 * to run it, or the process is exiting and some thread waits for it. The first waits a while for
 * those that have begun, and may be a safepoint. */
void tinge_finalizers_close(bool is_exiting);
void tinge_finalizers_open(void);

/* In a forked child: the first for each heap, before the threads that were left behind are
 * forgotten, and the second once. */
void tinge_finalizers_after_fork(void);
void tinge_finalizers_closing_after_fork(void);

#endif
