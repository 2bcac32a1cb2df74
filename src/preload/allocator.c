#include "preload/allocator.h"

#include "heap/page_alloc.h"
#include "os/memory.h"
#include "os/settings.h"
#include "preload/collector.h"
#include "preload/misuse.h"
#include "preload/process.h"
#include "telemetry/counters.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

/* Free granules are kept for reuse up to this much, or as much as is in use. */
#define KEPT_FREE_BYTES (32 * TINGE_MIB)

/* A block this big is moved a part at a time, so that it is never resident twice. */
#define HUGE_BLOCK_BYTES (32 * TINGE_MIB)
#define MOVE_STEP_BYTES (256 * TINGE_KIB)

#define SCRUBBED_STACK_BYTES (8 * TINGE_KIB)

static tinge_fixed_cache no_cache;

TINGE_THREAD_LOCAL tinge_malloc_thread tinge_malloc_self = { .cache = &no_cache };

static _Atomic bool is_started;
static tinge_lock start_lock;
static pthread_key_t thread_end_key;

/* Takes back the allowance, and notes what was used of it. */
static void close_allowance(void)
{
    tinge_malloc_thread *self = &tinge_malloc_self;

    self->unreported_bytes += (size_t)(self->granted - self->allowance);
    self->granted = self->allowance = 0;
}

void tinge_allocator_settle(void)
{
    close_allowance();
    tinge_count(&tinge_counts.total.allocated_bytes, tinge_malloc_self.unreported_bytes);
    tinge_malloc_self.unreported_bytes = 0;
}

static void drop_cache(void)
{
    tinge_fixed_cache *cache = tinge_malloc_self.cache;

    tinge_busy_begin();
    tinge_malloc_self.cache = &no_cache;
    if (cache != &no_cache)
        tinge_fixed_cache_destroy(cache);
    tinge_busy_end();
}

static void end_thread(void *unused)
{
    (void)unused;
    tinge_malloc_self.has_ended = true;
    close_allowance();
    /* Busy, so that an ending thread only counts, and starts no cycle. */
    tinge_busy_begin();
    tinge_collector_report(tinge_malloc_self.unreported_bytes);
    tinge_busy_end();
    tinge_malloc_self.unreported_bytes = 0;
    drop_cache();
}

void tinge_allocator_start(void)
{
    /* Acquire pairs with the release below, and brings all that starting has set up. */
    if (TINGE_LIKELY(atomic_load_explicit(&is_started, memory_order_acquire)))
        return;

    int saved_errno = errno;
    tinge_lock_acquire(&start_lock);
    bool is_first = !atomic_load_explicit(&is_started, memory_order_relaxed);
    if (is_first) {
        tinge_policy_start();
        TINGE_CHECK(pthread_key_create(&thread_end_key, end_thread) == 0, "no thread key is left");
        atomic_store_explicit(&is_started, true, memory_order_release);
    }
    tinge_lock_release(&start_lock);
    if (is_first)
        tinge_process_hook_fork();
    errno = saved_errno;
}

/* False if there is no memory for one. */
static bool ensure_cache(void)
{
    if (TINGE_LIKELY(tinge_malloc_self.cache != &no_cache))
        return true;

    tinge_busy_begin();
    tinge_fixed_cache *cache = tinge_fixed_cache_create(0, false);
    tinge_busy_end();
    if (!cache)
        return false;
    tinge_malloc_self.cache = cache;
    if (!tinge_malloc_self.has_ended)
        pthread_setspecific(thread_end_key, &no_cache);
    return true;
}

static void report_allocation(void)
{
    tinge_malloc_thread *self = &tinge_malloc_self;
    size_t step = tinge_collector_report_step();

    close_allowance();
    /* A thread's first allocation reports, since many short threads may never fill a step. */
    if (self->unreported_bytes >= step || self->cache == &no_cache) {
        size_t bytes = self->unreported_bytes;
        self->unreported_bytes = 0;
        tinge_collector_report(bytes);
        close_allowance();
    }
    if (!tinge_policy.observes && !self->has_ended)
        self->granted = self->allowance = (ptrdiff_t)step;
}

