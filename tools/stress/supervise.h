/* supervise.h: runs a workload in a process of its own, and notices if that crashes or hangs. */
#ifndef TINGE_STRESS_SUPERVISE_H
#define TINGE_STRESS_SUPERVISE_H

#include "workloads.h"

typedef enum verdict {
    VERDICT_PASSED,
    VERDICT_DIFFERED,
    VERDICT_CRASHED,
    VERDICT_HUNG,
    VERDICT_NOT_RUN /* it could not start, which is no fault of the collector's */
} verdict;

typedef struct result {
    const workload *workload;
    verdict verdict;
    double elapsed_seconds;
    outcome outcome; /* `fault` explains every verdict but the first */
} result;

/* A run has hung when it counts nothing for `hang_seconds`; 0 waits for ever. */
void supervise(const workload *chosen, const plan *wanted, double hang_seconds, result *end);

#endif
