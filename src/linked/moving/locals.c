#include "linked/moving/locals.h"

#include "linked/moving/flip.h"
#include "linked/moving/relocate.h"
#include "linked/moving/tracer.h"
#include "linked/references/object_entry.h"
#include "linked/threads/stack_roots.h"

/* Marks a plain local that has been forwarded in this pass. Such a local has no color of its own.
 */
#define FORWARDED (tinge_old->remapped)

/* The cycle flushes its own agent once the parked contexts are done. */
static tinge_agent *agent_for(tinge_mutator *mutator)
{
    return mutator ? tinge_agent_of(mutator) : tinge_cycle_agent();
}

/* Lets the workers start on a thread's roots without waiting for the first flush. */
static void publish_roots(tinge_agent *agent)
{
    for (tinge_generation_id id = TINGE_YOUNG; agent->is_mutator && id <= TINGE_OLD; id++)
        if (tinge_flip.marking & 1U << id)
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
    uintptr_t color = ref.bits & tinge_layout.all_colors;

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
    *local = tinge_heal(agent, ref).bits | tinge_tags_of(ref.bits);
}

static void queue_colored(tinge_local *local, void *argument)
{
    colored_healing *self = argument;
    tinge_colored ref = { *local };

    if (!is_bad_local(ref))
        return;

    tinge_local **place = &self->waiting[self->count++ % TINGE_PREFETCH_DEPTH];
    if (tinge_flip.relocating)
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

    if (!generation || !(tinge_flip.marking & 1U << generation->id) ||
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
    tinge_have_marked(agent, tinge_generation_at(object), object);
    return true;
}

/* Finding the object may take a walk through its buffer, which is left to a worker. */
static void mark_plain(tinge_local *local, void *argument)
{
    tinge_agent *agent = argument;
    tinge_addr inside = { tinge_local_address(*local) };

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
    tinge_addr inside = { tinge_local_address(*local) };

    if (!tinge_heap_contains(inside.at))
        return;

    tinge_forwarding *table = tinge_forwarding_at(tinge_flip.relocating, inside);
    tinge_addr from;

    if (table && tinge_forward_find_object(table, inside, &from)) {
        *local =
            (*local - from.at + tinge_relocate_object(self->agent, table, from).at) | FORWARDED;
        self->tagged++;
    }
}

static void untag_plain(tinge_local *local, void *argument)
{
    plain_healing *self = argument;

    if ((*local & FORWARDED) && tinge_heap_contains(tinge_local_address(*local) & ~FORWARDED)) {
        *local &= ~FORWARDED;
        self->tagged--;
    }
}

void tinge_plain_heal_locals(tinge_context *context, tinge_mutator *mutator)
{
    tinge_agent *agent = agent_for(mutator);

    if (tinge_flip.relocating) {
        plain_healing self = { agent, 0 };

        tinge_context_each_local(context, forward_plain, &self);
        tinge_context_each_local_while(context, &self.tagged, untag_plain, &self);
    } else {
        tinge_context_each_local(context, mark_plain, agent);
        tinge_context_each_stack_word(context, mark_stack_word, agent);
        publish_roots(agent);
    }
}
