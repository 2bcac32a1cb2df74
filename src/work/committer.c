/* committer.c: one thread that follows the latest aim.
 *
 * The aim and the retry time are relaxed: a stale one only delays work until the next look, and an
 * aim that needs work at once is followed by a signal, which publishes it. */
#include "work/committer.h"

#include "base/clock.h"
#include "base/futex.h"
#include "base/owner.h"
#include "memory/granules.h"
#include "os/memory.h"
#include "os/placement.h"
#include "os/thread.h"
#include "settings/settings.h"
#include "work/workers.h"

#define IDLE_NS (3 * TINGE_SECOND)
#define SURPLUS_LOOK_NS TINGE_SECOND
#define RESTING_LOOK_NS (5 * TINGE_SECOND)
#define REFUSED_COMMIT_REST_NS (50 * TINGE_MS)
#define REFUSED_SPAWN_REST_NS TINGE_SECOND

TINGE_OF_HEAP static struct committer_state {
    _Atomic size_t ahead_bytes;
    _Atomic size_t keep_bytes; /* whole granules, and no less than `ahead_bytes` */
    _Atomic uint64_t spawn_after_ns, next_look_ns;
    _Atomic bool started, is_dismissed;
    tinge_event aimed;
    pthread_t thread;
} committer_;
#define committer TINGE_IN_HEAP(committer_)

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
    return tinge_granules_committed_bytes() > aimed_keep();
}

static bool has_spare_granules(void)
{
    return has_surplus() && tinge_granules_committed_bytes() > tinge_granules_used_bytes();
}

/* Does one granule's worth of what allocation is waiting for. False if there is none. */
static bool prepare_one(void)
{
    if (!tinge_granules_want_commit(aimed_ahead()))
        return tinge_granules_collapse_one();
    if (!tinge_granules_commit_ahead(aimed_ahead()) && tinge_granules_want_commit(aimed_ahead()) &&
        !tinge_granules_collapse_one())
        tinge_sleep_ns(REFUSED_COMMIT_REST_NS);
    return true;
}

static bool is_urgent(void)
{
    return tinge_granules_want_commit(aimed_ahead()) || tinge_granules_want_collapse();
}

/* Uncommits one granule, and returns whether it did. */
static bool shed_one(void)
{
    size_t committed_bytes = tinge_granules_committed_bytes();
    uint64_t now_ns = tinge_now_ns();

    if (committed_bytes <= aimed_keep() ||
        now_ns < atomic_load_explicit(&committer.next_look_ns, memory_order_relaxed))
        return false;
    if (tinge_granules_uncommit(committed_bytes - TINGE_GRANULE_BYTES, IDLE_NS))
        return true;
    atomic_store_explicit(&committer.next_look_ns, now_ns + SURPLUS_LOOK_NS, memory_order_relaxed);
    return false;
}

/* Nothing is kept only for a program that is idle, and the next aim then ends the wait. */
static uint64_t next_look_after_ns(void)
{
    if (!aimed_keep() && !has_spare_granules())
        return TINGE_FOREVER;
    return has_surplus() ? SURPLUS_LOOK_NS : RESTING_LOOK_NS;
}

static void committer_main(void *unused)
{
    (void)unused;
    for (;;) {
        uint32_t seen = tinge_event_read(&committer.aimed);
        if (committer.is_dismissed)
            return;
        tinge_placement_step_aside();

        bool is_busy = prepare_one() || shed_one();
        tinge_workers_account();
        if (is_busy)
            tinge_placement_yield();
        else
            tinge_event_wait(&committer.aimed, seen, next_look_after_ns());
    }
}

/* Relaxed: the exchange only picks one starter, and the spawn orders the rest. */
void tinge_committer_start(void)
{
    if (atomic_load_explicit(&committer.started, memory_order_relaxed) ||
        !(is_urgent() || has_surplus()) ||
        tinge_now_ns() < atomic_load_explicit(&committer.spawn_after_ns, memory_order_relaxed) ||
        atomic_exchange_explicit(&committer.started, true, memory_order_relaxed) ||
        tinge_thread_spawn_joinable(&committer.thread, "tinge-commit", committer_main, NULL))
        return;
    atomic_store_explicit(&committer.spawn_after_ns, tinge_now_ns() + REFUSED_SPAWN_REST_NS,
                          memory_order_relaxed);
    atomic_store_explicit(&committer.started, false, memory_order_relaxed);
}

bool tinge_committer_stand_in(bool ahead)
{
    return !atomic_load_explicit(&committer.started, memory_order_relaxed) &&
           ((ahead && tinge_granules_want_commit(aimed_ahead()) &&
             tinge_granules_commit_ahead(aimed_ahead())) ||
            ((ahead || !tinge_granules_grow_gently()) && tinge_granules_collapse_one()) ||
            shed_one());
}

void tinge_committer_aim(size_t ahead_bytes, size_t keep_bytes)
{
    bool may_be_asleep = !aimed_keep();

    keep_bytes = tinge_min(tinge_max(ahead_bytes, keep_bytes), TINGE_MAX_HEAP_BYTES);
    atomic_store_explicit(&committer.ahead_bytes, ahead_bytes, memory_order_relaxed);
    atomic_store_explicit(&committer.keep_bytes, tinge_round_up(keep_bytes, TINGE_GRANULE_BYTES),
                          memory_order_relaxed);

    if (is_urgent() || (may_be_asleep && (keep_bytes || has_spare_granules())))
        tinge_event_signal(&committer.aimed);
}

void tinge_committer_dismiss(void)
{
    committer.is_dismissed = true;
    tinge_event_signal(&committer.aimed);
    if (committer.started)
        tinge_thread_join(committer.thread);
}

void tinge_committer_after_fork(void)
{
    committer = (struct committer_state){ 0 };
}
