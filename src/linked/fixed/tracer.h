/* tracer.h: what a worker does with a mark entry (object_entry.h), where objects never move.
 *
 * A mark is a plain store to a byte of its own. Workers that race may both scan an object, which is
 * harmless unless scanning it is more than visiting its slots: those are claimed by an exchange. */
#ifndef TINGE_LINKED_FIXED_TRACER_H
#define TINGE_LINKED_FIXED_TRACER_H

#include "base/owner.h"
#include "linked/references/object_entry.h"

/* A worker context (step.h). */
typedef struct tinge_fixed_tracer {
    _Alignas(TINGE_CACHE_LINE_BYTES) tinge_mark_feed feed;
    unsigned worker;
    tinge_generation_id generation;    /* of the cycle that it last marked for */
    uintptr_t tags, free_bits, origin; /* what tinge_refers() reads, close at hand */
    size_t reserved_bytes;
    size_t marked_objects;
    size_t marked_bytes;  /* in whole blocks */
    size_t padding_bytes; /* the part of that which size classes add */
    tinge_mark_entry hand[TINGE_HAND_ENTRIES];
} tinge_fixed_tracer;

extern tinge_marker tinge_fixed_marker_;
#define tinge_fixed_marker TINGE_IN_HEAP(tinge_fixed_marker_)

bool tinge_fixed_tracers_init(void);
tinge_fixed_tracer *tinge_fixed_tracer_for(unsigned worker);

static inline tinge_weak_worker tinge_fixed_weak_worker(tinge_fixed_tracer *tracer)
{
    return (tinge_weak_worker){ tracer->generation, tracer->worker, tracer };
}

/* Scans entries until none is left or the step is over, and returns the bytes that it marked. */
size_t tinge_fixed_mark_some(tinge_fixed_tracer *tracer, const tinge_step *step);

/* For a step that is alone: publishes every context's entries. */
void tinge_fixed_tracers_flush(void);

/* Likewise: counts the objects marked since the last call, and reports their bytes. */
void tinge_fixed_tracers_tally(tinge_cycle *cycle);

/* Has the slot's object marked. The object's header and its block's state are read through the
 * loaded address, which orders them after the release that stored it. */
TINGE_ALWAYS_INLINE void tinge_fixed_mark_slot(tinge_fixed_tracer *tracer, const tinge_ref *slot)
{
    uintptr_t bits = tinge_slot_read(slot);
    size_t offset = (bits & ~tracer->free_bits) - tracer->origin;

    if (offset < tracer->reserved_bytes && (tracer->tags >> (bits & TINGE_LOW_TAG_BITS) & 1))
        tinge_mark_push(&tracer->feed, offset);
}

#endif
