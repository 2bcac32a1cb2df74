/* backlog.c: the atomics here are hints, and a stale one costs a wait or spares one. */
#include "linked/references/backlog.h"

#include "base/clock.h"
#include "base/owner.h"
#include "linked/references/finalizers.h"
#include "linked/threads/safepoint.h"
#include "os/memory.h"
#include "telemetry/counters.h"

#define FEW_DUE 64

/* How long a thread waits for one finalizer. */
#define LEAST_PATIENCE_NS (4 * TINGE_MS)
#define BUSY_PATIENCE_NS (250 * TINGE_MS) /* for one that is not asleep on a lock */
#define MOST_PATIENCE_NS TINGE_SECOND

/* Once patience has run out, threads keep no step for this many times as long. */
#define RESPITE_PATIENCES 16

/* Their event would have to be signalled for each finalizer, so they are polled. */
#define LOOK_NS (50 * TINGE_US)

TINGE_OF_HEAP static struct {
    _Atomic uint64_t stuck; /* 1 + the count of those finished, when the most patience ran out */
    _Atomic unsigned doublings; /* of the least patience */
    _Atomic uint64_t respite_end_ns, finished_before_respite;
} backlog_;
#define backlog TINGE_IN_HEAP(backlog_)

/* Until `count` more have finished, or none is due. False if none did for `patience_ns`. */
static bool await_finished(uint64_t count, uint64_t patience_ns)
{
    uint64_t finished = tinge_finalizers_finished(), wanted = finished + count;
    uint64_t since_ns = tinge_now_ns();

    while (finished < wanted && tinge_finalizers_backlog()) {
        uint64_t waited_ns = tinge_now_ns() - since_ns;

        if (waited_ns >= patience_ns &&
            (waited_ns >= BUSY_PATIENCE_NS || !tinge_finalizers_thread_is_busy())) {
            if (patience_ns == MOST_PATIENCE_NS)
                backlog.stuck = finished + 1;
            return false;
        }
        tinge_sleep_ns(LOOK_NS + waited_ns / 4);
        if (tinge_finalizers_finished() != finished)
            since_ns = tinge_now_ns();
        finished = tinge_finalizers_finished();
    }
    return true;
}

bool tinge_backlog_can_be_awaited(void)
{
    return tinge_finalizers_backlog() && !tinge_finalizers_fall_to_caller() &&
           backlog.stuck != tinge_finalizers_finished() + 1 && tinge_finalizers_have_runner();
}

/* Finalizers that got on well while nobody waited for them were waiting for the waiter. Those that
 * did not are slow, and get more patience. */
static uint64_t choose_patience(void)
{
    if (atomic_exchange(&backlog.respite_end_ns, 0)) {
        uint64_t finished = tinge_finalizers_finished() - backlog.finished_before_respite;

        backlog.doublings =
            finished > 2 * RESPITE_PATIENCES ? 0 : (unsigned)tinge_min(backlog.doublings + 1, 10);
    }
    return tinge_min(LEAST_PATIENCE_NS << backlog.doublings, MOST_PATIENCE_NS);
}

static bool is_in_respite(void)
{
    return tinge_now_ns() < backlog.respite_end_ns;
}

static bool await_briefly(uint64_t count)
{
    uint64_t patience_ns = choose_patience();

    if (await_finished(count, patience_ns))
        return true;
    backlog.finished_before_respite = tinge_finalizers_finished();
    backlog.respite_end_ns = tinge_now_ns() + RESPITE_PATIENCES * patience_ns;
    return false;
}

void tinge_backlog_keep_step(tinge_mutator *mutator, unsigned count)
{
    if (tinge_finalizers_backlog() <= FEW_DUE || !tinge_backlog_can_be_awaited() || is_in_respite())
        return;

    uint64_t start_ns = tinge_now_ns();
    tinge_block(mutator);
    await_briefly(count);
    tinge_count_delay(TINGE_DELAY_PACE, start_ns, tinge_now_ns());
    tinge_unblock(mutator);
}

bool tinge_backlog_await_some(bool is_patient)
{
    if (!tinge_backlog_can_be_awaited())
        return false;
    return is_patient ? await_finished(1, MOST_PATIENCE_NS) : !is_in_respite() && await_briefly(1);
}

void tinge_backlog_await_all(tinge_mutator *mutator)
{
    if (!tinge_backlog_can_be_awaited())
        return;

    uint64_t start_ns = tinge_now_ns();
    tinge_block(mutator);
    await_finished(tinge_finalizers_backlog(), MOST_PATIENCE_NS);
    tinge_count_delay(TINGE_DELAY_STALL, start_ns, tinge_now_ns());
    tinge_unblock(mutator);
}
