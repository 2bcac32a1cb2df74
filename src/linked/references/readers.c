#include "linked/references/readers.h"

#include "base/owner.h"
#include "linked/cycle/space.h"
#include "linked/objects/generation.h"
#include "linked/references/reference.h"
#include "linked/threads/safepoint.h"
#include "testing/chaos.h"

TINGE_OF_HEAP static _Atomic bool is_unsettled_[2];
#define is_unsettled TINGE_IN_HEAP(is_unsettled_)

/* How often slots have been settled. Sequentially consistent, as is an ephemeron's `lasting`, which
 * is WITHHELD more than this for as long as the ephemeron is withheld. */
TINGE_OF_HEAP static _Atomic uint64_t settlements_;
#define settlements TINGE_IN_HEAP(settlements_)
#define WITHHELD 2

void tinge_ephemeron_make_lasting(tinge_ephemeron *ephemeron)
{
    ephemeron->lasting = WITHHELD - 1;
}

bool tinge_ephemeron_withhold(tinge_ephemeron *ephemeron)
{
    if (ephemeron->lasting)
        ephemeron->lasting = settlements + WITHHELD;
    return ephemeron->lasting != 0;
}

bool tinge_ephemeron_is_withheld(const tinge_ephemeron *ephemeron)
{
    return ephemeron->lasting == settlements + WITHHELD;
}

void tinge_readers_set_unsettled(tinge_generation_id generation, bool unsettled)
{
    if (!unsettled)
        settlements++;
    /* Release pairs with the acquire below: a reader that sees false finds the
     * slots settled. */
    atomic_store_explicit(&is_unsettled[generation], unsettled, memory_order_release);
}

bool tinge_readers_are_settled(tinge_generation_id generation)
{
    return !atomic_load_explicit(&is_unsettled[generation], memory_order_acquire);
}

/* The generation whose weak slots are being settled, or NULL. There is never more than one. */
static const tinge_generation *settling_generation(void)
{
    for (tinge_generation_id id = TINGE_YOUNG; id <= TINGE_OLD; id++)
        if (tinge_generations[id].phase == TINGE_PHASE_MARK_COMPLETED &&
            !tinge_readers_are_settled(id))
            return &tinge_generations[id];
    return NULL;
}

static bool is_dead(const tinge_ref *slot)
{
    const tinge_generation *settling = settling_generation();

    if (!settling)
        return false;
    tinge_chaos_point();
    return tinge_active_space->weak->unmarked(settling->id, slot).at != 0;
}

bool tinge_weak_refers_to(tinge_context *context, const tinge_ref *slot, const void *object)
{
    tinge_colored local = { (uintptr_t)tinge_unbox((uintptr_t)object) };
    uintptr_t bits = tinge_slot_read(slot);

    if (!tinge_is_pointer(local.bits))
        return !tinge_refers(bits) && tinge_foreign_value(bits) == local.bits;
    return tinge_refers(bits) &&
           tinge_active_space->weak->look(context, slot) == tinge_colored_strip(local).at;
}

void *tinge_weak_get(tinge_context *context, const tinge_ref *slot)
{
    return is_dead(slot) ? NULL : tinge_active_space->weak->read(context, slot);
}

bool tinge_weak_gives(tinge_context *context, const tinge_ref *slot, const void *object)
{
    return is_dead(slot) ? !object : tinge_weak_refers_to(context, slot, object);
}

/* Only a live value can replace another, so a dead one is what was read before. */
uintptr_t tinge_weak_get_value(tinge_context *context, const tinge_ref *slot)
{
    uintptr_t before = tinge_slot_read(slot);

    return is_dead(slot) ? tinge_tags_of(before)
                         : tinge_active_space->weak->read_value(context, slot);
}

bool tinge_weak_is_cleared(const tinge_ref *slot)
{
    if (is_dead(slot))
        return true;

    uintptr_t bits = tinge_slot_read(slot);
    return !bits || (bits == tinge_tags_of(bits) && tinge_refers(bits | tinge_layout.base));
}
