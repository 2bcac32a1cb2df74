#include "memory/granule_holes.h"

#include "base/clock.h"
#include "base/owner.h"
#include "memory/granule_pool.h"

/* Changed under the pool's lock. Relaxed: a reader without the lock wants only an estimate. */
TINGE_OF_HEAP static _Atomic size_t hole_bytes_;
#define hole_bytes TINGE_IN_HEAP(hole_bytes_)

static void change_holes(size_t added_bytes, size_t removed_bytes)
{
    if (added_bytes == removed_bytes)
        return;
    tinge_lock_acquire(&tinge_pool.lock);
    atomic_fetch_add_explicit(&hole_bytes, added_bytes - removed_bytes, memory_order_relaxed);
    TINGE_ASSERT(tinge_granules_hole_bytes() <= in_state(TINGE_LEDGER_USED) * TINGE_GRANULE_BYTES,
                 "holes lie in used granules");
    if (removed_bytes)
        tinge_pool_count_peak();
    tinge_pool_unlock();
}

void tinge_granules_add_holes(size_t bytes)
{
    change_holes(bytes, 0);
}

void tinge_granules_remove_holes(size_t bytes)
{
    change_holes(0, bytes);
}

size_t tinge_granules_hole_bytes(void)
{
    return atomic_load_explicit(&hole_bytes, memory_order_relaxed);
}

void tinge_granules_give_hollow(tinge_addr start)
{
    size_t granule = tinge_granule_of(start);

    tinge_pool_lock_for_transit();
    while (tinge_pool.collapsing || tinge_pool.forks)
        tinge_pool_await();
    TINGE_CHECK(entry(granule)->state == TINGE_LEDGER_USED,
                "granule %zu was given back while not in use", granule);
    tinge_ledger_set(&tinge_pool.ledger, granule, TINGE_LEDGER_MOVING);
    tinge_pool_begin_transit();
    bool gone = tinge_pool_discard(granule, 1);

    tinge_lock_acquire(&tinge_pool.lock);
    if (gone)
        tinge_pool_vacate(granule);
    else
        tinge_pool_cache(granule, tinge_now_ns());
    tinge_pool_end_transit();
}
