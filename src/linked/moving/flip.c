#include "linked/moving/flip.h"

#include "base/owner.h"
#include "linked/cycle/watches.h"
#include "linked/moving/allocate.h"
#include "linked/moving/pins.h"
#include "linked/moving/reuse.h"
#include "linked/moving/select.h"
#include "linked/moving/targets.h"
#include "linked/moving/tracer.h"
#include "linked/moving/verify.h"
#include "memory/views.h"
#include "testing/chaos.h"

TINGE_OF_HEAP tinge_flip_state tinge_flip_;

static bool begins_old_too(const tinge_cycle *cycle)
{
    return cycle->orders.begins_old && tinge_young->phase == TINGE_PHASE_RELOCATE;
}

/* FLIP-IDLE. Torture relies on the color that a local has between cycles. */
static bool changes_pointers(void)
{
    return tinge_selected.evacuated_count || tinge_selected.promoted_count || tinge_config.torture;
}

uintptr_t tinge_flip_outgoing(const tinge_cycle *cycle)
{
    if (tinge_generation_of(cycle)->phase == TINGE_PHASE_MARK_COMPLETED && !changes_pointers())
        return 0;
    return tinge_generation_of(cycle)->good | (begins_old_too(cycle) ? tinge_old->good : 0);
}

/* Bad views fault between one flip's settling and the next flip. */
static void guard_bad_views(bool usable)
{
    if (tinge_chaos(TINGE_CHAOS_GUARD_VIEWS))
        tinge_views_protect(tinge_mask.bad, usable);
}

static void begin_marking(void *argument)
{
    const tinge_cycle *cycle = argument;

    TINGE_ASSERT(tinge_is_paused(), "GEN-PAUSE: colors change only in a pause");
    tinge_verify_locals();
    tinge_flip = (tinge_flip_state){
        .marking = 1U << cycle->orders.generation | (begins_old_too(cycle) ? 1U << TINGE_OLD : 0),
        .gone_bad = tinge_flip_outgoing(cycle),
    };
    if (tinge_flip.marking & 1U << TINGE_YOUNG) {
        tinge_generation_flip_to_mark(tinge_young);
        tinge_cards_swap();
        tinge_page_table.generation_of_state[TINGE_GRANULE_PROMOTING] = tinge_young;
    }
    if (tinge_flip.marking & 1U << TINGE_OLD)
        tinge_generation_flip_to_mark(tinge_old);
    tinge_allocation_pages_retire();
    tinge_reuse_withdraw(tinge_flip.marking, cycle->orders.kind >= TINGE_CYCLE_FULL);
    tinge_threads.epoch++;
    tinge_watches_notify();
}

void tinge_flip_to_marking(tinge_cycle *cycle)
{
    TINGE_ASSERT(cycle->orders.generation == TINGE_OLD ||
                     tinge_old->phase != TINGE_PHASE_MARK_COMPLETED,
                 "CYC-APART: no young mark starts once the old one has ended");
    TINGE_ASSERT(cycle->orders.generation == tinge_nursery()->id,
                 "CYC-JOINT: an old mark starts in a young one's pause");
    tinge_targets_retire(tinge_generation_of(cycle));
    if (begins_old_too(cycle))
        tinge_targets_retire(tinge_old);
    guard_bad_views(true);
    tinge_pause(begin_marking, cycle);
    tinge_tracers_flush();
}

static void begin_relocating(void *cycle)
{
    tinge_generation *generation = tinge_generation_of(cycle);

    TINGE_ASSERT(tinge_is_paused(), "GEN-PAUSE: colors change only in a pause");
    tinge_verify_locals();
    tinge_pins_end_settling();
    tinge_reuse_begin_relocating(generation);
    tinge_flip =
        (tinge_flip_state){ .relocating = generation, .gone_bad = tinge_flip_outgoing(cycle) };
    tinge_generation_begin_relocating(generation, changes_pointers());
    tinge_page_table.generation_of_state[TINGE_GRANULE_PROMOTING] = tinge_old;
    tinge_threads.epoch++;
    tinge_watches_notify();
}

void tinge_flip_to_relocating(tinge_cycle *cycle)
{
    guard_bad_views(true);
    tinge_pause(begin_relocating, cycle);
}

void tinge_flip_settled(tinge_cycle *cycle)
{
    (void)cycle;
    tinge_tracers_flush();
    guard_bad_views(false);
}
