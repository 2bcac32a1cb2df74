/* block.h: the blocks of the block heap, and finding one from any address in it.
 *
 * A span is a run of slices that holds equal blocks of one kind. What the space knows of a block is
 * in one byte of the span's descriptor, outside the heap, where a stray write cannot damage it: its
 * use, which the program's threads write, and its mark, which the collector writes. Allocating and
 * freeing store the whole byte. A change to one part is an exchange, so it undoes no other.
 *
 * BLOCKS-BLACK   A block is marked when it is allocated, always. The sweep takes only blocks that
 *                are in use and unmarked, so never a new one nor one in a cache.
 * BLOCKS-FROZEN  While the space is frozen (blocks.h), no span ends or changes its class, so any
 *                address may be looked up. At other times, look up only a block known to be in use.
 *
 * Accesses to a state are relaxed unless they say otherwise. Whoever hands a block to another
 * thread orders its state with it, and a cycle's phases are ordered by its pauses. */
#ifndef TINGE_BLOCKS_BLOCK_H
#define TINGE_BLOCKS_BLOCK_H

#include "arch.h"
#include "base/owner.h"
#include "blocks/size_class.h"
#include "blocks/slices.h"

/* A client's name for a sort of block, such as scanned or pointer-free. Kinds share no span. */
typedef uint8_t tinge_block_kind;
#define TINGE_BLOCK_KINDS 32U

typedef enum tinge_block_use {
    TINGE_BLOCK_UNUSED = 0, /* available, or in a cache */
    TINGE_BLOCK_ALLOCATED = 1,
    TINGE_BLOCK_RETIRED = 2 /* in use, though its owner is done with it: only a sweep frees it */
} tinge_block_use;

/* A set of uses is the bitwise or of its members. */
#define TINGE_BLOCK_IN_USE (TINGE_BLOCK_ALLOCATED | TINGE_BLOCK_RETIRED)

typedef union tinge_block_state {
    struct {
        uint8_t use : 2;
        uint8_t mark : 1;
    };
    uint8_t both;
} tinge_block_state;

/* Of `both`, whose lower bits are the use. */
#define TINGE_BLOCK_MARK_BIT 4U

/* The bits above are flags for the client, which a change of use clears. */
#define TINGE_BLOCK_FIRST_FLAG 8U

#define TINGE_RECIPROCAL_SHIFT 40

/* The smallest kernel page. No span of small blocks has more than 64 of these. */
#define TINGE_HOLE_BYTES ((size_t)4096)

typedef struct tinge_span {
    /* Constant, but for the two sizes of a large span, which its block's owner may change. */
    uintptr_t start;
    uint64_t reciprocal; /* of block_bytes; 0 in a large span, where every offset is in block 0 */
    size_t block_bytes;
    size_t bytes;
    uint64_t *available; /* a bit for each block that the arena has; guarded by its lock */
    uint32_t *tags;      /* NULL unless the space was started with tags */
    uint32_t block_count;
    uint8_t size_class;
    tinge_block_kind kind;
    uint8_t arena;
    bool is_swept; /* ever; only a sweep writes it */

    /* Guarded by the arena's lock. The span is on a list while it has available blocks. */
    _Alignas(64) struct tinge_span *next;
    struct tinge_span **link;
    uint32_t available_count;
    bool trimmed;   /* no block has come back since its free pages were given to the system */
    bool unwanted;  /* no block has been taken since a trim saw that it had some to give */
    uint64_t holes; /* a bit for each TINGE_HOLE_BYTES given to the system, and not used since */

    /* Addresses past the last block, if there are any, find one more that is never used. */
    _Alignas(64) tinge_block_state states[];
} tinge_span;

/* What the fast paths read. Only `fresh` changes, while no thread is allocating. */
typedef struct tinge_block_map {
    _Alignas(TINGE_CACHE_LINE_BYTES) uintptr_t base;
    size_t bytes;            /* 0 until the space is started */
    tinge_span **spans;      /* by slice */
    tinge_block_state fresh; /* allocated and marked, with any flags that the client has added */
} tinge_block_map;

extern __attribute__((visibility("hidden"))) tinge_block_map tinge_blocks_;
#define tinge_blocks TINGE_IN_HEAP(tinge_blocks_)

typedef struct tinge_block_id {
    tinge_span *span;
    size_t index;
} tinge_block_id;

/* The span around any word, or NULL. */
TINGE_ALWAYS_INLINE tinge_span *tinge_span_at(uintptr_t address)
{
    size_t offset = address - tinge_blocks.base;

    if (offset >= tinge_blocks.bytes)
        return NULL;
    /* Pairs with the release in set_spans(), which makes a new span's fields visible. */
    return __atomic_load_n(&tinge_blocks.spans[offset >> TINGE_SLICE_SHIFT], __ATOMIC_ACQUIRE);
}

