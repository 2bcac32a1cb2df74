#include "collect/moving/flip.h"
#include "collect/object_entry.h"

#include "collect/moving/allocate.h"
#include "collect/moving/pins.h"
#include "collect/moving/relocate.h"
#include "collect/moving/reuse.h"
#include "collect/moving/targets.h"
#include "collect/moving/trace.h"
#include "collect/object_entry.h"
#include "heap/reserve.h"
#include "os/settings.h"
#include "threads/safepoint.h"
#include "threads/stack_roots.h"

#include <stdlib.h>

/* Tags a plain local that has been forwarded in this pass. */
#define FORWARDED ((uintptr_t)1 << 63)

/* What the latest epoch began (GEN-PAUSE). */
static struct {
    unsigned marking;             /* generations, as bits */
    tinge_generation *relocating; /* or NULL */
} flip;

static void begin_marking(void *argument)
{
    flip.marking = *(const unsigned *)argument;
    flip.relocating = NULL;
    if (flip.marking & 1U << TINGE_YOUNG) {
        tinge_generation_flip_to_mark(tinge_young);
        tinge_cards_swap();
        tinge_pages.generation_of_state[TINGE_GRANULE_PROMOTING] = tinge_young;
    }
    if (flip.marking & 1U << TINGE_OLD)
        tinge_generation_flip_to_mark(tinge_old);
    tinge_allocation_pages_retire();
    tinge_reuse_withdraw(flip.marking);
    tinge_threads.epoch++;
}

/* Under TINGE_CHAOS, bad views fault between one flip's settling and the next flip. */
static void protect_bad_views(bool usable)
{
    if (tinge_config.chaos_seed && tinge_heap.has_views)
        tinge_views_protect(tinge_mask.bad, usable);
}

void tinge_flip_settled(void)
{
    protect_bad_views(false);
}

void tinge_pause_to_begin_marking(unsigned generations)
{
    for (tinge_generation_id id = TINGE_YOUNG; id <= TINGE_OLD; id++)
        if (generations & 1U << id)
            tinge_targets_retire(&tinge_generations[id]);
    protect_bad_views(true);
    tinge_pause(begin_marking, &generations);
    tinge_reuse_begin_marking(generations);
}

static void begin_relocating(void *generation)
{
    tinge_pins_end_holding();
    tinge_reuse_begin_relocating(generation);
    flip.marking = 0;
    flip.relocating = generation;
    tinge_generation_flip_to_relocate(generation);
    tinge_pages.generation_of_state[TINGE_GRANULE_PROMOTING] = tinge_old;
    tinge_threads.epoch++;
}

void tinge_pause_to_begin_relocating(tinge_generation *generation)
{
    tinge_pins_begin_holding(generation);
    protect_bad_views(true);
    tinge_pause(begin_relocating, generation);
}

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
    mutator->space_data = agent;

    t->buffer_top_ = t->buffer_end_ = 0;
    t->address_mask_ = tinge_heap.has_views ? UINTPTR_MAX : ~tinge_heap.all_colors;
    t->granule_states_ = (const uint8_t *)tinge_pages.states;
    t->granule_mask_ = tinge_heap.offset_mask >> TINGE_GRANULE_SHIFT;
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
static void refresh_buffer(tinge_thread *t)
{
    if (flip.marking || !t->buffer_end_) {
        t->buffer_top_ = t->buffer_end_ = 0;
    } else if (tinge_heap.has_views) {
        size_t left_bytes = t->buffer_end_ - t->buffer_top_;
        tinge_addr last = tinge_colored_strip((tinge_colored){ t->buffer_end_ - 1 });

        t->buffer_top_ =
            (t->buffer_top_ & ~tinge_heap.all_colors) | tinge_generation_at(last)->good;
        t->buffer_end_ = t->buffer_top_ + left_bytes;
    }
}

void tinge_moving_refresh(tinge_mutator *mutator)
{
    tinge_thread *t = &tinge_mutator_context(mutator)->handle;

    /* To be checked, every load takes the slow path. */
    t->bad_mask_ = tinge_config.verify ? UINTPTR_MAX : tinge_mask.bad;
    t->weak_bad_mask_ = tinge_mask.weak_bad;
    t->guard_ = tinge_threads.epoch;
    for (size_t state = TINGE_GRANULE_YOUNG; state <= TINGE_GRANULE_PROMOTING; state++)
        t->state_colors_[state] = tinge_pages.generation_of_state[state]->good;
    refresh_buffer(t);
    if (t->cards_.table_ != tinge_card.live->cards)
        tinge_card_queue_flush(&t->cards_);
}

/* The driver flushes its own agent once the parked contexts are done. */
static tinge_agent *agent_for(tinge_mutator *mutator)
{
    return mutator ? tinge_agent_of(mutator) : tinge_driver_agent();
}

/* Lets the workers start on a thread's roots without waiting for the first flush. */
static void publish_roots(tinge_agent *agent)
{
    for (tinge_generation_id id = TINGE_YOUNG; agent->is_mutator && id <= TINGE_OLD; id++)
        if (flip.marking & 1U << id)
            tinge_mark_feed_flush(&agent->feeds[id]);
}

