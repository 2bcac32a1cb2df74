/* director.h: when to collect, with how many workers, and how fast the program may allocate.
 *
 * It is arithmetic on what it is told, with no clock, lock or thread, so that it can be tested on
 * made-up histories. The goal (goal.h) gives the program room, in the heap, outside it and in
 * finalizers. A cycle starts when it is worth its cost, or when any later the room would run out
 * before it had freed anything. While it runs, the program is paced so that the room lasts. */
#ifndef TINGE_COLLECT_DIRECTOR_H
#define TINGE_COLLECT_DIRECTOR_H

#include "collect/goal.h"

#include <tingegc/stats.h>

/* Each kind does all that the ones before it do. */
typedef enum tinge_cycle_kind {
    TINGE_CYCLE_NONE,
    TINGE_CYCLE_YOUNG,
    TINGE_CYCLE_OLD,
    TINGE_CYCLE_FULL,        /* exact, and compacts nearly everything */
    TINGE_CYCLE_LAST_RESORT, /* ... and clears soft references */
    TINGE_CYCLE_KINDS
} tinge_cycle_kind;

typedef struct tinge_cycle_plan {
    tinge_cycle_kind kind;
    const char *cause;
    unsigned workers;
} tinge_cycle_plan;

/* What one generation's cycle found and cost. */
typedef struct tinge_cycle_report {
    uint64_t work_ns; /* processor time, over all workers */
    size_t live_bytes;
    size_t waiting_bytes;  /* the part of that which only finalizers keep */
    size_t padding_bytes;  /* the part that is no object's */
    size_t examined_bytes; /* live or not */
    size_t copied_bytes;
    size_t promoted_bytes; /* in whole pages where they were promoted in place */
} tinge_cycle_report;

/* A moving average, with the average distance from it. */
typedef struct tinge_estimate {
    double mean;
    double spread;
    unsigned samples;
} tinge_estimate;

typedef struct tinge_cycle_history {
    tinge_estimate duration_ns;
    tinge_estimate work_ns;
    double share; /* of the time between starts, spent working */
    bool running;
    tinge_heap_view at_start;
    tinge_heap_view at_end;
    uint64_t interval_ns; /* between the last two starts */
    size_t live_bytes;
} tinge_cycle_history;

typedef struct tinge_director {
    tinge_goal goal;
    size_t least_finals; /* that may be added between two cycles, however cheap those are */
    unsigned most_workers;
    bool generational;

    tinge_estimate rate; /* bytes allocated per nanosecond */
    tinge_heap_view sampled;
    uint64_t active_ns;   /* when the program was last seen to allocate */
    unsigned idle_cycles; /* since then */
    uint64_t paced_ns;    /* when it was last held back by pacing */

    tinge_cycle_history cycles[2];
    size_t young_budget_bytes;
    double promotion; /* bytes that reach the old generation, per byte allocated */
    size_t young_copied_bytes;
    uint64_t eden_bytes; /* allocated between the last two young starts */

    /* Whether survivors stay young until the running old cycle ends, to break a chain. */
    bool holds_young;
    bool is_judging_hold;
    unsigned holds_skipped, holds_to_skip;
    bool old_was_fleeting; /* much of what the last old cycle examined was dead */

    size_t external_low_bytes[2]; /* the least since each generation's last cycle began */
    uint64_t judged_finals;       /* added before a cycle began that has now ended */
    uint64_t live_finals;
} tinge_director;

void tinge_director_init(tinge_director *director, tinge_limits limits, unsigned most_workers,
                         bool generational, uint64_t now_ns);

/* Call often: it measures the allocation rate. */
void tinge_director_observe(tinge_director *director, const tinge_heap_view *heap);

void tinge_director_began(tinge_director *director, tinge_generation_id generation,
                          const tinge_heap_view *heap);
void tinge_director_ended(tinge_director *director, tinge_generation_id generation,
                          const tinge_heap_view *heap, const tinge_cycle_report *report);

/* The cycle to start now, if any. While an old cycle runs, that can only be a young one. */
tinge_cycle_plan tinge_director_decide(const tinge_director *director, const tinge_heap_view *heap);

/* The fewest workers that would finish a cycle that starts now before the heap is full. */
unsigned tinge_director_workers(const tinge_director *director, tinge_generation_id generation,
                                const tinge_heap_view *heap);

/* The fastest that the program may allocate, in bytes per nanosecond, if the free memory is to last
 * until the running cycles end. 0 means no limit. */
double tinge_director_pace(const tinge_director *director, const tinge_heap_view *heap);

/* How far the program may get ahead of that pace, after it has been behind it. */
size_t tinge_director_burst_bytes(const tinge_director *director, const tinge_heap_view *heap);

/* The heap's size that cycles are timed for: the goal's ceiling, or a soft limit below it. */
size_t tinge_director_aim(const tinge_director *director, const tinge_heap_view *heap);

/* Whether the program has used up its room outside the heap; and for final references. */
bool tinge_director_external_is_full(const tinge_director *director, const tinge_heap_view *heap);
bool tinge_director_finals_are_full(const tinge_director *director, const tinge_heap_view *heap);

/* How much to have committed now, and how much not to give back. */
size_t tinge_director_commit_ahead(const tinge_director *director, const tinge_heap_view *heap);
size_t tinge_director_commit_keep(const tinge_director *director, const tinge_heap_view *heap);

/* Whether the program has stopped allocating for long enough to tidy up after it. */
bool tinge_director_is_idle(const tinge_director *director, const tinge_heap_view *heap);

#endif
