/* blocks.h: the space in which blocks never move, as a whole.
 *
 * It serves malloc, libgc and the fixed mode, and knows nothing of roots, signals or what a block
 * holds. Allocate with cache.h; look up and mark with block.h. A cycle is:
 *
 *     tinge_blocks_freeze();
 *     tinge_blocks_flip() in a pause, or tinge_blocks_unmark() over the heap;
 *     mark; whatever is to happen between marking and sweeping, such as finalization;
 *     tinge_blocks_thaw();
 *     tinge_sweep_begin(); tinge_sweep_finish();      (blocks/sweep.h)
 *
 * Nothing here calls malloc. */
#ifndef TINGE_BLOCKS_BLOCKS_H
#define TINGE_BLOCKS_BLOCKS_H

#include "blocks/cache.h"
#include "os/memory.h"
#include "work/step.h"

/* Call once, after tinge_reserve_heap() with private backing and tinge_granules_init(). With
 * `tagged` each block has a tag. False if the space's tables cannot be mapped. */
bool tinge_blocks_init(bool tagged);

/* The bytes of blocks that are in use or in caches. It changes only when a cache is refilled or
 * emptied, so a client's slow path is the place to decide on a cycle. */
size_t tinge_blocks_used_bytes(void);

/* The bytes of all spans, whose free blocks only their own size classes can use. */
size_t tinge_blocks_span_bytes(void);

/* No span lies at or above this address. It only grows. */
uintptr_t tinge_blocks_end(void);

/* The part of a range in which spans may lie. If there is none, it does not end after it starts. */
static inline tinge_address_range tinge_blocks_clip(tinge_address_range range)
{
    return (tinge_address_range){ tinge_max(range.start, tinge_blocks.base),
                                  tinge_min(range.end, tinge_blocks_end()) };
}

/* Begin and end BLOCKS-FROZEN. They nest. Freezing takes the arenas' locks, so it comes before a
 * pause that stops threads by force. Spans that empty meanwhile end in the next sweep or trim. */
void tinge_blocks_freeze(void);
void tinge_blocks_thaw(void);

/* Unmarks every block at once, by changing what a mark means. No thread may be inside an
 * allocation, and every block in use must be marked, as it is after a sweep of every use. */
void tinge_blocks_flip(void);

/* The rest work on the addresses from `start` up to `end`, so that workers can share the heap. The
 * space must be frozen, and threads may go on allocating. */

typedef void tinge_span_fn(tinge_span *span, void *context);
typedef void tinge_block_fn(tinge_block_id block, void *context);

/* Visits the spans that begin in the range. */
void tinge_blocks_each_span(uintptr_t start, uintptr_t end, tinge_span_fn *visit, void *context);

/* Visits the blocks in use in the spans that begin in the range, in address order. */
void tinge_blocks_each(uintptr_t start, uintptr_t end, tinge_block_fn *visit, void *context);

/* Unmarks the blocks whose use is in `uses`. One that is allocated meanwhile may end up either way,
 * so marking begins only afterwards, and must learn of writes to the blocks that stay marked. */
void tinge_blocks_unmark(tinge_span *span, unsigned uses);

/* Ends empty spans, and gives the system the free pages of partly used spans and granules. Wholly
 * free granules are the page allocator's to uncommit. The space need not be frozen. */
void tinge_blocks_trim(void);

/* The same in steps, which keep their place in `*done`, from 0. With TINGE_TRIM_UNWANTED a busy
 * program keeps the memory that it would have to fault in again. */
tinge_outcome tinge_blocks_trim_some(tinge_trim_scope scope, _Atomic size_t *done,
                                     const tinge_step *step);

/* For fork, with the page allocator's part included. The child is not frozen, and the blocks in
 * other threads' caches stay there unless it destroys those. */
void tinge_blocks_before_fork(void);
void tinge_blocks_after_fork(bool in_child);

#endif
