#include "linked/control/driver.h"

#include "base/owner.h"
#include "linked/control/cycle_account.h"
#include "linked/control/gauge.h"
#include "linked/control/pacer.h"
#include "linked/control/room.h"
#include "linked/control/staff.h"
#include "linked/control/sticky.h"
#include "linked/cycle/space.h"
#include "memory/granules.h"
#include "os/placement.h"
#include "telemetry/counters.h"
#include "telemetry/trace.h"
#include "testing/chaos.h"
#include "work/committer.h"
#include "work/crew.h"
#include "work/workers.h"

#include <math.h>

/* A step that seems longer than this has probably lost its processor. */
#define LONGEST_COUNTED_NS (5 * TINGE_STEP_NS)

/* A program that allocates this much during an idle cycle is idle no longer. */
#define AWAKE_BYTES (2 * TINGE_MIB)

/* `lock` guards all but the atomics. Nobody waits for anything while holding it. */
TINGE_OF_HEAP static struct {
    tinge_lock lock;
    tinge_director director;
    tinge_sticky sticky;
    tinge_agenda agenda;
    unsigned halts;
    bool is_winding_down;
    unsigned waiters;
    bool is_busy; /* with a plan, or with a step between cycles */
    bool has_rested;
    uint64_t accepted_at_bytes; /* allocated, as of the old plan */
    uint64_t offered_at_bytes;  /* ... and of the last offer */
    uint64_t ended_work_ns;     /* of all the cycles that have ended */
    _Atomic bool young_is_due;  /* relaxed: a late reading costs a step */

    /* For steps that are alone. */
    uint64_t old_turn_ends_ns; /* of the old cycle's work */
    tinge_heap_view at_tick;
    bool is_quiet;
    tinge_cursor resting;
} driver_;
#define driver TINGE_IN_HEAP(driver_)

static tinge_cycle_plan advice_for(const tinge_heap_view *heap)
{
    if (tinge_hold.only_when_asked)
        return (tinge_cycle_plan){ TINGE_CYCLE_NONE, NULL };

    tinge_cycle_plan plan = tinge_director_decide(&driver.director, heap);
    if (plan.kind || !tinge_chaos(TINGE_CHAOS_ENDLESS_CYCLES) ||
        tinge_director_is_idle(&driver.director, heap))
        return plan;
    return (tinge_cycle_plan){ driver.agenda.serial % 4 ? TINGE_CYCLE_YOUNG : TINGE_CYCLE_OLD,
                               "chaos" };
}

/* With the lock: what anybody wants that can begin beside what has. */
static tinge_cycle_plan choose(const tinge_heap_view *heap)
{
    if (driver.agenda.old_takes_young && driver.director.cycles[TINGE_OLD].running)
        return (tinge_cycle_plan){ TINGE_CYCLE_NONE, NULL };
    return tinge_agenda_choose(&driver.agenda, advice_for(heap),
                               driver.is_busy ? TINGE_CYCLE_YOUNG : TINGE_CYCLE_LAST_RESORT);
}

static tinge_price price_for(const tinge_heap_view *heap, bool has_work)
{
    if (!has_work || tinge_hold.only_when_asked)
        return (tinge_price){ .workers = 1 };

    tinge_price price = tinge_director_price(&driver.director, heap);
    price.ns_per_byte = fmax(price.ns_per_byte, tinge_director_least_price(&driver.director));
    return price;
}

static bool has_unattended_demand(void)
{
    const tinge_agenda *agenda = &driver.agenda;

    return !driver.waiters &&
           ((driver.is_busy && agenda->old_is_asked_for && !agenda->wished) ||
            tinge_agenda_choose(agenda, (tinge_cycle_plan){ 0 }, TINGE_CYCLE_LAST_RESORT).kind >
                agenda->wished);
}