static void *take_block(size_t padded, size_t alignment, bool zeroed)
{
    if (!ensure_cache())
        return NULL;

    tinge_fixed_cache *cache = tinge_malloc_self.cache;
    /* Zeroing a large block costs more than the little that its stale pointers can keep. */
    cache->zeroes = padded <= TINGE_MAX_SMALL_BLOCK_BYTES &&
                    atomic_load_explicit(&tinge_policy.scrubs, memory_order_relaxed);
    tinge_busy_begin();
    void *start = zeroed || tinge_policy.observes
                      ? tinge_fixed_alloc_zeroed(cache, padded, alignment)
                      : tinge_fixed_alloc(cache, padded, alignment);
    tinge_busy_end();
    return start;
}

/* Other threads may take what a cycle frees, so cycles go on while they free enough. */
static void *take_block_from_full_heap(size_t padded, size_t alignment, bool zeroed)
{
    enum { MOST_CYCLES = 16 };
    void *start = NULL;
    bool is_hopeful = true;

    for (unsigned cycles = 0; !start && is_hopeful && cycles < MOST_CYCLES; cycles++) {
        uint64_t reclaimed = tinge_count_read(&tinge_counts.total.reclaimed_bytes);

        tinge_busy_begin();
        tinge_fixed_cache_flush(tinge_malloc_self.cache);
        tinge_busy_end();
        is_hopeful = tinge_collector_make_room() &&
                     tinge_count_read(&tinge_counts.total.reclaimed_bytes) - reclaimed >= padded;
        start = take_block(padded, alignment, zeroed);
    }
    return start;
}

static void *refuse(void)
{
    tinge_count(&tinge_counts.total.failed_allocations, 1);
    errno = ENOMEM;
    return NULL;
}

static void *announce(void *start, size_t bytes)
{
    tinge_fixed_block block;

    if (TINGE_UNLIKELY(tinge_policy.watcher) && tinge_find_allocated(start, &block))
        tinge_policy.watcher->allocated(block, bytes);
    return start;
}

static void count_bytes(size_t bytes)
{
    tinge_malloc_self.allowance -= (ptrdiff_t)bytes;
    if (tinge_malloc_self.allowance < 0)
        report_allocation();
}

/* `uncounted` is the part of the size that the inline path has not taken from the allowance. */
static void *allocate(size_t bytes, size_t alignment, bool zeroed, size_t uncounted)
{
    size_t padded = bytes + TINGE_END_PADDING_BYTES;

    tinge_allocator_start();
    if (bytes >= tinge_config.max_heap_bytes || alignment > tinge_config.max_heap_bytes)
        return refuse();
    count_bytes(uncounted);

    void *start = take_block(padded, alignment, zeroed);
    if (TINGE_UNLIKELY(!start))
        start = take_block_from_full_heap(padded, alignment, zeroed);
    if (TINGE_UNLIKELY(tinge_malloc_self.has_ended))
        drop_cache();
    return start ? start : refuse();
}

void *tinge_allocate_slowly(size_t bytes, size_t alignment, bool zeroed)
{
    bool was_tried = bytes < TINGE_MAX_SMALL_BLOCK_BYTES && alignment <= TINGE_BLOCK_ALIGNMENT;

    return announce(allocate(bytes, alignment, zeroed, was_tried ? 0 : bytes), bytes);
}

static void give_back_surplus(void)
{
    size_t used = tinge_pages_used_bytes();

    if (tinge_pages_committed_bytes() > used + tinge_max(used, KEPT_FREE_BYTES))
        tinge_pages_uncommit(used + tinge_max(used, KEPT_FREE_BYTES) / 2, 0);
}

void tinge_deallocate_slowly(void *start)
{
    tinge_fixed_block block;

    if (!tinge_find_allocated(start, &block)) {
        tinge_allocator_start();
        tinge_misuse_report("free", start);
        return;
    }

    bool has_cache = !tinge_malloc_self.has_ended && ensure_cache();
    tinge_busy_begin();
    tinge_keep_reachable(start);
    tinge_fixed_free(has_cache ? tinge_malloc_self.cache : NULL, block);
    give_back_surplus();
    tinge_busy_end();
}

size_t tinge_usable_bytes(void *start)
{
    tinge_fixed_block block;

    if (tinge_find_allocated(start, &block))
        return tinge_block_bytes(block) - TINGE_END_PADDING_BYTES;
    return start ? tinge_foreign_bytes(start) : 0;
}

