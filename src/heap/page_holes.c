#include "heap/page_holes.h"

#include "heap/page_pool.h"
#include "telemetry/counters.h"

/* Changed under the pool's lock. Relaxed: a reader without the lock wants only an estimate. */
static _Atomic size_t hole_bytes;

static void change_holes(size_t added_bytes, size_t removed_bytes)
{
    if (added_bytes == removed_bytes)
        return;
    tinge_lock_acquire(&tinge_pool.lock);
    atomic_fetch_add_explicit(&hole_bytes, added_bytes - removed_bytes, memory_order_relaxed);
    TINGE_ASSERT(tinge_pages_hole_bytes() <= in_state(TINGE_GRANULE_USED) * TINGE_GRANULE_BYTES,
                 "holes lie in used granules");
    tinge_pool_unlock();
}

void tinge_pages_add_holes(size_t bytes)
{
    change_holes(bytes, 0);
}

void tinge_pages_remove_holes(size_t bytes)
{
    change_holes(0, bytes);
    if (bytes)
        tinge_count_max(&tinge_counts.total.peak_committed_bytes,
                        tinge_count_read(&tinge_counts.total.committed_bytes));
}

size_t tinge_pages_hole_bytes(void)
{
    return atomic_load_explicit(&hole_bytes, memory_order_relaxed);
}
