#include "unaided/malloc/growth.h"

#include "work/heap_size.h"

#define LEAST_LOOSE_HEAP_BYTES (32 * TINGE_MIB)
#define LEAST_GROWTH_BYTES (8 * TINGE_MIB)

/* A cycle is barren if it reclaims less than this share of the heap. */
#define BARREN_DIVISOR 16
#define GROWTH_AFTER_BARREN 3

size_t tinge_growth_bytes(tinge_last_cycle last, tinge_reclaim rule)
{
    size_t live_bytes = last.live_bytes;

    if (rule == TINGE_RECLAIM_FREED)
        return SIZE_MAX;
    if (rule == TINGE_RECLAIM_UNREACHABLE)
        return tinge_max(live_bytes / 4 * 3, LEAST_GROWTH_BYTES);

    bool was_barren = last.reclaimed_bytes < (live_bytes + last.reclaimed_bytes) / BARREN_DIVISOR;
    size_t heap_bytes = rule == TINGE_RECLAIM_EITHER && was_barren
                            ? GROWTH_AFTER_BARREN * live_bytes
                            : tinge_heap_target_bytes(live_bytes, 0);
    return tinge_max(heap_bytes, LEAST_LOOSE_HEAP_BYTES) - live_bytes;
}
