/* mutator.h: a thread that runs a workload, and the ways it has of being measured.
 *
 * Every mutator makes the same calls here in the same order, and waits in each for the others.
 * Each is a safepoint, except mutator_continues(). */
#ifndef TINGE_BENCH_MUTATOR_H
#define TINGE_BENCH_MUTATOR_H

#include <pthread.h>

#include "base/clock.h"
#include "bench/runner/histogram.h"
#include "bench/runner/runtime.h"

/* Aligned so that no two threads share a cache line. */
typedef struct __attribute__((aligned(128))) mutator {
    rt_thread *t;
    const plan *plan;
    unsigned index;
    uint64_t random;
    uint64_t sum;
    uint64_t operations;  /* steps made in the window */
    uint64_t deadline_ns; /* of a window that is timed */
    histogram latency;
} mutator;

typedef void workload_fn(mutator *m);
typedef void request_fn(mutator *m, void *state);

/* Runs `workload` on the plan's threads, the caller first among them, and fills in `result`. */
void mutators_run(const plan *p, workload_fn *workload, json_t *result);

void mutators_wait(mutator *m);

/* The recorded window. Its end is the end of the run, and memory is measured there. */
void window_open(mutator *m);
void window_close(mutator *m);

/* Closes a window in which this thread did `work` units flat out. */
void window_close_with_throughput(mutator *m, uint64_t work);

/* Whether the window's flat-out loop has another step to make. If it is timed, the clock is read
 * only when the steps made are a multiple of `stride`, a power of two. */
static inline bool mutator_continues(const mutator *m, uint64_t stride)
{
    if (!m->deadline_ns)
        return m->operations < m->plan->operations;
    return (m->operations & (stride - 1)) || tinge_now_ns() < m->deadline_ns;
}

/* The plan's closed requests, its warm-up, then a window of paced requests. A plan with no rate
 * gets a window of requests made flat out. */
void serve_requests(mutator *m, request_fn *request, void *state);

/* A window of paced requests that lasts while another thread runs the plan's collections. */
void serve_during_collections(mutator *m, request_fn *request, void *state);

/* One thread collects while the rest wait. */
void collect_together(mutator *m);
void give_back_together(mutator *m);

/* A thread that is no mutator. Failure ends the process. */
pthread_t thread_start(void *(*body)(void *), void *argument);

#endif
