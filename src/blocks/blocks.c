#include "blocks/blocks.h"

#include "blocks/eights.h"
#include "memory/granules.h"
#include "os/memory.h"

bool tinge_blocks_init(bool tagged)
{
    tinge_size_classes_init();
    return tinge_slices_init() && tinge_arenas_init(tagged);
}

size_t tinge_blocks_used_bytes(void)
{
    size_t bytes = 0;

    /* Relaxed: an estimate. */
    for (unsigned i = 0; i < tinge_arena_count(); i++)
        bytes += __atomic_load_n(&tinge_arenas[i].used_bytes, __ATOMIC_RELAXED);
    return bytes;
}

size_t tinge_blocks_span_bytes(void)
{
    size_t bytes = 0;

    /* Relaxed: an estimate. */
    for (unsigned i = 0; i < tinge_arena_count(); i++)
        bytes += __atomic_load_n(&tinge_arenas[i].span_bytes, __ATOMIC_RELAXED);
    return bytes;
}

uintptr_t tinge_blocks_end(void)
{
    return tinge_blocks.base + tinge_granules_high_water().bytes;
}

void tinge_blocks_freeze(void)
{
    tinge_arenas_freeze(1);
}

void tinge_blocks_thaw(void)
{
    tinge_arenas_freeze(-1);
}

void tinge_blocks_flip(void)
{
    tinge_blocks.fresh.both ^= TINGE_BLOCK_MARK_BIT;
}

void tinge_blocks_each_span(uintptr_t start, uintptr_t end, tinge_span_fn *visit, void *context)
{
    TINGE_ASSERT(tinge_arenas_are_frozen(), "BLOCKS-FROZEN: a walk needs the spans to stay");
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

    for (tinge_block_id block = { span, 0 }; block.index < span->block_count; block.index++)
        if (tinge_block_use_of(block) != TINGE_BLOCK_UNUSED)
            visitor->visit(block, visitor->context);
}

void tinge_blocks_each(uintptr_t start, uintptr_t end, tinge_block_fn *visit, void *context)
{
    tinge_blocks_each_span(start, end, visit_blocks, &(block_visitor){ visit, context });
}

void tinge_blocks_unmark(tinge_span *span, unsigned uses)
{
    for (size_t i = 0; i < span->block_count; i += 8) {
        tinge_eight_states *eight = tinge_eight_at(span, i);
        /* Relaxed, as every access to a state is. */
        uint64_t seen = __atomic_load_n(eight, __ATOMIC_RELAXED);
        uint64_t marked;

        do {
            marked =
                tinge_eight_with_use(seen, uses) & ~tinge_eight_unmarked(seen, tinge_blocks.fresh);
        } while (marked &&
                 !__atomic_compare_exchange_n(eight, &seen, seen ^ marked * TINGE_BLOCK_MARK_BIT,
                                              true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    }
}

static void trim_spans(size_t granule, tinge_trim_scope scope)
{
    for (size_t i = 0; i < TINGE_GRANULE_SLICES; i++) {
        tinge_span *span = tinge_arena_lock_span(granule * TINGE_GRANULE_SLICES + i);

        if (!span)
            continue;
        if (scope == TINGE_TRIM_ALL || span->unwanted)
            tinge_arena_trim(span);
        span->unwanted = span->available_count != 0;
        tinge_arena_unlock_span(span);
    }
}

/* A granule's spans come before its slices, since one that ends leaves those free, here and further
 * on. */
tinge_outcome tinge_blocks_trim_some(tinge_trim_scope scope, _Atomic size_t *done,
                                     const tinge_step *step)
{
    while (*done / 2 < tinge_granules_high_water().bytes >> TINGE_GRANULE_SHIFT) {
        size_t granule = *done / 2;

        if ((*done)++ % 2)
            tinge_slices_trim(granule, scope);
        else
            trim_spans(granule, scope);
        if (tinge_step_is_over(step))
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}

void tinge_blocks_trim(void)
{
    _Atomic size_t done = 0;

    tinge_blocks_trim_some(TINGE_TRIM_ALL, &done, &TINGE_ENDLESS_STEP);
}

void tinge_blocks_before_fork(void)
{
    tinge_block_caches_lock();
    tinge_arenas_lock();
    tinge_slices_lock();
    tinge_granules_before_fork();
}

void tinge_blocks_after_fork(bool in_child)
{
    tinge_granules_after_fork(in_child);
    tinge_slices_unlock();
    tinge_arenas_unlock(in_child);
    tinge_block_caches_unlock();
}
