/* eights.h: eight blocks' states in one word, for the passes over a whole span.
 *
 * A span's states are padded to whole eights with unused ones. A set of the eight is a word with
 * the low bit of each member's byte set. */
#ifndef TINGE_BLOCKS_EIGHTS_H
#define TINGE_BLOCKS_EIGHTS_H

#include "blocks/block.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the first state is the low byte");

#define TINGE_ALL_EIGHT UINT64_C(0x0101010101010101)

typedef uint64_t __attribute__((may_alias)) tinge_eight_states;

/* Cast in place, the pointer looks misaligned to clang, which then calls libatomic. */
static inline tinge_eight_states *tinge_eight_at(const tinge_span *span, size_t first)
{
    return (tinge_eight_states *)&span->states[first];
}

static inline uint64_t tinge_eight_with_use(uint64_t states, unsigned uses)
{
    uint64_t matches = states & uses * TINGE_ALL_EIGHT;

    return (matches | matches >> 1) & TINGE_ALL_EIGHT;
}

/* Those that have any of `bits`, which the top bit is not among. */
static inline uint64_t tinge_eight_with_any(uint64_t states, unsigned bits)
{
    return ((states & bits * TINGE_ALL_EIGHT) + 0x7f * TINGE_ALL_EIGHT) >> 7 & TINGE_ALL_EIGHT;
}

static inline uint64_t tinge_eight_unmarked(uint64_t states, tinge_block_state fresh)
{
    return (states ^ fresh.both * TINGE_ALL_EIGHT) / TINGE_BLOCK_MARK_BIT & TINGE_ALL_EIGHT;
}

/* The set as bits 0 to 7. */
static inline uint64_t tinge_eight_gather(uint64_t set)
{
    return set * UINT64_C(0x0102040810204080) >> 56;
}

/* The members of a sum of sets, which has under 256. */
static inline size_t tinge_eight_count(uint64_t sum)
{
    return sum * TINGE_ALL_EIGHT >> 56;
}

#endif
