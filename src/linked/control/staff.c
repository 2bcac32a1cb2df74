/* staff.c: the atomics are relaxed, since a late reading only starts a thread a little later. */
#include "linked/control/staff.h"

#include "base/futex.h"
#include "base/log.h"
#include "base/owner.h"
#include "linked/control/director.h"
#include "memory/granules.h"
#include "os/memory.h"
#include "os/placement.h"
#include "testing/chaos.h"
#include "work/committer.h"
#include "work/workers.h"
#include <stdatomic.h>

#define WORTH_A_THREAD_NS TINGE_MS
#define REFUSED_REST_NS (100 * TINGE_MS)

TINGE_OF_HEAP static struct {
    _Atomic bool is_worthwhile;
    tinge_lock starting;
    _Atomic unsigned workers;
    _Atomic uint64_t refused_ns; /* when the system last refused one */
} staff_;
#define staff TINGE_IN_HEAP(staff_)

#define READ(member) atomic_load_explicit(&staff.member, memory_order_relaxed)
#define SET(member, value) atomic_store_explicit(&staff.member, value, memory_order_relaxed)

static bool would_pay(const tinge_workload *load)
{
    const tinge_heap_view *heap = load->heap;

    return load->done_ns >= WORTH_A_THREAD_NS || heap->used_bytes > TINGE_SMALL_HEAP_BYTES ||
           load->is_unattended ||
           (tinge_heap_number && heap->allocated_bytes >= TINGE_TIDYING_BYTES) ||
           (load->has_work && (heap->external_bytes || heap->finals.added ||
                               tinge_chaos(TINGE_CHAOS_ENDLESS_CYCLES)));
}

/* One is always wanted: it takes what time the program leaves, however little. */
static unsigned workers_wanted(const tinge_workload *load)
{
    if (tinge_chaos(TINGE_CHAOS_ENDLESS_CYCLES))
        return tinge_config.workers;
    if (load->workers < 2 || !load->has_work)
        return 1;
    return (unsigned)tinge_max(tinge_min(load->workers, tinge_placement_spare_count()), 1);
}

static void start_workers(unsigned wanted, uint64_t now_ns)
{
    static const tinge_worker_habits habits = { .tick_ns = TINGE_STAFF_TICK_NS };
    uint64_t refused_ns = READ(refused_ns);

    if (READ(workers) >= wanted || (refused_ns && now_ns < refused_ns + REFUSED_REST_NS) ||
        !tinge_lock_try(&staff.starting))
        return;

    unsigned workers = tinge_workers_start(wanted, &habits);
    SET(workers, workers);
    tinge_lock_release(&staff.starting);
    if (workers >= wanted)
        return;
    if (!workers && !refused_ns)
        tinge_log("the system refused the collector's thread: the program's will run the cycles");
    SET(refused_ns, now_ns);
}

void tinge_staff_adjust(const tinge_workload *load)
{
    if (!tinge_config.background || !(READ(is_worthwhile) || would_pay(load)))
        return;

    unsigned wanted = workers_wanted(load);
    SET(is_worthwhile, true);
    tinge_workers_want(wanted);
    if (load->may_start) {
        start_workers(wanted, load->heap->now_ns);
        tinge_committer_start();
    }
}

bool tinge_staff_exists(void)
{
    return READ(workers) != 0;
}

bool tinge_staff_is_free(void)
{
    return tinge_staff_exists() && tinge_placement_spare_count();
}

/* The lock stays taken, since a worker may be about to start another. */
void tinge_staff_dismiss(void)
{
    tinge_lock_acquire(&staff.starting);
    tinge_workers_dismiss();
    tinge_committer_dismiss();
}

void tinge_staff_after_fork(void)
{
    SET(workers, 0);
    staff.starting = (tinge_lock){ 0 };
    tinge_committer_after_fork();
    tinge_workers_after_fork();
}
