#include "collect/driver.h"

#include "base/clock.h"
#include "collect/cycle_account.h"
#include "collect/gauge.h"
#include "collect/mark_space.h"
#include "collect/pacer.h"
#include "collect/room.h"
#include "collect/space.h"
#include "heap/committer.h"
#include "heap/page_alloc.h"
#include "os/placement.h"
#include "os/settings.h"
#include "os/thread.h"
#include "telemetry/counters.h"
#include "telemetry/log.h"
#include "telemetry/trace.h"
#include "threads/safepoint.h"
#include "threads/workers.h"

#define TICK_NS TINGE_SECOND

/* A program that allocates this much during an idle cycle is idle no longer. */
#define AWAKE_BYTES (2 * TINGE_MIB)

const tinge_space *tinge_active_space;
tinge_event tinge_driver_progress;

typedef struct running_cycle {
    tinge_cycle_plan plan;
    uint64_t serial;
    uint64_t work_before_ns;

    /* Kept only for an old cycle. */
    bool is_asked_for; /* by a demand or a wish */
    uint64_t allocated_before_bytes;
} running_cycle;

/* `lock` guards all but the atomics and the event. Nobody waits for anything while holding it. */
static struct {
    tinge_lock lock;
    tinge_event wake;
    tinge_director director;
    bool automatic;
    bool started;
    bool threadless; /* the last try to start the thread failed (DRV-STAND-IN) */
    bool busy;
    bool rested;
    _Atomic unsigned awaiters; /* only a hint */
    unsigned suspenders;
    tinge_lock suspension; /* held by the one suspender that stands in for the driver */

    const char *demanded[TINGE_CYCLE_KINDS]; /* the cause, or NULL */
    tinge_cycle_kind wished;
    uint64_t serial; /* of the last cycle begun */
    uint64_t finished[TINGE_CYCLE_KINDS];
    running_cycle running[2];
    uint64_t cpu_counted_ns;

    /* Hints for the old generation's markers, hence relaxed. */
    _Atomic bool young_due;
    _Atomic uint64_t old_turn_ends_ns;
} driver;

void tinge_driver_init(bool generational)
{
    tinge_director_init(&driver.director, tinge_room_limits(), tinge_config.workers, generational,
                        tinge_now_ns());
    driver.director.least_finals = tinge_room_least_finals();
    driver.automatic = true;
}

static tinge_cycle_kind fit_to_heap(tinge_cycle_kind kind)
{
    return kind == TINGE_CYCLE_YOUNG && !driver.director.generational ? TINGE_CYCLE_OLD : kind;
}

static unsigned fewest_workers(tinge_cycle_kind kind, const tinge_heap_view *heap)
{
    return tinge_director_workers(&driver.director,
                                  kind == TINGE_CYCLE_YOUNG ? TINGE_YOUNG : TINGE_OLD, heap);
}

/* With the lock: the strongest cycle up to `strongest` that anybody wants. */
static tinge_cycle_plan choose(const tinge_heap_view *heap, tinge_cycle_kind strongest)
{
    tinge_cycle_plan advised = { TINGE_CYCLE_NONE, NULL, 0 };

    if (driver.automatic)
        advised = tinge_director_decide(&driver.director, heap);
    for (tinge_cycle_kind kind = strongest; kind > TINGE_CYCLE_NONE; kind--) {
        if (driver.wished == kind)
            return (tinge_cycle_plan){ kind, "allocation stall", tinge_config.workers };
        if (driver.demanded[kind])
            return (tinge_cycle_plan){ kind, driver.demanded[kind], fewest_workers(kind, heap) };
        if (advised.kind == kind)
            return advised;
    }
    if (driver.automatic && tinge_config.chaos_seed &&
        !tinge_director_is_idle(&driver.director, heap)) {
        tinge_cycle_kind kind =
            fit_to_heap(driver.serial % 4 ? TINGE_CYCLE_YOUNG : TINGE_CYCLE_OLD);
        if (kind <= strongest)
            return (tinge_cycle_plan){ kind, "chaos", tinge_config.workers };
    }
    return (tinge_cycle_plan){ TINGE_CYCLE_NONE, NULL, 0 };
}