/* Called with the lock, and releases it: tells everyone what follows from the heap as it is. */
static void consult_and_unlock(void)
{
    tinge_heap_view heap = tinge_gauge_read();

    tinge_director_observe(&driver.director, &heap);
    tinge_trace_heap(heap.used_bytes);
    tinge_room_publish(&driver.director, &heap, !tinge_hold.only_when_asked);

    bool is_wanted = choose(&heap).kind != TINGE_CYCLE_NONE;
    bool was_due = atomic_exchange_explicit(&driver.young_is_due, is_wanted, memory_order_relaxed);
    bool is_news = is_wanted && (!was_due || !driver.is_busy);
    tinge_price price = price_for(&heap, is_wanted || driver.is_busy);
    tinge_workload load = {
        .heap = &heap,
        .has_work = is_wanted || driver.is_busy,
        .is_unattended = has_unattended_demand(),
        .may_start = !driver.halts,
        .done_ns = driver.ended_work_ns + heap.work_ns[TINGE_YOUNG] + heap.work_ns[TINGE_OLD],
        .workers = driver.waiters || driver.agenda.wished ? tinge_config.workers : price.workers,
    };

    tinge_pacer_set(price);
    tinge_workers_doze(driver.has_rested && !tinge_trace_is_on() &&
                       tinge_director_is_asleep(&driver.director, &heap));
    tinge_committer_aim(driver.has_rested ? 0
                                          : tinge_director_commit_ahead(&driver.director, &heap),
                        tinge_director_commit_keep(&driver.director, &heap));
    tinge_lock_release(&driver.lock);
    tinge_staff_adjust(&load);
    if (is_news)
        tinge_crew_announce();
}

/* Beginning and ending cycles, by a step that is alone */

/* With the lock. */
static void begin_next_cycle(const tinge_heap_view *heap)
{
    tinge_cycle_orders orders = tinge_agenda_next(&driver.agenda);
    tinge_generation_id id = orders.generation;

    if (id == TINGE_OLD)
        tinge_gauge_old_begins();
    tinge_trace_cycle_began(id, driver.agenda.plans[id].cause, heap->used_bytes);
    tinge_director_began(&driver.director, id, heap);
    if (driver.director.old_takes_young)
        tinge_sticky_began(&driver.director, id);
    tinge_gauge_hide_young(!driver.director.generational);
    tinge_cycle_begin(&tinge_cycles[id], orders, tinge_active_space->phases(orders));
}

/* Begins the next cycle of the plan in hand, or of a new one. False if there is none. */
static bool begin(const tinge_step *step)
{
    tinge_lock_acquire(&driver.lock);

    tinge_heap_view heap = tinge_gauge_read();
    tinge_cycle_plan plan = choose(&heap);
    bool is_first = !driver.is_busy;
    bool may_begin = !driver.halts && (!driver.is_winding_down || step->taker == TINGE_BY_WAITER);

    if (!driver.agenda.queued && plan.kind && (driver.is_busy || may_begin)) {
        tinge_agenda_accept(&driver.agenda, plan);
        driver.is_busy = true;
        driver.has_rested = false;
        if (is_first)
            driver.accepted_at_bytes = heap.allocated_bytes;
    }

    bool begins = driver.agenda.queued != 0;
    if (begins) {
        driver.director.least_finals = tinge_room_least_finals();
        tinge_director_observe_cpu(&driver.director, heap.now_ns, tinge_process_cpu_ns());
        begin_next_cycle(&heap);
    }
    if (begins && driver.agenda.queued && !tinge_cycles[TINGE_YOUNG].phase)
        begin_next_cycle(&heap); /* CYC-JOINT */
    consult_and_unlock();
    if (begins && is_first)
        tinge_pacer_open(tinge_staff_is_free());
    if (begins)
        tinge_crew_announce();
    return begins;
}

static void end(tinge_cycle *cycle)
{
    tinge_generation_id id = cycle->orders.generation;
    tinge_cycle *old = &tinge_cycles[TINGE_OLD];

    cycle->report.work_ns = atomic_exchange(&cycle->work_ns, 0);
    cycle->report.is_exact = cycle->orders.kind >= TINGE_CYCLE_FULL;
    tinge_mark_space_repay();
    if (id == TINGE_OLD)
        tinge_gauge_old_ends();
    tinge_lock_acquire(&driver.lock);

    tinge_heap_view heap = tinge_gauge_read();
    TINGE_ASSERT(cycle->report.live_bytes <= tinge_layout.reserved_bytes && !cycle->marked_bytes,
                 "GOAL-EXACT: only a finished mark is measured");
    tinge_director_ended(&driver.director, id, &heap, &cycle->report);
    if (driver.director.old_takes_young)
        tinge_sticky_ended(&driver.sticky, &driver.director, id, &cycle->report);
    tinge_gauge_hide_young(!driver.director.generational);
    tinge_cycle_count(id, &cycle->report);
    tinge_trace_cycle_ended(id, heap.used_bytes);
    tinge_agenda_ended(&driver.agenda, id);
    driver.ended_work_ns += cycle->report.work_ns;
    driver.is_busy = old->phase || driver.agenda.queued;
    /* Under the lock, so that no wish made before this cycle's end can follow it. */
    tinge_event_signal(tinge_crew_news());

    tinge_cycle_history history = driver.director.cycles[id];
    const char *cause = driver.agenda.plans[id].cause;
    consult_and_unlock();

    /* Old marking now gets a turn, or young cycles that free nothing could keep it from ending. */
    driver.old_turn_ends_ns = old->work_ns + cycle->report.work_ns / 2;
    old->phase_began_ns += heap.now_ns - history.at_start.now_ns;
    driver.at_tick = heap;
    driver.is_quiet = false;
    tinge_cycle_log(id, cause, &history, &cycle->report);
    tinge_committer_stand_in(false);
}

