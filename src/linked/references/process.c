/* process.c: settling what a mark has discovered, while the program runs.
 *
 * Whatever the mark-end pause left unmarked is dead to the program. Soft and weak references to it
 * are cleared, and ephemerons keyed by it. Then what finalizers can reach is marked, and what is
 * unmarked even so is dead to phantom references and lasting ephemerons too. Only then is anything
 * enqueued, so no thread reaches a finalizable object while it is being marked. */
#include "linked/references/process.h"

#include "linked/cycle/space.h"
#include "linked/cycle/watches.h"
#include "linked/references/discover.h"
#include "linked/references/finalizers.h"
#include "linked/references/finals.h"
#include "linked/references/queue.h"
#include "linked/references/readers.h"
#include "linked/references/weak_slots.h"
#include "settings/settings.h"
#include "telemetry/counters.h"

enum {
    BEGIN,
    JUDGE_BY_STRONG_MARKS,
    CLEAR_EPHEMERONS,
    AWAIT_STRONG_READERS,
    TRACE_FINALS,
    MARK_FOR_FINALIZERS,
    CLEAR_LATE_EPHEMERONS,
    JUDGE_BY_ALL_MARKS,
    AWAIT_READERS,
    HAND_OVER
};

static void push(tinge_reference **list, tinge_reference *reference)
{
    reference->link = *list;
    *list = reference;
}

static tinge_reference *take(tinge_reference **list)
{
    tinge_reference *first = *list;

    if (first) {
        *list = first->link;
        __builtin_prefetch(*list, 1);
    }
    return first;
}

/* Heals a referent that has been marked since its discovery. False for a cleared one too. */
static bool is_dead(const tinge_weak_worker *worker, const tinge_reference *reference)
{
    const tinge_weak_space *space = tinge_active_space->weak;

    if (space->unmarked(worker->generation, &reference->referent).at)
        return true;
    if (space->heal)
        space->heal(worker, &reference->referent);
    return false;
}

/* Each of these deals with one reference of the findings. False if none is left for it. */
typedef bool settle_fn(const tinge_weak_worker *worker, tinge_findings *findings);

static bool clear_if_dead(const tinge_weak_worker *worker, tinge_findings *findings,
                          tinge_reference_kind kind)
{
    tinge_reference *reference = take(&findings->lists[kind]);

    if (reference && is_dead(worker, reference) && tinge_weak_clear(&reference->referent)) {
        findings->counts[kind].enqueued++;
        if (tinge_slot_read(&reference->queue))
            push(&findings->pending, reference);
    }
    return reference != NULL;
}

/* Final references are judged before any is traced, since several may reach one object. */
static bool judge_one_by_strong_marks(const tinge_weak_worker *worker, tinge_findings *findings)
{
    if (clear_if_dead(worker, findings, TINGE_SOFT) || clear_if_dead(worker, findings, TINGE_WEAK))
        return true;

    tinge_reference *reference = take(&findings->lists[TINGE_FINAL]);
    if (reference && is_dead(worker, reference)) {
        findings->counts[TINGE_FINAL].enqueued++;
        push(&findings->dead_finals, reference);
    }
    return reference != NULL;
}

static bool trace_one_final(const tinge_weak_worker *worker, tinge_findings *findings)
{
    tinge_reference *reference = take(&findings->dead_finals);

    TINGE_ASSERT(!findings->lists[TINGE_SOFT] && !findings->lists[TINGE_WEAK],
                 "REF-STRONG: no readable slot is left to an object that finalizers will mark");
    if (reference) {
        tinge_active_space->weak->trace(worker, &reference->referent);
        push(&findings->pending, reference);
    }
    return reference || tinge_waiting_resume(worker, &findings->withheld, &findings->ephemerons);
}

/* Any soft or weak references here are ones that only a finalizer can reach. */
static bool judge_one_by_all_marks(const tinge_weak_worker *worker, tinge_findings *findings)
{
    TINGE_ASSERT(!findings->lists[TINGE_FINAL], "the registry reaches every live final reference");
    return clear_if_dead(worker, findings, TINGE_SOFT) ||
           clear_if_dead(worker, findings, TINGE_WEAK) ||
           clear_if_dead(worker, findings, TINGE_PHANTOM);
}

