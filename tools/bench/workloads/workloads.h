/* workloads.h: the benchmarks' programs, one for each kind. docs/benchmarks.md describes them, and
 * model.c works out what each must leave in its mutator's sum. */
#ifndef TINGE_BENCH_WORKLOADS_H
#define TINGE_BENCH_WORKLOADS_H

#include "bench/runner/mutator.h"

workload_fn run_trees, run_ring, run_cache, run_frag, run_churn, run_gcbench, run_splay, run_floor;
workload_fn run_pauses, run_mark, run_queue, run_queue_cleared;

/* On Tinge alone. */
workload_fn run_weak, run_ephemerons, run_fibers;

/* On malloc alone. */
workload_fn run_own, run_across, run_relay, run_large, run_leaking;

/* A request that makes nothing but garbage: a list is built, walked and dropped. */
request_fn scratch_request;

#endif
