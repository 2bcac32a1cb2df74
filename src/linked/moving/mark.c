#include "linked/moving/mark.h"

#include "linked/moving/tracer.h"
#include "linked/roots/root_set.h"

static void trace_root(uintptr_t slot, void *tracer)
{
    tinge_mark_slot(tracer, (const tinge_ref *)slot);
}

tinge_outcome tinge_mark_global_roots(tinge_cycle *cycle, tinge_step *step)
{
    return tinge_root_set_step(&tinge_global_roots, &cycle->cursor.left, step, trace_root,
                               tinge_tracer_for(step->context, tinge_generation_of(cycle)));
}

static void trace_pin(uintptr_t address, void *agent)
{
    tinge_addr object = { address };

    tinge_have_marked(agent, tinge_generation_at(object), object);
}

tinge_outcome tinge_mark_pins(tinge_cycle *cycle, tinge_step *step)
{
    return tinge_root_set_step(&tinge_pinned, &cycle->cursor.left, step, trace_pin,
                               tinge_cycle_agent());
}

static tinge_marker *marker_of(tinge_generation_id generation)
{
    return &tinge_markers[generation];
}

static void flush_mutator(tinge_mutator *mutator, void *argument)
{
    const tinge_cycle *cycle = argument;

    tinge_mark_feed_flush(&tinge_agent_of(mutator)->feeds[cycle->orders.generation]);
}

const tinge_marking tinge_moving_marking = {
    .marker = marker_of,
    .drain = tinge_tracer_drain,
    .flush = flush_mutator,
};
