/* cache.h: allocating and freeing blocks of the block heap.
 *
 * A cache belongs to one thread and holds unused blocks of one kind, a stack for each size class.
 * Any thread's cache takes any block of its kind, but does not reuse a little one from another
 * arena. Sixty-four blocks' states share a cache line, so threads that kept each other's blocks
 * would fight over those lines for good. Such *strays* wait in a stack of their own, and go home
 * together.
 *
 * The inline paths use no lock and no read-modify-write, and stay right if the thread is stopped at
 * any instruction of them for a whole cycle that begins with tinge_blocks_unmark(). The other calls
 * take locks: a collector that stops threads by force must let them leave those first.
 *
 * Nothing here starts a cycle, waits for one, calls malloc or changes errno. */
#ifndef TINGE_BLOCKS_CACHE_H
#define TINGE_BLOCKS_CACHE_H

#include "blocks/arena.h"

typedef struct tinge_cache_bin {
    _Alignas(32) tinge_spare_block *top;
    tinge_spare_block *bottom;
    tinge_spare_block *limit;
} tinge_cache_bin;

#define TINGE_STRAY_BIN TINGE_SIZE_CLASSES

/* That of 1 KiB. Bigger strays are reused, since they would hold much memory while they waited. */
#define TINGE_LAST_STRAY_CLASS 32U

#define TINGE_DRAINING_OVERFLOWS 16U

/* One that is all zero is both empty and full, so it can stand in where a thread has none yet. */
typedef struct tinge_block_cache {
    tinge_cache_bin bins[TINGE_STRAY_BIN + 1];
    tinge_block_source source;
    uint8_t home;      /* the arena that it last filled from */
    uint8_t overflows; /* of its bins since then, up to TINGE_DRAINING_OVERFLOWS */
    /* Blocks are zeroed as they enter, except through tinge_blocks_try_free(). The owner may change
     * it, for the blocks that enter from then on. */
    bool zeroes;
    struct tinge_block_cache *next_idle;
    tinge_spare_block spares[];
} tinge_block_cache;

/* NULL if the system has no memory for it. */
tinge_block_cache *tinge_block_cache_create(tinge_block_kind kind, bool zeroes);
void tinge_block_cache_destroy(tinge_block_cache *cache);

/* Returns all of its blocks to their arenas. */
void tinge_block_cache_flush(tinge_block_cache *cache);

/* Keeps `start` in a register or on the stack up to here. A block that is in use with no pointer to
 * it is swept, even one that a stopped thread is half way through freeing. */
TINGE_ALWAYS_INLINE void tinge_keep_reachable(const void *start)
{
    __asm__ volatile("" : : "r"(start) : "memory");
}

/* A block of a small class if the cache has one, or NULL. */
TINGE_ALWAYS_INLINE void *tinge_blocks_try_alloc(tinge_block_cache *cache, unsigned size_class)
{
    tinge_cache_bin *bin = &cache->bins[size_class];

    if (TINGE_UNLIKELY(bin->top == bin->bottom))
        return NULL;

    tinge_spare_block block = *--bin->top;
    /* The address must be in a register before the block is in use: caches are not roots. */
    __asm__ volatile("" : "+r"(block.start), "+r"(block.state));
    __atomic_store_n(&block.state->both, tinge_blocks.fresh.both, __ATOMIC_RELAXED);
    if (!block.start)
        __builtin_unreachable();
    return block.start;
}

/* A marked block of at least `bytes`, of any size, or NULL if the heap's limit or the system
 * refuses. `alignment` is a power of two; every block has 16. */
void *tinge_blocks_alloc(tinge_block_cache *cache, size_t bytes, size_t alignment);

/* The same, zeroed whatever the cache does. Fresh pages of a large block stay untouched. */
void *tinge_blocks_alloc_zeroed(tinge_block_cache *cache, size_t bytes, size_t alignment);

TINGE_ALWAYS_INLINE tinge_cache_bin *tinge_cache_bin_for(tinge_block_cache *cache,
                                                         const tinge_span *span)
{
    unsigned size_class = span->size_class;

    if (TINGE_UNLIKELY(span->arena != cache->home) && size_class != TINGE_LARGE_CLASS &&
        size_class <= TINGE_LAST_STRAY_CLASS)
        return &cache->bins[TINGE_STRAY_BIN];
    return &cache->bins[size_class];
}

/* Frees a block in use, of the cache's kind, that begins at `start`, if the cache has room. */
TINGE_ALWAYS_INLINE bool tinge_blocks_try_free(tinge_block_cache *cache, tinge_block_id block,
                                               void *start)
{
    tinge_cache_bin *bin = tinge_cache_bin_for(cache, block.span);
    tinge_spare_block *top = bin->top;

    if (TINGE_UNLIKELY(top == bin->limit))
        return false;
    /* It is the next of its size to be handed out and written, unless the thread is only freeing.
     */
    if (cache->overflows < TINGE_DRAINING_OVERFLOWS)
        __builtin_prefetch(start, 1);
    *top = (tinge_spare_block){ start, &block.span->states[block.index] };
    bin->top = top + 1;
    tinge_block_set_use(block, TINGE_BLOCK_UNUSED);
    tinge_keep_reachable(start);
    return true;
}

/* Frees any block in use. With a cache of another kind, or NULL, it goes straight to its arena. */
void tinge_blocks_free(tinge_block_cache *cache, tinge_block_id block);

/* Makes a large block hold `bytes`, more than any small class does, without moving it. With `zero`,
 * what is added reads as zero. False if the memory after it is taken. */
bool tinge_blocks_resize(tinge_block_id block, size_t bytes, bool zero);

/* Around fork. */
void tinge_block_caches_lock(void);
void tinge_block_caches_unlock(void);

#endif
