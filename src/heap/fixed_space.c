#include "heap/fixed_space.h"

#include "heap/fixed_eights.h"
#include "heap/page_alloc.h"
#include "os/memory.h"

bool tinge_fixed_init(bool tagged)
{
    tinge_size_classes_init();
    return tinge_slices_init() && tinge_arenas_init(tagged);
}

size_t tinge_fixed_used_bytes(void)
{
    size_t bytes = 0;

    /* Relaxed: an estimate. */
    for (unsigned i = 0; i < tinge_arena_count(); i++)
        bytes += __atomic_load_n(&tinge_arenas[i].used_bytes, __ATOMIC_RELAXED);
    return bytes;
}

size_t tinge_fixed_span_bytes(void)
{
    size_t bytes = 0;

    /* Relaxed: an estimate. */
    for (unsigned i = 0; i < tinge_arena_count(); i++)
        bytes += __atomic_load_n(&tinge_arenas[i].span_bytes, __ATOMIC_RELAXED);
    return bytes;
}

uintptr_t tinge_fixed_end(void)
{
    return tinge_fixed.base + tinge_pages_high_water().bytes;
}

void tinge_fixed_hold(void)
{
    tinge_arenas_hold(1);
}

void tinge_fixed_release(void)
{
    tinge_arenas_hold(-1);
}

void tinge_fixed_flip(void)
{
    tinge_fixed.fresh.both ^= TINGE_BLOCK_MARK_BIT;
}

void tinge_fixed_each_span(uintptr_t start, uintptr_t end, tinge_span_fn *visit, void *context)
{
    TINGE_ASSERT(tinge_arenas_are_held(), "FIXED-HELD: a walk needs the spans to stay");
    for (uintptr_t at = tinge_round_up(start, TINGE_SLICE_BYTES); at < end;
         at += TINGE_SLICE_BYTES) {
        tinge_span *span = tinge_span_at(at);
        if (span && span->start == at)
            visit(span, context);
    }
}

typedef struct block_visitor {
    tinge_block_fn *visit;
    void *context;
} block_visitor;

static void visit_blocks(tinge_span *span, void *context)
{
    const block_visitor *visitor = context;

    for (tinge_fixed_block block = { span, 0 }; block.index < span->block_count; block.index++)
        if (tinge_block_use_of(block) != TINGE_BLOCK_UNUSED)
            visitor->visit(block, visitor->context);
}

void tinge_fixed_each_block(uintptr_t start, uintptr_t end, tinge_block_fn *visit, void *context)
{
    tinge_fixed_each_span(start, end, visit_blocks, &(block_visitor){ visit, context });
}

void tinge_fixed_unmark(tinge_span *span, unsigned uses)
{
    for (size_t i = 0; i < span->block_count; i += 8) {
        tinge_eight_states *eight = tinge_eight_at(span, i);
        /* Relaxed, as every access to a state is. */
        uint64_t seen = __atomic_load_n(eight, __ATOMIC_RELAXED);
        uint64_t marked;

        do {
            marked =
                tinge_eight_with_use(seen, uses) & ~tinge_eight_unmarked(seen, tinge_fixed.fresh);
        } while (marked &&
                 !__atomic_compare_exchange_n(eight, &seen, seen ^ marked * TINGE_BLOCK_MARK_BIT,
                                              true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    }
}

static void trim(tinge_trim_scope scope)
{
    size_t slices = tinge_pages_high_water().bytes >> TINGE_SLICE_SHIFT;

    for (size_t slice = 0; slice < slices; slice++) {
        tinge_span *span = tinge_arena_lock_span(slice);
        if (!span)
            continue;
        if (scope == TINGE_TRIM_ALL || span->unwanted)
            tinge_arena_trim(span);
        span->unwanted = span->available_count != 0;
        tinge_arena_unlock_span(span);
    }
    tinge_slices_trim(scope);
}

void tinge_fixed_trim(void)
{
    trim(TINGE_TRIM_ALL);
}

void tinge_fixed_trim_unwanted(void)
{
    trim(TINGE_TRIM_UNWANTED);
}

void tinge_fixed_before_fork(void)
{
    tinge_fixed_caches_lock();
    tinge_arenas_lock();
    tinge_slices_lock();
    tinge_pages_before_fork();
}

void tinge_fixed_after_fork(bool in_child)
{
    tinge_pages_after_fork(in_child);
    tinge_slices_unlock();
    tinge_arenas_unlock(in_child);
    tinge_fixed_caches_unlock();
}
