/* poll_code.h for AArch64: the machine code of a poll.
 *
 *     ldr  scratch, [thread, #latch]
 *     tbnz scratch, #0, slow */
#ifndef TINGE_POLL_CODE_H
#define TINGE_POLL_CODE_H

#include <string.h>
#include <tingegc/thread.h>

#define TINGE_POLL_BYTES 8

/* The branch is the second instruction, and holds a signed count of instructions in 14 bits. */
#define TINGE_POLL_BRANCH_AT 4
#define TINGE_POLL_BRANCH_MASK 0x3fffU

_Static_assert(TINGE_LATCH_TRIGGERED == 1 && !((TINGE_LATCH_ENABLED | TINGE_LATCH_DISABLED) & 1),
               "only a triggered latch has bit 0");

static inline bool tinge_poll_registers_suit(unsigned thread, unsigned scratch)
{
    return thread < 31 && scratch < 31 && thread != scratch;
}

static inline bool tinge_poll_reaches(ptrdiff_t slow_offset)
{
    return slow_offset % 4 == 0 && slow_offset >= TINGE_POLL_BRANCH_AT - 32768 &&
           slow_offset < TINGE_POLL_BRANCH_AT + 32768;
}

static inline void tinge_poll_encode(uint8_t *code, unsigned thread, unsigned scratch,
                                     ptrdiff_t slow_offset)
{
    uint32_t latch_words = offsetof(tinge_thread, latch_) / sizeof(uint32_t);
    uint32_t steps = (uint32_t)((slow_offset - TINGE_POLL_BRANCH_AT) / 4) & TINGE_POLL_BRANCH_MASK;
    uint32_t words[] = { 0xb9400000 | latch_words << 10 | thread << 5 | scratch,
                         0x37000000 | steps << 5 | scratch };

    memcpy(code, words, sizeof words);
}

/* `code` has TINGE_POLL_BYTES. */
static inline bool tinge_poll_matches(const uint8_t *code)
{
    uint32_t words[2];
    uint8_t expected[TINGE_POLL_BYTES];

    memcpy(words, code, sizeof words);
    unsigned thread = words[0] >> 5 & 31;
    unsigned scratch = words[0] & 31;

    words[1] &= ~(TINGE_POLL_BRANCH_MASK << 5);
    tinge_poll_encode(expected, thread, scratch, TINGE_POLL_BRANCH_AT);
    return tinge_poll_registers_suit(thread, scratch) && memcmp(words, expected, sizeof words) == 0;
}

#endif
