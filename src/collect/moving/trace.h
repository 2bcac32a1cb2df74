/* trace.h: what a worker does with a mark entry (object_entry.h), in a heap of colored pointers. */
#ifndef TINGE_COLLECT_MOVING_TRACE_H
#define TINGE_COLLECT_MOVING_TRACE_H

#include "collect/moving/barrier.h"

#define TINGE_LIVE_CACHE_ENTRIES 1024

/* One worker's data. Outside the pool's tasks, worker 0's is the driver's. */
typedef struct tinge_tracer {
    tinge_agent agent;
    tinge_card_queue cards;
    unsigned worker;
    tinge_generation *generation; /* being marked */
    uintptr_t follow;             /* the bad colors that this mark heals */
    uintptr_t finalizable;        /* TINGE_FINALIZABLE_BIT while marking for finalizers, or 0 */
    size_t ungauged_bytes;        /* marked in the present piece of work */

    tinge_mark_entry hand[TINGE_HAND_ENTRIES]; /* not on the stack, which may be a fiber's */

    /* Live counts are summed here, since every worker would contend for a page's own. */
    bool has_counts;
    struct tinge_live_count {
        tinge_page *page;
        uint32_t objects;
        size_t bytes;
    } counts[TINGE_LIVE_CACHE_ENTRIES];
} tinge_tracer;

bool tinge_tracers_init(void);

/* A worker's data, set to mark `generation` strongly. */
tinge_tracer *tinge_tracer_for(unsigned worker, tinge_generation *generation);

/* Worker 0's agent, for the driver to heal with. It must flush it before the next pause. */
tinge_agent *tinge_driver_agent(void);

/* Publishes the tracer's entries, cards and counts. Every task ends with this. */
void tinge_tracer_flush(tinge_tracer *tracer);

/* Scans the generation's entries until none is left (true) or about `budget` have been. */
bool tinge_trace_some(tinge_tracer *tracer, size_t budget);

/* Heals a slot that has a color to follow, and has its object marked. Returns what the slot then
 * held. If the program gets to the slot first, its barriers have done the same. */
TINGE_ALWAYS_INLINE tinge_colored tinge_trace_slot(tinge_tracer *tracer, const tinge_ref *slot)
{
    tinge_colored seen = { tinge_slot_read(slot) };

    while ((seen.bits & tracer->follow) && !(seen.bits & TINGE_IMMEDIATE_MASK)) {
        tinge_addr object = tinge_resolve_settled(seen);
        const tinge_generation *generation = tinge_target_generation(seen, object);
        bool own = generation == tracer->generation;
        tinge_colored healed =
            tinge_addr_color(object, generation->good | (own ? tracer->finalizable : 0));

        if (tinge_slot_heal(slot, &seen, healed)) {
            /* Entries for the other generation wait until this cycle is over, so none is made for
             * an object that was promoted during its mark (PAGE-NEW). */
            if (own || (generation->phase == TINGE_PHASE_MARK &&
                        !tinge_page_is_new(tinge_page_of(object), generation)))
                tinge_mark_push(&tracer->agent.feeds[generation->id],
                                tinge_addr_to_offset(object).bytes);
            return healed;
        }
    }
    return seen;
}

#endif
