#include "unaided/trigger.h"

#include "base/clock.h"
#include "collect/heap_size.h"

#define LEAST_LOOSE_TRIGGER_BYTES (32 * TINGE_MIB)
#define LEAST_GROWTH_BYTES (8 * TINGE_MIB)
#define LEAST_SLACK_BYTES (4 * TINGE_MIB)

/* A cycle is barren if it reclaims less than this share of the heap. */
#define BARREN_DIVISOR 16
#define GROWTH_AFTER_BARREN 3

#define SMALL_MARKING_BYTES (5 * TINGE_MIB)

#define PACE_NS_A_MIB (2 * TINGE_MS)
#define LONGEST_PACE_NS (10 * TINGE_MS)
#define STALL_AT_SLACKS 4

#define UNASKED_FROM_BYTES (16 * TINGE_MIB)
#define UNASKED_PERIOD_NS (6 * TINGE_SECOND)
#define UNASKED_DOUBLINGS 6
#define BUSY_TIME_DIVISOR 50

static size_t live_bytes_of(tinge_cycle_history last)
{
    return last.used_bytes - tinge_min(last.reclaimed_bytes, last.used_bytes);
}

static size_t wanted_bytes(tinge_cycle_history last, tinge_collector_need need)
{
    size_t live = live_bytes_of(last);

    if (need == TINGE_CYCLES_FOR_ALL)
        return live + tinge_max(live / 4 * 3, LEAST_GROWTH_BYTES);

    bool was_barren = last.reclaimed_bytes < last.used_bytes / BARREN_DIVISOR;
    if (need == TINGE_CYCLES_FOR_LEAKS && was_barren)
        return tinge_max(GROWTH_AFTER_BARREN * live, LEAST_LOOSE_TRIGGER_BYTES);
    return tinge_max(tinge_heap_target_bytes(live, 0), LEAST_LOOSE_TRIGGER_BYTES);
}

size_t tinge_trigger_bytes(tinge_cycle_history last, tinge_trigger_limits limits)
{
    size_t live = live_bytes_of(last);
    size_t wanted = wanted_bytes(last, limits.need);

    /* Leave room to allocate during the cycle, but never collect for less than an eighth. */
    size_t limit = live < limits.soft_bytes / 4 * 3 ? limits.soft_bytes : limits.hard_bytes;
    size_t room = limit > live ? (limit - live) / 2 : 0;
    return tinge_min(wanted, live + tinge_max(room, live / 8));
}

bool tinge_heap_looks_small(tinge_cycle_history last)
{
    return last.reclaimed_bytes && live_bytes_of(last) + last.root_bytes <= SMALL_MARKING_BYTES;
}

uint64_t tinge_pace_ns(size_t used_bytes, size_t trigger_bytes, size_t bytes)
{
    size_t slack = tinge_max(trigger_bytes / 4, LEAST_SLACK_BYTES);

    if (used_bytes <= trigger_bytes + slack)
        return 0;

    double slacks = (double)(used_bytes - trigger_bytes) / (double)slack;
    if (slacks >= STALL_AT_SLACKS)
        return UINT64_MAX;

    double wait_ns =
        (slacks * slacks - 1) * (double)PACE_NS_A_MIB * (double)bytes / (double)TINGE_MIB;
    return tinge_min((uint64_t)wait_ns, LONGEST_PACE_NS);
}

bool tinge_trigger_unasked(tinge_cycle_history last, size_t used_bytes, uint64_t since_ns,
                           unsigned quiet_cycles)
{
    size_t live = live_bytes_of(last);

    if (used_bytes < UNASKED_FROM_BYTES)
        return false;
    /* Dropping data takes no allocation, so a quiet program is looked at, ever less often. */
    if (quiet_cycles)
        return since_ns >= UNASKED_PERIOD_NS << tinge_min(quiet_cycles - 1, UNASKED_DOUBLINGS);
    return used_bytes > live + live / 4 + UNASKED_FROM_BYTES &&
           since_ns >= tinge_max(BUSY_TIME_DIVISOR * last.duration_ns, TINGE_SECOND);
}