/* An idle cycle stops compacting everything once the program is back at work, which would get no
 * young cycle until all the copying was done. */
static void advise(tinge_cycle *cycle)
{
    const tinge_director *director = &driver.director;

    tinge_lock_acquire(&driver.lock);

    tinge_heap_view heap = tinge_gauge_read();
    cycle->advice = (tinge_cycle_advice){
        .heap_bytes = tinge_director_aim(director, &heap),
        .live_bytes =
            director->cycles[TINGE_YOUNG].live_bytes + director->cycles[TINGE_OLD].live_bytes,
        .keeps_young = director->promotion.keeps_young && !tinge_hold.only_when_asked,
        .compacts_all = cycle->orders.kind >= TINGE_CYCLE_FULL &&
                        (driver.agenda.old_is_asked_for ||
                         heap.allocated_bytes - driver.accepted_at_bytes < AWAKE_BYTES),
    };
    if (cycle->orders.begins_old)
        tinge_cycles[TINGE_OLD].advice = cycle->advice;
    tinge_lock_release(&driver.lock);
}

/* Between cycles */

static bool has_chore(void)
{
    return tinge_active_space->has_chore && tinge_active_space->has_chore();
}

static tinge_outcome rest(tinge_cursor *cursor, tinge_step *step)
{
    tinge_outcome outcome = tinge_active_space->rest(cursor, step);

    if (outcome == TINGE_STEP_DONE)
        tinge_mark_space_trim();
    return outcome;
}

/* The program is quiet once it has allocated next to nothing for a whole tick. */
static void notice_quiet(void)
{
    tinge_heap_view heap = tinge_gauge_read();
    bool is_awake = heap.allocated_bytes - driver.at_tick.allocated_bytes >= TINGE_CONSULT_BYTES;

    if (!is_awake && heap.now_ns - driver.at_tick.now_ns < TINGE_STAFF_TICK_NS)
        return;
    if (!driver.is_quiet)
        driver.resting = TINGE_FRESH_CURSOR;
    driver.is_quiet = !is_awake;
    driver.at_tick = heap;
}

/* Does a chore, or tidies up after a program that has gone quiet. */
static tinge_outcome fill_time(tinge_step *step)
{
    bool does_chore = has_chore();
    bool has_rested = false;

    notice_quiet();
    tinge_lock_acquire(&driver.lock);
    bool is_busy = !driver.halts && !driver.is_winding_down &&
                   (does_chore || (driver.is_quiet && !driver.has_rested));
    driver.is_busy = is_busy;
    tinge_lock_release(&driver.lock);
    if (!is_busy)
        return TINGE_STEP_DONE;

    if (does_chore)
        tinge_active_space->do_chore(step);
    else
        has_rested = rest(&driver.resting, step) == TINGE_STEP_DONE;
    step->has_worked = true;
    driver.is_quiet &= !has_rested;

    tinge_lock_acquire(&driver.lock);
    driver.is_busy = false;
    driver.has_rested |= has_rested;
    if (driver.halts)
        tinge_event_signal(tinge_crew_news());
    tinge_lock_release(&driver.lock);
    return TINGE_STEP_MORE;
}

/* The crew's work */

static tinge_cycle *foremost(void)
{
    return tinge_cycles[TINGE_YOUNG].phase ? &tinge_cycles[TINGE_YOUNG]
           : tinge_cycles[TINGE_OLD].phase ? &tinge_cycles[TINGE_OLD]
                                           : NULL;
}

static bool admits_due_young(const tinge_cycle *cycle)
{
    return cycle->orders.generation == TINGE_OLD && cycle->stage->admits_young &&
           atomic_load_explicit(&driver.young_is_due, memory_order_relaxed);
}

