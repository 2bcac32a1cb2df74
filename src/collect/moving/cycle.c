/* cycle.c: the order of the phases.
 *
 * CYC-JOINT  An old mark starts in the same pause as a young one, which supplies its
 *            young-to-old roots. That young cycle is over before the old mark goes on, so the
 *            old mark cannot end first, and the old forwarding tables outlive both.
 * CYC-APART  Young cycles run during old marking, but not from its end to the end of old
 *            relocation: a card scan needs old objects to hold still. */
#include "collect/moving/cycle.h"

#include "base/clock.h"
#include "collect/driver.h"
#include "collect/hold.h"
#include "collect/moving/card_scan.h"
#include "collect/moving/evacuate.h"
#include "collect/moving/flip.h"
#include "collect/moving/mark.h"
#include "collect/moving/remap.h"
#include "collect/moving/verify.h"
#include "collect/moving/weak.h"
#include "heap/reserve.h"
#include "heap/views.h"
#include "telemetry/counters.h"
#include "telemetry/trace.h"
#include "threads/safepoint.h"

typedef struct cycle {
    tinge_generation *generation;
    tinge_cycle_kind kind;
    bool promote_all;
    tinge_cycle_report report;
} cycle;

static tinge_generation_stats *stats_of(const cycle *self)
{
    return &tinge_counts.generations[self->generation->id];
}

/* `also` is the old cycle that begins with a young one, or NULL. */
static void begin_marking(const cycle *self, const cycle *also)
{
    uint64_t start_ns = tinge_now_ns();

    if (also) {
        tinge_driver_began(TINGE_OLD);
        tinge_weak_begin(tinge_old, also->kind, false);
    }
    tinge_driver_began(self->generation->id);
    tinge_trace_phase(self->generation->id, "mark roots");
    tinge_weak_begin(self->generation, self->kind, self->promote_all);

    uintptr_t outgoing = self->generation->good | (also ? tinge_old->good : 0);
    tinge_views_leave(outgoing);
    tinge_pause_to_begin_marking(1U << self->generation->id | (also ? 1U << TINGE_OLD : 0));
    tinge_views_leave(outgoing);
    tinge_hold_at(self->generation->id, TINGE_HOLD_MARK_STARTED);

    tinge_mark_roots(self->generation);
    tinge_flip_settled();
    if (self->generation == tinge_young) {
        tinge_trace_phase(TINGE_YOUNG, "scan cards");
        tinge_scan_cards(tinge_driver_workers(TINGE_YOUNG), also != NULL);
    }
    tinge_count(&stats_of(self)->mark_ns, tinge_now_ns() - start_ns);
}

static uint64_t young_time_ns(void)
{
    const tinge_generation_stats *young = &tinge_counts.generations[TINGE_YOUNG];

    return tinge_count_read(&young->mark_ns) + tinge_count_read(&young->relocate_ns);
}

static void finish_marking(const cycle *self)
{
    /* Young cycles that run inside an old mark count as their own. */
    uint64_t start_ns = tinge_now_ns() - young_time_ns();

    tinge_trace_phase(self->generation->id, "mark");
    tinge_mark_heap(self->generation);
    tinge_count(&stats_of(self)->mark_ns, tinge_now_ns() - young_time_ns() - start_ns);
    tinge_verify_marks(self->generation);
    tinge_hold_at(self->generation->id, TINGE_HOLD_MARK_ENDED);
    tinge_trace_phase(self->generation->id, "references");
    tinge_weak_process(self->generation);

    /* Every live pointer has been healed, which is what FWD-KEPT waits for. */
    tinge_forward_retire(self->generation);
}

static void relocate(cycle *self)
{
    uint64_t start_ns = tinge_now_ns();
    tinge_generation *generation = self->generation;
    tinge_selection chosen =
        tinge_select_pages(generation, self->kind, self->promote_all, &self->report);

    tinge_hold_at(generation->id, TINGE_HOLD_PAGES_CHOSEN);
    tinge_trace_phase(generation->id, "relocate");
    tinge_views_leave(generation->marked);
    tinge_pause_to_begin_relocating(generation);
    tinge_views_leave(generation->marked);
    tinge_hold_at(generation->id, TINGE_HOLD_RELOCATE_STARTED);
    tinge_evacuate(generation, &chosen);

    tinge_catch_up_all();
    tinge_agent_flush(tinge_driver_agent());
    tinge_flip_settled();
    tinge_count(&stats_of(self)->relocate_ns, tinge_now_ns() - start_ns);
    tinge_verify_heap();
    tinge_hold_at(generation->id, TINGE_HOLD_RELOCATED);
}

static void finish(cycle *self)
{
    tinge_trace_phase(self->generation->id, "select");
    relocate(self);
    tinge_driver_ended(self->generation->id, &self->report);
}

static void collect_young(tinge_cycle_kind kind, bool promote_all, const cycle *also)
{
    cycle young = { .generation = tinge_young, .kind = kind, .promote_all = promote_all };

    begin_marking(&young, also);
    finish_marking(&young);
    finish(&young);
}

static void collect_old(tinge_cycle_kind kind)
{
    cycle old = { .generation = tinge_old, .kind = kind };

    tinge_remap_cancel();
    tinge_live_maps_make_huge();
    tinge_verify_heap();
    if (tinge_is_generational()) {
        collect_young(kind, false, &old);
        tinge_hold_at(TINGE_OLD, TINGE_HOLD_MARK_STARTED);
    } else {
        begin_marking(&old, NULL);
    }
    finish_marking(&old);
    /* Or one busy cycle's tables and stacks would be kept for as long as the program works, and
     * stand beside the old tables that are about to be made. */
    tinge_forward_trim(tinge_young);
    tinge_mark_space_trim();
    finish(&old);
    tinge_forward_trim(tinge_old);
    tinge_remap_offer(old.report.live_bytes);
}

void tinge_moving_collect(const tinge_cycle_plan *plan)
{
    if (plan->kind == TINGE_CYCLE_YOUNG) {
        collect_young(plan->kind, false, NULL);
        return;
    }
    /* A young mark takes every dirty card for a root, even a dead object's. So an exact answer
     * needs everything in the old generation. The second cycle heals the young colors that are
     * left on cards, before there is an old mark for their targets to enter. */
    if (plan->kind >= TINGE_CYCLE_FULL && tinge_is_generational()) {
        collect_young(plan->kind, true, NULL);
        collect_young(plan->kind, false, NULL);
    }
    collect_old(plan->kind);
}

void tinge_moving_rest(void)
{
    tinge_forward_trim(tinge_young);
    tinge_forward_trim(tinge_old);
    tinge_views_drop(tinge_heap.all_colors, true);
}
