/* collection.c: the phases of a cycle.
 *
 * Marking is by incremental update, with the kernel's record of written pages as the barrier:
 *
 * MARK-WATCHED  The heap is armed before any block is condemned. So a block that is marked without
 *               having been scanned is newer than that, and all that it holds is on written pages.
 * MARK-CLOSED   Marking ends only in a pause in which every root, and every marked block on a
 *               written page, has been scanned, and nothing is left to scan. */
#include "unaided/collection.h"

#include "base/clock.h"
#include "blocks/verify.h"
#include "os/memory.h"
#include "os/write_watch.h"
#include "settings/settings.h"
#include "telemetry/counters.h"
#include "telemetry/trace.h"
#include "unaided/conservative.h"
#include "unaided/heap_passes.h"
#include "unaided/jobs.h"
#include "work/mark_space.h"
#include "work/workers.h"

#include <errno.h>

/* Written pages are scanned again until a pass finds no more than this, or stops gaining. */
#define FEW_WRITTEN_BYTES TINGE_MIB
#define MOST_CATCH_UP_PASSES 8

/* A pause that has not finished in its time lets the program go on. Each gets twice the last. */
#define FIRST_PAUSE_BUDGET_NS TINGE_MS
#define MOST_BOUNDED_PAUSES 5

/* Sequentially consistent, so that it brackets the system calls that watch. */
static _Atomic unsigned watch_epoch;

/* Likewise: either a watch that begins sees this, or whoever has set it sees the odd epoch. */
static _Atomic bool program_watches_heap;

/* Left under way by the parent of this process. */
static bool sweep_is_unfinished;

static bool is_on_course(const tinge_collection *cycle)
{
    return !cycle->error && !cycle->tracking_error;
}

typedef bool pause_fn(tinge_collection *cycle, uint64_t budget_ns);

typedef struct pause_job {
    tinge_pause_request pause;
    pause_fn *work;
    uint64_t budget_ns;
    bool done;
} pause_job;

static void work_while_stopped(tinge_pause_request *pause)
{
    pause_job *job = (pause_job *)pause;
    tinge_collection *cycle = pause->cycle;

    if (!cycle->own_descriptors)
        cycle->error = tinge_pagemap_open();
    if (cycle->hooks->allows_plain_marks)
        tinge_conservative_allow_plain_marks();

    tinge_turnout before =
        tinge_jobs_call(cycle->has_workers ? TINGE_ALL_WORKERS : TINGE_POSTER_ALONE);
    job->done = !cycle->error && job->work(cycle, job->budget_ns);
    tinge_jobs_call(before);
    if (!cycle->own_descriptors)
        tinge_pagemap_close();
}

static bool in_a_pause(tinge_collection *cycle, pause_fn *work, uint64_t budget_ns)
{
    pause_job job = { { cycle, work_while_stopped, 0 }, work, budget_ns, false };
    int error = cycle->hooks->program->pause(&job.pause);

    if (error)
        cycle->error = error;
    cycle->pauses++;
    cycle->longest_pause_ns =
        tinge_max(cycle->longest_pause_ns, tinge_now_ns() - job.pause.start_ns);
    return job.done;
}

static void survey(tinge_collection *cycle)
{
    if (cycle->hooks->program->survey)
        cycle->error = cycle->hooks->program->survey();
}

static void note_stacks(tinge_collection *cycle)
{
    if (cycle->hooks->program->note_stacks && !cycle->hooks->program->note_stacks())
        cycle->error = ENOMEM;
}

static void condemn(tinge_collection *cycle)
{
    tinge_conservative_condemn();
    cycle->used_bytes = tinge_blocks_used_bytes();
}

static bool find_roots(tinge_collection *cycle)
{
    survey(cycle);
    if (!cycle->error)
        note_stacks(cycle);
    return !cycle->error;
}

static size_t scan_roots(tinge_collection *cycle, tinge_root_pass pass)
{
    tinge_root_totals totals = cycle->hooks->program->scan(pass);

    if (totals.missed_pages)
        cycle->error = EFAULT;
    return totals.bytes;
}

/* A second look at everything, which must find nothing that the first did not. */
static void verify_marking(tinge_collection *cycle)
{
    tinge_blocks_verify_spans();
    scan_roots(cycle, TINGE_ROOTS_ALL_IN_ONE_GO);
    tinge_conservative_verify();
}

static void close_marking(tinge_collection *cycle)
{
    tinge_mark_totals totals = tinge_conservative_take_totals();

    TINGE_ASSERT(!tinge_conservative_has_entries(), "MARK-CLOSED: nothing is left to scan");
    tinge_count(&tinge_counts.generations[TINGE_OLD].marked_objects, totals.blocks);
    if (totals.missed_pages)
        cycle->error = EFAULT;
    if (tinge_config.verify && !cycle->error)
        verify_marking(cycle);
    if (cycle->hooks->closed && !cycle->error)
        cycle->hooks->closed();
}

