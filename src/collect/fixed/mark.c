#include "collect/fixed/mark.h"

#include "collect/fixed/satb.h"
#include "collect/fixed/trace.h"
#include "collect/mark_end.h"
#include "heap/fixed_space.h"
#include "threads/root_set.h"
#include "threads/safepoint.h"
#include "threads/stack_roots.h"

/* Workers look this often for full SATB buffers, so that those do not pile up. */
#define SLICE_ENTRIES 4096

typedef struct worker_job {
    tinge_marking *marking;
    tinge_fixed_tracer *tracer;
} worker_job;

static void begin_marking(void *unused)
{
    (void)unused;
    tinge_fixed_flip();
    tinge_old->phase = TINGE_PHASE_MARK;
    tinge_threads.epoch++;
}

void tinge_fixed_pause_to_begin_marking(void)
{
    tinge_pause(begin_marking, NULL);
}

static void mark_containing(uintptr_t address, void *feed)
{
    tinge_addr object;

    if (tinge_find_unmarked(address, &object))
        tinge_mark_push(feed, tinge_entry_for(object));
}

/* A header comes before every payload, so the byte before a pointer to, into or just past an object
 * lies in its block. */
static void mark_local(tinge_local *local, void *feed)
{
    mark_containing(*local - 1, feed);
}

/* A compiler may also keep only the address of the header, which can be the block's first byte. */
static void mark_stack_word(uintptr_t word, void *feed)
{
    mark_containing(word - 1, feed);
    if (word % TINGE_BLOCK_ALIGNMENT == 0)
        mark_containing(word, feed);
}

/* The driver flushes its own feed once the parked contexts are done. */
void tinge_fixed_mark_locals(tinge_context *context, tinge_mutator *mutator)
{
    tinge_mark_feed *feed =
        mutator ? &tinge_fixed_agent_of(mutator)->feed : &tinge_fixed_tracer_for(0)->feed;

    tinge_context_each_local(context, mark_local, feed);
    tinge_context_each_stack_word(context, mark_stack_word, feed);
    if (mutator)
        tinge_mark_feed_flush(feed);
}

/* A root may have been added since the start, with a value that was logged or is new. */
static void mark_root(uintptr_t slot, void *tracer)
{
    tinge_fixed_trace_slot(tracer, (const tinge_ref *)slot);
}

void tinge_fixed_mark_roots(void)
{
    tinge_fixed_tracer *tracer = tinge_fixed_tracer_for(0);

    tinge_root_set_each(&tinge_global_roots, mark_root, tracer);
    tinge_root_set_each(&tinge_pinned, mark_containing, &tracer->feed);
    tinge_catch_up_all();
    tinge_mark_feed_flush(&tracer->feed);
}

static void drain(tinge_mark_feed *feed, void *argument)
{
    worker_job *job = argument;

    for (;;) {
        bool drained = tinge_fixed_trace_some(job->tracer, SLICE_ENTRIES);

        if (!tinge_satb_take(feed) && drained &&
            (job->tracer->worker != 0 || !tinge_mark_flush_proactively(job->marking)))
            return;
    }
}

static void work(unsigned worker, void *marking)
{
    worker_job job = { marking, tinge_fixed_tracer_for(worker) };

    tinge_marker_work(&job.tracer->feed, drain, &job);
}

static void flush_mutator(tinge_mutator *mutator, void *unused)
{
    (void)unused;
    tinge_satb_flush(mutator);
}

static void drain_some(tinge_marking *marking, size_t budget)
{
    tinge_fixed_tracer *tracer = tinge_fixed_tracer_for(0);

    (void)marking;
    tinge_fixed_trace_some(tracer, budget);
    tinge_satb_take(&tracer->feed);
    tinge_mark_feed_flush(&tracer->feed);
}

static void end(tinge_marking *marking)
{
    (void)marking;
    TINGE_CHECK(!tinge_satb_take(&tinge_fixed_tracer_for(0)->feed),
                "SATB-SNAPSHOT: a mark was about to end with a buffer still queued");
    tinge_old->phase = TINGE_PHASE_MARK_COMPLETED;
    for (tinge_mutator *mutator = tinge_threads.mutators; mutator; mutator = mutator->next)
        tinge_satb_refresh(mutator);
}

void tinge_fixed_mark_heap(void)
{
    tinge_marking marking = {
        .generation = TINGE_OLD,
        .marker = &tinge_fixed_marker,
        .work = work,
        .flush = flush_mutator,
        .drain_some = drain_some,
        .end = end,
    };

    tinge_mark_to_end(&marking);
}
