/* forecast.h: what the director's two parts, timing and price, both read from its history. */
#ifndef TINGE_LINKED_CONTROL_FORECAST_H
#define TINGE_LINKED_CONTROL_FORECAST_H

#include "linked/control/director.h"

#include <math.h>

/* The last cycle says nothing of one that has more than this many times as much to examine. */
#define TINGE_MOST_SCALE 3
#define TINGE_UNTRIED_NS_PER_BYTE 0.5

static inline double tinge_pessimistic(const tinge_estimate *value)
{
    return value->mean + 2 * value->spread;
}

static inline size_t tinge_old_bytes(const tinge_heap_view *heap)
{
    return tinge_less(heap->used_bytes, heap->young_bytes);
}

static inline size_t tinge_ceiling_bytes(const tinge_director *director,
                                         const tinge_heap_view *heap)
{
    return tinge_goal_ceiling(&director->goal, heap);
}

static inline bool tinge_are_born_old(const tinge_director *director)
{
    return director->promotion.birth != TINGE_BORN_YOUNG;
}

static inline double tinge_examined_bytes(tinge_generation_id generation,
                                          const tinge_heap_view *heap)
{
    return (double)(generation == TINGE_YOUNG ? heap->young_bytes : tinge_old_bytes(heap));
}

/* A cycle's time grows with what it has to examine. */
static inline double tinge_scale_since_last(const tinge_director *director,
                                            tinge_generation_id generation,
                                            const tinge_heap_view *heap)
{
    double then = tinge_examined_bytes(generation, &director->cycles[generation].at_start);

    return fmin(fmax(tinge_examined_bytes(generation, heap) / (then + 1), 1), TINGE_MOST_SCALE);
}

static inline double tinge_expected_work_ns(const tinge_director *director,
                                            tinge_generation_id generation,
                                            const tinge_heap_view *heap)
{
    const tinge_cycle_history *history = &director->cycles[generation];
    double untried_bytes = tinge_examined_bytes(generation, heap) -
                           TINGE_MOST_SCALE * tinge_examined_bytes(generation, &history->at_start);

    return (history->work_ns.mean + history->work_ns.spread) *
               tinge_scale_since_last(director, generation, heap) +
           TINGE_UNTRIED_NS_PER_BYTE * fmax(untried_bytes, 0);
}

#endif
