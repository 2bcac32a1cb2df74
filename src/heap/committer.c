/* committer.c: one thread that follows the latest aim.
 *
 * The aim and the retry time are relaxed: a stale one only delays work until the next look, and an
 * aim that needs work at once is followed by a signal, which publishes it. */
#include "heap/committer.h"

#include "base/clock.h"
#include "heap/page_alloc.h"
#include "os/futex.h"
#include "os/memory.h"
#include "os/placement.h"
#include "os/settings.h"
#include "os/thread.h"
#include "telemetry/counters.h"

#define IDLE_NS (3 * TINGE_SECOND)
#define SURPLUS_LOOK_NS TINGE_SECOND
#define RESTING_LOOK_NS (5 * TINGE_SECOND)
#define REFUSED_COMMIT_REST_NS (50 * TINGE_MS)
#define REFUSED_SPAWN_REST_NS TINGE_SECOND

static struct committer {
    _Atomic size_t ahead_bytes;
    _Atomic size_t keep_bytes; /* whole granules, and no less than `ahead_bytes` */
    _Atomic uint64_t spawn_after_ns;
    _Atomic bool started;
    tinge_event aimed;
} committer;

static size_t aimed_ahead(void)
{
    return atomic_load_explicit(&committer.ahead_bytes, memory_order_relaxed);
}

static size_t aimed_keep(void)
{
    return atomic_load_explicit(&committer.keep_bytes, memory_order_relaxed);
}

static bool has_surplus(void)
{
    return tinge_pages_committed_bytes() > aimed_keep();
}

/* Does one granule's worth of what allocation is waiting for. False if there is none. */
static bool prepare_one(void)
{
    if (!tinge_pages_want_commit(aimed_ahead()))
        return tinge_pages_collapse_one();
    if (!tinge_pages_commit_ahead(aimed_ahead()) && tinge_pages_want_commit(aimed_ahead()) &&
        !tinge_pages_collapse_one())
        tinge_sleep_ns(REFUSED_COMMIT_REST_NS);
    return true;
}

static void committer_main(void *unused)
{
    uint64_t counted_cpu_ns = 0, next_look_ns = 0;

    (void)unused;
    for (;;) {
        uint32_t seen = tinge_event_read(&committer.aimed);

        tinge_placement_step_aside();
        bool busy = prepare_one();

        if (has_surplus() && tinge_now_ns() >= next_look_ns) {
            tinge_pages_uncommit(aimed_keep(), IDLE_NS);
            next_look_ns = tinge_now_ns() + SURPLUS_LOOK_NS;
        }

        uint64_t cpu_ns = tinge_thread_cpu_ns();
        tinge_count(&tinge_counts.total.collector_cpu_ns, cpu_ns - counted_cpu_ns);
        counted_cpu_ns = cpu_ns;

        if (!busy)
            tinge_event_wait(&committer.aimed, seen,
                             has_surplus() ? SURPLUS_LOOK_NS : RESTING_LOOK_NS);
    }
}

/* Without the thread, takes commit for themselves and only a trim uncommits. */
static void start(void)
{
    /* Relaxed: the exchange only picks one starter, and the spawn orders the rest. */
    if (tinge_now_ns() < atomic_load_explicit(&committer.spawn_after_ns, memory_order_relaxed) ||
        atomic_exchange_explicit(&committer.started, true, memory_order_relaxed) ||
        tinge_thread_spawn("tinge-commit", committer_main, NULL))
        return;
    atomic_store_explicit(&committer.spawn_after_ns, tinge_now_ns() + REFUSED_SPAWN_REST_NS,
                          memory_order_relaxed);
    atomic_store_explicit(&committer.started, false, memory_order_relaxed);
}

void tinge_committer_aim(size_t ahead_bytes, size_t keep_bytes)
{
    keep_bytes = tinge_min(tinge_max(ahead_bytes, keep_bytes), TINGE_MAX_HEAP_BYTES);
    atomic_store_explicit(&committer.ahead_bytes, ahead_bytes, memory_order_relaxed);
    atomic_store_explicit(&committer.keep_bytes, tinge_round_up(keep_bytes, TINGE_GRANULE_BYTES),
                          memory_order_relaxed);

    bool urgent = tinge_pages_want_commit(ahead_bytes) || tinge_pages_want_collapse();
    if (urgent)
        tinge_event_signal(&committer.aimed);
    /* Relaxed: start() decides. */
    if ((urgent || has_surplus()) &&
        !atomic_load_explicit(&committer.started, memory_order_relaxed))
        start();
}

void tinge_committer_after_fork(void)
{
    committer = (struct committer){ 0 };
}
