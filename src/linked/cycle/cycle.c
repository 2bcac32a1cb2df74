#include "linked/cycle/cycle.h"

#include "base/owner.h"
#include "telemetry/counters.h"
#include "telemetry/trace.h"
#include "work/crew.h"

TINGE_OF_CYCLE tinge_cycle tinge_cycles_[2];

static void enter_stage(tinge_cycle *cycle, const tinge_stage *stage)
{
    cycle->stage = stage;
    cycle->next_stage = stage + 1;
    cycle->cursor = TINGE_FRESH_CURSOR;
}

static void enter_phase(tinge_cycle *cycle, const tinge_cycle_phase *phase)
{
    cycle->phase = phase;
    cycle->phase_began_ns = tinge_now_ns();
    if (phase->name)
        tinge_trace_phase(cycle->orders.generation, phase->name);
    enter_stage(cycle, phase->stages);
}

static void count_phase(const tinge_cycle *cycle)
{
    tinge_generation_stats *stats = &tinge_counts.generations[cycle->orders.generation];

    if (cycle->phase->use != TINGE_FOR_OTHER)
        tinge_count(cycle->phase->use == TINGE_FOR_MARK ? &stats->mark_ns : &stats->relocate_ns,
                    tinge_now_ns() - cycle->phase_began_ns);
}

void tinge_cycle_begin(tinge_cycle *cycle, tinge_cycle_orders orders,
                       const tinge_cycle_phase *phases)
{
    TINGE_ASSERT(!cycle->phase, "a generation has one cycle at a time");
    cycle->orders = orders;
    cycle->report = (tinge_cycle_report){ 0 };
    cycle->flushes = 0;
    cycle->has_failed_to_end = cycle->marks_for_finalizers = false;
    cycle->work_ns = 0;
    cycle->strong_bytes = SIZE_MAX;
    enter_phase(cycle, phases);
}

static void assert_foremost(const tinge_cycle *cycle)
{
    TINGE_ASSERT(tinge_crew_is_stepping() && cycle->phase &&
                     (cycle->orders.generation == TINGE_YOUNG || !tinge_cycles[TINGE_YOUNG].phase),
                 "CYC-ONE: an old cycle rests while a young one runs");
}

tinge_outcome tinge_cycle_share(tinge_cycle *cycle, tinge_step *step)
{
    assert_foremost(cycle);
    return cycle->stage->share ? cycle->stage->share(cycle, step) : TINGE_STEP_DONE;
}

static void end(tinge_cycle *cycle)
{
    cycle->phase = NULL;
    cycle->report.waiting_bytes = cycle->waiting_bytes;
    cycle->marked_bytes = 0;
    cycle->has_drained = cycle->bars_young = false;
}

/* False if there is no other. */
static bool leave_stage(tinge_cycle *cycle)
{
    const tinge_stage *next = cycle->next_stage;

    if (next->action || next->share || next->alone || next->hold) {
        enter_stage(cycle, next);
        return true;
    }
    count_phase(cycle);
    if (cycle->phase[1].stages)
        enter_phase(cycle, cycle->phase + 1);
    else
        end(cycle);
    return cycle->phase != NULL;
}

tinge_outcome tinge_cycle_advance(tinge_cycle *cycle, tinge_step *step)
{
    assert_foremost(cycle);
    do {
        const tinge_stage *stage = cycle->stage;

        if (stage->hold && tinge_hold_stops(cycle->orders.generation, stage->hold))
            return TINGE_STEP_WAIT;

        tinge_outcome outcome = stage->alone ? stage->alone(cycle, step) : TINGE_STEP_DONE;
        if (outcome != TINGE_STEP_DONE)
            return outcome;
        if (stage->action)
            stage->action(cycle);
        if (!leave_stage(cycle))
            return TINGE_STEP_DONE;
    } while (!cycle->stage->share && !cycle->stage->admits_young && !tinge_step_is_over(step));
    return TINGE_STEP_MORE;
}

tinge_outcome tinge_stage_handshake(tinge_cycle *cycle, tinge_step *step,
                                    tinge_handshake_fn *operation)
{
    if (tinge_stage_begins(cycle))
        tinge_handshake_begin(operation, cycle);
    return tinge_handshake_step(step);
}

tinge_outcome tinge_stage_await_threads(tinge_cycle *cycle, tinge_step *step)
{
    return tinge_stage_handshake(cycle, step, NULL);
}

static void catch_up_parked(tinge_context *context, void *unused)
{
    (void)unused;
    tinge_context_catch_up(context, NULL);
}

tinge_outcome tinge_stage_heal_parked(tinge_cycle *cycle, tinge_step *step)
{
    return tinge_contexts_step_parked(&cycle->cursor.context, step, catch_up_parked, NULL);
}
