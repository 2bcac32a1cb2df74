#include "linked/control/room.h"

#include "arch.h"
#include "base/owner.h"
#include "base/sys.h"
#include "memory/granules.h"
#include "os/memory.h"
#include "settings/settings.h"

#include <stdatomic.h>
#include <sys/resource.h>

#define FEWEST_FINALS 32
#define MOST_LEAST_FINALS 16384

/* Relaxed: it orders nothing. */
TINGE_OF_HEAP static struct {
    _Alignas(TINGE_CACHE_LINE_BYTES) _Atomic size_t ceiling_bytes; /* 0 until it is published */
    _Atomic bool external_is_full;
    _Atomic tinge_birth birth;
    _Atomic double finals_used;
} room_;
#define room TINGE_IN_HEAP(room_)

size_t tinge_room_reserve_bytes(void)
{
    size_t bytes = tinge_min(tinge_config.max_heap_bytes / 16,
                             (tinge_config.workers + 1) * TINGE_GRANULE_BYTES);

    return bytes - bytes % TINGE_GRANULE_BYTES;
}

tinge_limits tinge_room_limits(void)
{
    size_t whole_bytes = tinge_config.max_heap_bytes / TINGE_GRANULE_BYTES * TINGE_GRANULE_BYTES;
    tinge_limits limits = { whole_bytes - tinge_room_reserve_bytes(),
                            tinge_config.soft_max_heap_bytes, tinge_config.heap_factor };

    if (limits.factor <= 0 && tinge_config.max_heap_is_default && tinge_config.soft_heap_is_default)
        limits.factor = TINGE_DEFAULT_HEAP_FACTOR;
    return limits;
}

/* Finalizers often close files, so those that wait are kept to a part of what may be open. */
size_t tinge_room_least_finals(void)
{
    struct rlimit files = { 0 };

    TINGE_SYS(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &files);
    return tinge_min(tinge_max(files.rlim_cur / 4, FEWEST_FINALS), MOST_LEAST_FINALS);
}

/* At the hard limit it is supply.c that holds threads back. */
void tinge_room_publish(const tinge_director *director, const tinge_heap_view *heap, bool holds)
{
    size_t bytes = tinge_goal_ceiling(&director->goal, heap);
    bool has_goal = holds && bytes < director->goal.limits.hard_bytes;

    atomic_store_explicit(&room.ceiling_bytes, has_goal ? bytes : SIZE_MAX, memory_order_relaxed);
    tinge_granules_set_goal(has_goal ? bytes + TINGE_GOAL_SPARE_BYTES : 0);
    atomic_store_explicit(&room.external_is_full,
                          holds && tinge_director_external_is_full(director, heap),
                          memory_order_relaxed);
    atomic_store_explicit(&room.birth, holds ? director->promotion.birth : TINGE_BORN_YOUNG,
                          memory_order_relaxed);
    atomic_store_explicit(&room.finals_used, holds ? tinge_director_finals_used(director, heap) : 0,
                          memory_order_relaxed);
}

tinge_room tinge_room_read(void)
{
    return (tinge_room){ atomic_load_explicit(&room.ceiling_bytes, memory_order_relaxed)
                             ?: SIZE_MAX,
                         atomic_load_explicit(&room.external_is_full, memory_order_relaxed),
                         atomic_load_explicit(&room.birth, memory_order_relaxed),
                         atomic_load_explicit(&room.finals_used, memory_order_relaxed) };
}
