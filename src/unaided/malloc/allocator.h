/* allocator.h: malloc and free over the block heap.
 *
 * A block is at least one byte longer than was asked for, so that a pointer just past the end still
 * lies in it. The inline paths touch only the thread's cache and the block's state. */
#ifndef TINGE_UNAIDED_MALLOC_ALLOCATOR_H
#define TINGE_UNAIDED_MALLOC_ALLOCATOR_H

#include "unaided/malloc/next.h"
#include "unaided/malloc/policy.h"
#include "unaided/origins/findings.h"
#include "unaided/suspend.h"

#define TINGE_END_PADDING_BYTES 1

typedef struct tinge_malloc_thread {
    tinge_block_cache *cache; /* never NULL */
    ptrdiff_t allowance;      /* bytes until the slow path is taken, to tell the collector */
    ptrdiff_t granted;        /* what the allowance last was */
    size_t unreported_bytes;
    int keeps_new; /* while above 0, the thread's new blocks are roots until they are freed */
    bool has_ended;
} tinge_malloc_thread;

extern __attribute__((visibility("hidden")))
TINGE_THREAD_LOCAL tinge_malloc_thread tinge_malloc_self;

/* Starts the allocator if nothing has yet. */
void tinge_allocator_start(void);

/* Adds what the calling thread has allocated to the statistics. */
void tinge_allocator_settle(void);

/* Adds 1 or -1 to the thread's `keeps_new`. */
void tinge_allocator_keep_new(int change);

/* These set errno to ENOMEM when they fail, and otherwise leave it. calloc's blocks are zeroed. */
void *tinge_allocate_slowly(size_t bytes, size_t alignment, tinge_allocator caller);
void *tinge_reallocate(void *start, size_t bytes, tinge_allocator caller);

void tinge_deallocate_slowly(void *start);
size_t tinge_usable_bytes(void *start);

/* Gives unused memory back to the system. Returns whether there was any. */
bool tinge_allocator_trim(void);

TINGE_ALWAYS_INLINE void *tinge_try_allocate(size_t bytes)
{
    if (TINGE_UNLIKELY(bytes >= TINGE_MAX_SMALL_BLOCK_BYTES))
        return NULL;

    size_t padded = bytes + TINGE_END_PADDING_BYTES;
    tinge_malloc_self.allowance -= (ptrdiff_t)padded;
    if (TINGE_UNLIKELY(tinge_malloc_self.allowance < 0))
        return NULL;
    return tinge_blocks_try_alloc(tinge_malloc_self.cache, tinge_size_class_of(padded));
}

TINGE_ALWAYS_INLINE void *tinge_allocate(size_t bytes, tinge_allocator caller)
{
    void *start = tinge_try_allocate(bytes);
    return TINGE_LIKELY(start) ? start
                               : tinge_allocate_slowly(bytes, TINGE_BLOCK_ALIGNMENT, caller);
}

/* Finds the block that begins at `start`, if the `heeded` bits of its state say only that it is
 * allocated. */
TINGE_ALWAYS_INLINE bool tinge_find_by_state(const void *start, unsigned heeded,
                                             tinge_block_id *block)
{
    tinge_span *span = tinge_span_at((uintptr_t)start);

    if (TINGE_UNLIKELY(!span))
        return false;
    *block = tinge_span_block_at(span, (uintptr_t)start);
    return TINGE_LIKELY(tinge_block_start(*block) == (uintptr_t)start) &&
           TINGE_LIKELY((tinge_block_read(*block).both & heeded) == TINGE_BLOCK_ALLOCATED);
}

/* Finds the block that begins at `start` and has not been freed. */
TINGE_ALWAYS_INLINE bool tinge_find_allocated(const void *start, tinge_block_id *block)
{
    return tinge_find_by_state(start, TINGE_BLOCK_IN_USE, block);
}

TINGE_ALWAYS_INLINE void tinge_retire(tinge_block_id block, void *start)
{
    tinge_block_set_use(block, TINGE_BLOCK_RETIRED);
    tinge_keep_reachable(start);
}

/* A block that has a flag takes the slow path. */
TINGE_ALWAYS_INLINE void tinge_deallocate(void *start)
{
    tinge_block_id block;

    if (!tinge_find_by_state(start, ~TINGE_BLOCK_MARK_BIT, &block)) {
        if (start)
            tinge_deallocate_slowly(start);
    } else if (tinge_policy_retires()) {
        tinge_retire(block, start);
    } else if (!tinge_blocks_try_free(tinge_malloc_self.cache, block, start)) {
        tinge_deallocate_slowly(start);
    }
}

#endif
