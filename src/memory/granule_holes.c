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

static bool may_uncommit(void)
{
    return !tinge_pool.collapsing && !tinge_pool.forks;
}

/* Called with the lock, and gives it up. The granules are in the state `meanwhile` until then.
 * Memory that the kernel keeps is cached, unless the limit has no room for it. */
static void uncommit(size_t first, size_t count, tinge_ledger_state meanwhile, bool may_be_cached)
{
    for (size_t i = first; i < first + count; i++)
        tinge_ledger_set(&tinge_pool.ledger, i, meanwhile);
    tinge_pool_begin_transit();
    bool gone = tinge_pool_discard(first, count);

    tinge_lock_acquire(&tinge_pool.lock);
    for (size_t i = first; i < first + count; i++) {
        if (gone || !may_be_cached)
            tinge_pool_vacate(i);
        else
            tinge_pool_cache(i, tinge_now_ns());
    }
    tinge_pool_end_transit();
}

static size_t highest_cached(void)
{
    size_t granule = tinge_pool.top - 1;

    while (entry(granule)->state != TINGE_LEDGER_CACHED)
        granule--;
    return granule;
}

bool tinge_granules_reclaim_holes(size_t bytes)
{
    tinge_lock_acquire(&tinge_pool.lock);
    for (;;) {
        size_t most = limit_with(tinge_granules_hole_bytes() - bytes);
        bool fits = charged() <= most;

        if (fits || in_state(TINGE_LEDGER_USED) > most) {
            atomic_fetch_sub_explicit(&hole_bytes, fits ? bytes : 0, memory_order_relaxed);
            tinge_pool_count_peak();
            tinge_pool_unlock();
            return fits;
        }
        if (in_state(TINGE_LEDGER_CACHED) && may_uncommit()) {
            uncommit(highest_cached(), 1, TINGE_LEDGER_MOVING, false);
            tinge_lock_acquire(&tinge_pool.lock);
        } else {
            tinge_pool_await();
        }
    }
}

size_t tinge_granules_reclaimable_bytes(void)
{
    return PEEK(reclaimable_bytes);
}

/* Granules whose holes go with them stop being charged in the same moment (PAGES-LIMIT). */
void tinge_granules_give_hollow(tinge_addr start, size_t bytes, size_t holes_left_bytes)
{
    size_t first = tinge_granule_of(start), count = granules_for(bytes);

    tinge_lock_acquire(&tinge_pool.lock);
    while (!may_uncommit())
        tinge_pool_await();
    for (size_t i = first; i < first + count; i++)
        TINGE_CHECK(entry(i)->state == TINGE_LEDGER_USED,
                    "granule %zu was given back while not in use", i);
    atomic_fetch_sub_explicit(&hole_bytes, holes_left_bytes, memory_order_relaxed);
    uncommit(first, count, holes_left_bytes ? TINGE_LEDGER_EVICTED : TINGE_LEDGER_MOVING,
             !holes_left_bytes);
}
