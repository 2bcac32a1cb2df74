/* weak.c: weak slots that hold ordinary pointers. A weak slot is no part of the snapshot, so it is
 * reading one, not overwriting it, that must be logged (SATB-SNAPSHOT). */
#include "linked/fixed/weak.h"

#include "linked/fixed/cards.h"
#include "linked/fixed/satb.h"
#include "linked/fixed/tracer.h"
#include "linked/references/readers.h"
#include "settings/settings.h"

static tinge_addr unmarked(tinge_generation_id generation, const tinge_ref *slot)
{
    tinge_colored seen = { tinge_slot_read(slot) };
    tinge_addr object = tinge_colored_strip(seen);

    (void)generation;
    if (!tinge_refers(seen.bits) || !tinge_block_is_doomed(tinge_block_of(object)))
        return (tinge_addr){ 0 };
    return object;
}

static void trace(const tinge_weak_worker *worker, const tinge_ref *slot)
{
    tinge_fixed_mark_slot(worker->tracer, slot);
}

/* The object may have been made during this cycle, and so stay young (STICKY-CARDS). */
static void store(const tinge_weak_worker *worker, tinge_ref *slot, void *object)
{
    (void)worker;
    /* Pairs with the load in tinge_load_in_(). */
    __atomic_store_n(&slot->bits_, tinge_box(object), __ATOMIC_RELEASE);
    tinge_fixed_cards_dirty(slot, slot + 1);
}

static tinge_weak_worker worker_for(tinge_generation_id generation, unsigned context)
{
    return (tinge_weak_worker){ generation, context, tinge_fixed_tracer_for(context) };
}

/* A mark start is an epoch, and comes after the slots have become unsettled. */
void tinge_fixed_weak_refresh(tinge_context *context)
{
    bool are_settled =
        tinge_readers_are_settled(TINGE_YOUNG) && tinge_readers_are_settled(TINGE_OLD);

    context->handle.bad_mask_ = are_settled && !tinge_config.verify ? 0 : UINTPTR_MAX;
}

static uintptr_t read_value(tinge_context *context, const tinge_ref *slot)
{
    uintptr_t bits = tinge_slot_read(slot);

    tinge_satb_log(context, bits);
    tinge_fixed_weak_refresh(context);
    return bits;
}

static void *read_slot(tinge_context *context, const tinge_ref *slot)
{
    return tinge_unbox(read_value(context, slot));
}

static uintptr_t look(tinge_context *context, const tinge_ref *slot)
{
    (void)context;
    return (uintptr_t)tinge_unbox(tinge_slot_read(slot));
}

const tinge_weak_space tinge_fixed_weak_space = {
    .unmarked = unmarked,
    .trace = trace,
    .store = store,
    .worker = worker_for,
    .flush = tinge_fixed_tracers_flush,
    .read = read_slot,
    .read_value = read_value,
    .look = look,
};
