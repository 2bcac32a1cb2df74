#include "linked/control/goal.h"

#include "base/clock.h"
#include "os/memory.h"

#include <math.h>

#define BASE_BYTES (16 * TINGE_MIB)
#define WEAK_FACTOR 1.125

/* Live data comes and goes in many programs, and each would be held back anew on the way up. */
#define HALF_LIFE_NS (10 * TINGE_SECOND)

static size_t scaled(double factor, size_t bytes)
{
    return (size_t)fmin(factor * (double)bytes, (double)(SIZE_MAX / 4));
}

/* GOAL-WEAK: live data that would earn as much room as `bytes`, of which `weak_bytes` are such. */
static size_t weighed(const tinge_goal *goal, size_t bytes, size_t weak_bytes)
{
    weak_bytes = goal->limits.factor > 0 ? tinge_min(weak_bytes, bytes) : 0;
    return weak_bytes ? bytes - weak_bytes + scaled(WEAK_FACTOR / goal->limits.factor, weak_bytes)
                      : bytes;
}

/* What a mark has reached so far is live too, so a heap that only grows need not wait for its end.
 */
static size_t live_bytes(const tinge_goal *goal, const tinge_heap_view *heap)
{
    size_t marked_bytes = weighed(goal, heap->marked_bytes, heap->weak_bytes);
    size_t largest_bytes = weighed(goal, heap->largest_bytes, heap->largest_weak_bytes);

    return tinge_max(tinge_max(goal->live_bytes, marked_bytes), largest_bytes) +
           heap->pinned_young_bytes + heap->root_bytes;
}

size_t tinge_goal_ceiling(const tinge_goal *goal, const tinge_heap_view *heap)
{
    size_t most_bytes = tinge_min(goal->closing_bytes ?: SIZE_MAX, goal->limits.hard_bytes);

    if (goal->limits.factor <= 0)
        return most_bytes;

    size_t bytes =
        BASE_BYTES - TINGE_GOAL_SPARE_BYTES + scaled(goal->limits.factor, live_bytes(goal, heap));
    return tinge_min(tinge_max(bytes, goal->least_bytes) & ~(TINGE_GRANULE_BYTES - 1), most_bytes);
}

/* The cycles that free it cost as much as the heap's live data, so that buys room too. */
size_t tinge_goal_external_room(const tinge_goal *goal, const tinge_heap_view *heap)
{
    double factor = goal->limits.factor > 0 ? goal->limits.factor : TINGE_DEFAULT_HEAP_FACTOR;

    return BASE_BYTES + scaled(factor - 1, goal->external_live_bytes + live_bytes(goal, heap));
}

static size_t with_room_to_work(size_t used_bytes)
{
    return used_bytes + tinge_max(used_bytes / 4, BASE_BYTES / 2);
}

void tinge_goal_measured(tinge_goal *goal, const tinge_heap_view *start,
                         const tinge_heap_view *heap, size_t live_bytes)
{
    double fading = exp2(-(double)(heap->now_ns - goal->live_ns) / (double)HALF_LIFE_NS);

    goal->live_bytes =
        tinge_max(weighed(goal, live_bytes, heap->weak_bytes), scaled(fading, goal->live_bytes));
    goal->live_ns = heap->now_ns;
    goal->least_bytes = tinge_min(goal->least_bytes, with_room_to_work(heap->used_bytes));
    goal->is_settling = true;
    goal->awaited_finalizers = heap->finals.due;
    goal->at_start = *start;
    tinge_goal_observe(goal, heap);
}

/* What was outside the heap as the cycle began, and its finalizers have not removed, is live. */
void tinge_goal_observe(tinge_goal *goal, const tinge_heap_view *heap)
{
    if (goal->is_settling && heap->finals.finished >= goal->awaited_finalizers) {
        goal->is_settling = false;
        goal->external_live_bytes =
            tinge_less(goal->at_start.external_bytes,
                       heap->finalized_external_bytes - goal->at_start.finalized_external_bytes);
    }
    goal->external_live_bytes = tinge_min(goal->external_live_bytes, heap->external_bytes);
}

void tinge_goal_concede(tinge_goal *goal, const tinge_heap_view *heap)
{
    if (heap->used_bytes > tinge_goal_ceiling(goal, heap))
        goal->least_bytes = with_room_to_work(heap->used_bytes);
    goal->is_settling = false;
    goal->external_live_bytes = heap->external_bytes;
}
