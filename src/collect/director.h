/* director.h: when to collect, with how many workers, and how fast the program may allocate.
 *
 * It is arithmetic on what it is told, with no clock, lock or thread, so that it can be tested on
 * made-up histories. Each generation has two reasons to start a cycle. One is economy: it has
 * reached the size at which a cycle is worth its cost. The other is the deadline: any later, and
 * the heap would reach its limit before the cycle had freed anything. */
#ifndef TINGE_COLLECT_DIRECTOR_H
#define TINGE_COLLECT_DIRECTOR_H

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

/* The heap at one moment. */
typedef struct tinge_heap_view {
    uint64_t now_ns;
    uint64_t allocated_bytes; /* ever */
    size_t used_bytes;
    size_t young_bytes;
    size_t external_bytes;
} tinge_heap_view;

/* What one generation's cycle found and cost. */
typedef struct tinge_cycle_report {
    uint64_t work_ns; /* processor time, over all workers */
    size_t live_bytes;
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
    size_t hard_bytes; /* what the program may fill; the relocation reserve is not included */
    size_t soft_bytes;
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
} tinge_director;

void tinge_director_init(tinge_director *director, size_t hard_bytes, size_t soft_bytes,
                         unsigned most_workers, bool generational, uint64_t now_ns);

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

/* How much to have committed now, and how much not to give back. */
size_t tinge_director_commit_ahead(const tinge_director *director, const tinge_heap_view *heap);
size_t tinge_director_commit_keep(const tinge_director *director, const tinge_heap_view *heap);

/* Whether the program has stopped allocating for long enough to tidy up after it. */
bool tinge_director_is_idle(const tinge_director *director, const tinge_heap_view *heap);

#endif