/* What a shrinking block gives up is reused at once, so under retiring policies it moves instead.
 */
static bool resize_in_place(tinge_fixed_block block, size_t bytes)
{
    size_t old_bytes = tinge_block_bytes(block);

    if (block.span->size_class != TINGE_LARGE_CLASS || bytes < TINGE_MAX_SMALL_BLOCK_BYTES ||
        bytes >= tinge_config.max_heap_bytes || (bytes < old_bytes && tinge_policy_retires()))
        return false;

    tinge_busy_begin();
    bool resized =
        tinge_fixed_resize(block, bytes + TINGE_END_PADDING_BYTES, tinge_policy.observes);
    give_back_surplus();
    tinge_busy_end();
    if (resized && bytes > old_bytes)
        count_bytes(bytes - old_bytes);
    return resized;
}

/* `to` reads as zero, so parts that were never touched need not be. */
static void move_huge(char *to, char *from, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += MOVE_STEP_BYTES) {
        size_t step = tinge_min(MOVE_STEP_BYTES, bytes - done);

        if (from[done] || memcmp(from + done, from + done + 1, step - 1) != 0)
            memcpy(to + done, from + done, step);
        if (!tinge_policy_retires())
            tinge_slices_discard((uintptr_t)from + done, step);
    }
}

/* A block that has to move in order to grow gets room to spare, or growing it by small steps would
 * take quadratic time. */
static void *move_large(void *start, size_t kept_bytes, size_t bytes)
{
    bool is_huge = kept_bytes >= HUGE_BLOCK_BYTES;
    size_t ample = kept_bytes + kept_bytes / 4;
    void *moved = NULL;

    if (kept_bytes < bytes && bytes < ample) {
        count_bytes(bytes);
        moved = take_block(ample, TINGE_BLOCK_ALIGNMENT, is_huge);
    }
    if (!moved)
        moved = allocate(bytes, TINGE_BLOCK_ALIGNMENT, is_huge, bytes);
    if (moved && is_huge)
        move_huge(moved, start, kept_bytes);
    else if (moved)
        memcpy(moved, start, kept_bytes);
    return announce(moved, bytes);
}

static void *reallocate_stranger(void *start, size_t bytes)
{
    tinge_allocator_start();

    size_t old_bytes = tinge_foreign_bytes(start);
    if (!old_bytes) {
        tinge_misuse_report("realloc", start);
        return refuse();
    }
    void *moved = tinge_allocate(bytes);
    return moved ? memcpy(moved, start, tinge_min(old_bytes, bytes)) : NULL;
}

void *tinge_reallocate(void *start, size_t bytes)
{
    tinge_fixed_block block;

    if (TINGE_UNLIKELY(!tinge_find_allocated(start, &block)))
        return reallocate_stranger(start, bytes);

    size_t usable = tinge_block_bytes(block) - TINGE_END_PADDING_BYTES;
    if (bytes <= usable && bytes + TINGE_BLOCK_ALIGNMENT > usable / 2)
        return announce(start, bytes);
    if (resize_in_place(block, bytes))
        return announce(start, bytes);

    size_t kept_bytes = tinge_min(usable, bytes);
    void *moved;
    if (kept_bytes >= TINGE_MAX_SMALL_BLOCK_BYTES) {
        moved = move_large(start, kept_bytes, bytes);
    } else {
        moved = tinge_allocate(bytes);
        if (moved)
            memcpy(moved, start, kept_bytes);
    }
    if (!moved)
        return bytes <= usable ? start : NULL;
    tinge_deallocate_block(block, start);
    return moved;
}

bool tinge_allocator_trim(void)
{
    tinge_allocator_start();
    tinge_busy_begin();
    tinge_fixed_cache_flush(tinge_malloc_self.cache);
    tinge_fixed_trim();
    bool gave_any = tinge_pages_uncommit(0, 0) != 0;
    tinge_busy_end();
    return gave_any;
}

__attribute__((noinline)) void tinge_stack_scrub(void)
{
    char stale[SCRUBBED_STACK_BYTES];

    explicit_bzero(stale, sizeof stale);
}
