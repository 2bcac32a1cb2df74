/* pacer.h: slowing allocation in small steps, so that free memory lasts until a cycle ends. */
#ifndef TINGE_COLLECT_PACER_H
#define TINGE_COLLECT_PACER_H

#include "threads/mutator.h"

/* Holds all threads together to `bytes_per_ns`; 0 lifts the limit. */
void tinge_pacer_limit(double bytes_per_ns);

/* Delays the running thread if `bytes` more would put the program ahead of the limit. A safepoint,
 * unless its latch is disabled. */
void tinge_pacer_wait(tinge_mutator *mutator, size_t bytes);

#endif
