/* mmu.h: minimum mutator utilisation: the least share of any window of a given length that was left
 * to the program. */
#ifndef TINGE_REPORT_MMU_H
#define TINGE_REPORT_MMU_H

#include <stddef.h>

/* In nanoseconds since the run began. */
typedef struct interval {
    double start, end;
} interval;

/* Sorts the intervals and joins those that overlap. Returns how many are left. */
size_t intervals_join(interval *intervals, size_t count);

/* `delays` are joined and lie within `run`, which is no shorter than the window. */
double minimum_utilisation(const interval *delays, size_t count, interval run, double window_ns);

#endif
