/* catalog.h: the named workloads, and how the command's options turn one into a plan. */
#ifndef TINGE_BENCH_CATALOG_H
#define TINGE_BENCH_CATALOG_H

#include "bench/plan.h"
#include "common/workload_flags.h"

typedef struct workload {
    const char *name;
    const char *family; /* names all its members at once, and they share tables */
    const char *summary;
    const char *headline; /* the path in a result of the figure that the workload is about */
    plan plan;
    size_t live_bytes; /* if not 0, sets plan.size */
    bool standard;     /* one of those that the project's goals are stated on */

    /* Who runs it when no peer is named, with commas between. NULL is the mode that was chosen. */
    const char *usual_peers;
    const char *program; /* what a job needs on PATH, or NULL */
} workload;

/* Ends with a zeroed row. The first is the default. */
extern const workload catalog[];

/* Whether `name` is the workload's, its family's, or that of a group it is in. */
bool workload_is_named(const workload *w, const char *name);

/* Whether it can run here: a job needs its program. */
bool workload_is_installed(const workload *w);

/* NULL if there is none. */
const workload *workload_find(const char *name);

typedef struct plan_options {
    workload_options common;
    size_t live_bytes; /* 0 is the workload's own */
    double heap_factor;
    bool heap_factor_given;
    bool split;
    bool sleep;
} plan_options;

/* With no number of threads, a workload has its own. */
#define PLAN_OPTIONS_INIT                                                                          \
    {                                                                                              \
        .heap_factor = 2                                                                           \
    }

plan workload_plan(const workload *w, const plan_options *options);

#endif
