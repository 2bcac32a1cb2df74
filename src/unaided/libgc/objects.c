/* objects.c: the everyday calls that make, free, resize and examine an object. */
#include "unaided/libgc/objects.h"

#include "unaided/libgc/allocate.h"
#include "unaided/libgc/debug.h"
#include "unaided/libgc/disclaim.h"
#include "unaided/libgc/leaks.h"
#include "unaided/libgc/lock.h"
#include "unaided/libgc/messages.h"
#include "unaided/libgc/start.h"

#include <string.h>

void *GC_malloc(size_t bytes)
{
    return tinge_gc_allocate(bytes, TINGE_GC_NORMAL);
}

void *GC_malloc_atomic(size_t bytes)
{
    return tinge_gc_allocate(bytes, TINGE_GC_ATOMIC);
}

void *GC_malloc_uncollectable(size_t bytes)
{
    return tinge_gc_allocate_uncollectable(bytes, TINGE_GC_UNCOLLECTABLE);
}

void *GC_malloc_atomic_uncollectable(size_t bytes)
{
    return tinge_gc_allocate_uncollectable(bytes, TINGE_GC_ATOMIC_UNCOLLECTABLE);
}

TINGE_GC_EXPORT void *GC_generic_malloc(size_t bytes, int kind)
{
    return tinge_gc_allocate_any(bytes, tinge_gc_kind_checked(kind, "GC_generic_malloc"));
}

#define SAME_AS(original) TINGE_GC_EXPORT __attribute__((alias(#original)))

SAME_AS(GC_malloc) void *GC_malloc_ignore_off_page(size_t bytes);
SAME_AS(GC_malloc) void *GC_malloc_stubborn(size_t bytes);
SAME_AS(GC_malloc_atomic) void *GC_malloc_atomic_ignore_off_page(size_t bytes);
SAME_AS(GC_generic_malloc) void *GC_generic_malloc_ignore_off_page(size_t bytes, int kind);
SAME_AS(GC_generic_malloc) void *GC_generic_or_special_malloc(size_t bytes, int kind);
SAME_AS(GC_generic_malloc) void *GC_generic_malloc_uncollectable(size_t bytes, int kind);
SAME_AS(GC_generic_malloc) void *GC_malloc_kind(size_t bytes, int kind);
SAME_AS(GC_generic_malloc) void *GC_malloc_kind_global(size_t bytes, int kind);

char *GC_strndup(const char *text, size_t most)
{
    size_t length = strnlen(text, most);
    char *copy = GC_malloc_atomic(length + 1);

    if (copy) {
        memcpy(copy, text, length);
        copy[length] = '\0';
    }
    return copy;
}

char *GC_strdup(const char *text)
{
    return text ? GC_strndup(text, strlen(text)) : NULL;
}

/* BLOCKS-FROZEN does not cover an address that is in no object: its span may end meanwhile, and the
 * record, which stays readable, be put to another use. So nothing that it says is trusted. */
bool tinge_gc_find(const void *address, tinge_block_id *block)
{
    tinge_span *span = tinge_span_at((uintptr_t)address);

    if (!span)
        return false;
    *block = tinge_span_block_at(span, (uintptr_t)address);

    size_t count = __atomic_load_n(&span->block_count, __ATOMIC_RELAXED);
    /* Orders the reads of the record before the second look at the table. */
    atomic_thread_fence(memory_order_acquire);
    return block->index < count && tinge_span_at((uintptr_t)address) == span &&
           tinge_block_use_of(*block) != TINGE_BLOCK_UNUSED &&
           (uintptr_t)address - tinge_block_start(*block) < tinge_block_bytes(*block);
}

/* Finds the block of an address that an allocation returned. */
static bool find_start(const void *start, tinge_block_id *block)
{
    return tinge_gc_find(start, block) &&
           (TINGE_LIKELY(tinge_block_start(*block) == (uintptr_t)start) ||
            tinge_gc_is_debug_object(start, *block) || tinge_gc_is_finalized_object(start, *block));
}

void tinge_gc_each_span(tinge_span_fn *visit, void *context)
{
    tinge_gc_start();
    tinge_gc_lock();
    tinge_busy_begin();
    tinge_blocks_freeze();
    tinge_busy_end();
    tinge_blocks_each_span(tinge_blocks.base, tinge_blocks_end(), visit, context);
    tinge_busy_begin();
    tinge_blocks_thaw();
    tinge_busy_end();
    tinge_gc_unlock();
}

size_t tinge_gc_usable_bytes(tinge_block_id block)
{
    return tinge_block_bytes(block) - tinge_gc_trailer_bytes(block.span->kind);
}

