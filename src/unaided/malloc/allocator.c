#include "unaided/malloc/allocator.h"

#include "memory/granules.h"
#include "os/memory.h"
#include "settings/settings.h"
#include "telemetry/counters.h"
#include "unaided/malloc/advice.h"
#include "unaided/malloc/cycles.h"
#include "unaided/malloc/fork.h"
#include "unaided/malloc/lent.h"
#include "unaided/malloc/misuse.h"
#include "unaided/origins/labels.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

/* Free granules are kept for reuse up to this much, or as much as is in use. */
#define KEPT_FREE_BYTES (32 * TINGE_MIB)

/* A block this big is moved a part at a time, so that it is never resident twice. */
#define HUGE_BLOCK_BYTES (32 * TINGE_MIB)
#define MOVE_STEP_BYTES (256 * TINGE_KIB)

static tinge_block_cache no_cache;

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

void tinge_allocator_keep_new(int change)
{
    tinge_malloc_self.keeps_new += change;
    close_allowance();
}

static void drop_cache(void)
{
    tinge_block_cache *cache = tinge_malloc_self.cache;

    tinge_busy_begin();
    tinge_malloc_self.cache = &no_cache;
    if (cache != &no_cache)
        tinge_block_cache_destroy(cache);
    tinge_busy_end();
}

static void end_thread(void *unused)
{
    (void)unused;
    tinge_malloc_self.has_ended = true;
    close_allowance();
    /* Busy, so that an ending thread only counts, and starts no cycle. */
    tinge_busy_begin();
    tinge_cycles_report(tinge_malloc_self.unreported_bytes);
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
        tinge_fork_hook();
    errno = saved_errno;
}

/* False if there is no memory for one. */
static bool ensure_cache(void)
{
    if (TINGE_LIKELY(tinge_malloc_self.cache != &no_cache))
        return true;

    tinge_busy_begin();
    tinge_block_cache *cache = tinge_block_cache_create(0, false);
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
    size_t step = tinge_scheduler_step_bytes();

    close_allowance();
    /* A thread's first allocation reports, since many short threads may never fill a step. */
    if (self->unreported_bytes >= step || self->cache == &no_cache) {
        size_t bytes = self->unreported_bytes;
        self->unreported_bytes = 0;
        tinge_cycles_report(bytes);
        close_allowance();
    }
    if (!tinge_policy.observes && !self->has_ended && self->keeps_new <= 0)
        self->granted = self->allowance = (ptrdiff_t)step;
}

static void *take_block(size_t padded, size_t alignment, bool zeroed)
{
    if (!ensure_cache())
        return NULL;

    tinge_block_cache *cache = tinge_malloc_self.cache;
    /* Zeroing a large block costs more than the little that its stale pointers can keep. */
    cache->zeroes = padded <= TINGE_MAX_SMALL_BLOCK_BYTES &&
                    atomic_load_explicit(&tinge_policy.scrubs, memory_order_relaxed);
    tinge_busy_begin();
    void *start = zeroed || tinge_policy.observes
                      ? tinge_blocks_alloc_zeroed(cache, padded, alignment)
                      : tinge_blocks_alloc(cache, padded, alignment);
    tinge_busy_end();
    return start;
}

