#include "linked/control/supply.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/owner.h"
#include "linked/control/help.h"
#include "linked/control/room.h"
#include "linked/references/backlog.h"
#include "linked/references/finalizers.h"
#include "linked/threads/safepoint.h"
#include "telemetry/counters.h"
#include "work/crew.h"

/* Less than this in the queue is the ordinary cost of taking a page. */
#define NOTICEABLE_NS (100 * TINGE_US)

/* A finalizer that adds itself again makes each round seem to have freed something. */
#define MOST_FINALIZER_ROUNDS 8

/* The lock guards the rest. It is taken only when blocked. */
TINGE_OF_HEAP static struct {
    tinge_lock lock;
    uint64_t last_stall_end_ns;
    uint64_t exhausted_since_ns; /* when a last resort that failed began; 0 after any success */
} gate_;
#define gate TINGE_IN_HEAP(gate_)

/* Tries whenever the cycles make progress, until one of `kind` that began after the call has ended.
 */
static bool take_through(tinge_cycle_kind kind, tinge_need *need)
{
    tinge_ticket ticket = tinge_driver_ticket();

    for (;;) {
        uint32_t seen = tinge_event_read(tinge_crew_news());
        bool finished = tinge_driver_has_finished(kind, ticket);

        if (need->take(need, tinge_room_reserve_bytes()))
            return true;
        if (finished)
            return false;
        tinge_driver_wish(kind, seen);
        tinge_help_once(seen, TINGE_FOREVER);
    }
}

static bool stall(tinge_need *need, uint64_t asked_ns)
{
    /* Threads that queued behind a failure share its verdict, or each would repeat its cycles. */
    if (gate.exhausted_since_ns < asked_ns) {
        if (take_through(TINGE_CYCLE_YOUNG, need) || take_through(TINGE_CYCLE_OLD, need))
            return true;

        uint64_t last_resort_ns = tinge_now_ns();
        if (take_through(TINGE_CYCLE_LAST_RESORT, need))
            return true;
        gate.exhausted_since_ns = last_resort_ns;
    }
    /* Relocation can do without its reserve, by compacting in place. Finalizers cannot. */
    return !tinge_backlog_can_be_awaited() && need->take(need, 0);
}

/* In the gate. */
static bool take_or_stall(tinge_need *need, uint64_t asked_ns, bool queued)
{
    uint64_t entered_ns = queued ? tinge_now_ns() : asked_ns;
    bool stalled = !need->take(need, tinge_room_reserve_bytes());
    bool taken = !stalled || stall(need, asked_ns);

    if (taken)
        gate.exhausted_since_ns = 0;
    if (stalled) {
        gate.last_stall_end_ns = tinge_now_ns();
        tinge_count_delay(TINGE_DELAY_STALL, asked_ns, gate.last_stall_end_ns);
        tinge_log("allocation stalled for %.2f ms%s",
                  (double)(gate.last_stall_end_ns - asked_ns) / (double)TINGE_MS,
                  taken ? "" : ", and failed: the heap is full");
    } else if (entered_ns - asked_ns >= NOTICEABLE_NS) {
        tinge_count_delay(gate.last_stall_end_ns > asked_ns ? TINGE_DELAY_STALL
                                                            : TINGE_DELAY_COMMIT,
                          asked_ns, entered_ns);
    }
    return taken;
}

static bool pass_gate(tinge_mutator *mutator, tinge_need *need)
{
    bool may_wait = !tinge_latch_is_disabled(tinge_mutator_context(mutator));
    bool taken;

    if (may_wait) {
        uint64_t asked_ns = tinge_now_ns();

        tinge_block(mutator);
        bool queued = !tinge_lock_try(&gate.lock);
        if (queued)
            tinge_lock_acquire(&gate.lock);
        taken = take_or_stall(need, asked_ns, queued);
        tinge_unblock(mutator);
    } else {
        taken = need->take(need, 0);
    }

    if (taken && need->install)
        need->install(need);
    if (may_wait)
        tinge_lock_release(&gate.lock);
    return taken;
}

/* Objects that awaited their finalizers through a failed last resort are freed by the next. The
 * wait for them is outside the gate, since finalizers may allocate. */
bool tinge_supply(tinge_mutator *mutator, tinge_need *need)
{
    for (unsigned round = 0;; round++) {
        uint64_t finished = tinge_finalizers_finished();

        if (pass_gate(mutator, need))
            return true;
        if (round == MOST_FINALIZER_ROUNDS ||
            tinge_latch_is_disabled(tinge_mutator_context(mutator)))
            return false;

        bool awaits = tinge_backlog_can_be_awaited();
        tinge_backlog_await_all(mutator);
        if (!awaits && tinge_finalizers_finished() == finished)
            return false;
    }
}

void tinge_supply_after_fork(void)
{
    gate.lock = (tinge_lock){ 0 };
}
