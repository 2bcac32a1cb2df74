/* tracer.h: what a worker does with a mark entry (object_entry.h), in a heap of colored pointers.
 */
#ifndef TINGE_LINKED_MOVING_TRACER_H
#define TINGE_LINKED_MOVING_TRACER_H

#include "linked/cycle/cycle.h"
#include "linked/moving/barrier.h"

#define TINGE_LIVE_CACHE_ENTRIES 1024

/* A worker context (step.h). It keeps its counts, its cards and another generation's entries from
 * step to step, until the cycle flushes them. */
typedef struct tinge_tracer {
    tinge_agent agent;
    tinge_card_queue cards;
    unsigned worker;
    tinge_generation *generation; /* being marked */
    uintptr_t follow;             /* the bad colors that this mark heals */
    uintptr_t finalizable;        /* tinge_layout.finalizable while marking for finalizers, or 0 */
    bool is_close;     /* most of what the last step marked lay beside what pointed to it */
    size_t step_bytes; /* marked in the present step */

    tinge_mark_entry hand[TINGE_HAND_ENTRIES]; /* not on the stack, which may be a fiber's */

    /* Live counts are summed here, since every worker would contend for a page's own. */
    bool has_counts;
    struct tinge_live_count {
        tinge_page *page;
        uint32_t objects;
        bool has_unmoving;
        size_t bytes;
    } counts[TINGE_LIVE_CACHE_ENTRIES];
} tinge_tracer;

bool tinge_tracers_init(void);

/* A context, set to mark `generation` strongly. */
tinge_tracer *tinge_tracer_for(unsigned context, tinge_generation *generation);

/* What a step that is alone heals with. */
tinge_agent *tinge_cycle_agent(void);

/* For such a step: publishes every context's entries and cards, and turns it to the live card
 * table. The stage adds its counts to their pages. */
void tinge_tracers_flush(void);
tinge_stage_fn tinge_tracers_tally;

/* As tinge_marking.drain. */
tinge_stage_fn tinge_tracer_drain;

/* Heals a slot that has a color to follow, and has its object marked. Returns what the slot then
 * held. If the program gets to the slot first, its barriers have done the same. */
TINGE_ALWAYS_INLINE tinge_colored tinge_mark_slot(tinge_tracer *tracer, const tinge_ref *slot)
{
    tinge_colored seen = { tinge_slot_read(slot) };

    while ((seen.bits & tracer->follow) && tinge_refers(seen.bits)) {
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
