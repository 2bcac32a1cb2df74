/* process.c: settling what a mark has discovered, while the program runs.
 *
 * Whatever the mark-end pause left unmarked is dead to the program. Soft and weak references to it
 * are cleared, and ephemerons keyed by it. Then what finalizers can reach is marked, and what is
 * unmarked even so is dead to phantom references too. Only then is anything enqueued, so no thread
 * reaches a finalizable object while it is being marked. */
#include "collect/references/process.h"

#include "collect/driver.h"
#include "collect/gauge.h"
#include "collect/references/discover.h"
#include "collect/references/finalizers.h"
#include "collect/references/finals.h"
#include "collect/references/queue.h"
#include "collect/references/readers.h"
#include "os/chaos.h"
#include "os/settings.h"
#include "telemetry/counters.h"

/* Fewer references than this are settled sooner than another worker could wake up for them. */
#define WORTH_SHARING 2048

typedef struct processing processing;
typedef void step_fn(processing *self, const tinge_weak_worker *worker, tinge_findings *findings);

struct processing {
    tinge_generation_id generation;
    unsigned workers;
    step_fn *step;
    _Atomic unsigned next_findings; /* relaxed: it only divides the work */
    /* Relaxed too: it is followed only by a later task, which the pool orders after this one. */
    _Atomic(tinge_reference *) pending;
    uint64_t ephemerons_cleared;
};

/* References on their way to the pending list. */
typedef struct batch {
    tinge_reference *first;
    tinge_reference *last;
} batch;

static void batch_add(batch *dead, tinge_reference *reference)
{
    reference->link = dead->first;
    dead->first = reference;
    if (!dead->last)
        dead->last = reference;
}

