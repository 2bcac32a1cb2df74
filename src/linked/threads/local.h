/* local.h: reading a frame, and a word of a frame or a range. */
#ifndef TINGE_LINKED_THREADS_LOCAL_H
#define TINGE_LINKED_THREADS_LOCAL_H

#include "memory/address.h"

#include <string.h>
#include <tingegc/roots.h>

/* A variable of any type, as the collector reads and writes it. */
typedef uintptr_t __attribute__((may_alias)) tinge_local;

/* Without the high tags. A low one stays, as an offset into the object. */
static inline uintptr_t tinge_local_address(uintptr_t word)
{
    return word & ~(tinge_layout.tag_bits & ~TINGE_LOW_TAG_BITS);
}

/* Whether it is a reference if its address lies in the heap. */
static inline bool tinge_local_may_refer(uintptr_t word, tinge_local_kind kind)
{
    if (tinge_has_reference_tag(word) && (word & tinge_layout.prefix_mask) == tinge_layout.prefix)
        return word != 0;
    return kind != TINGE_LOCAL_VALUE && word && word == tinge_local_address(word) &&
           (kind == TINGE_LOCAL_INTERIOR || !(word & TINGE_LOW_TAG_BITS));
}

typedef struct tinge_frame_shape_ tinge_frame_shape;

/* NULL for a frame that generated code has made. */
static inline const tinge_frame_shape *tinge_frame_site(const tinge_frame *frame)
{
    return (frame->shape_ & TINGE_SITE_TAG_) == TINGE_SITE_TAG_
               ? (const tinge_frame_shape *)(frame->shape_ - TINGE_SITE_TAG_)
               : NULL;
}

static inline tinge_frame_shape tinge_frame_shape_of(const tinge_frame *frame)
{
    const tinge_frame_shape *site = tinge_frame_site(frame);

    return site ? *site
                : (tinge_frame_shape){ (uint32_t)frame->shape_, (uint32_t)(frame->shape_ >> 32) };
}

/* A site's "file:line", and the arguments of its macro, of which the first is the handle. */
static inline const char *tinge_site_place(const tinge_frame_shape *site)
{
    return (const char *)(site + 1);
}

static inline const char *tinge_site_arguments(const tinge_frame_shape *site)
{
    return strchr(tinge_site_place(site), '\0') + 1;
}

static inline tinge_local *tinge_frame_variable(const tinge_frame *frame, uint32_t index)
{
    return ((tinge_local *const *)(frame + 1))[index];
}

static inline tinge_local_kind tinge_frame_kind(tinge_frame_shape shape, uint32_t index)
{
    uint32_t bits = shape.kinds_ >> (shape.count_ - 1 - index);

    return bits >> 16 & 1 ? TINGE_LOCAL_VALUE
           : bits & 1     ? TINGE_LOCAL_INTERIOR
                          : TINGE_LOCAL_POINTER;
}

#endif
