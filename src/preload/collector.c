/* collector.c: requests for cycles, and the director thread that serves them.
 *
 * Cycles are numbered. `wanted` is the number that has to be reached, and `finished` the last one
 * that has. Every atomic here is sequentially consistent, and none is on a fast path. */
#include "preload/collector.h"

#include "base/clock.h"
#include "base/sys.h"
#include "collect/conservative.h"
#include "collect/mark_space.h"
#include "heap/page_alloc.h"
#include "os/memory.h"
#include "os/settings.h"
#include "os/thread.h"
#include "telemetry/counters.h"
#include "telemetry/log.h"
#include "telemetry/output.h"
#include "threads/workers.h"
#include "unaided/runner.h"
#include "unaided/startup.h"
#include "unaided/suspend.h"
#include "unaided/trigger.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/single_threaded.h>

#define REPORT_STEP_BYTES (256 * TINGE_KIB)

#define TICK_NS TINGE_SECOND
#define QUIET_BYTES_A_TICK TINGE_MIB
#define UNCOMMIT_AFTER_NS (2 * TINGE_SECOND)

/* The director may need a lock of the loader's, to start, that the waiting thread holds. */
#define START_PATIENCE_NS TINGE_SECOND
#define START_LOCKOUT_MS 5000

/* A thread that is waiting for a disk takes no signal, which is not worth a warning. */
#define QUIET_TIMEOUTS 2

/* Forced cycles that may be owed at once, and the time that a program may spend waiting for them
 * beyond half of its life. */
#define MOST_OWED_CYCLES 32
#define FORCED_WAIT_ALLOWANCE_NS (2 * TINGE_SECOND)

/* The first forced cycles are waited for however slow the machine is, short of a deadlock. */
#define SURE_CYCLES 32
#define SURE_WAIT_NS (10 * TINGE_SECOND)

typedef enum director_state { NOT_STARTED, STARTING, RUNNING, REFUSED } director_state;

static struct {
    const tinge_collector_client *client;
    _Atomic tinge_collector_need need;
    _Atomic bool disabled;
    _Atomic size_t trigger_bytes;

    /* Held for a whole cycle. It guards the rest of this group. */
    tinge_lock cycle_lock;
    size_t soft_limit_bytes;
    tinge_cycle_history last;
    uint64_t last_end_ns;
    int warned_error;
    unsigned timeouts_in_a_row;
} collector;

/* What a forked child starts afresh. */
static struct process {
    long id;
    uint64_t start_ns;
    _Atomic director_state director;
    _Atomic uint64_t wanted, finished;
    _Atomic uint64_t reported_bytes;
    _Atomic uint64_t intervals_forced;
    _Atomic uint64_t forced_wait_ns;
    _Atomic bool is_starting_runner; /* the director, with the cycle lock */
    _Atomic bool has_no_threads;
    tinge_event asked, done;
} process;

static TINGE_THREAD_LOCAL volatile bool is_collecting;

bool tinge_collector_is_calling(void)
{
    return is_collecting || tinge_thread_is_ours();
}

bool tinge_collector_is_at_home(void)
{
    return tinge_process_id() == process.id;
}

static bool is_needed(void)
{
    return atomic_load(&collector.need) != TINGE_CYCLES_NEVER && !atomic_load(&collector.disabled);
}

static void aim_trigger(void)
{
    tinge_trigger_limits limits = {
        .soft_bytes = collector.soft_limit_bytes,
        .hard_bytes = tinge_config.max_heap_bytes,
        .need = atomic_load(&collector.need),
    };
    atomic_store(&collector.trigger_bytes, tinge_trigger_bytes(collector.last, limits));
}

void tinge_collector_set_need(tinge_collector_need need)
{
    atomic_store(&collector.need, need);
}

static void begin_process(void)
{
    process = (struct process){ .id = tinge_process_id(), .start_ns = tinge_now_ns() };
    collector.last_end_ns = process.start_ns;
}

static void heed_the_cgroup(void)
{
    collector.soft_limit_bytes = tinge_startup_heed_cgroup();
}

bool tinge_collector_start(const tinge_collector_client *client, tinge_collector_need need,
                           bool tagged)
{
    if (!tinge_startup_heap(tagged))
        return false;
    tinge_conservative_on_join = tinge_suspend_exempt;
    collector.client = client;
    collector.soft_limit_bytes = tinge_config.soft_max_heap_bytes;
    tinge_collector_set_need(need);
    begin_process();
    aim_trigger();
    return true;
}

