/* ages.h: the fixed mode's two generations, which share every span.
 *
 * A young block has one of two flags in its state, and marking it takes that off for good. Each
 * mark start gives new blocks the other flag. A block is *doomed* while the running cycle would
 * sweep it. A young cycle dooms those with the earlier flag, and an old one all there are.
 *
 * STICKY-AGES   Between cycles nothing is doomed, and a block is young just if it was made after
 *               the last mark began. So whatever is made during a cycle stays young through it.
 * STICKY-SPANS  A span is noted before a young block in it is used, with no safepoint in between.
 *               A young sweep looks at no other.
 *
 * All but the count of bytes changes only in the pause that starts a mark (GEN-PAUSE). */
#ifndef TINGE_LINKED_FIXED_AGES_H
#define TINGE_LINKED_FIXED_AGES_H

#include "blocks/block.h"
#include "linked/objects/generation.h"

#define TINGE_YOUNG_FLAGS (3 * TINGE_BLOCK_FIRST_FLAG)

/* On a doomed block that the card scan has given to the marker. Marking takes it off. */
#define TINGE_QUEUED_FLAG (4 * TINGE_BLOCK_FIRST_FLAG)

typedef struct tinge_block_ages {
    _Alignas(TINGE_CACHE_LINE_BYTES) uint8_t old; /* the state that marking gives */
    uint8_t judged;                               /* a doomed state differs from it in these bits */
    /* By a span's first slice: whether it has blocks with the present flag, and the earlier one. */
    uint8_t *young_spans, *doomed_spans;
    _Atomic size_t old_bytes; /* as of the last sweep; relaxed, since it only counts */
} tinge_block_ages;

extern __attribute__((visibility("hidden"))) tinge_block_ages tinge_ages_;
#define tinge_ages TINGE_IN_HEAP(tinge_ages_)

bool tinge_ages_init(void);

/* In the pause that starts the generation's mark. */
void tinge_ages_doom(tinge_generation_id generation);

/* Once its marks are final. */
void tinge_ages_begin_sweep(tinge_generation_id generation);

/* For a block that is in use. */
TINGE_ALWAYS_INLINE bool tinge_state_is_doomed(tinge_block_state state)
{
    return ((state.both ^ tinge_ages.old) & tinge_ages.judged) != 0;
}

TINGE_ALWAYS_INLINE bool tinge_block_is_doomed(tinge_block_id block)
{
    return tinge_state_is_doomed(tinge_block_read(block));
}

static inline bool tinge_block_is_young(tinge_block_id block)
{
    return tinge_block_has_flag(block, TINGE_YOUNG_FLAGS);
}

/* Makes a doomed block old. Of threads that race, one is told that it did. */
static inline bool tinge_block_claim(tinge_block_id block)
{
    tinge_block_state seen = tinge_block_read(block);

    while (tinge_state_is_doomed(seen))
        if (tinge_block_exchange(block, &seen, tinge_ages.old))
            return true;
    return false;
}

/* STICKY-SPANS. Relaxed: a pause comes before the sweep. */
static inline void tinge_ages_note_span(const tinge_span *span)
{
    __atomic_store_n(
        &tinge_ages.young_spans[(span->start - tinge_blocks.base) >> TINGE_SLICE_SHIFT], 1,
        __ATOMIC_RELAXED);
}

#endif
