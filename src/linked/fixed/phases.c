/* phases.c: a young cycle differs from an old one in what it dooms, and in reading the cards. */
#include "linked/fixed/phases.h"

#include "base/owner.h"
#include "blocks/blocks.h"
#include "blocks/quarantine.h"
#include "blocks/sweep.h"
#include "linked/fixed/ages.h"
#include "linked/fixed/card_scan.h"
#include "linked/fixed/cards.h"
#include "linked/fixed/checks.h"
#include "linked/fixed/mark.h"
#include "linked/fixed/take.h"
#include "linked/fixed/tracer.h"
#include "linked/references/readers.h"
#include "memory/granule_holes.h"
#include "memory/granules.h"
#include "telemetry/counters.h"
#include "testing/chaos.h"
#include "testing/untested.h"
#include "work/crew.h"

/* Less idle memory than this is not worth breaking huge pages for. */
#define LEAST_IDLE_BYTES (4 * TINGE_MIB)

TINGE_OF_HEAP static struct {
    size_t last_kept_bytes;
    size_t since_trim_bytes; /* allocated */
    bool is_due;
} trimming_;
#define trimming TINGE_IN_HEAP(trimming_)

static void prepare(tinge_cycle *cycle)
{
    (void)cycle;
    tinge_blocks_freeze();
    tinge_fixed_verify_before_marking();
}

/* A stalled thread is woken to sweep for itself. */
static void begin_sweeping(tinge_cycle *cycle)
{
    TINGE_ASSERT(tinge_readers_are_settled(cycle->orders.generation),
                 "REF-STILL, REF-SETTLED: nothing is freed until the weak slots are settled");
    tinge_fixed_tracers_tally(cycle);
    tinge_fixed_verify_marked_heap();
    tinge_untested_note_cycle();
    tinge_blocks_thaw();
    tinge_ages_begin_sweep(cycle->orders.generation);
    tinge_event_signal(tinge_crew_news());
}

static tinge_outcome sweep_some(tinge_cycle *cycle, tinge_step *step)
{
    (void)cycle;
    while (tinge_sweep_step()) {
        tinge_chaos_point();
        if (tinge_step_is_over(step))
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}

/* Only its own size class can use a span's free blocks, so a program that has moved on to other
 * sizes would hold them for ever. Room is unwanted if the program has allocated half as much as it
 * has in use without taking from it. Cycles are no measure of that, since they may run back to
 * back. */
static void consider_trimming(tinge_sweep_totals swept)
{
    size_t before_bytes = swept.kept_bytes + swept.reclaimed_bytes;
    size_t fullest_bytes = tinge_max(before_bytes, tinge_blocks_used_bytes());
    size_t needed_bytes = fullest_bytes + tinge_granules_hole_bytes();
    size_t idle_bytes = tinge_max(tinge_granules_used_bytes(), needed_bytes) - needed_bytes;

    trimming.since_trim_bytes += before_bytes - tinge_min(trimming.last_kept_bytes, before_bytes);
    trimming.last_kept_bytes = swept.kept_bytes;
    trimming.is_due = idle_bytes > tinge_max(fullest_bytes / 2, LEAST_IDLE_BYTES) &&
                      trimming.since_trim_bytes >= fullest_bytes / 2;
    if (trimming.is_due)
        trimming.since_trim_bytes = 0;
}

static void end_sweeping(tinge_cycle *cycle)
{
    tinge_generation_id generation = cycle->orders.generation;
    tinge_sweep_totals totals = tinge_sweep_finish();
    size_t live_bytes = cycle->report.live_bytes;

    if (generation == TINGE_YOUNG) {
        tinge_ages.old_bytes += live_bytes;
        tinge_count(&tinge_counts.generations[TINGE_YOUNG].promoted_bytes, live_bytes);
        tinge_count(&tinge_counts.generations[TINGE_YOUNG].promoted_in_place_bytes, live_bytes);
        cycle->report.promoted_bytes = live_bytes;
        cycle->report.examined_bytes = live_bytes + totals.reclaimed_bytes;
        totals.kept_bytes = tinge_blocks_used_bytes();
    } else {
        tinge_ages.old_bytes = live_bytes;
        tinge_count_set(&tinge_counts.generations[TINGE_YOUNG].live_bytes, 0);
        cycle->report.examined_bytes = totals.kept_bytes + totals.reclaimed_bytes;
        tinge_take_review_reserve();
    }
    tinge_quarantine_release(tinge_take_is_starving());
    consider_trimming(totals);
    tinge_count(&tinge_counts.total.reclaimed_bytes, totals.reclaimed_bytes);
    tinge_count(&tinge_counts.generations[generation].reclaimed_bytes, totals.reclaimed_bytes);
}

static tinge_outcome trim(tinge_cycle *cycle, tinge_step *step)
{
    return trimming.is_due ? tinge_blocks_trim_some(TINGE_TRIM_UNWANTED, &cycle->cursor.next, step)
                           : TINGE_STEP_DONE;
}

static const tinge_stage preparation[] = { { .action = prepare }, { 0 } };
static const tinge_stage marked[] = { { .hold = TINGE_HOLD_MARK_ENDED }, { 0 } };

static const tinge_stage sweep[] = {
    { .action = begin_sweeping },
    { .hold = TINGE_HOLD_SWEEP_STARTED },
    { .share = sweep_some, .action = end_sweeping },
    { .alone = tinge_fixed_cards_clean },
    { .alone = trim },
    { .hold = TINGE_HOLD_SWEPT },
    { 0 },
};

#define UP_TO_THE_ROOTS                                                                            \
    { NULL, preparation, TINGE_FOR_OTHER },                                                        \
    {                                                                                              \
        "mark roots", tinge_fixed_root_stages, TINGE_FOR_MARK                                      \
    }

#define FROM_THE_MARK_ON                                                                           \
    { "mark", tinge_mark_stages, TINGE_FOR_MARK }, { NULL, marked, TINGE_FOR_OTHER },              \
        { "references", tinge_reference_stages, TINGE_FOR_OTHER },                                 \
        { "sweep", sweep, TINGE_FOR_OTHER },                                                       \
    {                                                                                              \
        0                                                                                          \
    }

static const tinge_cycle_phase young[] = {
    UP_TO_THE_ROOTS,
    { "scan cards", tinge_fixed_card_stages, TINGE_FOR_MARK },
    FROM_THE_MARK_ON,
};

static const tinge_cycle_phase old[] = { UP_TO_THE_ROOTS, FROM_THE_MARK_ON };

const tinge_cycle_phase *tinge_fixed_phases(tinge_cycle_orders orders)
{
    return orders.generation == TINGE_YOUNG ? young : old;
}