static bool makes_way_for_young(const tinge_cycle *cycle)
{
    return admits_due_young(cycle) && cycle->work_ns >= driver.old_turn_ends_ns;
}

static tinge_outcome timed(tinge_stage_fn *take, tinge_cycle *cycle, tinge_step *step)
{
    uint64_t start_ns = tinge_now_ns();
    tinge_outcome outcome = take(cycle, step);
    uint64_t work_ns =
        tinge_min(tinge_now_ns() - start_ns, step->may_linger ? UINT64_MAX : LONGEST_COUNTED_NS);

    if (outcome == TINGE_STEP_WAIT && work_ns < TINGE_US)
        return outcome;
    step->has_worked = true;
    cycle->work_ns += work_ns;
    if (step->taker != TINGE_BY_DEBTOR)
        tinge_pacer_credit(work_ns);
    if (step->taker != TINGE_BY_WORKER)
        tinge_count(&tinge_counts.total.collector_cpu_ns, work_ns);
    return outcome;
}

static tinge_outcome share(tinge_step *step)
{
    tinge_cycle *cycle = foremost();

    if (step->taker == TINGE_BY_WORKER || !tinge_staff_exists())
        tinge_trace_flush();
    if (!cycle || !cycle->stage->share || makes_way_for_young(cycle))
        return TINGE_STEP_DONE;
    return timed(tinge_cycle_share, cycle, step);
}

static tinge_outcome alone(tinge_step *step)
{
    tinge_cycle *cycle = foremost();

    if (!cycle || makes_way_for_young(cycle)) {
        /* If the old cycle's steps were cut short in vain, they go on. */
        if (begin(step) || cycle)
            return TINGE_STEP_MORE;
        return step->taker == TINGE_BY_WORKER || step->taker == TINGE_BY_OFFER ? fill_time(step)
                                                                               : TINGE_STEP_DONE;
    }
    advise(cycle);

    bool had_drained = cycle->has_drained;
    tinge_outcome outcome = timed(tinge_cycle_advance, cycle, step);
    if (outcome == TINGE_STEP_DONE)
        end(cycle);
    else if (cycle->has_drained != had_drained && cycle->orders.generation == TINGE_OLD)
        tinge_driver_reconsider(); /* it is the last chance for a young cycle */
    if (outcome == TINGE_STEP_WAIT && !(admits_due_young(cycle) && begin(step)))
        return TINGE_STEP_WAIT;
    return TINGE_STEP_MORE;
}

void tinge_driver_init(void)
{
    static const tinge_crew_work work = { share, alone };

    tinge_director_init(&driver.director, tinge_room_limits(), tinge_config.workers,
                        tinge_is_generational(), tinge_now_ns());
    driver.director.least_finals = tinge_room_least_finals();
    driver.director.promotion.may_be_born_old = tinge_active_space->allocates_old;
    driver.agenda.generational = tinge_is_generational();
    driver.agenda.old_takes_young = driver.director.old_takes_young =
        tinge_is_generational() && tinge_active_space->old_takes_young;
    driver.at_tick = driver.director.sampled;
    tinge_crew_init(&work, tinge_config.workers);
}

/* For the program's threads */

void tinge_driver_consult(void)
{
    if (!tinge_lock_try(&driver.lock))
        return;
    tinge_placement_note();
    driver.has_rested = false;
    consult_and_unlock();
}

void tinge_driver_reconsider(void)
{
    tinge_lock_acquire(&driver.lock);
    consult_and_unlock();
}

void tinge_driver_concede(void)
{
    tinge_lock_acquire(&driver.lock);
    tinge_heap_view heap = tinge_gauge_read();
    tinge_goal_concede(&driver.director.goal, &heap);
    consult_and_unlock();
}

void tinge_driver_limits_changed(void)
{
    tinge_lock_acquire(&driver.lock);
    driver.director.goal.limits = tinge_room_limits();
    consult_and_unlock();
}

void tinge_driver_close_in(size_t bytes)
{
    tinge_lock_acquire(&driver.lock);
    driver.director.goal.closing_bytes = bytes;
    consult_and_unlock();
}

tinge_ticket tinge_driver_ticket(void)
{
    tinge_lock_acquire(&driver.lock);
    tinge_ticket ticket = tinge_agenda_ticket(&driver.agenda);
    tinge_lock_release(&driver.lock);
    return ticket;
}

bool tinge_driver_has_finished(tinge_cycle_kind kind, tinge_ticket ticket)
{
    tinge_lock_acquire(&driver.lock);
    bool finished = tinge_agenda_has_finished(&driver.agenda, kind, ticket);
    tinge_lock_release(&driver.lock);
    return finished;
}

