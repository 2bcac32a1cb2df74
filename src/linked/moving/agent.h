/* agent.h: what a thread needs in order to heal pointers, be it the program's or a worker. */
#ifndef TINGE_LINKED_MOVING_AGENT_H
#define TINGE_LINKED_MOVING_AGENT_H

#include "base/owner.h"
#include "linked/moving/cards.h"
#include "linked/threads/mutator.h"
#include "work/marker.h"

#include <tingegc/stats.h>

/* An allocation buffer that is not in the handle. */
typedef struct tinge_spare_buffer {
    uintptr_t top, end;
    size_t unzeroed_bytes;
    tinge_addr entered_top;
} tinge_spare_buffer;

typedef struct tinge_agent {
    tinge_mark_feed feeds[2]; /* by generation */
    tinge_card_queue *cards;
    bool is_mutator;
    unsigned stale_cost; /* see remap.h */

    /* A mutator's alone: see allocate.c. */
    size_t unzeroed_bytes;    /* of its buffer, past the end that the handle has */
    size_t prepaid_bytes;     /* reported to the throttle, and then not found in one piece */
    tinge_addr entered_top;   /* of its buffer: see holders.h */
    tinge_spare_buffer other; /* for unmoving objects, or while one is made, for the rest */
} tinge_agent;

/* By generation. */
extern tinge_marker tinge_markers_[2];
#define tinge_markers TINGE_IN_HEAP(tinge_markers_)

static inline void tinge_agent_init(tinge_agent *agent, unsigned worker)
{
    tinge_mark_feed_init(&agent->feeds[TINGE_YOUNG], &tinge_markers[TINGE_YOUNG], worker);
    tinge_mark_feed_init(&agent->feeds[TINGE_OLD], &tinge_markers[TINGE_OLD], worker);
}

/* Publishes all that the agent holds. */
static inline void tinge_agent_flush(tinge_agent *agent)
{
    tinge_mark_feed_flush(&agent->feeds[TINGE_YOUNG]);
    tinge_mark_feed_flush(&agent->feeds[TINGE_OLD]);
    tinge_card_queue_flush(agent->cards);
}

/* A mutator's agent, for its owner (MUT-OWNED). The card queue moves with the thread's handle. */
static inline tinge_agent *tinge_agent_of(tinge_mutator *mutator)
{
    tinge_agent *agent = mutator->space_data;

    agent->cards = &tinge_mutator_context(mutator)->handle.cards_;
    return agent;
}

/* The thread hooks (mutator.h). */
bool tinge_moving_attach(tinge_mutator *mutator);
void tinge_moving_detach(tinge_mutator *mutator);
void tinge_moving_refresh(tinge_mutator *mutator);

#endif