TINGE_ALWAYS_INLINE tinge_block_id tinge_span_block_at(tinge_span *span, uintptr_t address)
{
    return (tinge_block_id){ span,
                             (address - span->start) * span->reciprocal >> TINGE_RECIPROCAL_SHIFT };
}

/* Relaxed: a scan that misses a large block's growth meets the new part as written pages. */
TINGE_ALWAYS_INLINE size_t tinge_block_bytes(tinge_block_id block)
{
    return __atomic_load_n(&block.span->block_bytes, __ATOMIC_RELAXED);
}

TINGE_ALWAYS_INLINE uintptr_t tinge_block_start(tinge_block_id block)
{
    return block.span->start + block.index * tinge_block_bytes(block);
}

TINGE_ALWAYS_INLINE tinge_block_state tinge_block_read(tinge_block_id block)
{
    return (tinge_block_state){ .both = __atomic_load_n(&block.span->states[block.index].both,
                                                        __ATOMIC_RELAXED) };
}

TINGE_ALWAYS_INLINE tinge_block_use tinge_block_use_of(tinge_block_id block)
{
    return tinge_block_read(block).both & TINGE_BLOCK_IN_USE;
}

TINGE_ALWAYS_INLINE void tinge_block_write(tinge_block_id block, unsigned both)
{
    __atomic_store_n(&block.span->states[block.index].both, (uint8_t)both, __ATOMIC_RELAXED);
}

/* Replaces the state if it is still `*seen`, and otherwise reads it into that. */
TINGE_ALWAYS_INLINE bool tinge_block_exchange(tinge_block_id block, tinge_block_state *seen,
                                              unsigned both)
{
    return __atomic_compare_exchange_n(&block.span->states[block.index].both, &seen->both,
                                       (uint8_t)both, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

/* A block that stays in use keeps its mark. */
TINGE_ALWAYS_INLINE void tinge_block_set_use(tinge_block_id block, tinge_block_use use)
{
    if (use == TINGE_BLOCK_UNUSED) {
        tinge_block_write(block, TINGE_BLOCK_UNUSED);
        return;
    }
    tinge_block_state seen = tinge_block_read(block);
    while (!tinge_block_exchange(block, &seen, (seen.both & TINGE_BLOCK_MARK_BIT) | use))
        continue;
}

/* Sets or clears a flag of an allocated block. Sequentially consistent. */
static inline void tinge_block_set_flag(tinge_block_id block, unsigned flag, bool on)
{
    tinge_block_state seen = tinge_block_read(block);

    while (seen.use == TINGE_BLOCK_ALLOCATED && ((seen.both & flag) != 0) != on &&
           !__atomic_compare_exchange_n(&block.span->states[block.index].both, &seen.both,
                                        (uint8_t)(seen.both ^ flag), true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED))
        continue;
}

static inline bool tinge_block_has_flag(tinge_block_id block, unsigned flag)
{
    return (tinge_block_read(block).both & flag) != 0;
}

/* Finds the block in use that `address` points at or into. */
TINGE_ALWAYS_INLINE bool tinge_block_find(uintptr_t address, tinge_block_id *block)
{
    tinge_span *span = tinge_span_at(address);

    if (!span)
        return false;
    *block = tinge_span_block_at(span, address);
    return tinge_block_use_of(*block) != TINGE_BLOCK_UNUSED;
}

TINGE_ALWAYS_INLINE bool tinge_state_is_marked(tinge_block_state state)
{
    return !((state.both ^ tinge_blocks.fresh.both) & TINGE_BLOCK_MARK_BIT);
}

TINGE_ALWAYS_INLINE bool tinge_block_is_marked(tinge_block_id block)
{
    return tinge_state_is_marked(tinge_block_read(block));
}

/* Marks or unmarks a block that is in use. Of threads that race, one is told that it did. */
TINGE_ALWAYS_INLINE bool tinge_block_set_marked(tinge_block_id block, bool marked)
{
    tinge_block_state seen = tinge_block_read(block);

    while (tinge_state_is_marked(seen) != marked && seen.both & TINGE_BLOCK_IN_USE)
        if (tinge_block_exchange(block, &seen, seen.both ^ TINGE_BLOCK_MARK_BIT))
            return true;
    return false;
}

TINGE_ALWAYS_INLINE bool tinge_block_mark(tinge_block_id block)
{
    return tinge_block_set_marked(block, true);
}

/* 32 bits that are the client's own, if the space has tags. Reusing a block does not clear them. */
static inline uint32_t *tinge_block_tag(tinge_block_id block)
{
    return &block.span->tags[block.index];
}

#endif
