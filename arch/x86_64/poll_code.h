/* poll_code.h for x86-64: the machine code of a poll.
 *
 *     cmp dword [thread + latch], TINGE_LATCH_TRIGGERED
 *     je  slow
 *
 * The REX prefix and the SIB byte are always there, so that every register gives one length. */
#ifndef TINGE_POLL_CODE_H
#define TINGE_POLL_CODE_H

#include <string.h>
#include <tingegc/thread.h>

#define TINGE_POLL_BYTES 12

/* Everything but the branch's displacement. */
#define TINGE_POLL_OPCODE_BYTES 8

_Static_assert(offsetof(tinge_thread, latch_) < 128, "the latch is within a one-byte displacement");

static inline bool tinge_poll_registers_suit(unsigned thread, unsigned scratch)
{
    const unsigned stack_pointer = 4;

    (void)scratch;
    return thread < 16 && thread != stack_pointer;
}

static inline bool tinge_poll_reaches(ptrdiff_t slow_offset)
{
    return slow_offset >= (ptrdiff_t)INT32_MIN + TINGE_POLL_BYTES &&
           slow_offset <= (ptrdiff_t)INT32_MAX + TINGE_POLL_BYTES;
}

static inline void tinge_poll_encode(uint8_t *code, unsigned thread, unsigned scratch,
                                     ptrdiff_t slow_offset)
{
    const uint8_t rex = (uint8_t)(0x40 | thread >> 3);
    const uint8_t sib = (uint8_t)(0x20 | (thread & 7));
    const uint8_t opcodes[TINGE_POLL_OPCODE_BYTES] = {
        rex, 0x83, 0x7c, sib, offsetof(tinge_thread, latch_), TINGE_LATCH_TRIGGERED, 0x0f, 0x84
    };
    int32_t displacement = (int32_t)(slow_offset - TINGE_POLL_BYTES);

    (void)scratch;
    memcpy(code, opcodes, sizeof opcodes);
    memcpy(code + sizeof opcodes, &displacement, sizeof displacement);
}

/* `code` has TINGE_POLL_BYTES. */
static inline bool tinge_poll_matches(const uint8_t *code)
{
    unsigned thread = (code[0] & 1U) << 3 | (code[3] & 7U);
    uint8_t expected[TINGE_POLL_BYTES];

    tinge_poll_encode(expected, thread, 0, 0);
    return tinge_poll_registers_suit(thread, 0) &&
           memcmp(code, expected, TINGE_POLL_OPCODE_BYTES) == 0;
}

#endif