static void driver_main(void *unused);
static bool take_turn(bool quiet);

/* After a refusal, the next consultation tries again. */
static void start_thread(void)
{
    bool started = tinge_thread_spawn("tinge-driver", driver_main, NULL);

    tinge_lock_acquire(&driver.lock);
    bool newly_threadless = !started && !driver.threadless;
    driver.started = started;
    driver.threadless = !started;
    tinge_lock_release(&driver.lock);

    if (newly_threadless) {
        tinge_log("the system refused the collector's thread: the program's will run the cycles");
        tinge_event_signal(&tinge_driver_progress);
    }
}

static bool is_threadless(void)
{
    tinge_lock_acquire(&driver.lock);
    bool threadless = driver.threadless;
    tinge_lock_release(&driver.lock);
    return threadless;
}

void tinge_driver_await_progress(uint32_t seen, uint64_t most_ns)
{
    if (!is_threadless() || !take_turn(false))
        tinge_event_wait(&tinge_driver_progress, seen, most_ns);
}

static void stand_in(tinge_mutator *mutator)
{
    if (tinge_latch_is_disabled(tinge_mutator_context(mutator)))
        return;

    uint64_t start_ns = tinge_now_ns();
    tinge_block(mutator);
    if (take_turn(false))
        tinge_count_delay(TINGE_DELAY_STALL, start_ns, tinge_now_ns());
    tinge_unblock(mutator);
}

/* Called with the lock, and releases it: tells everyone what follows from the heap as it is. */
static void consult_and_unlock(void)
{
    tinge_heap_view heap = tinge_gauge_read();

    tinge_director_observe(&driver.director, &heap);
    tinge_trace_heap(heap.used_bytes);
    tinge_room_publish(&driver.director, &heap, driver.automatic);

    bool wanted = choose(&heap, driver.busy ? TINGE_CYCLE_YOUNG : TINGE_CYCLE_LAST_RESORT).kind;
    bool wake = wanted && !driver.busy;
    bool start = !driver.started;
    size_t ahead_bytes = driver.rested ? 0 : tinge_director_commit_ahead(&driver.director, &heap);
    size_t keep_bytes = tinge_director_commit_keep(&driver.director, &heap);

    atomic_store_explicit(&driver.young_due, wanted, memory_order_relaxed);
    tinge_pacer_limit(driver.automatic ? tinge_director_pace(&driver.director, &heap) : 0,
                      tinge_director_burst_bytes(&driver.director, &heap));
    driver.started = true;
    tinge_lock_release(&driver.lock);

    tinge_committer_aim(ahead_bytes, keep_bytes);
    if (start)
        start_thread();
    if (wake)
        tinge_event_signal(&driver.wake);
}

void tinge_driver_reconsider(void)
{
    tinge_lock_acquire(&driver.lock);
    consult_and_unlock();
}

void tinge_driver_nudge(void)
{
    tinge_event_signal(&driver.wake);
}

tinge_ticket tinge_driver_ticket(void)
{
    tinge_lock_acquire(&driver.lock);
    tinge_ticket ticket = { driver.serial + 1 };
    tinge_lock_release(&driver.lock);
    return ticket;
}

bool tinge_driver_has_finished(tinge_cycle_kind kind, tinge_ticket ticket)
{
    tinge_lock_acquire(&driver.lock);
    bool finished = driver.finished[kind] >= ticket.serial;
    tinge_lock_release(&driver.lock);
    return finished;
}

tinge_ticket tinge_driver_demand(tinge_cycle_kind kind, const char *cause)
{
    tinge_lock_acquire(&driver.lock);
    tinge_ticket ticket = { driver.serial + 1 };
    driver.demanded[fit_to_heap(kind)] = cause;
    consult_and_unlock();
    return ticket;
}

void tinge_driver_await(tinge_cycle_kind kind, tinge_ticket ticket)
{
    tinge_placement_vacate();
    driver.awaiters++;
    for (uint32_t seen = tinge_event_read(&tinge_driver_progress);
         !tinge_driver_has_finished(kind, ticket); seen = tinge_event_read(&tinge_driver_progress))
        tinge_driver_await_progress(seen, TINGE_FOREVER);
    driver.awaiters--;
}

