/* graph.h: a random graph in the heap, changed step by step together with its model.
 *
 * A graph hangs from a few tables and stays at its budget of live bytes. Its objects die at random
 * ages and are allocated between garbage, so every page keeps getting sparser. One actor at a time
 * may use a graph, and not always the same one. */
#ifndef TINGE_STRESS_GRAPH_H
#define TINGE_STRESS_GRAPH_H

#include "crew.h"

typedef enum operation {
    OP_GROW,
    OP_GARBAGE,
    OP_VISIT,
    OP_WRITE,
    OP_LINK,
    OP_SWAP,
    OP_IMMEDIATE,
    OP_HASH,
    OP_CLONE,
    OP_COPY,
    OP_ANCHOR,
    OP_RANGE,
    OP_INTERIOR,
    OP_NO_SAFEPOINTS,
    OP_BLOCK,
    OP_PIN,
    OP_OFFER,
    OP_INTERLUDE,
    OP_COUNT
} operation;

/* A table that is dropped and made anew, of another size and shape, every so many steps. */
typedef struct big_table_plan {
    size_t least_bytes, most_bytes; /* zero: no such table */
    unsigned lifetime_steps;
} big_table_plan;

#define BIG_TABLES 2

typedef struct graph_plan {
    size_t budget_bytes;
    unsigned weights[OP_COUNT];
    big_table_plan big[BIG_TABLES];
    unsigned big_table_percent;     /* the share of walks that start at one */
    unsigned pins;                  /* for OP_PIN */
    bool pins_are_events;           /* each new one goes to run_count_event() */
    bool may_run_out;               /* a failed allocation is no fault */
    void (*interlude)(actor *self); /* OP_INTERLUDE, while locals refer into the graph */
} graph_plan;

typedef struct graph graph;

/* An even mix of all operations but pins and interludes, on small objects. It has offers if the
 * run has helpers. */
graph_plan graph_plan_default(size_t budget_bytes);

/* The same with pins: a few that are brief, and many that last for cycles. */
graph_plan graph_plan_with_pins(size_t budget_bytes);

/* A graph grown to its budget. */
graph *graph_create(actor *self, const graph_plan *wanted);

/* Takes random steps, then audits the graph if it has changed enough since the last audit. */
void graph_run(actor *self, graph *g, unsigned steps);

/* Compares every object with the model. */
void graph_audit(actor *self, graph *g);

/* Audits the graph and drops it. */
void graph_destroy(actor *self, graph *g);

#endif
