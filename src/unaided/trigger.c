#include "unaided/trigger.h"

#include "base/clock.h"
#include "os/memory.h"

#define SMALL_MARKING_BYTES (5 * TINGE_MIB)

/* A cycle has room for a third as much again to be allocated, and slows threads from half way. */
#define ROOM_DIVISOR 3
#define LEAST_ROOM_BYTES (4 * TINGE_MIB)
#define PACE_NS (200 * TINGE_US)
#define STALL_AT_ROOMS 3

#define UNASKED_FROM_BYTES (16 * TINGE_MIB)
#define UNASKED_PERIOD_NS (6 * TINGE_SECOND)
#define UNASKED_DOUBLINGS 6
#define BUSY_TIME_DIVISOR 50

size_t tinge_trigger_bytes(size_t live_bytes, tinge_heap_wish wish, size_t soft_bytes)
{
    size_t limit = wish.limit_bytes;

    if (wish.growth_bytes == SIZE_MAX)
        return SIZE_MAX;
    if (live_bytes < soft_bytes / 4 * 3)
        limit = tinge_min(limit, soft_bytes);

    /* Leave room to allocate during the cycle, but never collect for less than an eighth. */
    size_t room = limit > live_bytes ? (limit - live_bytes) / 3 * 2 : 0;
    return live_bytes + tinge_min(wish.growth_bytes, tinge_max(room, live_bytes / 8));
}

/* The wait grows steeply towards the end of the room, so it comes to hold any number of threads to
 * the collector's speed. All that they allocate meanwhile outlives the cycle. */
static uint64_t wait_ns_for(double spent)
{
    if (spent >= 1)
        return TINGE_LONGEST_PACE_NS;
    if (spent <= 0.5)
        return 0;
    return tinge_min((uint64_t)((double)PACE_NS * (2 * spent - 1) / (1 - spent)),
                     TINGE_LONGEST_PACE_NS);
}

static double rooms_spent(size_t used_bytes, size_t trigger_bytes, size_t room_bytes)
{
    return ((double)used_bytes - (double)trigger_bytes) / (double)(room_bytes + 1);
}

uint64_t tinge_pace_ns(size_t used_bytes, size_t trigger_bytes, size_t limit_bytes)
{
    size_t left_bytes = limit_bytes - tinge_min(trigger_bytes, limit_bytes);
    size_t room_bytes =
        tinge_min(tinge_max(trigger_bytes / ROOM_DIVISOR, LEAST_ROOM_BYTES), left_bytes / 2);
    double spent = rooms_spent(used_bytes, trigger_bytes, room_bytes);

    return spent >= STALL_AT_ROOMS ? UINT64_MAX : wait_ns_for(spent);
}

uint64_t tinge_frugal_pace_ns(size_t used_bytes, size_t trigger_bytes, size_t growth_bytes)
{
    size_t room_bytes = tinge_max(growth_bytes / TINGE_FRUGAL_ROOM_DIVISOR, LEAST_ROOM_BYTES);

    return wait_ns_for(rooms_spent(used_bytes, trigger_bytes, room_bytes));
}

bool tinge_heap_looks_small(tinge_last_cycle last)
{
    return last.reclaimed_bytes && last.live_bytes + last.root_bytes <= SMALL_MARKING_BYTES;
}

bool tinge_trigger_unasked(tinge_last_cycle last, size_t used_bytes, uint64_t since_ns,
                           unsigned quiet_cycles)
{
    size_t live = last.live_bytes;

    if (used_bytes < UNASKED_FROM_BYTES)
        return false;
    /* Dropping data takes no allocation, so a quiet program is looked at, ever less often. */
    if (quiet_cycles)
        return since_ns >= UNASKED_PERIOD_NS << tinge_min(quiet_cycles - 1, UNASKED_DOUBLINGS);
    return used_bytes > live + live / 4 + UNASKED_FROM_BYTES &&
           since_ns >= tinge_max(BUSY_TIME_DIVISOR * last.duration_ns, TINGE_SECOND);
}