static const char *explain(int error)
{
    switch (error) {
    case ETIMEDOUT:
        return "a thread did not stop within a second";
    case EFAULT:
        return "a protected page cannot be read";
    case ENOENT:
    case ESRCH:
        return "/proc is not mounted for this process";
    default:
        return tinge_error_text(error);
    }
}

static void report_failure(int error)
{
    bool may_pass = error == ETIMEDOUT || error == EFAULT || error == EAGAIN || error == ENOMEM ||
                    error == EMFILE || error == ENFILE;

    if (error == ETIMEDOUT && collector.timeouts_in_a_row++ < QUIET_TIMEOUTS) {
        tinge_log("a cycle was given up: %s", explain(error));
        return;
    }
    if (!may_pass) {
        /* Say why first: a thread that sees the flag may get no memory, and exit at once. */
        collector.client->disabled(explain(error));
        atomic_store(&collector.disabled, true);
    } else if (error != collector.warned_error) {
        tinge_warn("a cycle was given up, and nothing reclaimed: %s", explain(error));
    }
    collector.warned_error = error;
}

/* False if the director has it and cannot start, as when this thread is inside the loader. */
static bool lock_for_cycle(void)
{
    for (unsigned locked_out_ms = 0; !tinge_lock_try(&collector.cycle_lock);) {
        if (atomic_load(&process.director) >= RUNNING) {
            tinge_lock_acquire(&collector.cycle_lock);
            break;
        }
        if (atomic_load(&process.is_starting_runner) && ++locked_out_ms > START_LOCKOUT_MS)
            return false;
        tinge_sleep_ns(TINGE_MS);
    }
    return true;
}

static int run_cycle(bool inspection)
{
    tinge_collection cycle = { .hooks = &collector.client->hooks, .inspection = inspection };

    /* For all the time that the lock is held, or a signal's handler could ask for it again. */
    is_collecting = true;
    if (!lock_for_cycle()) {
        is_collecting = false;
        return EDEADLK;
    }
    if (atomic_load(&collector.disabled)) {
        tinge_lock_release(&collector.cycle_lock);
        is_collecting = false;
        return collector.warned_error;
    }

    /* Forced cycles are for testing, and take the way that has the most to test. */
    cycle.looks_small = !tinge_config.collect_every_bytes && tinge_heap_looks_small(collector.last);
    tinge_runner_run(&cycle);
    collector.last_end_ns = tinge_now_ns();
    collector.last = (tinge_cycle_history){ cycle.used_bytes, cycle.swept.reclaimed_bytes,
                                            cycle.duration_ns, cycle.root_bytes };
    aim_trigger();
    if (cycle.error)
        report_failure(cycle.error);
    else
        collector.timeouts_in_a_row = 0;
    collector.client->finished(&cycle);
    tinge_lock_release(&collector.cycle_lock);
    is_collecting = false;
    return cycle.error;
}

static bool is_cycle_wanted(void)
{
    return atomic_load(&process.wanted) > atomic_load(&process.finished);
}

/* One that failed has failed for all that were owed. */
static void run_wanted_cycle(void)
{
    if (run_cycle(false))
        atomic_store(&process.finished, atomic_load(&process.wanted));
    else
        atomic_fetch_add(&process.finished, 1);
    tinge_event_signal(&process.done);
}

static void want(uint64_t number)
{
    uint64_t wanted = atomic_load(&process.wanted);

    while (wanted < number && !atomic_compare_exchange_weak(&process.wanted, &wanted, number))
        continue;
}

typedef struct routine {
    uint64_t next_tick_ns;
    uint64_t reported_bytes;
    unsigned quiet_cycles;
    bool trimmed;
} routine;

