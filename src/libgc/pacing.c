#include "libgc/pacing.h"

#include "base/clock.h"
#include "libgc/tunables.h"
#include "os/memory.h"
#include "os/settings.h"

#define LEAST_GROWTH_BYTES (4 * TINGE_MIB)

/* A cycle has room for a third as much again to be allocated, and slows threads from half way. */
#define ROOM_DIVISOR 3
#define PACE_NS (200 * TINGE_US)
#define LONGEST_PACE_NS (5 * TINGE_MS)
#define STALL_AT_ROOMS 3

static size_t wanted_growth_bytes(size_t live_bytes, size_t root_bytes)
{
    size_t bytes =
        (2 * live_bytes + root_bytes) / tinge_max(TINGE_GC_GET(GC_free_space_divisor), 1);
    size_t least_heap_bytes = tinge_max(TINGE_GC_GET(tinge_gc_tuning.least_bytes), live_bytes);

    bytes = tinge_max(bytes, TINGE_GC_GET(tinge_gc_tuning.least_growth_bytes));
    return tinge_max(bytes, tinge_max(least_heap_bytes - live_bytes, LEAST_GROWTH_BYTES));
}

size_t tinge_gc_trigger_bytes(size_t live_bytes, size_t root_bytes, size_t soft_limit_bytes)
{
    size_t limit = TINGE_GC_GET(tinge_gc_tuning.limit_bytes);

    limit = tinge_min(limit ? limit : SIZE_MAX, tinge_config.max_heap_bytes);
    if (live_bytes < soft_limit_bytes / 4 * 3)
        limit = tinge_min(limit, soft_limit_bytes);

    /* Leave room to allocate during the cycle, but never collect for less than an eighth. */
    size_t room = limit > live_bytes ? (limit - live_bytes) / 4 * 3 : 0;
    return live_bytes +
           tinge_min(wanted_growth_bytes(live_bytes, root_bytes), tinge_max(room, live_bytes / 8));
}

/* The wait grows steeply towards the end of the room, so it comes to hold any number of threads to
 * the collector's speed. All that they allocate meanwhile outlives the cycle. */
uint64_t tinge_gc_pace_ns(size_t used_bytes, size_t trigger_bytes)
{
    double room = (double)tinge_max(trigger_bytes / ROOM_DIVISOR, LEAST_GROWTH_BYTES);
    double spent = ((double)used_bytes - (double)trigger_bytes) / room;

    if (spent >= STALL_AT_ROOMS)
        return UINT64_MAX;
    if (spent >= 1)
        return LONGEST_PACE_NS;
    if (spent <= 0.5)
        return 0;
    return tinge_min((uint64_t)((double)PACE_NS * (2 * spent - 1) / (1 - spent)), LONGEST_PACE_NS);
}