/* Bad locals wait here while their objects are fetched. */
typedef struct colored_healing {
    tinge_agent *agent;
    tinge_local *waiting[TINGE_PREFETCH_DEPTH];
    size_t count;
} colored_healing;

/* A pinned address has no color, and a pointer to memory outside the heap may seem to have one. */
static bool is_bad_local(tinge_colored ref)
{
    uintptr_t color = ref.bits & tinge_heap.all_colors;

    return (color & tinge_mask.bad) && !(color & (color - 1)) &&
           tinge_heap_contains(tinge_colored_strip(ref).at);
}

/* One that was registered twice may be good by now. */
static void heal_colored(tinge_local *local, tinge_agent *agent)
{
    tinge_colored ref = { local ? *local : 0 };

    if (!is_bad_local(ref))
        return;
    TINGE_CHECK(tinge_forwarding_for(ref) || tinge_generation_at(tinge_colored_strip(ref)),
                "a frame holds a stale pointer, %#zx: it was kept across an earlier safepoint "
                "outside a frame",
                (size_t)ref.bits);
    *local = tinge_heal(agent, ref).bits;
}

static void queue_colored(tinge_local *local, void *argument)
{
    colored_healing *self = argument;
    tinge_colored ref = { *local };

    if (!is_bad_local(ref))
        return;

    tinge_local **place = &self->waiting[self->count++ % TINGE_PREFETCH_DEPTH];
    if (flip.relocating)
        __builtin_prefetch(tinge_header_of(tinge_colored_strip(ref)));
    heal_colored(*place, self->agent);
    *place = local;
}

void tinge_colored_heal_locals(tinge_context *context, tinge_mutator *mutator)
{
    colored_healing self = { .agent = agent_for(mutator) };

    tinge_context_each_local(context, queue_colored, &self);
    for (size_t i = 0; i < TINGE_PREFETCH_DEPTH; i++)
        heal_colored(self.waiting[i], self.agent);
    publish_roots(self.agent);
}

/* The page of a word that points into a page being marked, or NULL. */
static tinge_page *marked_page_at(tinge_addr inside)
{
    const tinge_generation *generation = tinge_generation_at(inside);

    if (!generation || !(flip.marking & 1U << generation->id) ||
        tinge_page_is_new(tinge_page_of(inside), generation))
        return NULL;
    return tinge_page_of(inside);
}

static bool mark_containing(tinge_agent *agent, tinge_addr inside)
{
    tinge_page *page = marked_page_at(inside);
    tinge_addr object;

    if (!page || !tinge_page_find_object(page, inside, &object))
        return false;
    tinge_keep_alive(agent, tinge_generation_at(object), object);
    return true;
}

/* Finding the object may take a walk through its buffer, which is left to a worker. */
static void mark_plain(tinge_local *local, void *argument)
{
    tinge_agent *agent = argument;
    tinge_addr inside = { *local };

    if (tinge_heap_contains(inside.at) && marked_page_at(inside))
        tinge_mark_push(&agent->feeds[tinge_generation_at(inside)->id],
                        tinge_entry_for(inside) | TINGE_INTERIOR_PART << TINGE_ENTRY_PART_SHIFT);
}

/* A compiler may keep only a pointer to the end of an object that it is working through. */
static void mark_stack_word(uintptr_t word, void *agent)
{
    if (!mark_containing(agent, (tinge_addr){ word }) && tinge_heap_contains(word - 1))
        mark_containing(agent, (tinge_addr){ word - 1 });
}

typedef struct plain_healing {
    tinge_agent *agent;
    size_t tagged;
} plain_healing;

/* A plain local does not show whether it is stale, and an emptied page is reused at once. So one
 * that is registered twice must not be forwarded twice, and is tagged until all have been. */
static void forward_plain(tinge_local *local, void *argument)
{
    plain_healing *self = argument;

    if (!tinge_heap_contains(*local))
        return;

    tinge_addr inside = { *local };
    tinge_forwarding *table = tinge_forwarding_at(flip.relocating, inside);
    tinge_addr from;

    if (table && tinge_forward_find_object(table, inside, &from)) {
        *local = (tinge_relocate_object(self->agent, table, from).at + (inside.at - from.at)) |
                 FORWARDED;
        self->tagged++;
    }
}

static void untag_plain(tinge_local *local, void *argument)
{
    plain_healing *self = argument;

    if ((*local & FORWARDED) && tinge_heap_contains(*local & ~FORWARDED)) {
        *local &= ~FORWARDED;
        self->tagged--;
    }
}

void tinge_plain_heal_locals(tinge_context *context, tinge_mutator *mutator)
{
    tinge_agent *agent = agent_for(mutator);

    if (flip.relocating) {
        plain_healing self = { agent, 0 };

        tinge_context_each_local(context, forward_plain, &self);
        tinge_context_each_local_while(context, &self.tagged, untag_plain, &self);
    } else {
        tinge_context_each_local(context, mark_plain, agent);
        tinge_context_each_stack_word(context, mark_stack_word, agent);
        publish_roots(agent);
    }
}
