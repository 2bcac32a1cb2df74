/* workloads.h: the named workloads. */
#ifndef TINGE_STRESS_WORKLOADS_H
#define TINGE_STRESS_WORKLOADS_H

#include "graph.h"
#include "values/dialect.h"

/* How many steps a graph takes between looks at the clock. */
#define BATCH_STEPS 2000

typedef struct workload {
    const char *name;
    const char *summary;
    const char *events;   /* what run_count_event() counts, or NULL */
    void (*run)(void);    /* with the collector started; NULL for the preloaded workload */
    bool needs_limit;     /* it goes on until it has used up the heap */
    encoding_id encoding; /* of the default heap */
} workload;

/* Ends with a zeroed row. */
extern const workload workloads[];

/* That of the default heap. Set once, before the run starts a thread. */
extern const dialect *default_dialect;

/* One thread's even share of the live data. */
size_t share_bytes(void);

void run_graphs(void);
void run_churn(void);
void run_promotion(void);
void run_arrays(void);
void run_pins(void);
void run_threads(void);
void run_fibers(void);
void run_fork(void);
void run_full(void);
void run_references(void);
void run_values(void);
void run_heaps(void);

#endif
