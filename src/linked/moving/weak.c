/* weak.c: weak slots that hold colored pointers.
 *
 * WEAK-COLOR  Only the mark of its holder's generation heals a weak slot without marking its
 *             target, and only a target of that generation. A good color on any other would tell
 *             the target's own mark that there is nothing left to do (BAR-GOOD). */
#include "linked/moving/weak.h"

#include "linked/cycle/space.h"
#include "linked/moving/verify.h"
#include "settings/settings.h"

/* A good color needs no look at the marks, which are gone before the phase is over. A young color
 * may be on an object that has been promoted since, so the page decides (REF-ACROSS). */
static tinge_addr unmarked(tinge_generation_id id, const tinge_ref *slot)
{
    const tinge_generation *generation = &tinge_generations[id];
    tinge_colored seen = { tinge_slot_read(slot) };

    if (!(seen.bits & generation->colors & ~generation->good) || !tinge_refers(seen.bits))
        return (tinge_addr){ 0 };

    tinge_addr object = tinge_resolve_settled(seen);
    if (tinge_target_generation(seen, object) != generation || tinge_is_marked(generation, object))
        return (tinge_addr){ 0 };
    return object;
}

static void trace(const tinge_weak_worker *worker, const tinge_ref *slot)
{
    tinge_mark_slot(worker->tracer, slot);
}

/* A failure means that a reader has healed the slot, or that it has been cleared. */
static void heal(const tinge_weak_worker *worker, const tinge_ref *slot)
{
    tinge_colored seen = { tinge_slot_read(slot) };

    /* The program may have stored anything since the slot was set aside (WEAK-COLOR). */
    if ((seen.bits & tinge_mask.bad) &&
        (seen.bits & tinge_generations[worker->generation].colors) && tinge_refers(seen.bits))
        tinge_slot_heal(slot, &seen,
                        tinge_addr_color(tinge_resolve_settled(seen),
                                         tinge_generations[worker->generation].good));
}

static void *load(const tinge_weak_worker *worker, const tinge_ref *slot)
{
    tinge_tracer *tracer = worker->tracer;
    tinge_colored seen = { tinge_slot_read(slot) };
    tinge_colored good = seen;

    if (!tinge_refers(seen.bits))
        return (void *)tinge_foreign_value(seen.bits);
    if (seen.bits & tinge_mask.bad) {
        good = tinge_heal(&tracer->agent, seen);
        tinge_slot_heal(slot, &seen, good);
    }
    return tinge_addr_pointer(tinge_colored_strip(good));
}

static void store(const tinge_weak_worker *worker, tinge_ref *slot, void *object)
{
    tinge_tracer *tracer = worker->tracer;
    tinge_addr addr = { (uintptr_t)object };
    tinge_colored value =
        tinge_addr_color(addr, object ? tinge_generation_at(addr)->good | tinge_layout.box : 0);

    /* Pairs with the load in tinge_load_in_(). */
    __atomic_store_n(&slot->bits_, value.bits, __ATOMIC_RELEASE);
    tinge_remember(tracer->agent.cards, slot, value);
}

static tinge_weak_worker worker_for(tinge_generation_id generation, unsigned context)
{
    tinge_tracer *tracer = tinge_tracer_for(context, &tinge_generations[generation]);

    tracer->finalizable = tinge_layout.finalizable;
    return tinge_weak_worker_of(tracer);
}

static void *read_slot(tinge_context *context, const tinge_ref *slot)
{
    return tinge_load_object(context, slot);
}

static uintptr_t read_value(tinge_context *context, const tinge_ref *slot)
{
    return TINGE_UNLIKELY(tinge_config.verify) ? tinge_verified_weak_load(context, slot)
                                               : tinge_active_space->load(context, slot);
}

/* It leaves the slot's color as it is (WEAK-COLOR). */
static uintptr_t look(tinge_context *context, const tinge_ref *slot)
{
    tinge_colored seen = { tinge_slot_read(slot) };

    if (!tinge_refers(seen.bits))
        return tinge_foreign_value(seen.bits);
    if (!(seen.bits & tinge_mask.weak_bad))
        return tinge_colored_strip(seen).at;
    return tinge_resolve(tinge_agent_of(context->carrier), seen).at;
}

const tinge_weak_space tinge_moving_weak_space = {
    .unmarked = unmarked,
    .trace = trace,
    .heal = heal,
    .load = load,
    .store = store,
    .worker = worker_for,
    .flush = tinge_tracers_flush,
    .read = read_slot,
    .read_value = read_value,
    .look = look,
};
