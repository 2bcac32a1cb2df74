/* remap.h: healing the old generation's slots ahead of the program.
 *
 * An old relocation leaves every pointer to an old object stale, and each costs the barrier two
 * cache misses. A pass over the heap does the same look-ups several times faster, behind
 * prefetches, and in time that the program leaves. Nothing depends on it: it runs between cycles,
 * only for a program that is seen to meet stale pointers, and the next old mark heals whatever is
 * left. */
#ifndef TINGE_LINKED_MOVING_REMAP_H
#define TINGE_LINKED_MOVING_REMAP_H

#include "linked/moving/agent.h"
#include "linked/objects/generation.h"

/* What a stale pointer costs the barrier: 1 if only its color is, and this if its object moved. */
#define TINGE_REMAP_MOVED_COST 16
#define TINGE_REMAP_REPORTED_COST 4096

void tinge_remap_report_cost(void);

/* A thread's load barrier has healed `seen` to `good`. */
static inline void tinge_remap_note_load(tinge_agent *agent, tinge_colored seen, tinge_colored good)
{
    if (!(seen.bits & tinge_old->marked))
        return;
    agent->stale_cost +=
        tinge_colored_strip(seen).at != tinge_colored_strip(good).at ? TINGE_REMAP_MOVED_COST : 1;
    if (agent->stale_cost >= TINGE_REMAP_REPORTED_COST) {
        agent->stale_cost = 0;
        tinge_remap_report_cost();
    }
}

/* The rest is for a step that is alone. These come before and after an old cycle. */
void tinge_remap_cancel(void);
void tinge_remap_offer(size_t live_bytes);

/* The space's chore (space.h). */
bool tinge_remap_is_due(void);

void tinge_remap_some(tinge_step *step);

#endif