static bool finish_within(tinge_collection *cycle, uint64_t budget_ns)
{
    uint64_t deadline_ns =
        budget_ns == TINGE_NO_DEADLINE ? TINGE_NO_DEADLINE : tinge_now_ns() + budget_ns;

    if (!tinge_conservative_drain(deadline_ns))
        return false;
    if (cycle->hooks->program->ask_kernel)
        cycle->hooks->program->ask_kernel();
    if (!tinge_conservative_drain(deadline_ns))
        return false;
    close_marking(cycle);
    return true;
}

static bool mark_everything(tinge_collection *cycle, uint64_t budget_ns)
{
    if (!find_roots(cycle))
        return false;
    condemn(cycle);
    tinge_conservative_scan_blocks(false);
    cycle->root_bytes = scan_roots(cycle, TINGE_ROOTS_ALL_IN_ONE_GO);
    return finish_within(cycle, budget_ns);
}

typedef enum heap_pass { ARM_ALL, SCAN_AND_REARM, SCAN_LAST } heap_pass;

/* Relaxed: the totals are read once the workers have returned. */
typedef struct written_heap {
    heap_pass pass;
    _Atomic size_t bytes;
    _Atomic bool unwatched;
} written_heap;

typedef struct written_part {
    tinge_scanner *scanner; /* NULL to scan nothing */
    size_t bytes;
} written_part;

static void scan_written_pages(tinge_address_range pages, void *context)
{
    written_part *part = context;

    part->bytes += pages.end - pages.start;
    if (part->scanner)
        tinge_scan_marked(part->scanner, pages);
}

static void scan_written_part(tinge_scanner *scanner, tinge_address_range range, void *context)
{
    written_heap *heap = context;
    written_part part = { heap->pass == ARM_ALL ? NULL : scanner, 0 };
    tinge_written_query query = { range, TINGE_PAGES_ANONYMOUS, .all = heap->pass == ARM_ALL,
                                  .rearm = heap->pass != SCAN_LAST };

    if (!tinge_pagemap_each_written(query, scan_written_pages, &part))
        atomic_store_explicit(&heap->unwatched, true, memory_order_relaxed);
    atomic_fetch_add_explicit(&heap->bytes, part.bytes, memory_order_relaxed);
}

static size_t pass_over_heap(tinge_collection *cycle, heap_pass pass)
{
    written_heap heap = { .pass = pass };

    tinge_conservative_scan_heap(scan_written_part, &heap);
    if (heap.unwatched)
        cycle->tracking_error = EPERM;
    return heap.bytes;
}

static void begin_watching(tinge_collection *cycle)
{
    atomic_fetch_add(&watch_epoch, 1);
    cycle->tracking_error = atomic_load(&program_watches_heap) ? EBUSY : tinge_write_watch_open();
    if (!cycle->tracking_error)
        cycle->tracking_error = tinge_write_watch_add(
            (tinge_address_range){ tinge_blocks.base, tinge_blocks.base + tinge_blocks.bytes });
    if (!cycle->tracking_error)
        pass_over_heap(cycle, ARM_ALL);
}

static void end_watching(const tinge_collection *cycle)
{
    if (is_on_course(cycle)) {
        tinge_write_watch_remove((tinge_address_range){ tinge_blocks.base, tinge_blocks_end() },
                                 tinge_workers_rest);
        if (cycle->hooks->program->unwatch)
            cycle->hooks->program->unwatch();
    }
    tinge_write_watch_close();
    atomic_fetch_add(&watch_epoch, 1);
}

static bool scan_stacks(tinge_collection *cycle, uint64_t budget_ns)
{
    (void)budget_ns;
    note_stacks(cycle);
    scan_roots(cycle, TINGE_ROOTS_STACKS);
    return true;
}

static void mark_from_the_roots(tinge_collection *cycle)
{
    tinge_conservative_scan_blocks(false);
    cycle->root_bytes = scan_roots(cycle, TINGE_ROOTS_FIRST);
}

static void catch_up_with_writes(tinge_collection *cycle)
{
    size_t last_bytes = SIZE_MAX;

    tinge_conservative_drain(TINGE_NO_DEADLINE);
    for (unsigned pass = 0; pass < MOST_CATCH_UP_PASSES && is_on_course(cycle); pass++) {
        survey(cycle);

        size_t bytes =
            scan_roots(cycle, TINGE_ROOTS_WRITTEN) + pass_over_heap(cycle, SCAN_AND_REARM);
        tinge_conservative_drain(TINGE_NO_DEADLINE);
        if (bytes <= FEW_WRITTEN_BYTES || bytes > last_bytes / 8 * 7)
            return;
        last_bytes = bytes;
    }
}