static bool hand_one_over(const tinge_weak_worker *worker, tinge_findings *findings)
{
    tinge_reference *reference = take(&findings->pending);
    tinge_accessor who = { NULL, worker };

    if (!reference)
        return false;

    tinge_final *final = reference->kind == TINGE_FINAL ? (tinge_final *)reference : NULL;
    if (final)
        tinge_finals_remove(who, final);
    if (final && final->finalizer)
        tinge_finalizers_make_due(worker, final);
    else
        tinge_queue_deliver(who, reference);
    return true;
}

TINGE_ALWAYS_INLINE tinge_outcome settle(const tinge_cycle *cycle, tinge_step *step, settle_fn *one)
{
    tinge_generation_id generation = cycle->orders.generation;
    tinge_weak_worker worker = tinge_active_space->weak->worker(generation, step->context);
    bool is_over = false;

    for (unsigned i = 0; i < tinge_config.workers && !is_over; i++) {
        tinge_findings *findings = &tinge_findings_of(generation)[i];

        if (atomic_exchange(&findings->is_claimed, true))
            continue;
        while (!is_over && one(&worker, findings))
            is_over = tinge_step_is_over_after_item(step);
        findings->is_claimed = false;
    }
    return is_over ? TINGE_STEP_MORE : TINGE_STEP_DONE;
}

static tinge_reference_stats count(const tinge_cycle *cycle, tinge_reference_kind kind)
{
    const tinge_findings *findings = tinge_findings_of(cycle->orders.generation);
    tinge_reference_stats sum = { 0 };

    for (unsigned i = 0; i < tinge_config.workers; i++) {
        sum.encountered += findings[i].counts[kind].encountered;
        sum.discovered += findings[i].counts[kind].discovered;
        sum.enqueued += findings[i].counts[kind].enqueued;
    }
    return sum;
}

static void skip_if_none(tinge_cycle *cycle)
{
    uint64_t found = tinge_ephemeron_counts(cycle->orders.generation).entered;

    for (tinge_reference_kind kind = TINGE_SOFT; kind <= TINGE_PHANTOM; kind++)
        found += count(cycle, kind).discovered;
    if (!tinge_weak_slots_gather(cycle->orders.generation) && !found)
        cycle->next_stage = &tinge_reference_stages[HAND_OVER];
}

static bool has_settled_weak_slots(const tinge_cycle *cycle, tinge_step *step)
{
    tinge_weak_worker worker =
        tinge_active_space->weak->worker(cycle->orders.generation, step->context);

    return tinge_weak_slots_settle(&worker, step) == TINGE_STEP_DONE;
}

static tinge_outcome judge_by_strong_marks(tinge_cycle *cycle, tinge_step *step)
{
    return has_settled_weak_slots(cycle, step) ? settle(cycle, step, judge_one_by_strong_marks)
                                               : TINGE_STEP_MORE;
}

static tinge_outcome clear_waiting(tinge_cycle *cycle, tinge_step *step, tinge_ephemeron **withheld)
{
    tinge_waiting_counts counts = tinge_ephemeron_counts(cycle->orders.generation);

    return counts.entered == counts.woken ? TINGE_STEP_DONE
                                          : tinge_waiting_clear(cycle, step, withheld);
}

static tinge_outcome clear_late_ephemerons(tinge_cycle *cycle, tinge_step *step)
{
    return clear_waiting(cycle, step, NULL);
}

static tinge_outcome clear_ephemerons(tinge_cycle *cycle, tinge_step *step)
{
    if (count(cycle, TINGE_FINAL).enqueued)
        return clear_waiting(cycle, step, &tinge_findings_of(cycle->orders.generation)->withheld);
    cycle->next_stage = &tinge_reference_stages[JUDGE_BY_ALL_MARKS];
    return clear_waiting(cycle, step, NULL);
}

