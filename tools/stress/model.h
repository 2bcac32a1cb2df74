/* model.h: what a graph's objects must hold, kept outside the heap.
 *
 * RANKED  An edge leads to a record of higher rank, so records form no cycle and counting
 *         references gives the exact live size at every step. The heap's cycles are the rings.
 * UNIQUE  No stamp is used twice. Writing to an object changes its stamp, so a stale copy, a lost
 *         write and another object at the same address all show as a wrong stamp.
 *
 * A model belongs to one thread at a time. */
#ifndef TINGE_STRESS_MODEL_H
#define TINGE_STRESS_MODEL_H

#include "run.h"
#include "shape.h"

#define TABLE_RANK 0
#define LAST_RANK 24

/* Where a slot holds null or an immediate value, its edge holds the same bits. */
typedef struct record {
    uint64_t stamp;
    uint32_t pattern; /* decides the data words */
    uint32_t hash;    /* of the identity hash, with the low bit set; 0 until it is asked for */
    uint32_t words;
    uint32_t slot_count;
    uint32_t references;
    uint16_t last_audit;
    uint8_t shape;
    uint8_t rank;
    struct record *edges[];
} record;

typedef struct model {
    uint64_t last_stamp;
    size_t live_bytes;
    size_t live_objects;
    uint16_t audits;
} model;

/* A value and what the model says of it. `object` lasts past a safepoint only in a frame. */
typedef struct known {
    void *object;
    record *record;
} known;

static inline bool is_record(const record *edge)
{
    return edge && !((uintptr_t)edge & TINGE_IMMEDIATE_MASK);
}

void model_init(model *self);

/* Checks that `object` is fresh, fills in its data, and returns a record with one reference. */
record *model_adopt(model *self, tinge_thread *t, void *object, shape kind, size_t words);

/* The record for `clone`, a copy of `original`'s object, with one reference. */
record *model_adopt_clone(model *self, tinge_thread *t, void *clone, const record *original);

void model_restamp(model *self, tinge_thread *t, known value);
void model_free(model *self, record *dead);

static inline void model_retain(record *edge)
{
    if (is_record(edge))
        edge->references++;
}

static inline void model_release(model *self, record *edge)
{
    if (is_record(edge) && --edge->references == 0)
        model_free(self, edge);
}

static inline void model_assign(model *self, record **edge, record *target)
{
    record *old = *edge;
    model_retain(target);
    *edge = target;
    model_release(self, old);
}

_Noreturn void model_mismatch(known value, const char *where) __attribute__((cold));

/* Checks that `object` is the current copy of what `expected` describes. */
static inline known model_check(void *object, record *expected, const char *where)
{
    known value = { object, expected };
    bool same = is_record(expected) ? is_record(object) && *(uint64_t *)object == expected->stamp
                                    : object == expected;
    if (__builtin_expect(!same, 0))
        model_mismatch(value, where);
    return value;
}

/* Loads a slot and checks what it held. */
static inline known model_follow(tinge_thread *t, known holder, size_t index)
{
    const record *from = holder.record;
    void *object = tinge_load(t, shape_slot(from->shape, holder.object, index));
    return model_check(object, from->edges[index], layouts[from->shape].name);
}

/* Checks everything about an object but its slots. Not a safepoint. */
void model_check_contents(tinge_thread *t, known value);
void model_check_hash(tinge_thread *t, known value);

/* Checks the data words alone, which is allowed in a blocking region for a pinned object. */
void model_check_data(const void *object, const record *expected);

#endif
