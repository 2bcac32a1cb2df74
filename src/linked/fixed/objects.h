/* objects.h: the fixed mode's objects, one to a block.
 *
 * An object's prefix (object.h) begins its block, after a word of zero if that aligns the payload.
 * So a payload lies 8 or 16 bytes in, and the block's first two words say which.
 *
 * FIX-SPARE   A block on a thread's free list counts as in use, and is young as it joins the list.
 *             Its first word links it to the next and the rest is zero, which tells it from an
 *             object. A mark start abandons every list, so no spare that is doomed is ever used,
 *             and the sweep takes those back.
 * FIX-CLOSED  A sweep ends before the next mark starts. So at a mark start every object, reachable
 *             or not, refers only to objects, and any word at all may be taken for a root. A young
 *             cycle keeps that true by taking even a dead old object's slots for roots. */
#ifndef TINGE_LINKED_FIXED_OBJECTS_H
#define TINGE_LINKED_FIXED_OBJECTS_H

#include "linked/fixed/ages.h"
#include "linked/objects/object.h"

/* A phase changes only in the two pauses (GEN-PAUSE), and is "mark completed" between cycles. */
static inline bool tinge_fixed_is_marking(void)
{
    return tinge_young->phase == TINGE_PHASE_MARK || tinge_old->phase == TINGE_PHASE_MARK;
}

static inline size_t tinge_fixed_prefix_bytes(tinge_shape shape)
{
    return tinge_max(shape.prefix_bytes, tinge_shape_alignment(shape));
}

/* For an object that is known to be one. */
TINGE_ALWAYS_INLINE tinge_block_id tinge_block_of(tinge_addr object)
{
    return tinge_span_block_at(tinge_span_at(object.at), object.at);
}

/* The object in a block that is in use. False for a spare, which its thread must not be using. */
static inline bool tinge_block_object(tinge_block_id block, tinge_addr *object)
{
    const uintptr_t *words = (const uintptr_t *)tinge_block_start(block);
    /* Relaxed, both: only a header's flags can be changing. */
    uintptr_t first = __atomic_load_n(&words[0], __ATOMIC_RELAXED);

    if (first & 1 || !first) {
        *object = (tinge_addr){ (uintptr_t)&words[2] };
        return __atomic_load_n(&words[1], __ATOMIC_RELAXED) != 0;
    }
    *object = (tinge_addr){ (uintptr_t)&words[1] };
    return !tinge_heap_contains(first);
}

/* While marking: the doomed object whose block `address`, which may be any word, points into. */
static inline bool tinge_find_unmarked(uintptr_t address, tinge_addr *object)
{
    tinge_span *span = tinge_span_at(address);
    if (!span)
        return false;

    /* One reading for both, since a thread may be taking the block. */
    tinge_block_id block = tinge_span_block_at(span, address);
    tinge_block_state state = tinge_block_read(block);
    return state.use != TINGE_BLOCK_UNUSED && tinge_state_is_doomed(state) &&
           tinge_block_object(block, object);
}

#endif
