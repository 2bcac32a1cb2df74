/* trial.h: one plan on one peer, run as many times as was asked. */
#ifndef TINGE_BENCH_TRIAL_H
#define TINGE_BENCH_TRIAL_H

#include "bench/driver/catalog.h"
#include "bench/driver/peers.h"
#include "common/json.h"

typedef struct trial {
    const workload *workload;
    const peer *peer;
    plan plan;
    double most_seconds; /* that a run may take, if not 0 */
    char *sweep;         /* such as "threads=8", or NULL */
    json_t *runs;        /* an array of those that passed; NULL before the first */
    char *failure;       /* why a run failed; none is made after it */
} trial;

/* Makes one more run, in a process of its own, and checks its checksums. */
void trial_run(trial *t, const char *activity);

/* Makes a run that counts for nothing but its trace, which goes into `directory`. A failure is the
 * trial's. Only Tinge's peers have a trace. */
void trial_trace(trial *t, const char *directory);

/* Adds a runner's result to `runs`, or sets `failure` if it is wrong. Takes over `run`. */
void trial_accept(trial *t, json_t *run);

/* The trial as an element of the report's "results". */
json_t *trial_result(const trial *t);

/* The value at a path such as "window.pauses.max_ns", or NULL. */
json_t *json_at(const json_t *root, const char *path);

#endif
