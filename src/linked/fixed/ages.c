#include "linked/fixed/ages.h"

#include "blocks/blocks.h"
#include "blocks/sweep.h"
#include "linked/threads/safepoint.h"
#include "memory/tables.h"

TINGE_OF_HEAP tinge_block_ages tinge_ages_;

static void derive_states(void)
{
    tinge_ages.old = (uint8_t)(tinge_blocks.fresh.both & ~TINGE_YOUNG_FLAGS);
    tinge_ages.judged =
        (uint8_t)(TINGE_BLOCK_MARK_BIT | (TINGE_YOUNG_FLAGS & ~(unsigned)tinge_blocks.fresh.both));
}

bool tinge_ages_init(void)
{
    tinge_blocks.fresh.both |= TINGE_BLOCK_FIRST_FLAG;
    derive_states();
    tinge_ages.young_spans = tinge_heap_table(TINGE_GRANULE_SLICES, false);
    tinge_ages.doomed_spans = tinge_heap_table(TINGE_GRANULE_SLICES, false);
    return tinge_ages.young_spans && tinge_ages.doomed_spans;
}

/* An old sweep leaves the notes, which costs the next young one but one a look at those spans. */
void tinge_ages_doom(tinge_generation_id generation)
{
    uint8_t *swept = tinge_ages.doomed_spans;

    TINGE_ASSERT(tinge_is_paused() && !tinge_sweep_is_under_way(),
                 "STICKY-AGES, FIX-CLOSED: a mark starts in a pause, after the last sweep");
    tinge_ages.doomed_spans = tinge_ages.young_spans;
    tinge_ages.young_spans = swept;
    tinge_blocks.fresh.both ^= TINGE_YOUNG_FLAGS;
    if (generation == TINGE_OLD)
        tinge_blocks_flip();
    derive_states();
}

void tinge_ages_begin_sweep(tinge_generation_id generation)
{
    if (generation == TINGE_OLD)
        tinge_sweep_begin(TINGE_BLOCK_IN_USE);
    else
        tinge_sweep_begin_flagged(tinge_ages.judged & TINGE_YOUNG_FLAGS, tinge_ages.doomed_spans);
}
