/* trigger.h: when the next cycle is due, and how hard to slow a program that outruns one. These are
 * pure functions of the history. */
#ifndef TINGE_UNAIDED_TRIGGER_H
#define TINGE_UNAIDED_TRIGGER_H

#include "base/clock.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A thread tells the scheduler of its allocation this often, and is paced for this much. */
#define TINGE_STEP_BYTES ((size_t)128 << 10)

#define TINGE_LONGEST_PACE_NS (5 * TINGE_MS)

/* The last cycle. All zero before the first. */
typedef struct tinge_last_cycle {
    size_t live_bytes;
    size_t reclaimed_bytes;
    size_t root_bytes;
    uint64_t duration_ns;
} tinge_last_cycle;

/* What a front end wants of the heap until the next cycle. */
typedef struct tinge_heap_wish {
    size_t growth_bytes; /* beyond the live data; SIZE_MAX for no cycle that is not asked for */
    size_t limit_bytes;  /* at which allocation fails */
} tinge_heap_wish;

/* The used bytes at which a cycle is due. `soft_bytes` is a limit that yields to the live data. */
size_t tinge_trigger_bytes(size_t live_bytes, tinge_heap_wish wish, size_t soft_bytes);

/* How long a thread should wait, after a step of allocation, for the cycle that was due at
 * `trigger_bytes`. UINT64_MAX is until it ends. */
uint64_t tinge_pace_ns(size_t used_bytes, size_t trigger_bytes, size_t limit_bytes);

/* The same to keep the heap's peak low: the room is a part of the growth, and no wait is endless.
 */
#define TINGE_FRUGAL_ROOM_DIVISOR 5
uint64_t tinge_frugal_pace_ns(size_t used_bytes, size_t trigger_bytes, size_t growth_bytes);

/* Whether so little was live that the next marking should first be tried in one short pause. */
bool tinge_heap_looks_small(tinge_last_cycle last);

/* Whether a cycle is worth running though none is due. `quiet_cycles` is 0 while the program
 * allocates, and otherwise 1 more than the cycles since it stopped. */
bool tinge_trigger_unasked(tinge_last_cycle last, size_t used_bytes, uint64_t since_ns,
                           unsigned quiet_cycles);

#endif
