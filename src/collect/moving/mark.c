#include "collect/moving/mark.h"

#include "collect/driver.h"
#include "collect/mark_end.h"
#include "collect/moving/trace.h"
#include "collect/pacer.h"
#include "threads/root_set.h"
#include "threads/safepoint.h"

/* Old marking looks this often at whether a young cycle is due: a tenth of a millisecond or so. */
#define SLICE_ENTRIES 4096

typedef struct worker_job {
    tinge_marking *marking;
    tinge_tracer *tracer;
} worker_job;

static void trace_root(uintptr_t slot, void *tracer)
{
    tinge_trace_slot(tracer, (const tinge_ref *)slot);
}

static void trace_pin(uintptr_t address, void *argument)
{
    tinge_tracer *tracer = argument;
    tinge_addr object = { address };

    tinge_keep_alive(&tracer->agent, tinge_generation_at(object), object);
}

void tinge_mark_roots(tinge_generation *generation)
{
    tinge_tracer *tracer = tinge_tracer_for(0, generation);

    tinge_root_set_each(&tinge_global_roots, trace_root, tracer);
    tinge_root_set_each(&tinge_pinned, trace_pin, tracer);
    tinge_catch_up_all();
    tinge_tracer_flush(tracer);
}

static void drain(tinge_mark_feed *feed, void *argument)
{
    worker_job *job = argument;
    bool yields = job->tracer->generation == tinge_old;

    /* Relaxed: a late reading costs one more slice. */
    while (!atomic_load_explicit(&feed->marker->interrupted, memory_order_relaxed)) {
        tinge_pacer_make_way();
        if (tinge_trace_some(job->tracer, SLICE_ENTRIES)) {
            if (job->tracer->worker != 0 || !tinge_mark_flush_proactively(job->marking))
                return;
        } else if (yields && tinge_driver_young_is_due()) {
            tinge_marker_interrupt(feed->marker, true);
        }
    }
}

static void work(unsigned worker, void *argument)
{
    tinge_marking *marking = argument;
    worker_job job = { marking, tinge_tracer_for(worker, &tinge_generations[marking->generation]) };

    tinge_marker_work(&job.tracer->agent.feeds[marking->generation], drain, &job);
    tinge_tracer_flush(job.tracer);
}

static void flush_mutator(tinge_mutator *mutator, void *argument)
{
    const tinge_marking *marking = argument;

    tinge_mark_feed_flush(&tinge_agent_of(mutator)->feeds[marking->generation]);
}

static void drain_some(tinge_marking *marking, size_t budget)
{
    tinge_tracer *tracer = tinge_tracer_for(0, &tinge_generations[marking->generation]);

    tinge_trace_some(tracer, budget);
    tinge_tracer_flush(tracer);
}

static void end(tinge_marking *marking)
{
    tinge_generations[marking->generation].phase = TINGE_PHASE_MARK_COMPLETED;
}

void tinge_mark_heap(tinge_generation *generation)
{
    tinge_marking marking = {
        .generation = generation->id,
        .marker = &tinge_markers[generation->id],
        .work = work,
        .flush = flush_mutator,
        .drain_some = drain_some,
        .end = end,
    };

    tinge_mark_to_end(&marking);
}
