/* finalizers.h: the finalizers that are due, and the threads that run them. */
#ifndef TINGE_COLLECT_REFERENCES_FINALIZERS_H
#define TINGE_COLLECT_REFERENCES_FINALIZERS_H

#include "collect/references/reference.h"

/* For a running thread, before it adds a finalizer. False if the default thread cannot start. */
bool tinge_finalizers_prepare(void);

/* For the cycle: the referent is dead. Once it has said so of them all, it announces them. */
void tinge_finalizers_make_due(const tinge_weak_worker *worker, tinge_final *final);
void tinge_finalizers_announce(void);

/* What tinge_finalizers_run() and tinge_finalizers_wait() do. */
size_t tinge_finalizers_run_due(tinge_context *context, uint64_t deadline_ns);
void tinge_finalizers_await_due(tinge_context *context);

/* How many have finished, or been cancelled when due. Any thread may ask. */
uint64_t tinge_finalizers_finished(void);

/* For a running thread that is out of memory: gives the default thread the time to work through
 * what is due. It gives up on a finalizer that takes long, which may be waiting for the caller. */
void tinge_finalizers_yield(tinge_mutator *mutator);

/* In a forked child, before the threads that were left behind are forgotten. */
void tinge_finalizers_after_fork(void);

#endif
