#include "blocks/verify.h"

#include "blocks/blocks.h"

static void verify_span(tinge_span *span, void *unused)
{
    size_t available = 0;

    (void)unused;
    for (size_t offset = 0; offset < span->bytes; offset += TINGE_SLICE_BYTES)
        TINGE_CHECK(tinge_span_at(span->start + offset) == span,
                    "verify: the span at %p has lost a slice", (void *)span->start);
    for (tinge_block_id block = { span, 0 }; block.index < span->block_count; block.index++) {
        bool is_available = span->available[block.index / 64] >> block.index % 64 & 1;
        unsigned use = tinge_block_use_of(block);

        TINGE_CHECK(use <= TINGE_BLOCK_RETIRED && !(is_available && use != TINGE_BLOCK_UNUSED),
                    "verify: the block at %p is both free and in use",
                    (void *)tinge_block_start(block));
        available += is_available;
    }
    TINGE_CHECK(available == span->available_count,
                "verify: the span at %p has %zu free blocks but counts %u", (void *)span->start,
                available, span->available_count);
}

void tinge_blocks_verify_spans(void)
{
    for (size_t slice = 0; slice < (tinge_blocks_end() - tinge_blocks.base) >> TINGE_SLICE_SHIFT;
         slice++) {
        tinge_span *span = tinge_arena_lock_span(slice);
        if (span) {
            verify_span(span, NULL);
            tinge_arena_unlock_span(span);
        }
    }
}
