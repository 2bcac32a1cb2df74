#include "linked/cycle/marking.h"

#include "linked/cycle/space.h"
#include "linked/objects/generation.h"

#define MOST_FLUSHES 3

enum { DRAIN, FLUSH, DRAINED, END };

static tinge_marker *marker_of(const tinge_cycle *cycle)
{
    return tinge_active_space->marking->marker(cycle->orders.generation);
}

static tinge_outcome drain(tinge_cycle *cycle, tinge_step *step)
{
    return tinge_active_space->marking->drain(cycle, step);
}

/* The driver may have cut the steps short for a young cycle, so they prove nothing. */
static tinge_outcome check_drained(tinge_cycle *cycle, tinge_step *step)
{
    (void)step;
    if (tinge_marker_has_work(marker_of(cycle)))
        return TINGE_STEP_MORE;
    cycle->has_drained = true;
    if (cycle->flushes == MOST_FLUSHES)
        cycle->next_stage = &tinge_mark_stages[DRAINED];
    return TINGE_STEP_DONE;
}

static tinge_outcome flush(tinge_cycle *cycle, tinge_step *step)
{
    tinge_outcome outcome = tinge_stage_handshake(cycle, step, tinge_active_space->marking->flush);

    if (outcome == TINGE_STEP_DONE && tinge_marker_has_work(marker_of(cycle))) {
        cycle->flushes++;
        cycle->next_stage = &tinge_mark_stages[DRAIN];
    }
    return outcome;
}

static void try_ending(void *argument)
{
    const tinge_marking *marking = tinge_active_space->marking;
    tinge_cycle *cycle = argument;
    tinge_marker *marker = marker_of(cycle);

    for (tinge_mutator *mutator = tinge_threads.mutators; mutator; mutator = mutator->next)
        marking->flush(mutator, cycle);

    /* A program that keeps reading weak references always has a few entries more. A step that is
     * over as it begins scans a hundred or so. */
    if (cycle->has_failed_to_end && tinge_marker_has_work(marker)) {
        marker->in_pause = true;
        marking->drain(cycle, &(tinge_step){ .until_ns = 0 });
        marker->in_pause = false;
    }
    if (tinge_marker_has_work(marker)) {
        cycle->has_failed_to_end = true;
        cycle->flushes = 0;
        cycle->next_stage = &tinge_mark_stages[DRAIN];
        return;
    }
    TINGE_ASSERT(!marker->busy_workers, "MARK-DONE, MARK-OWNED: no step is marking as a mark ends");
    tinge_generation_complete_mark(tinge_generation_of(cycle));
    cycle->bars_young = true;
    if (marking->ended)
        marking->ended();
}

static void pause_to_end(tinge_cycle *cycle)
{
    tinge_pause(try_ending, cycle);
}

const tinge_stage tinge_mark_stages[] = {
    [DRAIN] = { .share = drain, .alone = check_drained, .admits_young = true },
    [FLUSH] = { .alone = flush },
    [DRAINED] = { .hold = TINGE_HOLD_MARK_DRAINED, .admits_young = true },
    [END] = { .action = pause_to_end },
    { 0 },
};
