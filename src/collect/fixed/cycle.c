/* cycle.c: the order of the phases. The heap's one generation counts as the old one. */
#include "collect/fixed/cycle.h"

#include "base/clock.h"
#include "collect/driver.h"
#include "collect/fixed/checks.h"
#include "collect/fixed/mark.h"
#include "collect/fixed/take.h"
#include "collect/fixed/trace.h"
#include "collect/hold.h"
#include "collect/references/process.h"
#include "collect/sweep.h"
#include "heap/fixed_space.h"
#include "heap/page_alloc.h"
#include "heap/page_holes.h"
#include "os/chaos.h"
#include "telemetry/counters.h"
#include "telemetry/trace.h"
#include "threads/workers.h"

/* Less idle memory than this is not worth breaking huge pages for. */
#define LEAST_IDLE_BYTES (4 * TINGE_MIB)

static void mark(tinge_cycle_kind kind)
{
    uint64_t start_ns = tinge_now_ns();

    tinge_trace_phase(TINGE_OLD, "mark roots");
    tinge_references_begin(TINGE_OLD, kind, false);
    tinge_fixed_pause_to_begin_marking();
    tinge_hold_at(TINGE_OLD, TINGE_HOLD_MARK_STARTED);
    tinge_fixed_mark_roots();
    tinge_trace_phase(TINGE_OLD, "mark");
    tinge_fixed_mark_heap();
    tinge_count(&tinge_counts.generations[TINGE_OLD].mark_ns, tinge_now_ns() - start_ns);
    tinge_hold_at(TINGE_OLD, TINGE_HOLD_MARK_ENDED);
}

/* A stalled thread is woken to sweep for itself. */
static void begin_sweeping(void)
{
    tinge_sweep_begin(TINGE_BLOCK_IN_USE);
    tinge_event_signal(&tinge_driver_progress);
    tinge_hold_at(TINGE_OLD, TINGE_HOLD_SWEEP_STARTED);
}

static void sweep_task(unsigned worker, void *unused)
{
    (void)worker, (void)unused;
    while (tinge_sweep_step())
        tinge_chaos_point();
}

/* Only its own size class can use a span's free blocks, so a program that has moved on to other
 * sizes would hold them for ever. Room is unwanted if the program has allocated half as much as it
 * has in use without taking from it. Cycles are no measure of that, since they may run back to
 * back. */
static void give_back_idle_memory(tinge_sweep_totals swept)
{
    static size_t last_kept_bytes, since_trim_bytes;
    size_t before_bytes = swept.kept_bytes + swept.reclaimed_bytes;
    size_t fullest_bytes = tinge_max(before_bytes, tinge_fixed_used_bytes());
    size_t needed_bytes = fullest_bytes + tinge_pages_hole_bytes();
    size_t idle_bytes = tinge_max(tinge_pages_used_bytes(), needed_bytes) - needed_bytes;

    since_trim_bytes += before_bytes - tinge_min(last_kept_bytes, before_bytes);
    last_kept_bytes = swept.kept_bytes;
    if (idle_bytes > tinge_max(fullest_bytes / 2, LEAST_IDLE_BYTES) &&
        since_trim_bytes >= fullest_bytes / 2) {
        tinge_fixed_trim_unwanted();
        since_trim_bytes = 0;
    }
}

static void sweep(tinge_cycle_report *report)
{
    tinge_trace_phase(TINGE_OLD, "sweep");
    begin_sweeping();
    tinge_workers_run(tinge_driver_workers(TINGE_OLD), sweep_task, NULL);

    tinge_sweep_totals totals = tinge_sweep_finish();
    tinge_take_review_reserve();
    give_back_idle_memory(totals);
    tinge_count(&tinge_counts.total.reclaimed_bytes, totals.reclaimed_bytes);
    tinge_count(&tinge_counts.generations[TINGE_OLD].reclaimed_bytes, totals.reclaimed_bytes);
    report->examined_bytes = totals.kept_bytes + totals.reclaimed_bytes;
    tinge_hold_at(TINGE_OLD, TINGE_HOLD_SWEPT);
}

void tinge_fixed_collect(const tinge_cycle_plan *plan)
{
    tinge_cycle_report report = { 0 };

    tinge_driver_began(TINGE_OLD);
    tinge_fixed_hold();
    tinge_fixed_verify_before_marking();
    mark(plan->kind);
    tinge_trace_phase(TINGE_OLD, "references");
    tinge_references_process(TINGE_OLD);
    tinge_fixed_tracers_tally(&report);
    tinge_fixed_verify_marked_heap();
    tinge_fixed_release();
    sweep(&report);
    tinge_driver_ended(TINGE_OLD, &report);
}
