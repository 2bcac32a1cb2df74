/* page.h: the pages that moving objects live on, and the table that finds one from an address.
 *
 * PAGE-NEW    A page made since its generation's last mark start is new. Everything on it counts as
 *             live, it is not marked, and it is not evacuated in that cycle.
 * PAGE-STATE  A granule's state byte is the truth about its generation. It is published last, so
 *             whoever reads it as in use may read the page's constant fields.
 *
 * Any thread may create a page. Only the cycle, or the one thread that has claimed a page for
 * evacuation, frees one or changes its generation. Descriptors are never unmapped. */
#ifndef TINGE_LINKED_MOVING_PAGE_H
#define TINGE_LINKED_MOVING_PAGE_H

#include "base/futex.h"
#include "base/owner.h"
#include "linked/objects/generation.h"
#include "linked/objects/object.h"
#include "memory/granules.h"

#include <stdatomic.h>

#define TINGE_SMALL_OBJECT_BYTES (256 * TINGE_KIB)
#define TINGE_MEDIUM_OBJECT_BYTES (4 * TINGE_MIB)
#define TINGE_MEDIUM_PAGE_BYTES (32 * TINGE_MIB)
#define TINGE_SMALL_SHIFT 3
#define TINGE_MEDIUM_SHIFT 12

/* On medium and large pages, an object's payload lies this far into its aligned block. */
#define TINGE_BLOCK_PREFIX_BYTES 16

/* Allocation buffers are cut from a small page in whole units, unless it has holes. */
#define TINGE_PAGE_UNITS 64
#define TINGE_UNIT_BYTES (TINGE_GRANULE_BYTES / TINGE_PAGE_UNITS)

#define TINGE_HOLE_LISTS 50

typedef enum tinge_page_kind {
    TINGE_PAGE_SMALL,
    TINGE_PAGE_MEDIUM,
    TINGE_PAGE_LARGE
} tinge_page_kind;

typedef enum tinge_granule_state {
    TINGE_GRANULE_FREE,
    TINGE_GRANULE_YOUNG,
    TINGE_GRANULE_OLD,
    /* Young until the relocate-start pause and old after it, so that the pause promotes any number
     * of pages by changing one word. */
    TINGE_GRANULE_PROMOTING
} tinge_granule_state;

/* A place on a page: its offset plus one, or 0 for none. */
typedef uint32_t tinge_page_link;

/* See linked/moving/holes.h. The lock guards changes to the rest. */
typedef struct tinge_page_holes {
    tinge_lock lock;
    _Atomic size_t discarded_bytes; /* that the kernel has */
    bool kept_small;                /* and it was told to make no huge page of what is left */
    _Atomic size_t bound_bytes;
    uint64_t filled_lists;
    tinge_page_link lists[TINGE_HOLE_LISTS];
} tinge_page_holes;

/* See linked/moving/vacate.h. Offsets are from the page's start. */
typedef struct tinge_page_window {
    bool is_guarded;
    size_t from;  /* the hole lies at or above this */
    size_t end;   /* of the hole, or 0 if there is none */
    size_t bytes; /* of the hole, when it was made */
} tinge_page_window;

typedef struct tinge_page {
    /* What marking reads, on one cache line. */
    _Alignas(64) tinge_addr start;
    uint64_t *marks;  /* see live_map.h */
    uint64_t *starts; /* likewise */
    uint32_t born[2]; /* each generation's sequence number when the page joined it (PAGE-NEW) */
    uint8_t shift;    /* a map has one bit for each 2^shift bytes */
    uint8_t kind;
    uint8_t age; /* young cycles survived */
    uint8_t node;
    bool settled;   /* the program makes no object on it; the cycle's to read and write */
    bool has_holes; /* it was evacuated around objects that stayed, and its top is its end */
    uint16_t stays; /* how many times */
    size_t bytes;
    uint64_t epoch; /* in which it was made */

    _Alignas(64) _Atomic size_t top; /* bytes handed out */
    _Atomic size_t hole_bytes;       /* of those, holes and what copiers could not give back */
    _Atomic uint64_t buffer_units;   /* the units at which an allocation buffer begins */
    _Atomic uint64_t indexed_units;  /* those whose buffer has been entered in `starts` */
    _Atomic size_t live_bytes;       /* summed by the workers; read after marking */
    _Atomic size_t live_objects;
    _Atomic bool has_starts;
    _Atomic bool has_unmoving; /* a mark has found one since it was last evacuated, or one stayed */

    uint64_t salt; /* keeps the hashes of objects that reuse an address apart */

    /* The rest matters only on a page with holes. */
    tinge_page_holes holes;
    _Atomic tinge_page_link buffers[TINGE_PAGE_UNITS]; /* the latest to begin in each unit */
    uint16_t unit_salts[TINGE_PAGE_UNITS];
    tinge_page_window window;

    /* For TINGE_VERIFY. */
    uint64_t *buffered; /* see holders.h */
    _Atomic bool has_buffered;
} tinge_page;

typedef struct tinge_page_directory {
    _Atomic(tinge_page *) *pages; /* by granule */
    _Atomic uint8_t *states;      /* by granule, for every offset that the mask can give */
    tinge_generation *generation_of_state[4]; /* GEN-PAUSE */
} tinge_page_directory;