static void splice(processing *self, batch dead)
{
    if (dead.first)
        dead.last->link =
            atomic_exchange_explicit(&self->pending, dead.first, memory_order_relaxed);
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

static void clear_dead(processing *self, const tinge_weak_worker *worker, tinge_findings *findings,
                       tinge_reference_kind kind)
{
    batch dead = { 0 };

    for (tinge_reference *reference; (reference = take(&findings->lists[kind]));) {
        if (!is_dead(worker, reference) || !tinge_weak_clear(&reference->referent))
            continue;
        findings->counts[kind].enqueued++;
        if (tinge_slot_read(&reference->queue))
            batch_add(&dead, reference);
    }
    splice(self, dead);
}

/* Final references are judged before any is traced, since several may reach one object. */
static void judge_by_strong_marks(processing *self, const tinge_weak_worker *worker,
                                  tinge_findings *findings)
{
    batch dead = { 0 };

    clear_dead(self, worker, findings, TINGE_SOFT);
    clear_dead(self, worker, findings, TINGE_WEAK);
    for (tinge_reference *reference; (reference = take(&findings->lists[TINGE_FINAL]));) {
        if (is_dead(worker, reference)) {
            findings->counts[TINGE_FINAL].enqueued++;
            batch_add(&dead, reference);
        }
    }
    findings->lists[TINGE_FINAL] = dead.first;
}

static void trace_finals(processing *self, const tinge_weak_worker *worker,
                         tinge_findings *findings)
{
    batch dead = { 0 };

    for (tinge_reference *reference; (reference = take(&findings->lists[TINGE_FINAL]));) {
        tinge_active_space->weak->trace(worker, &reference->referent);
        batch_add(&dead, reference);
    }
    splice(self, dead);
}

/* Any soft or weak references here are ones that only a finalizer can reach. */
static void judge_by_all_marks(processing *self, const tinge_weak_worker *worker,
                               tinge_findings *findings)
{
    TINGE_ASSERT(!findings->lists[TINGE_FINAL], "the registry reaches every live final reference");
    clear_dead(self, worker, findings, TINGE_SOFT);
    clear_dead(self, worker, findings, TINGE_WEAK);
    clear_dead(self, worker, findings, TINGE_PHANTOM);
}

static void step_task(const tinge_weak_worker *worker, void *argument)
{
    processing *self = argument;

    for (unsigned i; (i = atomic_fetch_add_explicit(&self->next_findings, 1,
                                                    memory_order_relaxed)) < tinge_config.workers;)
        self->step(self, worker, &tinge_findings_of(self->generation)[i]);
}

static uint64_t count_discovered(tinge_generation_id generation)
{
    uint64_t count = 0;

    for (unsigned i = 0; i < tinge_config.workers; i++)
        for (size_t kind = 0; kind < TINGE_REFERENCE_KINDS; kind++)
            count += tinge_findings_of(generation)[i].counts[kind].discovered;
    return count;
}

static void run_step(processing *self, step_fn *step)
{
    bool shared = count_discovered(self->generation) >= WORTH_SHARING;

    self->step = step;
    atomic_store_explicit(&self->next_findings, 0, memory_order_relaxed);
    tinge_active_space->weak->run(self->generation, shared ? self->workers : 1, step_task, self);
    tinge_chaos_point();
}

static void clear_ephemerons(processing *self)
{
    tinge_waiting_counts counts = tinge_ephemeron_counts(self->generation);

    if (counts.entered - counts.woken > self->ephemerons_cleared)
        tinge_waiting_clear(self->generation, self->workers);
    self->ephemerons_cleared = counts.entered - counts.woken;
}

static uint64_t count_dead_finals(tinge_generation_id generation)
{
    uint64_t count = 0;

    for (unsigned i = 0; i < tinge_config.workers; i++)
        count += tinge_findings_of(generation)[i].counts[TINGE_FINAL].enqueued;
    return count;
}

static void mark_for_finalizers(processing *self)
{
    tinge_readers_await(); /* REF-STRONG */
    tinge_gauge_finals_begin(self->generation);
    run_step(self, trace_finals);
    tinge_active_space->weak->drain(self->generation, self->workers);
    tinge_gauge_finals_end(self->generation, count_dead_finals(self->generation));
    clear_ephemerons(self);
}

static void hand_over(const tinge_weak_worker *worker, void *argument)
{
    tinge_accessor who = { NULL, worker };

    for (tinge_reference *reference; (reference = take(argument));) {
        tinge_final *final = reference->kind == TINGE_FINAL ? (tinge_final *)reference : NULL;

        if (final)
            tinge_finals_remove(who, final);
        if (final && final->finalizer)
            tinge_finalizers_make_due(worker, final);
        else
            tinge_queue_deliver(who, reference);
    }
}

static void publish_counts(tinge_generation_id generation)
{
    for (unsigned i = 0; i < tinge_config.workers; i++) {
        for (size_t kind = 0; kind < TINGE_REFERENCE_KINDS; kind++) {
            const tinge_reference_stats *counts = &tinge_findings_of(generation)[i].counts[kind];

            tinge_count(&tinge_counts.references[kind].encountered, counts->encountered);
            tinge_count(&tinge_counts.references[kind].discovered, counts->discovered);
            tinge_count(&tinge_counts.references[kind].enqueued, counts->enqueued);
        }
    }
}

static void settle(processing *self)
{
    run_step(self, judge_by_strong_marks);
    clear_ephemerons(self);
    if (count_dead_finals(self->generation))
        mark_for_finalizers(self);
    run_step(self, judge_by_all_marks);
    tinge_readers_await(); /* REF-SETTLED */
}

void tinge_references_process(tinge_generation_id generation)
{
    processing self = { .generation = generation, .workers = tinge_driver_workers(generation) };

    if (count_discovered(generation) || tinge_ephemeron_counts(generation).entered)
        settle(&self);
    tinge_readers_set_unsettled(generation, false);
    publish_counts(generation);

    tinge_reference *pending = atomic_load_explicit(&self.pending, memory_order_relaxed);
    if (pending) {
        tinge_active_space->weak->run(generation, 1, hand_over, (void *)&pending);
        tinge_event_signal(&tinge_queues_changed);
    }
    tinge_finalizers_announce();
}