/* Once a second: notices a program that has gone quiet, and gives memory back. */
static void tick(routine *habit)
{
    uint64_t reported = atomic_load(&process.reported_bytes);

    if (reported - habit->reported_bytes > QUIET_BYTES_A_TICK)
        *habit = (routine){ .quiet_cycles = 0 };
    else if (!habit->quiet_cycles)
        habit->quiet_cycles = 1;
    habit->reported_bytes = reported;
    habit->next_tick_ns = tinge_now_ns() + TICK_NS;

    tinge_lock_acquire(&collector.cycle_lock);
    if (habit->quiet_cycles && !habit->trimmed) {
        tinge_fixed_trim();
        tinge_mark_space_trim();
        habit->trimmed = true;
    }
    tinge_pages_uncommit(0, UNCOMMIT_AFTER_NS);
    if (is_needed() &&
        tinge_trigger_unasked(collector.last, tinge_fixed_used_bytes(),
                              tinge_now_ns() - collector.last_end_ns, habit->quiet_cycles)) {
        want(atomic_load(&process.finished) + 1);
        habit->quiet_cycles += habit->quiet_cycles != 0;
        habit->trimmed = false;
    }
    tinge_lock_release(&collector.cycle_lock);
}

static void director_main(void *unused)
{
    routine habit = { .next_tick_ns = tinge_now_ns() + TICK_NS };

    (void)unused;
    tinge_suspend_exempt((uintptr_t)__builtin_frame_address(0));
    tinge_lock_acquire(&collector.cycle_lock);
    atomic_store(&process.is_starting_runner, true);
    tinge_runner_start(heed_the_cgroup);
    atomic_store(&process.is_starting_runner, false);
    tinge_lock_release(&collector.cycle_lock);
    atomic_store(&process.director, RUNNING);

    for (;;) {
        uint32_t seen = tinge_event_read(&process.asked);
        uint64_t now_ns = tinge_now_ns();

        if (atomic_load(&process.has_no_threads))
            exit(0);
        if (now_ns >= habit.next_tick_ns)
            tick(&habit);
        else if (is_cycle_wanted())
            run_wanted_cycle();
        else
            tinge_event_wait(&process.asked, seen, habit.next_tick_ns - now_ns);
    }
}

static void start_director(void)
{
    director_state expected = NOT_STARTED;

    if (!atomic_compare_exchange_strong(&process.director, &expected, STARTING))
        return;
    is_collecting = true;
    if (!tinge_thread_spawn("tinge-director", director_main, NULL)) {
        tinge_log("no thread can be started, so the program's own will collect");
        atomic_store(&process.director, REFUSED);
        tinge_event_signal(&process.done);
    }
    is_collecting = false;
}

static void ask_for(uint64_t number)
{
    start_director();
    if (atomic_load(&process.director) == REFUSED) {
        run_cycle(false);
        return;
    }
    want(number);
    tinge_event_signal(&process.asked);
}

/* SUSPEND-UNLOCKED: a pause needs the pool's lock. */
static void call_in_all_workers(void)
{
    tinge_busy_begin();
    tinge_workers_widen(tinge_config.workers);
    tinge_busy_end();
}

/* Returns how long it waited. */
static uint64_t await_cycle(uint64_t number, uint64_t most_ns, tinge_delay_kind kind)
{
    uint64_t start_ns = tinge_now_ns();
    uint64_t waited_ns = 0;

    for (;;) {
        uint32_t seen = tinge_event_read(&process.done);
        director_state director = atomic_load(&process.director);
        uint64_t limit_ns = director == RUNNING ? most_ns : tinge_min(most_ns, START_PATIENCE_NS);

        if (atomic_load(&process.finished) >= number || waited_ns >= limit_ns ||
            director == REFUSED)
            break;
        if (director == RUNNING)
            call_in_all_workers();
        tinge_event_wait(&process.done, seen, tinge_min(limit_ns - waited_ns, START_PATIENCE_NS));
        waited_ns = tinge_now_ns() - start_ns;
    }
    if (waited_ns)
        tinge_count_delay(kind, start_ns, start_ns + waited_ns);
    return waited_ns;
}

/* Waiting for the earlier cycles gives a short run one for each interval. A long run cannot afford
 * that, and gets them back to back. */
static void force_cycles(uint64_t count)
{
    uint64_t allowed_ns = FORCED_WAIT_ALLOWANCE_NS + (tinge_now_ns() - process.start_ns) / 2;
    uint64_t spent_ns = atomic_load(&process.forced_wait_ns);
    uint64_t most_ns = allowed_ns - tinge_min(spent_ns, allowed_ns);

    if (atomic_load(&process.finished) < SURE_CYCLES)
        most_ns = tinge_max(most_ns, SURE_WAIT_NS);
    if (most_ns)
        atomic_fetch_add(&process.forced_wait_ns,
                         await_cycle(atomic_load(&process.wanted), most_ns, TINGE_DELAY_PACE));
    ask_for(tinge_min(atomic_load(&process.wanted) + count,
                      atomic_load(&process.finished) + MOST_OWED_CYCLES));
}