static void *take_block_from_full_heap(size_t padded, size_t alignment, bool zeroed)
{
    tinge_room_search search = { .bytes = padded };
    void *start = NULL;

    while (!start) {
        tinge_busy_begin();
        tinge_block_cache_flush(tinge_malloc_self.cache);
        tinge_busy_end();
        if (!tinge_cycles_make_room(&search))
            break;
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

/* LABEL-HELD  The thread holds a new block's address until its label is right. So a cycle that
 * reads the label of the block's last life finds the block through the thread's stack. */
static void *announce(void *start, size_t bytes, tinge_allocator caller)
{
    tinge_block_id block;

    if (TINGE_UNLIKELY(tinge_malloc_self.keeps_new > 0))
        tinge_lend_for_good(start);
    if (TINGE_UNLIKELY(tinge_policy.labels) && tinge_find_allocated(start, &block)) {
        tinge_label(block, tinge_stack_here(caller), bytes);
        if (tinge_policy.watcher)
            tinge_policy.watcher->allocated();
    }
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

void *tinge_allocate_slowly(size_t bytes, size_t alignment, tinge_allocator caller)
{
    bool was_tried = bytes < TINGE_MAX_SMALL_BLOCK_BYTES && alignment <= TINGE_BLOCK_ALIGNMENT;
    void *start = allocate(bytes, alignment, caller == TINGE_BY_CALLOC, was_tried ? 0 : bytes);

    return announce(start, bytes, caller);
}

static void give_back_surplus(void)
{
    size_t used = tinge_granules_used_bytes();

    if (tinge_granules_committed_bytes() > used + tinge_max(used, KEPT_FREE_BYTES))
        tinge_granules_uncommit(used + tinge_max(used, KEPT_FREE_BYTES) / 2, 0);
}

void tinge_deallocate_slowly(void *start)
{
    tinge_block_id block;

    if (!tinge_find_allocated(start, &block)) {
        tinge_allocator_start();
        tinge_misuse_report("free", start);
        return;
    }
    if (tinge_block_has_flag(block, TINGE_BLOCK_ADVISED))
        tinge_advice_undo(block);
    if (tinge_policy_retires()) {
        tinge_retire(block, start);
        return;
    }

    bool has_cache = !tinge_malloc_self.has_ended && ensure_cache();
    tinge_busy_begin();
    tinge_keep_reachable(start);
    tinge_blocks_free(has_cache ? tinge_malloc_self.cache : NULL, block);
    give_back_surplus();
    tinge_busy_end();
}

size_t tinge_usable_bytes(void *start)
{
    tinge_block_id block;

    if (tinge_find_allocated(start, &block))
        return tinge_block_bytes(block) - TINGE_END_PADDING_BYTES;
    return start ? tinge_foreign_bytes(start) : 0;
}

/* What a shrinking block gives up is reused at once, so under retiring policies it moves instead.
 */
static bool resize_in_place(tinge_block_id block, size_t bytes)
{
    size_t old_bytes = tinge_block_bytes(block);

    if (block.span->size_class != TINGE_LARGE_CLASS || bytes < TINGE_MAX_SMALL_BLOCK_BYTES ||
        bytes >= tinge_config.max_heap_bytes || (bytes < old_bytes && tinge_policy_retires()))
        return false;

    tinge_busy_begin();
    bool resized =
        tinge_blocks_resize(block, bytes + TINGE_END_PADDING_BYTES, tinge_policy.observes);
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
static void *allocate_successor(size_t kept_bytes, size_t bytes, tinge_allocator caller)
{
    bool is_huge = kept_bytes >= HUGE_BLOCK_BYTES;
    size_t ample = kept_bytes + kept_bytes / 4;
    void *start = NULL;

    if (kept_bytes < TINGE_MAX_SMALL_BLOCK_BYTES)
        return tinge_allocate(bytes, caller);
    if (kept_bytes < bytes && bytes < ample) {
        count_bytes(bytes);
        start = take_block(ample, TINGE_BLOCK_ALIGNMENT, is_huge);
    }
    if (!start)
        start = allocate(bytes, TINGE_BLOCK_ALIGNMENT, is_huge, bytes);
    return announce(start, bytes, caller);
}

static void *reallocate_stranger(void *start, size_t bytes, tinge_allocator caller)
{
    tinge_allocator_start();

    size_t old_bytes = tinge_foreign_bytes(start);
    if (!old_bytes) {
        tinge_misuse_report("realloc", start);
        return refuse();
    }
    void *moved = tinge_allocate(bytes, caller);
    return moved ? memcpy(moved, start, tinge_min(old_bytes, bytes)) : NULL;
}

/* A cycle that is under way may have read the old label. It would take a block that is no longer
 * one of those chosen for collection, if the program hid its address. */
static bool may_relabel(tinge_block_id block, tinge_allocator caller)
{
    return !tinge_config.collect_only_path ||
           !tinge_stack_matches(tinge_label_stack(block), TINGE_RULES_COLLECT_ONLY) ||
           tinge_stack_matches(tinge_stack_here(caller), TINGE_RULES_COLLECT_ONLY);
}

static bool resize(tinge_block_id block, size_t bytes)
{
    size_t usable = tinge_block_bytes(block) - TINGE_END_PADDING_BYTES;

    return (bytes <= usable && bytes + TINGE_BLOCK_ALIGNMENT > usable / 2) ||
           resize_in_place(block, bytes);
}

/* Pointers in the tail that is dropped would hide leaks. */
static bool resize_labelled(tinge_block_id block, size_t bytes, tinge_allocator caller)
{
    size_t old_bytes = tinge_label_requested_bytes(block);

    if (!may_relabel(block, caller) || !resize(block, bytes))
        return false;
    old_bytes = tinge_min(old_bytes, tinge_block_bytes(block));
    if (bytes < old_bytes)
        tinge_slices_discard(tinge_block_start(block) + bytes, old_bytes - bytes);
    return true;
}

void *tinge_reallocate(void *start, size_t bytes, tinge_allocator caller)
{
    tinge_block_id block;

    if (TINGE_UNLIKELY(!tinge_find_allocated(start, &block)))
        return reallocate_stranger(start, bytes, caller);

    /* Advice would stay on the pages that a shrinking block gives up. */
    bool is_advised = tinge_block_has_flag(block, TINGE_BLOCK_ADVISED);
    if (!is_advised &&
        (tinge_policy.labels ? resize_labelled(block, bytes, caller) : resize(block, bytes)))
        return announce(start, bytes, caller);

    size_t kept_bytes = tinge_min(tinge_block_bytes(block) - TINGE_END_PADDING_BYTES, bytes);
    void *moved = allocate_successor(kept_bytes, bytes, caller);
    if (!moved)
        return kept_bytes == bytes ? start : NULL;
    if (is_advised)
        tinge_advice_undo(block);
    if (kept_bytes >= HUGE_BLOCK_BYTES)
        move_huge(moved, start, kept_bytes);
    else
        memcpy(moved, start, kept_bytes);
    tinge_deallocate(start);
    return moved;
}

bool tinge_allocator_trim(void)
{
    tinge_allocator_start();
    tinge_busy_begin();
    tinge_block_cache_flush(tinge_malloc_self.cache);
    tinge_blocks_trim();
    bool gave_any = tinge_granules_uncommit(0, 0) != 0;
    tinge_busy_end();
    return gave_any;
}
