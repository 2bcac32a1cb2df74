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
} workload;

/* Ends with a zeroed row. The first is the default. */
extern const workload catalog[];

/* Whether `name` is the workload's, its family's, or that of a group it is in. */
bool workload_is_named(const workload *w, const char *name);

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

#define PLAN_OPTIONS_INIT                                                                          \
    {                                                                                              \
        .common.threads = 1, .heap_factor = 2                                                      \
    }

plan workload_plan(const workload *w, const plan_options *options);

#endif
