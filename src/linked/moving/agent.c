#include "linked/moving/agent.h"

#include "linked/cycle/space.h"
#include "linked/moving/flip.h"
#include "linked/moving/page.h"
#include "settings/settings.h"

#include <stdlib.h>

bool tinge_moving_attach(tinge_mutator *mutator)
{
    tinge_thread *t = &mutator->own->handle;
    tinge_agent *agent = malloc(sizeof *agent);

    if (!agent)
        return false;
    tinge_agent_init(agent, 0);
    agent->is_mutator = true;
    agent->stale_cost = 0;
    agent->unzeroed_bytes = agent->prepaid_bytes = 0;
    agent->other = (tinge_spare_buffer){ 0 };
    agent->entered_top = (tinge_addr){ 0 };
    mutator->space_data = agent;

    t->buffer_top_ = t->buffer_end_ = 0;
    t->address_mask_ = tinge_layout.has_views ? UINTPTR_MAX : ~tinge_layout.all_colors;
    tinge_handle_take_encoding(t);
    t->granule_states_ = (const uint8_t *)tinge_page_table.states;
    t->granule_mask_ = tinge_layout.offset_mask >> TINGE_GRANULE_SHIFT;
    t->store_mask_ = tinge_young->colors | tinge_config.verify;
    t->cards_ = (tinge_card_queue){ tinge_card.live->cards, 0, NULL };
    return true;
}

void tinge_moving_detach(tinge_mutator *mutator)
{
    tinge_agent_flush(tinge_agent_of(mutator));
    free(mutator->space_data);
}

/* A mark start ends the allocation buffer, whose page is no longer new. */
static void refresh_buffer(uintptr_t *top, uintptr_t *end)
{
    if (tinge_flip.marking || !*end) {
        *top = *end = 0;
    } else if (tinge_layout.has_views) {
        size_t left_bytes = *end - *top;
        tinge_addr last = tinge_colored_strip((tinge_colored){ *end - 1 });

        *top = (*top & ~tinge_layout.all_colors) | tinge_generation_at(last)->good;
        *end = *top + left_bytes;
    }
}

void tinge_moving_refresh(tinge_mutator *mutator)
{
    tinge_thread *t = &tinge_mutator_context(mutator)->handle;
    tinge_agent *agent = mutator->space_data;

    /* To be checked, every load takes the slow path. */
    t->bad_mask_ = tinge_config.verify ? UINTPTR_MAX : tinge_mask.bad;
    t->good_mask_ = t->reference_mask_ | t->bad_mask_;
    t->weak_bad_mask_ = tinge_mask.weak_bad;
    t->guard_ = tinge_threads.epoch;
    for (size_t state = TINGE_GRANULE_YOUNG; state <= TINGE_GRANULE_PROMOTING; state++)
        t->state_colors_[state] = tinge_page_table.generation_of_state[state]->good;
    refresh_buffer(&t->buffer_top_, &t->buffer_end_);
    refresh_buffer(&agent->other.top, &agent->other.end);
    if (t->cards_.table_ != tinge_card.live->cards)
        tinge_card_queue_flush(&t->cards_);
}