static void keep_up(size_t bytes)
{
    /* Read first, so that a cycle that ends meanwhile is not asked for again. */
    uint64_t number = atomic_load(&process.finished) + 1;
    size_t trigger_bytes = atomic_load(&collector.trigger_bytes);
    size_t used_bytes = tinge_fixed_used_bytes();

    if (used_bytes < trigger_bytes || !tinge_collector_is_at_home())
        return;
    if (atomic_load(&process.wanted) < number)
        ask_for(number);

    tinge_busy_begin();
    bool swept = tinge_sweep_step();
    tinge_busy_end();

    uint64_t wait_ns = swept ? 0 : tinge_pace_ns(used_bytes, trigger_bytes, bytes);
    if (wait_ns)
        await_cycle(number, wait_ns, wait_ns == UINT64_MAX ? TINGE_DELAY_STALL : TINGE_DELAY_PACE);
}

size_t tinge_collector_report_step(void)
{
    size_t every = tinge_config.collect_every_bytes;
    return every ? tinge_min(every / 4, REPORT_STEP_BYTES) : REPORT_STEP_BYTES;
}

static void force_what_is_due(uint64_t reported_bytes)
{
    uint64_t due = reported_bytes / tinge_config.collect_every_bytes;
    uint64_t forced = atomic_load(&process.intervals_forced);

    if (due > forced && tinge_collector_is_at_home() &&
        atomic_compare_exchange_strong(&process.intervals_forced, &forced, due))
        force_cycles(due - forced);
}

void tinge_collector_report(size_t bytes)
{
    uint64_t reported_bytes = atomic_fetch_add(&process.reported_bytes, bytes) + bytes;

    tinge_count(&tinge_counts.total.allocated_bytes, bytes);
    if (tinge_collector_is_calling() || tinge_suspend_self.busy || atomic_load(&collector.disabled))
        return;
    tinge_runner_note_allocation();
    if (tinge_config.collect_every_bytes)
        force_what_is_due(reported_bytes);
    if (is_needed())
        keep_up(bytes);
}

int tinge_collector_collect(bool inspection)
{
    if (tinge_collector_is_calling() || !tinge_collector_is_at_home())
        return EDEADLK;
    return run_cycle(inspection);
}

bool tinge_collector_make_room(void)
{
    uint64_t start_ns = tinge_now_ns();
    bool collected = is_needed() && tinge_collector_collect(false) == 0;

    tinge_busy_begin();
    tinge_fixed_trim();
    tinge_busy_end();
    if (collected)
        tinge_count_delay(TINGE_DELAY_STALL, start_ns, tinge_now_ns());
    return collected;
}

void tinge_collector_end_process(void)
{
    atomic_store(&process.has_no_threads, true);
    tinge_event_signal(&process.asked);
}

/* The C library's lock on its list of streams, which no header declares. It is recursive. */
void _IO_list_lock(void);
void _IO_list_unlock(void);
void _IO_list_resetlock(void);

static TINGE_THREAD_LOCAL bool has_stream_list;

/* A threaded fork takes that lock after every handler has run. Its holder may be waiting for a
 * stream whose holder is in malloc, so it has to be taken before the heap's. */
void tinge_collector_before_fork(void)
{
    has_stream_list = !__libc_single_threaded;
    if (has_stream_list)
        _IO_list_lock();
    tinge_suspend_before_fork();
    tinge_fixed_before_fork();
}

void tinge_collector_after_fork(bool in_child)
{
    tinge_fixed_after_fork(in_child);
    if (in_child) {
        collector.cycle_lock = (tinge_lock){ 0 };
        begin_process();
        tinge_startup_restart_statistics();
        tinge_runner_after_fork();
        tinge_collection_after_fork();
    }
    tinge_suspend_after_fork(in_child);
    if (has_stream_list && in_child)
        _IO_list_resetlock();
    else if (has_stream_list)
        _IO_list_unlock();
}
