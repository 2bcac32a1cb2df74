#include "collect/mark_end.h"

#include "collect/driver.h"
#include "collect/hold.h"
#include "threads/safepoint.h"
#include "threads/workers.h"

#define MOST_PROACTIVE_FLUSHES 10
#define MOST_TERMINATING_FLUSHES 3

/* Some tens of microseconds, even if every entry misses the cache. */
#define PAUSE_BUDGET_ENTRIES 256

bool tinge_mark_flush_proactively(tinge_marking *marking)
{
    /* Relaxed: it is only a guess at whether the time is spare. */
    if (marking->proactive_flushes == MOST_PROACTIVE_FLUSHES ||
        atomic_load_explicit(&marking->marker->busy_workers, memory_order_relaxed) < 2)
        return false;

    marking->proactive_flushes++;
    tinge_handshake(marking->flush, marking);
    return tinge_marker_has_work(marking->marker);
}

static void drain_concurrently(tinge_marking *marking)
{
    while (tinge_marker_has_work(marking->marker)) {
        tinge_workers_run(tinge_driver_workers(marking->generation), marking->work, marking);
        if (atomic_load(&marking->marker->interrupted)) {
            tinge_marker_interrupt(marking->marker, false);
            tinge_driver_run_young();
        }
    }
}

static void mark_concurrently(tinge_marking *marking)
{
    drain_concurrently(marking);
    for (unsigned flushes = 0; flushes < MOST_TERMINATING_FLUSHES; flushes++) {
        tinge_handshake(marking->flush, marking);
        if (!tinge_marker_has_work(marking->marker))
            return;
        drain_concurrently(marking);
    }
}

static void try_ending(void *argument)
{
    tinge_marking *marking = argument;

    for (tinge_mutator *mutator = tinge_threads.mutators; mutator; mutator = mutator->next)
        marking->flush(mutator, marking);

    /* A program that keeps reading weak references always has a few entries more. */
    if (marking->failed_ends && tinge_marker_has_work(marking->marker)) {
        marking->marker->in_pause = true;
        marking->drain_some(marking, PAUSE_BUDGET_ENTRIES);
        marking->marker->in_pause = false;
    }

    marking->ended = !tinge_marker_has_work(marking->marker);
    if (marking->ended)
        marking->end(marking);
    else
        marking->failed_ends++;
}

void tinge_mark_to_end(tinge_marking *marking)
{
    do {
        mark_concurrently(marking);
        tinge_hold_at(marking->generation, TINGE_HOLD_MARK_DRAINED);
        tinge_pause(try_ending, marking);
    } while (!marking->ended);
}
