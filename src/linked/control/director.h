/* director.h: when to collect, with how many workers, and what the program owes for allocating.
 *
 * It is arithmetic on what it is told, with no clock, lock or thread, so that it can be tested on
 * made-up histories. The goal (goal.h) gives the program room, in the heap, outside it and in
 * finalizers. A cycle starts when it is worth its cost, or when any later the room would run out
 * before it had freed anything. While it runs, each byte allocated has a price in work, so that the
 * cycle ends before the room does. */
#ifndef TINGE_LINKED_CONTROL_DIRECTOR_H
#define TINGE_LINKED_CONTROL_DIRECTOR_H

#include "linked/control/goal.h"
#include "linked/control/promotion.h"

#include <tingegc/stats.h>

/* A process may have a thousand heaps beside the default one, so their garbage adds up. One of them
 * that has allocated this much is worth an idle cycle, and the thread to run it. */
#define TINGE_TIDYING_BYTES (512 * TINGE_KIB)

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
    double expected_ns; /* of work, in the running cycle */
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
    bool old_takes_young; /* see sticky.h */

    tinge_estimate rate; /* bytes allocated per nanosecond */
    tinge_heap_view sampled;
    uint64_t active_ns;   /* when the program was last seen to allocate */
    unsigned idle_cycles; /* since then */

    /* The process has kept a processor busy, from one cycle's start to the next. */
    bool is_flat_out;
    uint64_t cpu_ns, cpu_read_ns;

    tinge_cycle_history cycles[2];
    size_t young_budget_bytes;
    tinge_promotion promotion;
    size_t young_copied_bytes;
    uint64_t eden_bytes; /* allocated between the last two young starts */

    size_t external_low_bytes[2]; /* the least since each generation's last cycle began */
    uint64_t eden_finals;         /* added between the last two young starts */
    uint64_t judged_finals;       /* added before a cycle began that has now ended */
    uint64_t live_finals;
} tinge_director;

void tinge_director_init(tinge_director *director, tinge_limits limits, unsigned most_workers,
                         bool generational, uint64_t now_ns);

/* Call often: it measures the allocation rate. */
void tinge_director_observe(tinge_director *director, const tinge_heap_view *heap);

/* `cpu_ns` is the processor time that the process has ever used. Call before a cycle begins. */
void tinge_director_observe_cpu(tinge_director *director, uint64_t now_ns, uint64_t cpu_ns);

void tinge_director_began(tinge_director *director, tinge_generation_id generation,
                          const tinge_heap_view *heap);
void tinge_director_ended(tinge_director *director, tinge_generation_id generation,
                          const tinge_heap_view *heap, const tinge_cycle_report *report);

/* The cycle to start now, if any. While an old cycle runs, that can only be a young one. */
tinge_cycle_plan tinge_director_decide(const tinge_director *director, const tinge_heap_view *heap);

typedef struct tinge_price {
    double ns_per_byte; /* of work, by whoever does it; 0 if no cycle is running or due */
    double left_ns;     /* the work that those cycles still need */
    unsigned workers;   /* that could do it at the rate at which the program allocates */
    bool is_pressing;   /* one could not, or the room is nearly gone */
} tinge_price;

tinge_price tinge_director_price(const tinge_director *director, const tinge_heap_view *heap);

/* That of any cycle, even one that the director has not advised. */
double tinge_director_least_price(const tinge_director *director);

/* The heap's size that cycles are timed for: the goal's ceiling, or a soft limit below it. */
size_t tinge_director_aim(const tinge_director *director, const tinge_heap_view *heap);

/* Whether the program has used up its room outside the heap; and what part of that for final
 * references. */
bool tinge_director_external_is_full(const tinge_director *director, const tinge_heap_view *heap);
double tinge_director_finals_used(const tinge_director *director, const tinge_heap_view *heap);

/* How much to have committed now, and how much not to give back. */
size_t tinge_director_commit_ahead(const tinge_director *director, const tinge_heap_view *heap);
size_t tinge_director_commit_keep(const tinge_director *director, const tinge_heap_view *heap);

/* Whether the program has stopped allocating for long enough to tidy up after it. */
bool tinge_director_is_idle(const tinge_director *director, const tinge_heap_view *heap);

/* Whether it will advise nothing, however much time passes, until the program does something. */
bool tinge_director_is_asleep(const tinge_director *director, const tinge_heap_view *heap);

#endif
