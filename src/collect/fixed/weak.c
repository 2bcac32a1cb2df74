/* weak.c: weak slots that hold ordinary pointers. A weak slot is no part of the snapshot, so it is
 * reading one, not overwriting it, that must be logged (SATB-SNAPSHOT). */
#include "collect/fixed/weak.h"

#include "collect/fixed/satb.h"
#include "collect/fixed/trace.h"
#include "threads/workers.h"

typedef struct job {
    tinge_weak_task_fn *task;
    void *argument;
} job;

static tinge_addr unmarked(tinge_generation_id generation, const tinge_ref *slot)
{
    tinge_addr object = { tinge_slot_read(slot) };

    (void)generation;
    if (!tinge_is_pointer(object.at) || tinge_block_is_marked(tinge_block_of(object)))
        return (tinge_addr){ 0 };
    return object;
}

static void trace(const tinge_weak_worker *worker, const tinge_ref *slot)
{
    tinge_fixed_trace_slot(worker->tracer, slot);
}

static void run_task(unsigned index, void *argument)
{
    const job *work = argument;
    tinge_fixed_tracer *tracer = tinge_fixed_tracer_for(index);
    tinge_weak_worker worker = tinge_fixed_weak_worker(tracer);

    work->task(&worker, work->argument);
    tinge_mark_feed_flush(&tracer->feed);
}

static void run(tinge_generation_id generation, unsigned workers, tinge_weak_task_fn *task,
                void *argument)
{
    (void)generation;
    tinge_workers_run(workers, run_task, &(job){ task, argument });
}

static void trace_all(tinge_mark_feed *feed, void *tracer)
{
    (void)feed;
    tinge_fixed_trace_some(tracer, SIZE_MAX);
}

static void drain_task(unsigned index, void *unused)
{
    tinge_fixed_tracer *tracer = tinge_fixed_tracer_for(index);

    (void)unused;
    tinge_marker_work(&tracer->feed, trace_all, tracer);
}

static void drain(tinge_generation_id generation, unsigned workers)
{
    (void)generation;
    while (tinge_marker_has_work(&tinge_fixed_marker))
        tinge_workers_run(workers, drain_task, NULL);
}

static void *read_slot(tinge_context *context, const tinge_ref *slot)
{
    uintptr_t bits = tinge_slot_read(slot);

    tinge_satb_log(context, bits);
    return (void *)bits;
}

static uintptr_t look(tinge_context *context, const tinge_ref *slot)
{
    (void)context;
    return tinge_slot_read(slot);
}

const tinge_weak_space tinge_fixed_weak_space = {
    .unmarked = unmarked,
    .trace = trace,
    .run = run,
    .drain = drain,
    .read = read_slot,
    .look = look,
};
