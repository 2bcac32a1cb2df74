/* object_entry.h: mark entries for objects that have types, in every linked mode.
 *
 * An entry is an object's offset. For a long array, the bits above the offset number the part that
 * is to be scanned next. An object is marked when its entry is scanned, not when it is pushed, so
 * that both of its cache misses are taken behind the prefetch queue. */
#ifndef TINGE_LINKED_REFERENCES_OBJECT_ENTRY_H
#define TINGE_LINKED_REFERENCES_OBJECT_ENTRY_H

#include "linked/objects/object.h"
#include "linked/references/process.h"
#include "linked/references/weak_slots.h"
#include "work/marker.h"

#define TINGE_ENTRY_PART_SHIFT TINGE_MAX_OFFSET_BITS

/* No array has this part. It stands for the ephemerons that still wait for a marked key. */
#define TINGE_WAKING_PART (UINT64_MAX >> TINGE_ENTRY_PART_SHIFT)

/* Nor this. It stands for the slots that a large marked object's trace function has yet to find. */
#define TINGE_TRACED_PART (TINGE_WAKING_PART - 1)

/* Nor this. The offset is any address inside an object, which a moving heap has yet to find. */
#define TINGE_INTERIOR_PART (TINGE_TRACED_PART - 1)

TINGE_ALWAYS_INLINE tinge_mark_entry tinge_entry_for(tinge_addr object)
{
    return tinge_addr_to_offset(object).bytes;
}

TINGE_ALWAYS_INLINE tinge_addr tinge_entry_object(tinge_mark_entry entry)
{
    return tinge_offset_to_addr(
        (tinge_offset){ entry & (((tinge_mark_entry)1 << TINGE_ENTRY_PART_SHIFT) - 1) });
}

/* 0 for an object that has yet to be marked. */
TINGE_ALWAYS_INLINE size_t tinge_entry_part(tinge_mark_entry entry)
{
    return entry >> TINGE_ENTRY_PART_SHIFT;
}

/* Whether visiting the listed slots, all at once, is less than the whole of scanning the object. */
TINGE_ALWAYS_INLINE bool tinge_shape_is_unusual(tinge_shape shape)
{
    return shape.payload_bytes > TINGE_MARK_PART_BYTES || shape.type->trace ||
           (shape.header & TINGE_HEADER_EPHEMERON_KEY) || tinge_type_has_weak_slots(shape.type) ||
           (shape.type->flags & TINGE_TYPE_REFERENCE_);
}

/* Visits one part's slots. The rest of the array goes on the stack first, below what this part
 * leads to. So the stack stays short, and the rest is among the first things to be shared. */
TINGE_ALWAYS_INLINE void tinge_scan_part(tinge_weak_worker worker, tinge_mark_feed *feed,
                                         tinge_addr object, tinge_shape shape, size_t part,
                                         tinge_visit_fn *visit)
{
    size_t part_bytes = tinge_max(TINGE_MARK_PART_BYTES,
                                  (shape.payload_bytes >> (64 - TINGE_ENTRY_PART_SHIFT)) * 2);
    uintptr_t low = object.at + part * part_bytes;

    TINGE_ASSERT(part * part_bytes < shape.payload_bytes,
                 "MARK-END-SHORT, STEP-SHORT: an entry names one part of its object");
    if ((part + 1) * part_bytes < shape.payload_bytes)
        tinge_mark_push(feed, tinge_entry_for(object) | (part + 1) << TINGE_ENTRY_PART_SHIFT);
    if (TINGE_UNLIKELY(tinge_type_has_weak_slots(shape.type)))
        tinge_weak_slots_scan(&worker, object, shape, low, low + part_bytes);
    else
        tinge_object_visit_range(object, shape, low, low + part_bytes, visit, worker.tracer);
}

/* One key may have millions of ephemerons, and a pause may be scanning it. */
TINGE_ALWAYS_INLINE void tinge_wake_some(tinge_weak_worker worker, tinge_mark_feed *feed,
                                         tinge_addr key)
{
    if (tinge_references_key_marked(&worker, key))
        tinge_mark_push(feed, tinge_entry_for(key) | TINGE_WAKING_PART << TINGE_ENTRY_PART_SHIFT);
}

/* A trace function cannot be run in parts, so a pause only passes a large object on. It may meet
 * the entry again, until its budget is spent (MARK-END-SHORT). */
TINGE_ALWAYS_INLINE void tinge_scan_traced(tinge_mark_feed *feed, tinge_addr object,
                                           tinge_shape shape, tinge_visit_fn *visit, void *tracer)
{
    if (shape.type->trace && shape.payload_bytes > TINGE_MARK_PART_BYTES && feed->marker->in_pause)
        tinge_mark_push(feed,
                        tinge_entry_for(object) | TINGE_TRACED_PART << TINGE_ENTRY_PART_SHIFT);
    else
        tinge_object_visit_traced(object, shape, visit, tracer);
}

/* Scans an entry whose part is not 0. */
TINGE_ALWAYS_INLINE void tinge_scan_later_part(tinge_weak_worker worker, tinge_mark_feed *feed,
                                               tinge_addr object, size_t part,
                                               tinge_visit_fn *visit)
{
    if (part == TINGE_WAKING_PART)
        tinge_wake_some(worker, feed, object);
    else if (part == TINGE_TRACED_PART)
        tinge_scan_traced(feed, object, tinge_shape_of(object), visit, worker.tracer);
    else
        tinge_scan_part(worker, feed, object, tinge_shape_of(object), part, visit);
}

/* Scans an unusual object that the caller, and no other worker, has just marked. */
TINGE_ALWAYS_INLINE void tinge_scan_unusual(tinge_weak_worker worker, tinge_mark_feed *feed,
                                            tinge_addr object, tinge_shape shape,
                                            tinge_visit_fn *visit)
{
    if (shape.header & TINGE_HEADER_EPHEMERON_KEY)
        tinge_wake_some(worker, feed, object);

    if (shape.type->flags & TINGE_TYPE_REFERENCE_) {
        size_t skipped =
            tinge_references_discover(&worker, object) ? tinge_shape_weak_bytes(shape) : 0;
        tinge_object_visit_range(object, shape, object.at + skipped, UINTPTR_MAX, visit,
                                 worker.tracer);
        return;
    }
    if (shape.type->field_count || shape.type->element_field_count || shape.type->trace_range)
        tinge_scan_part(worker, feed, object, shape, 0, visit);
    tinge_scan_traced(feed, object, shape, visit, worker.tracer);
}

#endif