void tinge_driver_wish(tinge_cycle_kind kind, uint32_t seen)
{
    tinge_lock_acquire(&driver.lock);
    if (tinge_event_read(&tinge_driver_progress) == seen)
        driver.wished = fit_to_heap(kind);
    consult_and_unlock();
    tinge_workers_widen(tinge_config.workers);
}

bool tinge_driver_has_unmet_demand(tinge_ticket *ticket)
{
    tinge_lock_acquire(&driver.lock);
    bool is_unmet = driver.demanded[TINGE_CYCLE_YOUNG] || driver.demanded[TINGE_CYCLE_OLD];
    *ticket = (tinge_ticket){ driver.serial + 1 };
    tinge_lock_release(&driver.lock);
    return is_unmet;
}

void tinge_driver_consult(tinge_mutator *mutator)
{
    if (!tinge_lock_try(&driver.lock))
        return;
    tinge_placement_note();
    driver.rested = false;

    bool threadless = driver.threadless;
    consult_and_unlock();
    if (TINGE_UNLIKELY(threadless))
        stand_in(mutator);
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

tinge_selection_advice tinge_driver_advise_selection(void)
{
    tinge_lock_acquire(&driver.lock);
    tinge_heap_view heap = tinge_gauge_read();
    tinge_selection_advice advice = { tinge_director_aim(&driver.director, &heap),
                                      driver.automatic && driver.director.holds_young };
    tinge_lock_release(&driver.lock);
    return advice;
}

/* On the driver's thread: the processor time that cycles have used so far. */
static uint64_t work_done_ns(void)
{
    uint64_t cpu_ns = tinge_thread_cpu_ns();

    tinge_count(&tinge_counts.total.collector_cpu_ns, cpu_ns - driver.cpu_counted_ns);
    driver.cpu_counted_ns = cpu_ns;
    return cpu_ns + tinge_workers_cpu_ns();
}

void tinge_driver_began(tinge_generation_id generation)
{
    running_cycle *cycle = &driver.running[generation];
    uint64_t work_ns = work_done_ns();
    size_t finals = tinge_room_least_finals();

    tinge_gauge_cycle_begins(generation);
    tinge_lock_acquire(&driver.lock);
    driver.director.least_finals = finals;
    tinge_heap_view heap = tinge_gauge_read();

    cycle->work_before_ns = work_ns;
    if (generation == TINGE_YOUNG) {
        cycle->serial = ++driver.serial;
        driver.demanded[TINGE_CYCLE_YOUNG] = NULL;
    }
    tinge_trace_cycle_began(generation, cycle->plan.cause, heap.used_bytes);
    tinge_director_began(&driver.director, generation, &heap);
    consult_and_unlock();
}

void tinge_driver_ended(tinge_generation_id generation, tinge_cycle_report *report)
{
    running_cycle *cycle = &driver.running[generation];
    tinge_cycle_kind kind = generation == TINGE_YOUNG ? TINGE_CYCLE_YOUNG : cycle->plan.kind;

    report->work_ns = work_done_ns() - cycle->work_before_ns;
    if (generation == TINGE_YOUNG) /* it is no part of the old cycle's work */
        driver.running[TINGE_OLD].work_before_ns += report->work_ns;
    tinge_cycle_count(generation, report);
    tinge_mark_space_repay();

    tinge_lock_acquire(&driver.lock);
    report->waiting_bytes = tinge_gauge_cycle_ends(generation);
    tinge_heap_view heap = tinge_gauge_read();

    tinge_trace_cycle_ended(generation, heap.used_bytes);
    tinge_director_ended(&driver.director, generation, &heap, report);
    tinge_cycle_history history = driver.director.cycles[generation];
    for (tinge_cycle_kind met = TINGE_CYCLE_YOUNG; met <= kind; met++)
        driver.finished[met] = tinge_max(driver.finished[met], cycle->serial);
    if (driver.wished <= kind)
        driver.wished = TINGE_CYCLE_NONE;
    /* Under the lock, so that no wish made before this cycle's end can follow it. */
    tinge_event_signal(&tinge_driver_progress);
    consult_and_unlock();

    tinge_cycle_log(generation, cycle->plan.cause, &history, report);
    tinge_trace_flush();
}

unsigned tinge_driver_workers(tinge_generation_id generation)
{
    tinge_lock_acquire(&driver.lock);
    unsigned workers =
        driver.wished ? tinge_config.workers : driver.running[generation].plan.workers;
    bool awaited = driver.awaiters != 0;
    tinge_lock_release(&driver.lock);

    /* A thread that waits is worth any idle processor, but not one that the others are using. */
    return awaited ? (unsigned)tinge_max(
                         workers, tinge_min(tinge_placement_spare_count(), tinge_config.workers))
                   : workers;
}

bool tinge_driver_wants_full_compaction(void)
{
    tinge_lock_acquire(&driver.lock);
    const running_cycle *cycle = &driver.running[TINGE_OLD];
    uint64_t since_bytes =
        tinge_count_read(&tinge_counts.total.allocated_bytes) - cycle->allocated_before_bytes;
    bool wanted =
        cycle->plan.kind >= TINGE_CYCLE_FULL && (cycle->is_asked_for || since_bytes < AWAKE_BYTES);
    tinge_lock_release(&driver.lock);
    return wanted;
}

bool tinge_driver_young_is_due(void)
{
    return atomic_load_explicit(&driver.young_due, memory_order_relaxed) &&
           tinge_now_ns() >= atomic_load_explicit(&driver.old_turn_ends_ns, memory_order_relaxed);
}

void tinge_driver_run_young(void)
{
    tinge_lock_acquire(&driver.lock);
    tinge_heap_view heap = tinge_gauge_read();
    tinge_cycle_plan plan = choose(&heap, TINGE_CYCLE_YOUNG);

    driver.running[TINGE_YOUNG].plan = plan;
    atomic_store_explicit(&driver.young_due, false, memory_order_relaxed);
    tinge_lock_release(&driver.lock);
    if (plan.kind == TINGE_CYCLE_NONE)
        return;

    tinge_active_space->collect(&plan);

    /* Old marking now gets a turn, or young cycles that free nothing could keep it from ending. */
    uint64_t now_ns = tinge_now_ns();
    atomic_store_explicit(&driver.old_turn_ends_ns, now_ns + (now_ns - heap.now_ns) / 2,
                          memory_order_relaxed);
}

static void rest(void)
{
    tinge_active_space->rest();
    tinge_mark_space_trim();
}

void tinge_driver_trim(void)
{
    tinge_lock_acquire(&driver.lock);
    driver.rested = true;
    consult_and_unlock();
    tinge_pages_uncommit(0, 0);
    rest();
}

/* With the lock. */
static void accept(const tinge_cycle_plan *plan, const tinge_heap_view *heap)
{
    driver.running[TINGE_YOUNG].plan = *plan;
    driver.rested = false;
    if (plan->kind == TINGE_CYCLE_YOUNG)
        return;

    driver.running[TINGE_OLD] = (running_cycle){
        .plan = *plan,
        .serial = ++driver.serial,
        .is_asked_for = driver.wished == plan->kind || driver.demanded[plan->kind],
        .allocated_before_bytes = heap->allocated_bytes,
    };
    driver.running[TINGE_YOUNG].plan.workers =
        (unsigned)tinge_max(plan->workers, fewest_workers(TINGE_CYCLE_YOUNG, heap));
    for (tinge_cycle_kind met = TINGE_CYCLE_YOUNG; met <= plan->kind; met++)
        driver.demanded[met] = NULL;
}

/* With the lock, while nobody is busy. A thread that stands in for the driver is spared chores. */
static bool has_chore(void)
{
    return tinge_active_space->has_chore && tinge_thread_is_ours() &&
           tinge_active_space->has_chore();
}

/* Runs a cycle, does a chore, or tidies up once the program is quiet. False if there was nothing to
 * do. */
static bool take_turn(bool quiet)
{
    tinge_lock_acquire(&driver.lock);
    tinge_heap_view heap = tinge_gauge_read();
    tinge_cycle_plan plan = choose(&heap, TINGE_CYCLE_LAST_RESORT);
    bool may_work = !driver.busy && !driver.suspenders;
    bool chore = may_work && !plan.kind && has_chore();
    bool resting = !plan.kind && !chore && quiet && !driver.rested;
    bool busy = may_work && (plan.kind || chore || resting);

    driver.busy |= busy;
    if (busy && resting)
        driver.rested = true;
    else if (busy && plan.kind)
        accept(&plan, &heap);
    consult_and_unlock();
    if (!busy)
        return false;

    driver.cpu_counted_ns = tinge_thread_cpu_ns();
    if (resting) {
        rest();
    } else if (chore) {
        tinge_active_space->do_chore();
        work_done_ns();
    } else {
        tinge_workers_start();
        tinge_active_space->collect(&plan);
    }

    tinge_lock_acquire(&driver.lock);
    driver.busy = false;
    tinge_lock_release(&driver.lock);
    tinge_event_signal(&tinge_driver_progress);
    if (!tinge_thread_is_ours())
        tinge_event_signal(&driver.wake);
    return true;
}

static void driver_main(void *unused)
{
    bool quiet = false;

    (void)unused;
    for (;;) {
        uint32_t seen = tinge_event_read(&driver.wake);
        if (take_turn(quiet)) {
            quiet = false;
            continue;
        }

        tinge_trace_flush();
        uint64_t allocated = tinge_count_read(&tinge_counts.total.allocated_bytes);
        uint64_t start_ns = tinge_now_ns();
        tinge_event_wait(&driver.wake, seen, TICK_NS);
        tinge_placement_step_aside();
        quiet =
            tinge_now_ns() - start_ns >= TICK_NS &&
            tinge_count_read(&tinge_counts.total.allocated_bytes) - allocated < TINGE_CONSULT_BYTES;
    }
}

void tinge_driver_suspend(void)
{
    tinge_lock_acquire(&driver.lock);
    driver.suspenders++;
    while (driver.busy) {
        uint32_t seen = tinge_event_read(&tinge_driver_progress);

        tinge_lock_release(&driver.lock);
        tinge_event_wait(&tinge_driver_progress, seen, TINGE_FOREVER);
        tinge_lock_acquire(&driver.lock);
    }
    tinge_lock_release(&driver.lock);
    tinge_lock_acquire(&driver.suspension);
}

void tinge_driver_resume(void)
{
    tinge_lock_release(&driver.suspension);
    tinge_lock_acquire(&driver.lock);
    driver.suspenders--;
    bool threadless = driver.threadless;
    tinge_lock_release(&driver.lock);
    tinge_event_signal(threadless ? &tinge_driver_progress : &driver.wake);
}

void tinge_driver_before_fork(void)
{
    tinge_lock_acquire(&driver.lock);
}

/* In the child, whoever wanted a cycle or a suspension was left behind with the driver's thread. */
void tinge_driver_after_fork(bool in_child)
{
    if (in_child) {
        for (tinge_cycle_kind kind = TINGE_CYCLE_YOUNG; kind < TINGE_CYCLE_KINDS; kind++)
            driver.demanded[kind] = NULL;
        driver.wished = TINGE_CYCLE_NONE;
        driver.director.goal.closing_bytes = 0;
        driver.started = false;
        driver.awaiters = 0;
        driver.suspenders = 1;
        tinge_pacer_after_fork();
    }
    driver.rested = false; /* a copy of the heap fills what the last rest gave back */
    tinge_lock_release(&driver.lock);
}

void tinge_driver_set_automatic(bool automatic)
{
    tinge_lock_acquire(&driver.lock);
    driver.automatic = automatic;
    tinge_heap_view heap = tinge_gauge_read();
    tinge_room_publish(&driver.director, &heap, driver.automatic);
    tinge_lock_release(&driver.lock);
}
