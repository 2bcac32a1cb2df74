#include "linked/moving/barrier.h"

#include "linked/moving/relocate.h"

tinge_addr tinge_resolve(tinge_agent *agent, tinge_colored ref)
{
    tinge_forwarding *table = tinge_forwarding_for(ref);
    tinge_addr from = tinge_colored_strip(ref);

    return table ? tinge_relocate_object(agent, table, from) : from;
}

tinge_colored tinge_heal(tinge_agent *agent, tinge_colored ref)
{
    tinge_addr object = tinge_resolve(agent, ref);
    const tinge_generation *generation = tinge_target_generation(ref, object);

    /* The slot will be good from now on, so the object is pushed for it only once. Asking whether
     * it is marked already would cost the program a cache miss that a worker can hide. */
    if (generation->phase == TINGE_PHASE_MARK)
        tinge_mark_push(&agent->feeds[generation->id], tinge_addr_to_offset(object).bytes);
    return tinge_addr_color(object, generation->good);
}

void tinge_remember(tinge_card_queue *cards, const tinge_ref *slot, tinge_colored value)
{
    tinge_addr holder = tinge_colored_strip((tinge_colored){ (uintptr_t)slot });

    /* A root that looks like a heap address once stripped dirties a card for nothing, harmlessly.
     */
    if ((value.bits & tinge_young->colors) && tinge_refers(value.bits) &&
        tinge_heap_contains(holder.at) && tinge_generation_at(holder) == tinge_old)
        tinge_card_dirty(cards, holder.at);
}
