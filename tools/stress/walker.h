/* walker.h: the inside of a graph, shared by the files that operate on it. */
#ifndef TINGE_STRESS_WALKER_H
#define TINGE_STRESS_WALKER_H

#include "graph.h"
#include "model.h"

#define TABLES (1 + BIG_TABLES)
#define ANCHORS 32
#define BRIEF_PINS 8
#define HANDS 4
#define RANGE_WORDS 8
#define WHEEL_SIZE 4096

/* An object held from outside the heap: by `handle` if there is one, otherwise by `root`. */
typedef struct anchor {
    record *record; /* NULL: unused */
    tinge_handle *handle;
    tinge_ref root;
    unsigned root_adds;
} anchor;

typedef struct pin {
    record *record; /* NULL: unused */
    void *address;
} pin;

struct graph {
    graph_plan plan;
    model model;
    anchor tables[TABLES]; /* the first lasts as long as the graph */
    uint64_t table_expiry[TABLES];
    anchor anchors[ANCHORS];
    pin *pins; /* the plan's number; the first BRIEF_PINS are soon undone */
    uint64_t steps, next_audit_step;
    uint8_t wheel[WHEEL_SIZE]; /* operations, each as often as its weight says */
};

/* A graph in use. It lies on the stack; the hands are frame variables. Everything that a hand, the
 * range, an anchor or a pin holds is counted in the model. */
typedef struct walker {
    graph *graph;
    model *model;
    actor *actor;
    tinge_thread *t;
    rng *random;
    known hands[HANDS];
    tinge_range range;
    record *range_records[RANGE_WORDS];
} walker;

/* A slot of a live object, until the next safepoint or the next change to the graph. */
typedef struct place {
    known holder;
    size_t index;
} place;

/* Walks down from a table, checking each object, for `depth` edges or until the path ends. */
place walker_find(walker *w, unsigned depth);

static inline known *walker_any_hand(walker *w)
{
    return &w->hands[rng_below(w->random, HANDS)];
}

static inline void walker_hold(walker *w, known *hand, known value)
{
    hand->object = value.object;
    model_assign(w->model, &hand->record, value.record);
}

static inline bool walker_may_link(const record *holder, const record *target)
{
    return !is_record(target) || target->rank > holder->rank;
}

/* Writes a slot and its edge, with a store, an exchange or a compare-and-exchange. */
void walker_put(walker *w, place at, known value);

/* Cuts edges until `bytes` more fit the budget. Returns false if that did not work. */
bool walker_make_room(walker *w, size_t bytes);

/* Returns `object`, after making a fault of NULL unless the plan allows it. */
void *walker_allocated(const walker *w, void *object, const char *what);

/* A new object with one reference and no edges, or nulls. A safepoint. */
known walker_allocate(walker *w, shape kind, size_t words);

known anchor_get(tinge_thread *t, anchor *held);
void anchor_set(walker *w, anchor *empty, known value);
void anchor_clear(tinge_thread *t, model *owner, anchor *held);

known pin_get(tinge_thread *t, const pin *held);
void pin_clear(tinge_thread *t, model *owner, pin *held);

/* Each is one step, and may be a safepoint. */
void op_grow(walker *w);
void op_garbage(walker *w);
void op_visit(walker *w);
void op_write(walker *w);
void op_link(walker *w);
void op_swap(walker *w);
void op_immediate(walker *w);
void op_hash(walker *w);
void op_clone(walker *w);
void op_copy(walker *w);
void op_anchor(walker *w);
void op_range(walker *w);
void op_interior(walker *w);
void op_no_safepoints(walker *w);
void op_block(walker *w);
void op_pin(walker *w);

#endif
