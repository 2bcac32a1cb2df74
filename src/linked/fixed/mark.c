#include "linked/fixed/mark.h"

#include "linked/cycle/marking.h"
#include "linked/fixed/cards.h"
#include "linked/fixed/satb.h"
#include "linked/fixed/tracer.h"
#include "linked/roots/root_set.h"
#include "linked/threads/safepoint.h"
#include "linked/threads/stack_roots.h"

static void begin_marking(void *cycle)
{
    tinge_generation *generation = tinge_generation_of(cycle);

    TINGE_ASSERT(!tinge_fixed_is_marking(), "STICKY-AGES: the generations' cycles take turns");
    tinge_ages_doom(generation->id);
    tinge_fixed_cards_swap();
    generation->phase = TINGE_PHASE_MARK;
    tinge_threads.epoch++;
}

static void pause_to_begin(tinge_cycle *cycle)
{
    tinge_references_begin(cycle, false);
    tinge_fixed_cards_prepare();
    tinge_pause(begin_marking, cycle);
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
    mark_containing(tinge_local_address(*local) - 1, feed);
}

/* A compiler may also keep only the address of the header, which can be the block's first byte. */
static void mark_stack_word(uintptr_t word, void *feed)
{
    mark_containing(word - 1, feed);
    if (word % TINGE_NARROW_ALIGNMENT == 0)
        mark_containing(word, feed);
}

/* The cycle flushes its own feed once the parked contexts are done. */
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
    tinge_fixed_mark_slot(tracer, (const tinge_ref *)slot);
}

static tinge_outcome mark_global_roots(tinge_cycle *cycle, tinge_step *step)
{
    return tinge_root_set_step(&tinge_global_roots, &cycle->cursor.left, step, mark_root,
                               tinge_fixed_tracer_for(step->context));
}

static tinge_outcome mark_pins(tinge_cycle *cycle, tinge_step *step)
{
    return tinge_root_set_step(&tinge_pinned, &cycle->cursor.left, step, mark_containing,
                               &tinge_fixed_tracer_for(step->context)->feed);
}

static void publish_roots(tinge_cycle *cycle)
{
    (void)cycle;
    tinge_fixed_tracers_flush();
}

const tinge_stage tinge_fixed_root_stages[] = {
    { .action = pause_to_begin },
    { .hold = TINGE_HOLD_MARK_STARTED },
    { .alone = mark_global_roots },
    { .alone = mark_pins },
    TINGE_CATCH_UP_STAGES,
    { .action = publish_roots },
    { 0 },
};

static tinge_marker *marker_of(tinge_generation_id generation)
{
    (void)generation;
    return &tinge_fixed_marker;
}

/* It ends by taking a queued buffer, so that the marker has work while the queue does. */
static tinge_outcome drain(tinge_cycle *cycle, tinge_step *step)
{
    tinge_fixed_tracer *tracer = tinge_fixed_tracer_for(step->context);

    tracer->generation = cycle->orders.generation;
    tinge_mark_feed_open(&tracer->feed);
    do
        cycle->marked_bytes += tinge_fixed_mark_some(tracer, step);
    while (tinge_satb_take(&tracer->feed) && !tinge_step_is_over(step));
    return tinge_mark_feed_close(&tracer->feed);
}

static void flush_mutator(tinge_mutator *mutator, void *unused)
{
    (void)unused;
    tinge_satb_flush(mutator);
}

static void ended(void)
{
    TINGE_CHECK(!tinge_satb_take(&tinge_fixed_tracer_for(0)->feed),
                "SATB-SNAPSHOT: a mark was about to end with a buffer still queued");
    for (tinge_mutator *mutator = tinge_threads.mutators; mutator; mutator = mutator->next)
        tinge_satb_refresh(mutator);
}

const tinge_marking tinge_fixed_marking = {
    .marker = marker_of,
    .drain = drain,
    .flush = flush_mutator,
    .ended = ended,
};
