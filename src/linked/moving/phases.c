/* phases.c: the order of the phases.
 *
 * CYC-JOINT  An old mark starts in the same pause as a young one, which supplies its
 *            young-to-old roots. That young cycle is over before the old mark goes on, so the
 *            old mark cannot end first, and the old forwarding tables outlive both.
 * CYC-APART  Young cycles run during old marking, but not from its end to the end of old
 *            relocation: a card scan needs old objects to hold still. */
#include "linked/moving/phases.h"

#include "linked/moving/card_scan.h"
#include "linked/moving/evacuate.h"
#include "linked/moving/flip.h"
#include "linked/moving/mark.h"
#include "linked/moving/pins.h"
#include "linked/moving/remap.h"
#include "linked/moving/residence.h"
#include "linked/moving/reuse.h"
#include "linked/moving/select.h"
#include "linked/moving/tracer.h"
#include "linked/moving/verify.h"
#include "linked/references/process.h"
#include "settings/settings.h"

static tinge_outcome prepare(tinge_cycle *cycle, tinge_step *step)
{
    if (cycle->orders.generation == TINGE_OLD || cycle->orders.begins_old) {
        tinge_remap_cancel();
        if (step->may_linger)
            tinge_live_maps_make_huge();
        tinge_verify_before_cycle();
    }
    if (cycle->orders.begins_old)
        tinge_references_begin(&tinge_cycles[TINGE_OLD], false);
    tinge_references_begin(cycle, cycle->orders.promotes_all);
    return TINGE_STEP_DONE;
}

static tinge_outcome drop_outgoing_views(tinge_cycle *cycle, tinge_step *step)
{
    return tinge_residence_drop(tinge_residence_before_flip(tinge_flip_outgoing(cycle), step),
                                &cycle->cursor, step);
}

static tinge_outcome drop_bad_views(tinge_cycle *cycle, tinge_step *step)
{
    return tinge_residence_drop((tinge_view_set){ .colors = tinge_flip.gone_bad }, &cycle->cursor,
                                step);
}

static const tinge_stage roots[] = {
    { .alone = prepare },
    { .alone = drop_outgoing_views, .action = tinge_flip_to_marking },
    { .alone = tinge_reuse_index_old_holes, .action = tinge_reuse_note_withdrawn },
    { .alone = tinge_reuse_trace_carried },
    { .alone = drop_bad_views },
    { .hold = TINGE_HOLD_MARK_STARTED },
    { .alone = tinge_mark_global_roots },
    { .alone = tinge_mark_pins },
    TINGE_CATCH_UP_STAGES,
    { .action = tinge_flip_settled },
    { 0 },
};

/* The young cycle has done the above for both (CYC-JOINT). */
static const tinge_stage joint_roots[] = {
    { .hold = TINGE_HOLD_MARK_STARTED, .admits_young = true },
    { 0 },
};

static void verify_marks(tinge_cycle *cycle)
{
    tinge_verify_marks(tinge_generation_of(cycle));
}

static const tinge_stage marked[] = {
    { .alone = tinge_tracers_tally, .action = verify_marks },
    { .hold = TINGE_HOLD_MARK_ENDED },
    { 0 },
};

/* Every live pointer has been healed, which is what FWD-KEPT waits for. */
static void retire_tables(tinge_cycle *cycle)
{
    tinge_forward_retire(tinge_generation_of(cycle));
}

/* Or one busy cycle's tables and stacks would be kept for as long as the program works, and stand
 * beside the old tables that are about to be made. */
static tinge_outcome trim_for_old_tables(tinge_cycle *cycle, tinge_step *step)
{
    if (cycle->orders.generation == TINGE_YOUNG || tinge_config.torture)
        return TINGE_STEP_DONE;
    if (tinge_stage_begins(cycle))
        tinge_mark_space_trim();
    return tinge_forward_trim(tinge_young, step);
}

static const tinge_stage settled[] = {
    { .alone = tinge_tracers_tally, .action = retire_tables },
    { .alone = trim_for_old_tables },
    { 0 },
};

static const tinge_stage outgoing[] = {
    { .alone = drop_outgoing_views },
    { 0 },
};

static const tinge_stage relocation[] = {
    { .action = tinge_flip_to_relocating },
    { .alone = drop_bad_views },
    { .hold = TINGE_HOLD_RELOCATE_STARTED },
    { .share = tinge_evacuate_pages, .alone = tinge_evacuate_await_barriers },
    { .share = tinge_adopt_promoted, .action = tinge_adopt_finish },
    TINGE_CATCH_UP_STAGES,
    { .action = tinge_flip_settled },
    { 0 },
};

static void verify_heap(tinge_cycle *cycle)
{
    (void)cycle;
    tinge_verify_heap();
}

static tinge_outcome tidy(tinge_cycle *cycle, tinge_step *step)
{
    if (cycle->orders.generation == TINGE_YOUNG)
        return TINGE_STEP_DONE;
    if (tinge_stage_begins(cycle) && tinge_old->good == tinge_old->remapped)
        tinge_remap_offer(cycle->report.live_bytes);
    return tinge_forward_trim(tinge_old, step);
}

static const tinge_stage relocated[] = {
    { .action = verify_heap },
    { .hold = TINGE_HOLD_RELOCATED },
    { .alone = tinge_reuse_lend },
    { .alone = tidy },
    { 0 },
};

#define FROM_THE_MARK_ON                                                                           \
    { "mark", tinge_mark_stages, TINGE_FOR_MARK }, { NULL, marked, TINGE_FOR_OTHER },              \
        { "references", tinge_reference_stages, TINGE_FOR_OTHER },                                 \
        { NULL, settled, TINGE_FOR_OTHER }, { "select", tinge_select_stages, TINGE_FOR_RELOCATE }, \
        { "relocate", outgoing, TINGE_FOR_RELOCATE },                                              \
        { NULL, tinge_pin_stages, TINGE_FOR_RELOCATE }, { NULL, relocation, TINGE_FOR_RELOCATE },  \
        { NULL, relocated, TINGE_FOR_OTHER },                                                      \
    {                                                                                              \
        0                                                                                          \
    }

static const tinge_cycle_phase young[] = {
    { "mark roots", roots, TINGE_FOR_MARK },
    { "scan cards", tinge_card_scan_stages, TINGE_FOR_MARK },
    FROM_THE_MARK_ON,
};

static const tinge_cycle_phase old[] = { { NULL, joint_roots, TINGE_FOR_OTHER }, FROM_THE_MARK_ON };
static const tinge_cycle_phase only[] = { { "mark roots", roots, TINGE_FOR_MARK },
                                          FROM_THE_MARK_ON };

const tinge_cycle_phase *tinge_moving_phases(tinge_cycle_orders orders)
{
    return orders.generation == TINGE_YOUNG ? young : tinge_is_generational() ? old : only;
}
