/* object.h: how an object is laid out, in every linked mode.
 *
 *     [2 * length + 1]   variable-size types only
 *     [type | flags]     the header
 *     payload            where pointers point; whole words, and at least one
 *     [identity hash]    only once a hashed object has moved
 *
 * OBJ-WALK  A length word is odd, a header is even and not zero, and padding is zero. So a run of
 *           objects can be walked from its start, up to a word that is TINGE_END_OF_RUN. */
#ifndef TINGE_LINKED_OBJECTS_OBJECT_H
#define TINGE_LINKED_OBJECTS_OBJECT_H

#include "memory/address.h"
#include "os/memory.h"

#include <tingegc/type.h>

#define TINGE_WORD_BYTES sizeof(uintptr_t)

#define TINGE_HEADER_HASHED ((uintptr_t)1 << 1)         /* its address has been used as its hash */
#define TINGE_HEADER_HASH_STORED ((uintptr_t)1 << 2)    /* ... and it has moved since */
#define TINGE_HEADER_UNBUILT ((uintptr_t)1 << 56)       /* still being zeroed: it has no slots */
#define TINGE_HEADER_EPHEMERON_KEY ((uintptr_t)1 << 57) /* marking it may bring values to life */
#define TINGE_HEADER_UNMOVING TINGE_HEADER_UNMOVING_
#define TINGE_HEADER_REFERENT ((uintptr_t)1 << 59) /* ... and a reference was made to it */
#define TINGE_HEADER_STAYED ((uintptr_t)1 << 60)   /* ... and it has outlived a young cycle */
#define TINGE_HEADER_NUMBERED ((uintptr_t)1 << 61) /* a snapshot has seen it: see identity.h */
#define TINGE_HEADER_FLAGS (TINGE_HEADER_HASHED | TINGE_HEADER_HASH_STORED | (uintptr_t)0x3f << 56)

#define TINGE_END_OF_RUN TINGE_HEADER_HASHED /* a header with no type */

typedef struct tinge_shape {
    uintptr_t header;
    const tinge_type *type;
    size_t length;
    size_t prefix_bytes;  /* before the payload */
    size_t payload_bytes; /* without a stored hash */
} tinge_shape;

TINGE_ALWAYS_INLINE uintptr_t *tinge_header_of(tinge_addr object)
{
    return (uintptr_t *)object.at - 1;
}

TINGE_ALWAYS_INLINE tinge_shape tinge_shape_for(const tinge_type *type, size_t length)
{
    size_t bytes = type->fixed_bytes + length * type->element_bytes;

    return (tinge_shape){
        .header = (uintptr_t)type,
        .type = type,
        .length = length,
        .prefix_bytes = type->element_bytes ? 2 * TINGE_WORD_BYTES : TINGE_WORD_BYTES,
        .payload_bytes = bytes ? tinge_round_up(bytes, TINGE_WORD_BYTES) : TINGE_WORD_BYTES,
    };
}

TINGE_ALWAYS_INLINE tinge_shape tinge_shape_of(tinge_addr object)
{
    /* Acquire pairs with the release that clears TINGE_HEADER_UNBUILT, after the zeroing. */
    uintptr_t header = __atomic_load_n(tinge_header_of(object), __ATOMIC_ACQUIRE);
    const tinge_type *type = (const tinge_type *)(header & TINGE_HEADER_TYPE_MASK_);
    tinge_shape shape =
        tinge_shape_for(type, type->element_bytes ? tinge_header_of(object)[-1] >> 1 : 0);

    shape.header = header;
    return shape;
}

/* From the payload's start to the object's end. */
TINGE_ALWAYS_INLINE size_t tinge_shape_body_bytes(tinge_shape shape)
{
    return shape.payload_bytes + (shape.header & TINGE_HEADER_HASH_STORED ? TINGE_WORD_BYTES : 0);
}

TINGE_ALWAYS_INLINE size_t tinge_shape_alignment(tinge_shape shape)
{
    return shape.type->flags & TINGE_TYPE_ALIGN_16 ? 16 : TINGE_WORD_BYTES;
}

TINGE_ALWAYS_INLINE void tinge_object_write_prefix(tinge_addr object, tinge_shape shape)
{
    if (shape.type->element_bytes)
        tinge_header_of(object)[-1] = 2 * shape.length + 1;
    *tinge_header_of(object) = shape.header;
}

/* Relaxed, since the collector only follows a value by a dependent read; see tinge_load_in_(). */
TINGE_ALWAYS_INLINE uintptr_t tinge_slot_read(const tinge_ref *slot)
{
    return __atomic_load_n(&slot->bits_, TINGE_DEPENDENT_);
}

/* Visits those of the `count` fields' slots that lie in [low, high), for a struct at `base`. */
TINGE_ALWAYS_INLINE void tinge_fields_visit(uintptr_t base, const tinge_field *fields, size_t count,
                                            uintptr_t low, uintptr_t high, tinge_visit_fn *visit,
                                            void *context)
{
    for (size_t i = 0; i < count; i++) {
        uintptr_t first = base + fields[i].offset;
        uintptr_t end = tinge_min(first + fields[i].count * TINGE_WORD_BYTES, high);

        for (uintptr_t at = tinge_max(first, low); at < end; at += TINGE_WORD_BYTES)
            visit((tinge_ref *)at, context);
    }
}

