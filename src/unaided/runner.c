#include "unaided/runner.h"

#include "arch.h"
#include "base/clock.h"
#include "base/futex.h"
#include "blocks/blocks.h"
#include "memory/granules.h"
#include "os/tasks.h"
#include "os/thread.h"
#include "settings/settings.h"
#include "telemetry/counters.h"
#include "telemetry/trace.h"
#include "unaided/jobs.h"
#include "unaided/report.h"
#include "unaided/suspend.h"
#include "work/workers.h"

typedef enum runner_state { ABSENT, BUSY, IDLE } runner_state;

static struct runner {
    /* Sequentially consistent. Each change hands `cycle` to the other side. */
    _Atomic runner_state state;
    tinge_event changed;
    tinge_collection *cycle;
    void (*before_workers)(void);
} runner;

static void set_state(runner_state state)
{
    atomic_store(&runner.state, state);
    tinge_event_signal(&runner.changed);
}

static void await_state(runner_state state)
{
    for (;;) {
        uint32_t seen = tinge_event_read(&runner.changed);
        if (atomic_load(&runner.state) == state)
            return;
        tinge_event_wait(&runner.changed, seen, TINGE_FOREVER);
    }
}

/* The trace is written here, where the program cannot close the file or take its number. */
static void await_work(void)
{
    while (tinge_trace_is_on()) {
        uint32_t seen = tinge_event_read(&runner.changed);

        tinge_trace_heap(tinge_blocks_used_bytes());
        tinge_trace_flush();
        if (atomic_load(&runner.state) == BUSY)
            return;
        tinge_event_wait(&runner.changed, seen, TINGE_SECOND);
    }
    await_state(BUSY);
}

static void mark(tinge_collection *cycle)
{
    tinge_trace_cycle_began(TINGE_OLD, cycle->inspection ? "inspection" : "collection",
                            tinge_blocks_used_bytes());
    tinge_collection_mark(cycle);
}

static void sweep_and_report(tinge_collection *cycle)
{
    tinge_collection_sweep(cycle);
    if (!cycle->error)
        tinge_collection_report(cycle);
    tinge_trace_cycle_ended(TINGE_OLD, tinge_blocks_used_bytes());
}

static void mark_and_sweep(tinge_collection *cycle)
{
    mark(cycle);
    sweep_and_report(cycle);
}

static void runner_main(void *unused)
{
    (void)unused;
    tinge_suspend_exempt((uintptr_t)__builtin_frame_address(0));

    /* A copy of stderr would keep a pipe open after the program has closed it. */
    bool own_descriptors = tinge_task_own_descriptors(tinge_config.log || tinge_config.verify);
    runner.before_workers();
    tinge_jobs_start_workers(tinge_suspend_exempt);
    for (;;) {
        set_state(IDLE);
        await_work();
        runner.cycle->own_descriptors = own_descriptors;
        runner.cycle->has_workers = true;
        mark_and_sweep(runner.cycle);
        tinge_workers_account();
    }
}

void tinge_runner_start(void (*before_workers)(void))
{
    runner.before_workers = before_workers;
    atomic_store(&runner.state, BUSY);
    if (tinge_thread_spawn("tinge-cycle", runner_main, NULL))
        await_state(IDLE);
    else
        atomic_store(&runner.state, ABSENT);
}

/* No handler of the program's may run, since this thread counts as stopped. */
static __attribute__((noinline)) void run_here(void (*part)(tinge_collection *cycle),
                                               tinge_collection *cycle)
{
    uint64_t mask = tinge_signals_block();
    uint64_t cpu_ns = tinge_thread_cpu_ns();
    tinge_registers registers;
    uintptr_t frame = tinge_registers_capture(&registers);

    cycle->own_frame = tinge_thread_is_ours() ? 0 : frame;
    part(cycle);
    tinge_count(&tinge_counts.total.collector_cpu_ns, tinge_thread_cpu_ns() - cpu_ns);
    __asm__ volatile("" : : "r"(&registers) : "memory");
    tinge_trace_flush();
    tinge_signals_restore(mask);
}

/* A cycle may wait for as long as the program is idle, if its pause needs a host. */
static void await_cycle(void)
{
    for (;;) {
        uint32_t seen = tinge_event_read(&runner.changed);

        if (atomic_load(&runner.state) == IDLE)
            return;
        tinge_event_wait(&runner.changed, seen, TINGE_SECOND);
        if (tinge_event_read(&runner.changed) == seen)
            tinge_granules_uncommit(0, TINGE_UNCOMMIT_AFTER_NS);
    }
}

void tinge_runner_run_here(tinge_collection *cycle)
{
    run_here(mark_and_sweep, cycle);
}

void tinge_runner_mark_here(tinge_collection *cycle)
{
    run_here(mark, cycle);
}

void tinge_runner_sweep_here(tinge_collection *cycle)
{
    run_here(sweep_and_report, cycle);
}

void tinge_runner_run(tinge_collection *cycle)
{
    if (atomic_load(&runner.state) == ABSENT) {
        tinge_runner_run_here(cycle);
        return;
    }
    runner.cycle = cycle;
    set_state(BUSY);
    await_cycle();
}

void tinge_runner_note_allocation(void)
{
    if (!tinge_trace_is_on())
        return;
    tinge_trace_heap(tinge_blocks_used_bytes());
    if (atomic_load(&runner.state) == ABSENT)
        tinge_trace_flush();
}

void tinge_runner_after_fork(void)
{
    runner = (struct runner){ 0 };
    tinge_jobs_after_fork();
    tinge_trace_after_fork();
}