tinge_ticket tinge_driver_demand(tinge_cycle_kind kind, const char *cause)
{
    tinge_lock_acquire(&driver.lock);
    tinge_ticket ticket = tinge_agenda_ticket(&driver.agenda);
    tinge_agenda_demand(&driver.agenda, kind, cause);
    consult_and_unlock();
    return ticket;
}

void tinge_driver_wish(tinge_cycle_kind kind, uint32_t seen)
{
    tinge_lock_acquire(&driver.lock);
    if (tinge_event_read(tinge_crew_news()) == seen)
        tinge_agenda_wish(&driver.agenda, kind == TINGE_CYCLE_YOUNG && !driver.director.generational
                                              ? TINGE_CYCLE_OLD
                                              : kind);
    consult_and_unlock();
}

bool tinge_driver_has_unmet_demand(tinge_ticket *ticket)
{
    tinge_lock_acquire(&driver.lock);
    bool is_unmet =
        driver.agenda.demanded[TINGE_CYCLE_YOUNG] || driver.agenda.demanded[TINGE_CYCLE_OLD];
    *ticket = tinge_agenda_ticket(&driver.agenda);
    tinge_lock_release(&driver.lock);
    return is_unmet;
}

void tinge_driver_count_waiter(int change)
{
    tinge_lock_acquire(&driver.lock);
    driver.waiters += (unsigned)change;
    consult_and_unlock();
}

/* The next stretch of work is taken to be like the last. */
void tinge_driver_anticipate(void)
{
    tinge_lock_acquire(&driver.lock);

    tinge_heap_view heap = tinge_gauge_read();
    size_t stretch_bytes =
        driver.offered_at_bytes ? heap.allocated_bytes - driver.offered_at_bytes : 0;

    driver.offered_at_bytes = heap.allocated_bytes;
    heap.allocated_bytes += stretch_bytes;
    if (driver.director.generational) { /* which grows by whole pages */
        stretch_bytes = tinge_round_up(stretch_bytes, TINGE_GRANULE_BYTES);
        heap.young_bytes += stretch_bytes;
    }
    heap.used_bytes += stretch_bytes;

    tinge_cycle_plan plan = advice_for(&heap);
    if (plan.kind && stretch_bytes && !driver.is_busy)
        tinge_agenda_demand(&driver.agenda, plan.kind, "idle time");
    consult_and_unlock();
}

bool tinge_driver_has_work(void)
{
    tinge_lock_acquire(&driver.lock);
    tinge_heap_view heap = tinge_gauge_read();
    bool has_work = driver.is_busy || choose(&heap).kind;
    tinge_lock_release(&driver.lock);
    return has_work || has_chore();
}

void tinge_driver_wind_down(void)
{
    tinge_lock_acquire(&driver.lock);
    driver.is_winding_down = true;
    tinge_lock_release(&driver.lock);
}

void tinge_driver_halt(void)
{
    tinge_lock_acquire(&driver.lock);
    driver.is_winding_down = false;
    driver.halts++;
    tinge_lock_release(&driver.lock);
}

bool tinge_driver_has_halted(void)
{
    tinge_lock_acquire(&driver.lock);
    bool is_busy = driver.is_busy;
    tinge_lock_release(&driver.lock);
    return !is_busy;
}

void tinge_driver_go_on(void)
{
    tinge_lock_acquire(&driver.lock);
    driver.halts--;
    consult_and_unlock();
    tinge_crew_announce();
}

void tinge_driver_trim(void)
{
    tinge_step step = TINGE_ENDLESS_STEP;

    tinge_lock_acquire(&driver.lock);
    driver.has_rested = true;
    consult_and_unlock();
    tinge_granules_uncommit(0, 0);
    rest(&TINGE_FRESH_CURSOR, &step);
}

void tinge_driver_before_fork(void)
{
    tinge_lock_acquire(&driver.lock);
}

/* In the child, whoever else wanted a cycle or a halt was left behind. */
void tinge_driver_after_fork(bool in_child)
{
    if (in_child) {
        tinge_agenda_forget_requests(&driver.agenda);
        driver.director.goal.closing_bytes = 0;
        driver.waiters = 0;
        driver.halts = 1;
    }
    driver.has_rested = false; /* a copy of the heap fills what the last rest gave back */
    tinge_lock_release(&driver.lock);
}
