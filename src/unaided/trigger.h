/* trigger.h: when a preloaded program's next cycle is due, and how hard to slow a program that
 * outruns one. These are pure functions of the history. */
#ifndef TINGE_UNAIDED_TRIGGER_H
#define TINGE_UNAIDED_TRIGGER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What cycles are for, which says how to weigh their time against memory. */
typedef enum tinge_collector_need {
    TINGE_CYCLES_NEVER,     /* but for those that are asked for or forced */
    TINGE_CYCLES_FOR_LEAKS, /* most blocks are freed by hand, and a cycle may well find nothing */
    TINGE_CYCLES_FOR_FREED, /* to clear freed blocks for reuse, as seldom as will do */
    TINGE_CYCLES_FOR_ALL    /* they alone bound the heap, and keep it tight */
} tinge_collector_need;

/* The last cycle. All zero before the first. */
typedef struct tinge_cycle_history {
    size_t used_bytes; /* when its marking began */
    size_t reclaimed_bytes;
    uint64_t duration_ns;
    size_t root_bytes;
} tinge_cycle_history;

typedef struct tinge_trigger_limits {
    size_t soft_bytes, hard_bytes;
    tinge_collector_need need;
} tinge_trigger_limits;

/* The used bytes at which a cycle is due. */
size_t tinge_trigger_bytes(tinge_cycle_history last, tinge_trigger_limits limits);

/* Whether so little was live that the next marking should first be tried in one short pause. */
bool tinge_heap_looks_small(tinge_cycle_history last);

/* How long a thread that has just allocated `bytes` should wait for the cycle that was due at
 * `trigger_bytes`. UINT64_MAX is until it ends. */
uint64_t tinge_pace_ns(size_t used_bytes, size_t trigger_bytes, size_t bytes);

/* Whether a cycle is worth running though none is due. `quiet_cycles` is 0 while the program
 * allocates, and otherwise 1 more than the cycles since it stopped. */
bool tinge_trigger_unasked(tinge_cycle_history last, size_t used_bytes, uint64_t since_ns,
                           unsigned quiet_cycles);

#endif
