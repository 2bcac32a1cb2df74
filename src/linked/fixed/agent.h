/* agent.h: what the fixed mode keeps for each of the program's threads (MUT-OWNED). */
#ifndef TINGE_LINKED_FIXED_AGENT_H
#define TINGE_LINKED_FIXED_AGENT_H

#include "blocks/arena.h"
#include "linked/threads/mutator.h"
#include "work/marker.h"

typedef struct tinge_fixed_agent {
    /* By size class. The large class's list stays empty. */
    uintptr_t *free_lists[TINGE_SPAN_CLASSES];
    uint32_t batch_bytes[TINGE_SPAN_CLASSES];
    uint8_t arena;

    tinge_mark_feed feed;
    tinge_mark_stack *log; /* the SATB buffer, or NULL */

    /* Blocks that have left their arena but are not yet in use, so that no cycle touches them. */
    tinge_spare_batch taken;
} tinge_fixed_agent;

static inline tinge_fixed_agent *tinge_fixed_agent_of(tinge_mutator *mutator)
{
    return mutator->space_data;
}

#endif
