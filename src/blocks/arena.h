/* arena.h: the spans behind the thread caches. For the space's own files and the sweep.
 *
 * Each span belongs to one arena for life, and each cache fills from one arena, so that threads
 * seldom share a lock or a cache line. A block may be given back by any thread. Locks nest as
 * arena, then slices or records, then the page allocator; no thread takes two arenas but for fork.
 */
#ifndef TINGE_BLOCKS_ARENA_H
#define TINGE_BLOCKS_ARENA_H

#include "base/futex.h"
#include "base/owner.h"
#include "blocks/block.h"

#define TINGE_ARENAS 32U

typedef struct tinge_arena {
    _Alignas(TINGE_CACHE_LINE_BYTES) tinge_lock lock;
    _Atomic unsigned waiters; /* allocating or freeing; relaxed, as it only asks for a turn */
    size_t used_bytes;        /* of blocks that are in use or in caches; read without the lock */
    size_t span_bytes;        /* of its spans; likewise */
} tinge_arena;

extern tinge_arena tinge_arenas_[TINGE_ARENAS];
#define tinge_arenas TINGE_IN_HEAP(tinge_arenas_)

/* An unused block that has left its arena. */
typedef struct tinge_spare_block {
    void *start;
    tinge_block_state *state;
} tinge_spare_block;

/* Several such blocks: bit 0 stands for the span's block 64 * `word`. */
typedef struct tinge_spare_set {
    tinge_span *span;
    size_t word;
    uint64_t bits;
} tinge_spare_set;

#define TINGE_BATCH_SETS 32

/* Sets in the order taken, which within a span is that of their addresses. */
typedef struct tinge_spare_batch {
    size_t block_count;
    size_t set_count;
    tinge_spare_set sets[TINGE_BATCH_SETS];
} tinge_spare_batch;

/* Where a block comes from. */
typedef struct tinge_block_source {
    uint8_t arena;
    tinge_block_kind kind;
} tinge_block_source;

bool tinge_arenas_init(bool tagged);

/* Gives tags to the spans that begin from now on. */
void tinge_arenas_begin_tagging(void);

unsigned tinge_arena_count(void);

/* Each node has as many arenas. Caches are spread over the first node's, and fill from the one that
 * stands for theirs on the node where the thread is running at that moment. */
unsigned tinge_arenas_per_node(void);
tinge_block_source tinge_arena_nearby(tinge_block_source source);

/* Takes up to `count` blocks and stores them downwards from `end`, lowest address last in memory.
 * Returns how many, which is fewer only when memory is short. */
size_t tinge_arena_take(tinge_block_source source, unsigned size_class, tinge_spare_block *end,
                        size_t count);

/* The same at no cost for each block, into an empty batch. It also stops when that is full. */
void tinge_arena_take_batch(tinge_block_source source, unsigned size_class, size_t count,
                            tinge_spare_batch *batch);

/* Returns a batch's blocks, unused, and empties it. */
void tinge_arena_give_batch(tinge_spare_batch *batch);

/* How many blocks, up to `most`, the next take would find without a new span. */
size_t tinge_arena_room(tinge_block_source source, unsigned size_class, size_t most);

/* Returns unused blocks, each to its own arena. The array is left in disorder. */
void tinge_arena_give(tinge_spare_block *blocks, size_t count);

/* A large span whose block is taken but still unused, or NULL. `*zeroed` says how it reads. */
tinge_span *tinge_arena_take_large(tinge_block_source source, size_t bytes, size_t alignment,
                                   bool *zeroed);

/* Changes the size of a large span's block where it lies. */
bool tinge_arena_resize_large(tinge_span *span, size_t bytes, bool *added_is_zeroed);

/* Locks the arena of the span that begins at `slice` and returns the span, if there is one. */
tinge_span *tinge_arena_lock_span(size_t slice);

/* With the lock: makes the unused blocks in `bits` available, where bit 0 is block 64 * `word`. */
void tinge_arena_put(tinge_span *span, size_t word, uint64_t bits);

/* With the lock: gives the system the kernel pages of a partly used span that have only available
 * blocks. */
void tinge_arena_trim(tinge_span *span);

/* Unlocks, after ending the span if it is empty and the space is not frozen. */
void tinge_arena_unlock_span(tinge_span *span);

/* Adds 1 or -1 to the count for BLOCKS-FROZEN. */
void tinge_arenas_freeze(int change);
bool tinge_arenas_are_frozen(void);

/* Around fork. The child is not frozen. */
void tinge_arenas_lock(void);
void tinge_arenas_unlock(bool in_child);

#endif