/* A marker may still scan the block, and finds zeroes or the next owner's words. */
static void free_block(tinge_block_id block, void *start)
{
    size_t bytes = tinge_block_bytes(block);

    if (TINGE_UNLIKELY(tinge_block_has_flag(block, TINGE_GC_GUARDED)))
        tinge_gc_debug_unguard(block);
    /* Relaxed: a statistic. */
    if (tinge_gc_is_uncollectable(block.span->kind))
        __atomic_fetch_sub(&GC_non_gc_bytes, bytes, __ATOMIC_RELAXED);
    tinge_gc_own.freed_bytes += bytes;

    tinge_busy_begin();
    tinge_keep_reachable(start);
    if (tinge_gc_prepare_to_free(block))
        tinge_blocks_free(tinge_gc_own.caches[block.span->kind], block);
    tinge_busy_end();
}

void GC_free(void *start)
{
    tinge_block_id block;

    if (find_start(start, &block))
        free_block(block, start);
    else if (start)
        tinge_gc_warn("tinge: GC_free ignored 0x%lx, where no object begins\n", (uintptr_t)start);
}

void *GC_realloc(void *start, size_t bytes)
{
    tinge_block_id block;

    if (!start)
        return GC_malloc(bytes);
    if (!find_start(start, &block))
        tinge_gc_abort("GC_realloc was given %p, where no object begins", start);
    if (!bytes) {
        free_block(block, start);
        return NULL;
    }

    if (tinge_gc_is_debug_object(start, block))
        return GC_debug_realloc_replacement(start, bytes);
    if (tinge_gc_is_finalized_object(start, block))
        tinge_gc_abort("GC_realloc was given %p, an object of GC_finalized_malloc", start);
    if (tinge_block_has_flag(block, TINGE_GC_GUARDED))
        tinge_gc_debug_unguard(block);

    tinge_block_kind kind = block.span->kind;
    size_t old_bytes = tinge_block_bytes(block);
    if (tinge_gc_trailer_bytes(kind))
        tinge_gc_abort("GC_realloc was given %p, an explicitly typed object", start);
    if (bytes <= old_bytes - TINGE_GC_GET(tinge_gc_padding_bytes) &&
        bytes + TINGE_BLOCK_ALIGNMENT > old_bytes / 2) {
        /* It must read as zero if it grows again, and keep nothing alive meanwhile. */
        if (tinge_gc_kind_is_zeroed(kind))
            memset((char *)start + bytes, 0, old_bytes - bytes);
        tinge_gc_leaks_resize(block, bytes);
        return start;
    }

    if (tinge_gc_grow(block, bytes)) {
        tinge_gc_leaks_resize(block, bytes);
        tinge_keep_reachable(start);
        return start;
    }

    void *moved = tinge_gc_allocate_any(bytes, kind);
    if (moved) {
        memcpy(moved, start, tinge_min(bytes, old_bytes));
        free_block(block, start);
    }
    return moved;
}

void *GC_base(void *address)
{
    tinge_block_id block;

    return tinge_gc_find(address, &block) ? (void *)tinge_block_start(block) : NULL;
}

TINGE_GC_EXPORT size_t GC_size(const void *start)
{
    tinge_block_id block;

    return tinge_gc_find(start, &block) ? tinge_gc_usable_bytes(block) : 0;
}

TINGE_GC_EXPORT int GC_get_kind_and_size(const void *start, size_t *bytes)
{
    tinge_block_id block;

    if (!tinge_gc_find(start, &block))
        tinge_gc_abort("GC_get_kind_and_size was given %p, which is in no object", start);
    if (bytes)
        *bytes = tinge_gc_usable_bytes(block);
    return block.span->kind;
}

int GC_is_heap_ptr(const void *address)
{
    return tinge_span_at((uintptr_t)address) != NULL;
}

/* The kernel records every write, so the program need not tell of any. */

TINGE_GC_EXPORT void GC_end_stubborn_change(const void *start)
{
    (void)start;
}

SAME_AS(GC_end_stubborn_change) void GC_change_stubborn(const void *start);
SAME_AS(GC_end_stubborn_change) void GC_debug_change_stubborn(const void *start);
SAME_AS(GC_end_stubborn_change) void GC_debug_end_stubborn_change(const void *start);

TINGE_GC_EXPORT void GC_ptr_store_and_dirty(void *field, const void *value)
{
    *(const void **)field = value;
}

SAME_AS(GC_ptr_store_and_dirty) void GC_debug_ptr_store_and_dirty(void *field, const void *value);

TINGE_GC_EXPORT void GC_noop1(tinge_gc_word value)
{
    tinge_keep_reachable((const void *)value);
}