static bool try_to_finish(tinge_collection *cycle, uint64_t budget_ns)
{
    if (!find_roots(cycle))
        return false;
    pass_over_heap(cycle, SCAN_LAST);
    scan_roots(cycle, TINGE_ROOTS_LAST);

    return is_on_course(cycle) && finish_within(cycle, budget_ns);
}

static void mark_concurrently(tinge_collection *cycle)
{
    TINGE_ASSERT(atomic_load(&watch_epoch) % 2,
                 "MARK-WATCHED: the heap is armed before any block is condemned");
    condemn(cycle);
    in_a_pause(cycle, scan_stacks, 0);
    if (is_on_course(cycle))
        mark_from_the_roots(cycle);

    for (unsigned tries = 0; is_on_course(cycle); tries++) {
        uint64_t budget_ns =
            tries < MOST_BOUNDED_PAUSES ? FIRST_PAUSE_BUDGET_NS << tries : TINGE_NO_DEADLINE;

        catch_up_with_writes(cycle);
        if (is_on_course(cycle) && in_a_pause(cycle, try_to_finish, budget_ns))
            return;
    }
}

static void mark(tinge_collection *cycle)
{
    bool concurrent = tinge_config.write_tracking && cycle->own_descriptors;

    if (concurrent && cycle->looks_small &&
        (in_a_pause(cycle, mark_everything, FIRST_PAUSE_BUDGET_NS) || cycle->error))
        return;
    if (concurrent) {
        begin_watching(cycle);
        survey(cycle);
        if (is_on_course(cycle))
            mark_concurrently(cycle);
        end_watching(cycle);
    } else if (tinge_config.write_tracking && !cycle->own_frame) {
        cycle->tracking_error = ENOSYS;
    }
    if (!cycle->error && (!concurrent || cycle->tracking_error))
        in_a_pause(cycle, mark_everything, TINGE_NO_DEADLINE);
}

static unsigned mark_and_judge(tinge_collection *cycle)
{
    uint64_t start_ns = tinge_now_ns();

    cycle->hooks->prepare(cycle->inspection);
    cycle->error = cycle->own_descriptors ? tinge_pagemap_open() : 0;
    tinge_conservative_begin();
    if (!cycle->error)
        mark(cycle);
    tinge_conservative_end();
    tinge_pagemap_close();
    tinge_count(&tinge_counts.generations[TINGE_OLD].mark_ns, tinge_now_ns() - start_ns);
    return cycle->error ? 0 : cycle->hooks->marked(cycle->inspection);
}

void tinge_collection_mark(tinge_collection *cycle)
{
    cycle->start_ns = tinge_now_ns();
    if (sweep_is_unfinished)
        tinge_sweep_finish();
    sweep_is_unfinished = false;

    cycle->used_bytes = tinge_blocks_used_bytes();
    tinge_trace_phase(TINGE_OLD, "mark");
    tinge_jobs_call(cycle->has_workers ? TINGE_SPARE_HANDS : TINGE_POSTER_ALONE);
    tinge_blocks_freeze();
    cycle->uses_to_sweep = mark_and_judge(cycle);
}

void tinge_collection_sweep(tinge_collection *cycle)
{
    if (cycle->uses_to_sweep && cycle->hooks->sweeping)
        cycle->hooks->sweeping();
    tinge_blocks_thaw();
    tinge_mark_space_repay();

    tinge_trace_phase(TINGE_OLD, "sweep");
    tinge_sweep_begin(cycle->uses_to_sweep);
    while (cycle->has_workers && tinge_sweep_step())
        tinge_workers_give_way();
    cycle->swept = tinge_sweep_finish();
    tinge_jobs_call(TINGE_POSTER_ALONE);
    cycle->duration_ns = tinge_now_ns() - cycle->start_ns;
}

unsigned tinge_collection_watch_epoch(void)
{
    return atomic_load(&watch_epoch);
}

void tinge_collection_await_unwatched(void)
{
    tinge_jobs_hurry(1);
    for (unsigned epoch = atomic_load(&watch_epoch);
         epoch % 2 && epoch == atomic_load(&watch_epoch);)
        tinge_sleep_ns(100 * TINGE_US);
    tinge_jobs_hurry(-1);
}

void tinge_collection_never_watch(void)
{
    atomic_store(&program_watches_heap, true);
}

void tinge_collection_after_fork(void)
{
    atomic_store(&watch_epoch, 0);
    tinge_pagemap_forget();
    tinge_conservative_after_fork();
    sweep_is_unfinished = tinge_sweep_after_fork();
}
