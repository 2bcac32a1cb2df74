/* allocate.h: objects of any kind, from a cache for each thread and kind.
 *
 * The slow path is where a thread starts cycles, hosts their pauses and runs finalizers. */
#ifndef TINGE_UNAIDED_LIBGC_ALLOCATE_H
#define TINGE_UNAIDED_LIBGC_ALLOCATE_H

#include "os/memory.h"
#include "unaided/libgc/kinds.h"
#include "unaided/suspend.h"

typedef struct tinge_gc_allocator {
    ptrdiff_t allowance; /* bytes until the slow path is taken, to tell the collector */
    tinge_block_cache *caches[TINGE_BLOCK_KINDS];
    ptrdiff_t granted;  /* what the allowance last was */
    size_t freed_bytes; /* by hand, and not yet in the statistics */
    uint64_t
        stocked[TINGE_BLOCK_KINDS]; /* a bit for each size class, modulo 64, that may be cached */
} tinge_gc_allocator;

extern TINGE_GC_HIDDEN TINGE_THREAD_LOCAL tinge_gc_allocator tinge_gc_own;

/* For `bytes` that the inline path has counted, unless they are too many for it. A refusal goes to
 * the program's handler, whose answer is returned. */
void *tinge_gc_allocate_slowly(size_t bytes, tinge_block_kind kind);

/* For a kind that is collectable and needs no pause. */
TINGE_ALWAYS_INLINE void *tinge_gc_allocate(size_t bytes, tinge_block_kind kind)
{
    if (TINGE_LIKELY(bytes < TINGE_MAX_SMALL_BLOCK_BYTES)) {
        size_t padded =
            tinge_round_up(bytes + TINGE_GC_GET(tinge_gc_padding_bytes), TINGE_BLOCK_ALIGNMENT);
        tinge_block_cache *cache = tinge_gc_own.caches[kind];

        tinge_gc_own.allowance -= (ptrdiff_t)padded;
        if (TINGE_LIKELY(tinge_gc_own.allowance >= 0 && cache)) {
            void *start = tinge_blocks_try_alloc(cache, tinge_size_class_of(padded));
            if (TINGE_LIKELY(start))
                return start;
        }
    }
    return tinge_gc_allocate_slowly(bytes, kind);
}

void *tinge_gc_allocate_uncollectable(size_t bytes, tinge_block_kind kind);

/* For any kind that has no trailer. */
void *tinge_gc_allocate_any(size_t bytes, tinge_block_kind kind);

/* Makes a large, collectable object hold more, where it lies. False if it cannot. */
bool tinge_gc_grow(tinge_block_id block, size_t bytes);

/* In a busy region, before a block is freed. False if it is to be left for a sweep instead. */
bool tinge_gc_prepare_to_free(tinge_block_id block);

/* As a cycle begins: renews the bytes that may be left so. */
void tinge_gc_allow_leaving(void);

/* Adds what the calling thread has allocated to the statistics. */
void tinge_gc_settle(void);

/* Gives back the calling thread's caches. Its next allocation takes the slow path. */
void tinge_gc_drop_caches(void);

#endif
