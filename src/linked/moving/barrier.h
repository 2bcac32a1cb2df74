/* barrier.h: turning a pointer of a bad color into a good one.
 *
 * BAR-GOOD   A good pointer has its object's current address and its generation's color, and
 *            while that generation is being marked, the object is marked or waiting on a mark
 *            stack.
 * BAR-TABLE  A pointer's color picks the forwarding table, since its old page may belong to
 *            either generation by now. The target's page picks the new color, and the generation
 *            that marks it. */
#ifndef TINGE_LINKED_MOVING_BARRIER_H
#define TINGE_LINKED_MOVING_BARRIER_H

#include "linked/moving/agent.h"
#include "linked/moving/forward.h"

/* The table that knows where the pointer's object is, or NULL if the address still holds. */
TINGE_ALWAYS_INLINE tinge_forwarding *tinge_forwarding_for(tinge_colored ref)
{
    if (ref.bits & tinge_mask.weak_good)
        return NULL;
    return tinge_forwarding_at(tinge_generation_of_color(ref), tinge_colored_strip(ref));
}

/* The object's current address, when its color's generation is not in the middle of relocating. */
TINGE_ALWAYS_INLINE tinge_addr tinge_resolve_settled(tinge_colored ref)
{
    tinge_forwarding *table = tinge_forwarding_for(ref);
    tinge_addr addr = tinge_colored_strip(ref);

    return table ? tinge_forward_read(table, tinge_forward_rank_of(table, addr)) : addr;
}

/* The same at any time: it moves the object if nobody has yet. It marks nothing. */
tinge_addr tinge_resolve(tinge_agent *agent, tinge_colored ref);

/* The generation of `object`, which `ref` has resolved to. Nothing old turns young. */
TINGE_ALWAYS_INLINE tinge_generation *tinge_target_generation(tinge_colored ref, tinge_addr object)
{
    return ref.bits & tinge_young->colors ? tinge_generation_at(object) : tinge_old;
}

/* Has the object marked, if its generation is being marked. */
TINGE_ALWAYS_INLINE void tinge_have_marked(tinge_agent *agent, const tinge_generation *generation,
                                           tinge_addr object)
{
    if (generation->phase == TINGE_PHASE_MARK && !tinge_is_marked(generation, object))
        tinge_mark_push(&agent->feeds[generation->id], tinge_addr_to_offset(object).bytes);
}

/* The good pointer for a bad one (BAR-GOOD). */
tinge_colored tinge_heal(tinge_agent *agent, tinge_colored ref);

/* A heal replaces a bad pointer with one to the same object, at its current address. The color is
 * the good one of the object's generation, or for an old one leaves it to the mark that has begun.
 */
static inline bool tinge_heal_is_legal(tinge_colored seen, tinge_colored healed)
{
    tinge_addr object = tinge_colored_strip(healed);
    const tinge_generation *generation = tinge_generation_at(object);
    uintptr_t color = healed.bits & tinge_layout.all_colors;

    if (!tinge_refers(seen.bits) || !(seen.bits & tinge_mask.bad) || !generation ||
        object.at != tinge_resolve_settled(seen).at ||
        tinge_tags_of(healed.bits) != tinge_tags_of(seen.bits) ||
        generation != tinge_target_generation(seen, object))
        return false;
    if (color & tinge_layout.finalizable)
        return color == (generation->good | tinge_layout.finalizable) &&
               generation->phase == TINGE_PHASE_MARK_COMPLETED;
    return color == generation->good || (color == tinge_old->remapped && generation == tinge_old &&
                                         (seen.bits & tinge_young->colors));
}

/* Replaces `*seen` in the slot, or updates it to what the slot holds now and returns false. */
TINGE_ALWAYS_INLINE bool tinge_slot_replace(const tinge_ref *slot, tinge_colored *seen,
                                            tinge_colored healed)
{
    TINGE_ASSERT(tinge_heal_is_legal(*seen, healed), "BAR-GOOD, BAR-TABLE: every heal is legal");
    /* Release pairs with the load in tinge_load_in_(): it passes on the copy that this thread made
     * or acquired. A failure is a read like that one. */
    return __atomic_compare_exchange_n((uintptr_t *)(uintptr_t)slot, &seen->bits, healed.bits,
                                       false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

/* The same for a pointer that has yet to get the slot's tags. */
TINGE_ALWAYS_INLINE bool tinge_slot_heal(const tinge_ref *slot, tinge_colored *seen,
                                         tinge_colored healed)
{
    return tinge_slot_replace(slot, seen,
                              (tinge_colored){ healed.bits | tinge_tags_of(seen->bits) });
}

/* The store barrier past its filter, for a slot that was given `value` (CARD-DIRTY). */
void tinge_remember(tinge_card_queue *cards, const tinge_ref *slot, tinge_colored value);

#endif
