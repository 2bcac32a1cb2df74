/* pacer.h: slowing allocation in small steps, so that free memory lasts until a cycle ends. */
#ifndef TINGE_COLLECT_PACER_H
#define TINGE_COLLECT_PACER_H

#include "threads/mutator.h"

/* Holds all threads together to `bytes_per_ns`; 0 lifts the limit. What they leave unused is saved
 * up to `burst_bytes`, so that a program which catches up with its work is not punished. */
void tinge_pacer_limit(double bytes_per_ns, size_t burst_bytes);

/* Delays the running thread if `bytes` more would put the program ahead of the limit. A safepoint,
 * unless its latch is disabled. */
void tinge_pacer_wait(tinge_mutator *mutator, size_t bytes);

/* For a worker, between pieces of work: gives its processor to a paced thread that should have
 * woken by now. The kernel would let that one wait for milliseconds. */
void tinge_pacer_make_way(void);

/* In the child, which has none of the sleepers. */
void tinge_pacer_after_fork(void);

#endif
