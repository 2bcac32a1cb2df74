/* granule_fork.c: the page allocator's part in a fork. granule_pool.h has the invariants.
 *
 * The kernel copies private memory, but not what lies behind views. So the parent copies that into
 * a twin before it forks, and the child makes its views of the twin. Neither waits for the other.
 */
#include "base/owner.h"
#include "base/sys.h"
#include "memory/backing.h"
#include "memory/commit.h"
#include "memory/granule_guards.h"
#include "memory/granule_pool.h"
#include "memory/views.h"

#include <string.h>

/* Guarded by the pool's lock. */
TINGE_OF_HEAP static tinge_twin twin_;
#define twin TINGE_IN_HEAP(twin_)

/* Both ends are dropped from the page tables at once, or RSS would count the heap twice more. */
static bool copy_granule(size_t granule)
{
    uintptr_t from = address_of(granule).at, to = twin.start + granule * TINGE_GRANULE_BYTES;

    tinge_guards_open(address_of(granule), TINGE_GRANULE_BYTES);
    /* Reading fills the granule's holes too, and a file's refusal would be SIGBUS. */
    if ((tinge_backing_must_be_populated() &&
         tinge_commit_populate_at(from, false) == TINGE_COMMIT_REFUSED) ||
        tinge_commit_populate_at(to, entry(granule)->huge) == TINGE_COMMIT_REFUSED)
        return false;
    memcpy((void *)to, (const void *)from, TINGE_GRANULE_BYTES);
    tinge_sys_advise(to, TINGE_GRANULE_BYTES, MADV_DONTNEED);
    tinge_sys_advise(from, TINGE_GRANULE_BYTES, MADV_DONTNEED);
    return true;
}

static void copy_used_granules(void)
{
    if (!tinge_twin_map(&twin))
        return;
    for (size_t granule = 0; granule < tinge_pool.top; granule++) {
        if (entry(granule)->state == TINGE_LEDGER_USED && !copy_granule(granule)) {
            tinge_twin_unmap(&twin);
            return;
        }
    }
}

/* The cached granules were not copied. */
static bool adopt_copy(void)
{
    if (!twin.start || !tinge_views_adopt(&twin))
        return false;
    tinge_commit_advise();
    for (size_t granule = 0; granule < tinge_pool.top; granule++) {
        if (entry(granule)->state == TINGE_LEDGER_CACHED) {
            tinge_pool_discard(granule, 1);
            tinge_pool_vacate(granule);
        }
    }
    return true;
}

void tinge_granules_before_fork(void)
{
    tinge_lock_acquire(&tinge_pool.lock);
    tinge_pool.forks++;
    while (tinge_pool.transits)
        tinge_pool_await();
    if (!tinge_backing_is_inherited())
        copy_used_granules();
}

bool tinge_granules_after_fork(bool in_child)
{
    bool has_heap = !in_child || tinge_backing_is_inherited() || adopt_copy();

    tinge_twin_unmap(&twin);
    tinge_pool.forks = in_child ? 0 : tinge_pool.forks - 1;
    if (in_child)
        tinge_pool.settled = (tinge_event){ 0 };
    tinge_pool_unlock();
    tinge_event_signal(&tinge_pool.settled);
    return has_heap;
}