extern tinge_page_directory tinge_page_table_;
#define tinge_page_table TINGE_IN_HEAP(tinge_page_table_)

bool tinge_page_table_init(void);

/* Makes a page of granules that the caller has taken. The caller must be running, or part of the
 * cycle, so that no pause comes between. */
tinge_page *tinge_page_create(tinge_extent extent, tinge_page_kind kind,
                              tinge_generation *generation, unsigned age);

/* Gives the granules back. Its mark map must be clear. See also tinge_holes_free_page(). */
void tinge_page_free(tinge_page *page);

/* For the cycle, once the marks are the starts: clears the third map (holders.h). */
void tinge_page_forget_buffered(tinge_page *page);

/* Gives back the whole granules at its end that were never handed out. Nothing may be allocated on
 * it again. */
void tinge_page_shrink(tinge_page *page);

/* Moves a young page towards the old generation, as a new page there. */
void tinge_page_promote(tinge_page *page, tinge_granule_state state);

/* The bytes of a generation's pages. */
size_t tinge_generation_bytes(const tinge_generation *generation);

/* The page that follows `page` in the heap (NULL: the first), of `generation` (NULL: of either).
 * `page` may have been freed meanwhile. Pages made during a walk may or may not be seen. */
tinge_page *tinge_page_next(const tinge_page *page, const tinge_generation *generation);

/* The page of an object. Relaxed: whoever has the object's address was ordered after its page. */
TINGE_ALWAYS_INLINE tinge_page *tinge_page_of(tinge_addr object)
{
    return atomic_load_explicit(&tinge_page_table.pages[tinge_granule_of(object)],
                                memory_order_relaxed);
}

/* The generation of any address in the heap, or NULL if it is free. */
TINGE_ALWAYS_INLINE tinge_generation *tinge_generation_at(tinge_addr addr)
{
    /* Acquire pairs with the release in set_granules() (PAGE-STATE). */
    return tinge_page_table.generation_of_state[atomic_load_explicit(
        &tinge_page_table.states[tinge_granule_of(addr)], memory_order_acquire)];
}

TINGE_ALWAYS_INLINE bool tinge_page_is_new(const tinge_page *page,
                                           const tinge_generation *generation)
{
    return page->born[generation->id] == generation->sequence;
}

static inline tinge_page_link tinge_page_link_to(const tinge_page *page, tinge_addr addr)
{
    return (tinge_page_link)(addr.at - page->start.at + 1);
}

static inline tinge_addr tinge_page_follow(const tinge_page *page, tinge_page_link link)
{
    return tinge_addr_plus(page->start, link - 1);
}

/* On a page of several granules, each unit recurs in all of them. */
static inline unsigned tinge_unit_of(tinge_addr addr)
{
    return (unsigned)(addr.at / TINGE_UNIT_BYTES % TINGE_PAGE_UNITS);
}

/* Hands out between `least` and `most` bytes, and returns how many, or 0 if too few are left. */
size_t tinge_page_bump(tinge_page *page, size_t least, size_t most, tinge_addr *start);

/* Takes back the end of what was handed out, if nothing has been since. */
void tinge_page_unbump(tinge_page *page, tinge_addr from, tinge_addr end);

/* What has been filled, with objects or as a thread's buffer. Relaxed: nothing is being added. */
static inline size_t tinge_page_filled_bytes(const tinge_page *page)
{
    return atomic_load_explicit(&page->top, memory_order_relaxed) -
           atomic_load_explicit(&page->hole_bytes, memory_order_relaxed);
}

/* Where the payload of an object goes if its space begins at `free`. */
TINGE_ALWAYS_INLINE tinge_addr tinge_page_place(tinge_page_kind kind, tinge_addr free,
                                                tinge_shape shape)
{
    if (kind != TINGE_PAGE_SMALL)
        return tinge_addr_plus(free, TINGE_BLOCK_PREFIX_BYTES);
    return (
        tinge_addr){ tinge_round_up(free.at + shape.prefix_bytes, tinge_shape_alignment(shape)) };
}

/* The most space that an object with a body of `body_bytes` can take. */
TINGE_ALWAYS_INLINE size_t tinge_page_footprint(tinge_page_kind kind, tinge_shape shape,
                                                size_t body_bytes)
{
    if (kind != TINGE_PAGE_SMALL)
        return tinge_round_up(TINGE_BLOCK_PREFIX_BYTES + body_bytes,
                              (size_t)1 << TINGE_MEDIUM_SHIFT);
    return shape.prefix_bytes + body_bytes + tinge_shape_alignment(shape) - TINGE_WORD_BYTES;
}

/* The size for a new medium page that must hold an object of `object_bytes`. */
size_t tinge_medium_page_bytes(size_t object_bytes);

/* The hash of an object that has not moved since it was first asked for. */
uint64_t tinge_page_hash(const tinge_page *page, tinge_addr object);

/* Gives new hashes to the addresses of a page that is reused without being freed, but for those in
 * the units, as bits, where objects remain. */
void tinge_page_resalt(tinge_page *page, uint64_t occupied_units);

/* Under TINGE_CHAOS: spoils memory that no longer holds objects. */
void tinge_page_poison(tinge_addr start, size_t bytes);

#endif