static tinge_outcome trace_finals(tinge_cycle *cycle, tinge_step *step)
{
    return settle(cycle, step, trace_one_final);
}

static void begin_finals_mark(tinge_cycle *cycle)
{
    tinge_active_space->weak->flush();
    cycle->strong_bytes = cycle->marked_bytes;
    cycle->marks_for_finalizers = true;
}

static tinge_outcome mark_for_finalizers(tinge_cycle *cycle, tinge_step *step)
{
    return tinge_active_space->marking->drain(cycle, step);
}

/* The references themselves were reached through the registry. */
static void end_finals_mark(tinge_cycle *cycle)
{
    uint64_t finals = count(cycle, TINGE_FINAL).enqueued;
    size_t bytes = cycle->marked_bytes - cycle->strong_bytes +
                   finals * (sizeof(tinge_final) + TINGE_WORD_BYTES);

    tinge_weak_slots_gather(cycle->orders.generation);
    cycle->waiting_bytes += bytes;
    cycle->strong_bytes = SIZE_MAX;
    tinge_finalizers_weigh(bytes / tinge_max(finals, 1));
}

static tinge_outcome judge_by_all_marks(tinge_cycle *cycle, tinge_step *step)
{
    return has_settled_weak_slots(cycle, step) ? settle(cycle, step, judge_one_by_all_marks)
                                               : TINGE_STEP_MORE;
}

static void publish_counts(const tinge_cycle *cycle)
{
    for (tinge_reference_kind kind = TINGE_SOFT; kind <= TINGE_PHANTOM; kind++) {
        tinge_reference_stats counts = count(cycle, kind);

        tinge_count(&tinge_counts.references[kind].encountered, counts.encountered);
        tinge_count(&tinge_counts.references[kind].discovered, counts.discovered);
        tinge_count(&tinge_counts.references[kind].enqueued, counts.enqueued);
    }
}

static uint64_t count_enqueued(const tinge_cycle *cycle)
{
    uint64_t sum = 0;

    for (tinge_reference_kind kind = TINGE_SOFT; kind <= TINGE_PHANTOM; kind++)
        sum += count(cycle, kind).enqueued;
    return sum;
}

static tinge_outcome hand_over(tinge_cycle *cycle, tinge_step *step)
{
    if (tinge_stage_begins(cycle)) {
        tinge_readers_set_unsettled(cycle->orders.generation, false);
        publish_counts(cycle);
        tinge_watches_judge(cycle->orders.generation, tinge_active_space->is_dead);
    }

    /* After every step: a thread that waits for the finalizers takes none, so the next may be far.
     */
    tinge_outcome outcome = settle(cycle, step, hand_one_over);
    tinge_finalizers_announce();
    if (outcome == TINGE_STEP_MORE)
        return outcome;
    TINGE_ASSERT(
        !tinge_marker_has_work(tinge_active_space->marking->marker(cycle->orders.generation)),
        "CREW-DONE: every mark for finalizers was made");
    tinge_active_space->weak->flush();
    if (count_enqueued(cycle))
        tinge_event_signal(&tinge_queues_changed);
    return TINGE_STEP_DONE;
}

const tinge_stage tinge_reference_stages[] = {
    [BEGIN] = { .action = skip_if_none },
    [JUDGE_BY_STRONG_MARKS] = { .share = judge_by_strong_marks },
    [CLEAR_EPHEMERONS] = { .alone = clear_ephemerons },
    [AWAIT_STRONG_READERS] = { .alone = tinge_stage_await_threads }, /* REF-STRONG */
    [TRACE_FINALS] = { .share = trace_finals, .action = begin_finals_mark },
    [MARK_FOR_FINALIZERS] = { .share = mark_for_finalizers, .action = end_finals_mark },
    [CLEAR_LATE_EPHEMERONS] = { .alone = clear_late_ephemerons },
    [JUDGE_BY_ALL_MARKS] = { .share = judge_by_all_marks },
    [AWAIT_READERS] = { .alone = tinge_stage_await_threads }, /* REF-SETTLED */
    [HAND_OVER] = { .alone = hand_over },
    { 0 },
};
