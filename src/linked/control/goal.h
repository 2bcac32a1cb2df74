/* goal.h: how much memory a program may hold, given what is live. Pure arithmetic.
 *
 *     goal = a small base + factor * live
 *
 * GOAL-EXACT  Only what an old mark has reached or a pin holds is live, with the stacks and ranges
 *             that a cycle must read. What a young mark kept does not count, for a dead object's
 *             card may have kept it. Nor does what waits for a finalizer, in the heap or outside.
 * GOAL-WEAK   An array of weak slots gets little more room than it takes. A table is as large as
 * the garbage of one cycle, so room in proportion to it would make the next one larger.
 *
 * A goal is never a reason for ENOMEM. If a full cycle cannot meet it, it is raised. */
#ifndef TINGE_LINKED_CONTROL_GOAL_H
#define TINGE_LINKED_CONTROL_GOAL_H

#include "memory/address.h"

#define TINGE_DEFAULT_HEAP_FACTOR 3.0

/* From the ceiling to the goal: a page that the program has just taken, and one for relocation. */
#define TINGE_GOAL_SPARE_BYTES (2 * TINGE_GRANULE_BYTES)

/* Counts of final references. */
typedef struct tinge_final_counts {
    uint64_t added;      /* ever */
    uint64_t registered; /* and not yet found dead */
    uint64_t due;        /* ever, of those that have finalizers; as is the next */
    uint64_t finished;
} tinge_final_counts;

/* The heap at one moment. */
typedef struct tinge_heap_view {
    uint64_t now_ns;
    uint64_t allocated_bytes; /* ever */
    uint64_t heal_ns;         /* that threads have ever spent on their locals */
    uint64_t work_ns[2];      /* done on each generation's running cycle */
    bool old_has_drained;     /* the old cycle is at the end of its mark, or past it */
    bool bars_young;          /* it is past it (CYC-APART) */
    size_t uncopied_bytes;    /* while it evacuates pages, and otherwise 0 */
    size_t used_bytes;
    size_t young_bytes;
    size_t pinned_young_bytes;
    size_t marked_bytes;       /* by the old mark that is running, as far as they count; or 0 */
    size_t root_bytes;         /* of stacks and ranges */
    size_t largest_bytes;      /* the largest object since the last old cycle began */
    size_t weak_bytes;         /* of the arrays of weak slots that the latest old mark reached */
    size_t largest_weak_bytes; /* as `largest_bytes`, of those arrays */
    size_t external_bytes;
    uint64_t finalized_external_bytes; /* what finalizers have ever removed of those */
    tinge_final_counts finals;
} tinge_heap_view;

typedef struct tinge_limits {
    size_t hard_bytes; /* what the program may fill; the relocation reserve is not included */
    size_t soft_bytes;
    double factor; /* 0 if the limits were chosen, and the heap may use them */
} tinge_limits;

/* Zero, but for `limits`, is the state at the start. */
typedef struct tinge_goal {
    tinge_limits limits;
    size_t live_bytes; /* the most of late: a peak fades */
    uint64_t live_ns;
    size_t closing_bytes; /* a lower hard limit that is about to be set, or 0 */
    size_t least_bytes;   /* of the ceiling, since a full cycle could not get under it */

    size_t external_live_bytes;
    /* Set from the end of an old cycle until the finalizers that it found have run. */
    bool is_settling;
    uint64_t awaited_finalizers;
    tinge_heap_view at_start;
} tinge_goal;

/* The most that the program may have in use. */
size_t tinge_goal_ceiling(const tinge_goal *goal, const tinge_heap_view *heap);

/* How much memory outside the heap it may hold beyond `external_live_bytes`. */
size_t tinge_goal_external_room(const tinge_goal *goal, const tinge_heap_view *heap);

/* An old cycle that began at `start` has found that much live. */
void tinge_goal_measured(tinge_goal *goal, const tinge_heap_view *start,
                         const tinge_heap_view *heap, size_t live_bytes);

/* Call often. */
void tinge_goal_observe(tinge_goal *goal, const tinge_heap_view *heap);

/* All that is held now has outlasted a full cycle and its finalizers. */
void tinge_goal_concede(tinge_goal *goal, const tinge_heap_view *heap);

static inline size_t tinge_less(size_t bytes, size_t taken)
{
    return bytes > taken ? bytes - taken : 0;
}

#endif