/* Whether finding the type's slots takes a function of the program's. */
static inline bool tinge_type_is_traced(const tinge_type *type)
{
    return type->trace || type->trace_range;
}

/* Has the type's function visit the elements that overlap [low, high). */
static inline void tinge_elements_trace(tinge_addr object, tinge_shape shape, uintptr_t low,
                                        uintptr_t high, tinge_visit_fn *visit, void *context)
{
    size_t stride = shape.type->element_bytes;
    uintptr_t start = object.at + shape.type->fixed_bytes;
    size_t first = (tinge_max(low, start) - start) / stride;
    size_t end = high > start ? tinge_min((high - start - 1) / stride + 1, shape.length) : 0;

    if (first < end)
        shape.type->trace_range(tinge_addr_pointer(object), first, end, visit, context);
}

/* Visits the slots that lie in [low, high), and perhaps a few beside it, but for those that only
 * the type's `trace` finds. The cost is that of the range, not of the object. */
TINGE_ALWAYS_INLINE void tinge_object_visit_range(tinge_addr object, tinge_shape shape,
                                                  uintptr_t low, uintptr_t high,
                                                  tinge_visit_fn *visit, void *context)
{
    const tinge_type *type = shape.type;

    if (TINGE_UNLIKELY(shape.header & TINGE_HEADER_UNBUILT))
        return;
    tinge_fields_visit(object.at, type->fields, type->field_count, low, high, visit, context);
    if (!type->element_bytes)
        return;
    if (TINGE_UNLIKELY(type->trace_range))
        tinge_elements_trace(object, shape, low, high, visit, context);
    if (!type->element_field_count)
        return;

    size_t stride = type->element_bytes;
    uintptr_t at = object.at + type->fixed_bytes;
    uintptr_t end = tinge_min(at + shape.length * stride, high);

    if (stride == TINGE_WORD_BYTES) {
        for (at = tinge_max(at, low); at < end; at += TINGE_WORD_BYTES)
            visit((tinge_ref *)at, context);
        return;
    }
    if (low > at)
        at += (low - at) / stride * stride;
    for (; at < end; at += stride)
        tinge_fields_visit(at, type->element_fields, type->element_field_count, low, high, visit,
                           context);
}

/* Visits the slots that only the type's trace function knows. */
TINGE_ALWAYS_INLINE void tinge_object_visit_traced(tinge_addr object, tinge_shape shape,
                                                   tinge_visit_fn *visit, void *context)
{
    if (TINGE_UNLIKELY(shape.type->trace) && !(shape.header & TINGE_HEADER_UNBUILT))
        shape.type->trace(tinge_addr_pointer(object), shape.length, visit, context);
}

TINGE_ALWAYS_INLINE void tinge_object_visit(tinge_addr object, tinge_shape shape,
                                            tinge_visit_fn *visit, void *context)
{
    tinge_object_visit_range(object, shape, 0, UINTPTR_MAX, visit, context);
    tinge_object_visit_traced(object, shape, visit, context);
}

TINGE_ALWAYS_INLINE bool tinge_type_has_weak_slots(const tinge_type *type)
{
    return (type->weak_fields | type->weak_element_fields) != 0;
}

static inline bool tinge_fields_cover(const tinge_field *fields, unsigned chosen, size_t offset)
{
    for (; chosen; chosen &= chosen - 1) {
        const tinge_field *field = &fields[__builtin_ctz(chosen)];

        if (offset - field->offset < field->count * TINGE_WORD_BYTES)
            return true;
    }
    return false;
}

/* Whether the slot at `offset` in an object is a tinge_weak_ref. */
static inline bool tinge_type_is_weak_at(const tinge_type *type, size_t offset)
{
    if (offset < type->fixed_bytes)
        return tinge_fields_cover(type->fields, type->weak_fields, offset);

    /* A division would take longer than the rest of visiting the slot. */
    size_t stride = type->element_bytes, within = offset - type->fixed_bytes;
    return type->weak_element_fields &&
           tinge_fields_cover(type->element_fields, type->weak_element_fields,
                              stride & (stride - 1) ? within % stride : within & (stride - 1));
}

/* As tinge_object_visit_range(), with a function for each kind of slot, and less the null ones.
 * `weak` may be NULL. */
void tinge_object_visit_split(tinge_addr object, tinge_shape shape, uintptr_t low, uintptr_t high,
                              tinge_visit_fn *strong, tinge_visit_fn *weak, void *context);

/* A type flagged TINGE_TYPE_REFERENCE_ lists its weak slots as its first field, at offset 0. These
 * are the bytes that they take. */
TINGE_ALWAYS_INLINE size_t tinge_shape_weak_bytes(tinge_shape shape)
{
    return shape.type->flags & TINGE_TYPE_REFERENCE_
               ? shape.type->fields[0].count * TINGE_WORD_BYTES
               : 0;
}

#endif
