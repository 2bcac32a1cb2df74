/* address.h: where the heap lies, and the three ways to name a place in it.
 *
 * A colored pointer is `color | base | offset`. With views, each color bit selects a mapping of the
 * same memory, so the pointer can be used as it is; without them the colors lie above the address
 * bits. `base | offset` is the neutral address, which is always valid.
 *
 * A program that declares an encoding adds tags of its own at both ends of the word, so its colors
 * lie just above the offset. Its heap holds the whole *span* of addresses that those bits can make,
 * so that one comparison tells a reference from any other word. */
#ifndef TINGE_MEMORY_ADDRESS_H
#define TINGE_MEMORY_ADDRESS_H

#include "base/check.h"
#include "base/owner.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TINGE_GRANULE_SHIFT 21
#define TINGE_GRANULE_BYTES ((size_t)1 << TINGE_GRANULE_SHIFT)
#define TINGE_MAX_OFFSET_BITS 40

#define TINGE_LOW_TAG_BITS ((uintptr_t)7)

typedef struct {
    uintptr_t bits;
} tinge_colored; /* as a slot stores it */

typedef struct {
    uintptr_t at;
} tinge_addr; /* in the neutral view */

typedef struct {
    size_t bytes;
} tinge_offset; /* from the heap's base */

typedef enum tinge_color { TINGE_MARKED0, TINGE_MARKED1, TINGE_REMAPPED, TINGE_COLORS } tinge_color;

/* Set once, by tinge_reserve_heap(). */
typedef struct tinge_heap_layout {
    uintptr_t base;        /* a multiple of offset_mask + 1 that has no color bit */
    uintptr_t offset_mask; /* 2^n - 1 */
    size_t reserved_bytes; /* whole granules; at most offset_mask + 1 */
    /* By tinge_generation_id. With one generation the young bits are 0. */
    uintptr_t color_bits[2][TINGE_COLORS];
    uintptr_t generation_colors[2]; /* each generation's three bits together */
    uintptr_t all_colors;           /* all of those, and the finalizable bit */
    uintptr_t
        finalizable; /* marks a slot that only a finalizer can reach; never good, so no view */
    uintptr_t stray_colors; /* what the inline store may add to an address outside the heap */

    /* The encoding. The default has the one tag 0, and zero for the rest. */
    size_t span_bytes;
    uintptr_t tags;        /* the low tags of references, as a set of bits */
    uintptr_t tag_bits;    /* all that the program may add to an address */
    uintptr_t prefix_mask; /* a reference has `prefix` in these */
    uintptr_t prefix;
    uintptr_t box;       /* what makes a reference of a bare address */
    uintptr_t free_bits; /* colors, low tags and spare bits */

    bool has_views;
    bool is_file; /* the views map a memfd, whose pages the kernel can refuse with SIGBUS */
} tinge_heap_layout;

extern tinge_heap_layout tinge_layout_;
#define tinge_layout TINGE_IN_HEAP(tinge_layout_)

static inline bool tinge_heap_contains(uintptr_t word)
{
    return word - tinge_layout.base < tinge_layout.reserved_bytes;
}

static inline bool tinge_has_reference_tag(uintptr_t word)
{
    return tinge_layout.tags >> (word & TINGE_LOW_TAG_BITS) & 1;
}

/* Whether a value, or a slot's bits, refer to the heap. An address outside it may seem to have
 * colors, but lies in no view. */
static inline bool tinge_refers(uintptr_t word)
{
    const tinge_heap_layout *layout = &tinge_layout;
    uintptr_t color = word & layout->all_colors & ~layout->finalizable;

    return tinge_has_reference_tag(word) && !(color & (color - 1)) &&
           (word & ~layout->free_bits) - (layout->prefix | layout->base) < layout->reserved_bytes;
}

/* The value of a slot that does not. */
static inline uintptr_t tinge_foreign_value(uintptr_t bits)
{
    return bits & TINGE_LOW_TAG_BITS ? bits : bits & ~tinge_layout.stray_colors;
}

static inline uintptr_t tinge_tags_of(uintptr_t value)
{
    return value & tinge_layout.tag_bits;
}

/* Whether a word is an object's pointer, with no tags. */
static inline bool tinge_is_pointer(uintptr_t word)
{
    return !tinge_tags_of(word) && tinge_refers(word | tinge_layout.box);
}

/* From what the calls on objects take to a value, and back. Both leave any other word as it is. */
static inline uintptr_t tinge_box(const void *object)
{
    uintptr_t word = (uintptr_t)object;

    return tinge_layout.box && tinge_is_pointer(word) ? word | tinge_layout.box : word;
}

static inline void *tinge_unbox(uintptr_t value)
{
    return (void *)(tinge_tags_of(value) && tinge_refers(value) ? value ^ tinge_tags_of(value)
                                                                : value);
}

static inline tinge_addr tinge_offset_to_addr(tinge_offset offset)
{
    TINGE_ASSERT(offset.bytes <= tinge_layout.reserved_bytes, "an offset lies inside the heap");
    return (tinge_addr){ tinge_layout.base + offset.bytes };
}

static inline tinge_offset tinge_addr_to_offset(tinge_addr addr)
{
    TINGE_ASSERT(tinge_heap_contains(addr.at), "a neutral address lies inside the heap");
    return (tinge_offset){ addr.at - tinge_layout.base };
}

/* Where the pointer pointed when it took its color; the object may have moved since. */
static inline tinge_addr tinge_colored_strip(tinge_colored ref)
{
    return (tinge_addr){ ref.bits & ~(tinge_layout.all_colors | tinge_layout.tag_bits) };
}

static inline tinge_colored tinge_addr_color(tinge_addr addr, uintptr_t color_bits)
{
    return (tinge_colored){ addr.at | color_bits };
}

static inline tinge_addr tinge_addr_plus(tinge_addr addr, size_t bytes)
{
    return (tinge_addr){ addr.at + bytes };
}

static inline void *tinge_addr_pointer(tinge_addr addr)
{
    return (void *)addr.at;
}

static inline size_t tinge_granule_of(tinge_addr addr)
{
    return tinge_addr_to_offset(addr).bytes >> TINGE_GRANULE_SHIFT;
}

static inline size_t tinge_granule_count(void)
{
    return tinge_layout.reserved_bytes >> TINGE_GRANULE_SHIFT;
}

#endif
