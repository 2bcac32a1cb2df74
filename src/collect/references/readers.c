#include "collect/references/readers.h"

#include "collect/space.h"
#include "heap/generation.h"
#include "os/chaos.h"
#include "os/sanitizer.h"

#include <urcu/urcu-bp.h>

static _Atomic bool is_unsettled[2];

/* Stands for the order that they give, which ThreadSanitizer cannot see. */
static char grace_periods;

void tinge_readers_set_unsettled(tinge_generation_id generation, bool unsettled)
{
    /* Release pairs with the acquire in enter(): a reader that skips the section finds the slots
     * settled. */
    atomic_store_explicit(&is_unsettled[generation], unsettled, memory_order_release);
}

/* Returns the generation whose weak slots are being settled, in a read section, or else NULL. There
 * is never more than one. */
static const tinge_generation *enter(void)
{
    for (tinge_generation_id id = TINGE_YOUNG; id <= TINGE_OLD; id++) {
        if (tinge_generations[id].phase == TINGE_PHASE_MARK_COMPLETED &&
            atomic_load_explicit(&is_unsettled[id], memory_order_acquire)) {
            urcu_bp_read_lock();
            tinge_sanitizer_acquire(&grace_periods);
            return &tinge_generations[id];
        }
    }
    return NULL;
}

static void leave(const tinge_generation *settling)
{
    if (settling) {
        tinge_sanitizer_release(&grace_periods);
        urcu_bp_read_unlock();
    }
}

static bool is_dead(const tinge_generation *settling, const tinge_ref *slot)
{
    if (!settling)
        return false;
    tinge_chaos_point();
    return tinge_active_space->weak->unmarked(settling->id, slot).at != 0;
}

static bool holds(tinge_context *context, const tinge_ref *slot, const void *object)
{
    tinge_colored local = { (uintptr_t)object };

    if (!tinge_is_pointer(local.bits))
        return tinge_slot_read(slot) == local.bits;
    return tinge_active_space->weak->look(context, slot) == tinge_colored_strip(local).at;
}

void *tinge_weak_get(tinge_context *context, const tinge_ref *slot)
{
    const tinge_generation *settling = enter();
    void *object = is_dead(settling, slot) ? NULL : tinge_active_space->weak->read(context, slot);

    leave(settling);
    return object;
}

bool tinge_weak_gives(tinge_context *context, const tinge_ref *slot, const void *object)
{
    const tinge_generation *settling = enter();
    bool gives = is_dead(settling, slot) ? !object : holds(context, slot, object);

    leave(settling);
    return gives;
}

bool tinge_weak_holds(tinge_context *context, const tinge_ref *slot, const void *object)
{
    const tinge_generation *settling = enter();
    bool same = holds(context, slot, object);

    leave(settling);
    return same;
}

void tinge_readers_await(void)
{
    tinge_sanitizer_release(&grace_periods);
    urcu_bp_synchronize_rcu();
    tinge_sanitizer_acquire(&grace_periods);
}

void tinge_readers_before_fork(void)
{
    urcu_bp_before_fork();
}

void tinge_readers_after_fork(bool in_child)
{
    if (in_child)
        urcu_bp_after_fork_child();
    else
        urcu_bp_after_fork_parent();
}
