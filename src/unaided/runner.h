/* runner.h: the thread on which cycles run, and running one without it.
 *
 * That thread and its workers have descriptors of their own, so the program may close or reuse any
 * number at any time, and a forked child inherits none of the collector's. */
#ifndef TINGE_UNAIDED_RUNNER_H
#define TINGE_UNAIDED_RUNNER_H

#include "base/clock.h"
#include "unaided/collection.h"

/* Free memory goes back to the system once it has gone unused for this long. */
#define TINGE_UNCOMMIT_AFTER_NS (2 * TINGE_SECOND)

/* Starts the thread, has it call `before_workers`, and waits until it has started the workers. It
 * calls malloc. */
void tinge_runner_start(void (*before_workers)(void));

/* Runs a cycle, of which the caller has filled in `hooks`, `inspection` and `looks_small`, and
 * waits for it. With no thread to hand it to, or by the second call, the caller runs it alone, in
 * one pause. One thread at a time calls these. */
void tinge_runner_run(tinge_collection *cycle);
void tinge_runner_run_here(tinge_collection *cycle);

/* The same in two halves. */
void tinge_runner_mark_here(tinge_collection *cycle);
void tinge_runner_sweep_here(tinge_collection *cycle);

/* Samples the heap for the trace, and writes the trace while there is no thread to do that. */
void tinge_runner_note_allocation(void);

/* In a forked child, which has no such thread. */
void tinge_runner_after_fork(void);

#endif
