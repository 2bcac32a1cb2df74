#include "linked/control/throttle.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/owner.h"
#include "linked/control/descriptors.h"
#include "linked/control/gauge.h"
#include "linked/control/help.h"
#include "linked/control/room.h"
#include "linked/cycle/space.h"
#include "linked/references/backlog.h"
#include "linked/references/finalizers.h"
#include "linked/threads/safepoint.h"
#include "settings/settings.h"
#include "telemetry/counters.h"
#include "work/crew.h"

#define FORCED_YOUNG_PER_OLD 4

/* A running mark raises the goal without a signal. */
#define LOOK_NS (200 * TINGE_US)
#define STALL_FROM_NS TINGE_MS

/* A finalizer that adds itself again makes each round seem to have freed something. */
#define MOST_FINALIZER_ROUNDS 8

#define FINALS_A_STEP 16
#define FINALS_STOP_AT 1.5 /* times their room */
#define FINALS_STEP_NS (500 * TINGE_US)

static bool may_wait(tinge_mutator *mutator)
{
    return !tinge_latch_is_disabled(tinge_mutator_context(mutator));
}

static void count_wait(uint64_t start_ns)
{
    uint64_t end_ns = tinge_now_ns();

    tinge_count_delay(end_ns - start_ns > STALL_FROM_NS ? TINGE_DELAY_STALL : TINGE_DELAY_PACE,
                      start_ns, end_ns);
}

/* TINGE_COLLECT_EVERY. A thread that gets a whole step ahead waits, so that no cycle is skipped. */
static void force_cycle(tinge_mutator *mutator, uint64_t step)
{
    tinge_ticket earlier;

    if (tinge_driver_has_unmet_demand(&earlier) && may_wait(mutator)) {
        tinge_block(mutator);
        tinge_help_until_finished(TINGE_CYCLE_YOUNG, earlier);
        tinge_unblock(mutator);
    }
    tinge_driver_demand(step % FORCED_YOUNG_PER_OLD ? TINGE_CYCLE_YOUNG : TINGE_CYCLE_OLD,
                        "forced");
}

/* Whoever runs finalizers is not held back by what waits for them. */
static bool heap_is_full(size_t bytes)
{
    size_t ceiling_bytes = tinge_room_read().ceiling_bytes;
    size_t used_bytes, young_bytes;

    if (ceiling_bytes == SIZE_MAX)
        return false;
    tinge_active_space->usage(&used_bytes, &young_bytes);
    used_bytes += bytes > TINGE_CONSULT_BYTES ? bytes : 0;
    return used_bytes > ceiling_bytes &&
           (!tinge_finalizers_fall_to_caller() ||
            used_bytes > ceiling_bytes + tinge_finalizers_waiting_bytes());
}

/* Finalizers may allocate, so the last memory is left to those that are due. */
static bool finalizers_need_the_rest(void)
{
    size_t used_bytes, young_bytes;

    if (TINGE_LIKELY(!tinge_backlog_can_be_awaited()))
        return false;
    tinge_active_space->usage(&used_bytes, &young_bytes);
    return used_bytes + tinge_finalizers_waiting_bytes() + tinge_room_reserve_bytes() >
           tinge_config.max_heap_bytes;
}

static bool is_full(size_t bytes)
{
    return heap_is_full(bytes) || finalizers_need_the_rest() ||
           (tinge_room_read().external_is_full &&
            !(tinge_finalizers_fall_to_caller() && tinge_finalizers_backlog()));
}

/* False if it is still full when a cycle of `kind` that began after the call has ended. */
static bool find_room_through(tinge_cycle_kind kind, size_t bytes)
{
    tinge_ticket ticket = tinge_driver_ticket();
    uint64_t awaited = tinge_finalizers_due(); /* and once more those that the cycle finds */

    for (bool finished = false;;) {
        uint32_t seen = tinge_event_read(tinge_crew_news());

        if (!finished && (finished = tinge_driver_has_finished(kind, ticket)))
            awaited = tinge_finalizers_due();
        tinge_gauge_large_object(bytes > TINGE_CONSULT_BYTES ? bytes : 0);
        tinge_driver_reconsider();
        if (!is_full(bytes))
            return true;
        if (tinge_finalizers_finished() < awaited &&
            tinge_backlog_await_some(kind == TINGE_CYCLE_FULL))
            continue;
        if (finished)
            return false;
        tinge_driver_wish(kind, seen);
        tinge_help_once(seen, LOOK_NS);
    }
}

/* What was finalized during a full cycle is freed only by the next. */
static void find_room(size_t bytes)
{
    if (find_room_through(TINGE_CYCLE_YOUNG, bytes) || find_room_through(TINGE_CYCLE_OLD, bytes))
        return;
    for (unsigned round = 0; round < MOST_FINALIZER_ROUNDS; round++) {
        uint64_t finished = tinge_finalizers_finished();

        if (find_room_through(TINGE_CYCLE_FULL, bytes))
            return;
        if (tinge_finalizers_finished() == finished)
            break;
    }
    tinge_log("a full cycle did not meet the goal, which is raised");
    tinge_driver_concede();
}

void tinge_throttle_admit(tinge_mutator *mutator, size_t bytes)
{
    if (bytes > TINGE_CONSULT_BYTES) {
        tinge_gauge_large_object(bytes);
        tinge_driver_consult();
    }
    if (TINGE_LIKELY(!is_full(bytes)) || !may_wait(mutator))
        return;

    uint64_t start_ns = tinge_now_ns();
    tinge_block(mutator);
    find_room(bytes);

    count_wait(start_ns);
    tinge_unblock(mutator);
}

void tinge_throttle_charge(tinge_mutator *mutator, size_t bytes)
{
    uint64_t before = tinge_gauge_allocated(bytes);
    size_t every = tinge_config.collect_every_bytes;

    if (every && before / every != (before + bytes) / every)
        force_cycle(mutator, (before + bytes) / every);
    if (before / TINGE_CONSULT_BYTES != (before + bytes) / TINGE_CONSULT_BYTES)
        tinge_driver_consult();
}

/* At first only a while: no young cycle runs while old pages are evacuated, which may take long. */
static void give_cycle_time(tinge_mutator *mutator)
{
    uint64_t start_ns = tinge_now_ns();

    tinge_block(mutator);
    for (;;) {
        uint32_t seen = tinge_event_read(tinge_crew_news());
        double used = tinge_room_read().finals_used;

        if (used <= 1 || (used < FINALS_STOP_AT && tinge_now_ns() - start_ns >= FINALS_STEP_NS))
            break;
        tinge_help_once(seen, FINALS_STEP_NS);
    }
    count_wait(start_ns);
    tinge_unblock(mutator);
}

void tinge_throttle_reference(tinge_mutator *mutator, bool is_final)
{
    TINGE_OF_HEAP static _Atomic unsigned finals_; /* relaxed: it only counts */
#define finals TINGE_IN_HEAP(finals_)

    if (is_final &&
        atomic_fetch_add_explicit(&finals, 1, memory_order_relaxed) % FINALS_A_STEP == 0) {
        tinge_driver_consult();
        if (may_wait(mutator) && tinge_room_read().finals_used > 1)
            give_cycle_time(mutator);
        tinge_descriptors_watch(mutator, may_wait(mutator));
        if (may_wait(mutator))
            tinge_backlog_keep_step(mutator, 2 * FINALS_A_STEP);
    }
    if (TINGE_UNLIKELY(tinge_room_read().external_is_full))
        tinge_throttle_admit(mutator, 0);
}
