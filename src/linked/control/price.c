/* price.c: the director's price for allocation (director.h). */
#include "base/clock.h"
#include "linked/control/forecast.h"
#include "work/step.h"

#define LEAST_PROMOTION 0.1 /* that a price relies on */

/* However much room there is, a cycle gets this share of the time in which the program allocates.
 */
#define LEAST_SHARE 0.15
#define LEAST_OLD_SHARE 0.22 /* young cycles take a part of that */
#define SLOW_RATE 0.15       /* bytes a nanosecond: a slower program may be about to speed up */
#define LEAST_NS_PER_BYTE 0.1

#define NS_PER_COPIED_BYTE 0.8

#define PRESSING_NS (2 * TINGE_MS)

/* A cycle that has overrun its prediction is taken to be well on, but never done. The further it
 * overruns, the less the prediction counts. */
static double work_left_ns(const tinge_director *director, tinge_generation_id generation,
                           const tinge_heap_view *heap)
{
    double done_ns = (double)heap->work_ns[generation];

    if (!director->cycles[generation].running)
        return tinge_expected_work_ns(director, generation, heap);
    /* No earlier cycle says how much this one has chosen to copy. */
    if (generation == TINGE_OLD && heap->uncopied_bytes)
        return NS_PER_COPIED_BYTE * (double)heap->uncopied_bytes + (double)TINGE_STEP_NS;

    double expected_ns = director->cycles[generation].expected_ns;
    return fmax(fmax(expected_ns - done_ns, done_ns - expected_ns * 3 / 4), done_ns / 4) +
           (double)TINGE_STEP_NS;
}

/* What comes during a young cycle is freed by the next, which needs as much room again. */
static double young_spendable_bytes(const tinge_director *director, const tinge_heap_view *heap,
                                    double free)
{
    const tinge_cycle_history *young = &director->cycles[TINGE_YOUNG];
    double half =
        (double)tinge_less(tinge_ceiling_bytes(director, heap), tinge_old_bytes(heap)) / 2;
    double spent =
        young->running ? (double)(heap->allocated_bytes - young->at_start.allocated_bytes) : 0;

    double bytes = fmax(fmin(free - half / 4, half - spent), free / 3);

    /* All that comes before this cycle's verdict will have to be marked and promoted as well. */
    if (tinge_promotion_awaits_verdict(&director->promotion))
        return fmin(bytes, (double)director->young_budget_bytes);
    return bytes;
}

/* An old cycle frees none of what is promoted during it, so some room is left for the next. And no
 * young cycle runs once its mark is over, so the mark leaves room for that. */
static double old_spendable_bytes(const tinge_director *director, const tinge_heap_view *heap,
                                  double free)
{
    if (heap->uncopied_bytes) /* each page that is evacuated adds to the room */
        return free;
    if (heap->bars_young || director->promotion.keeps_young || !director->generational ||
        tinge_are_born_old(director))
        return free * 2 / 3;

    double room = free + (double)heap->young_bytes * (1 - director->promotion.share);
    double slack = (double)tinge_less(tinge_ceiling_bytes(director, heap),
                                      director->cycles[TINGE_OLD].live_bytes) /
                   5;
    return fmax(room - slack, room / 2) * 2 / 3 / fmax(director->promotion.share, LEAST_PROMOTION);
}

tinge_price tinge_director_price(const tinge_director *director, const tinge_heap_view *heap)
{
    tinge_cycle_kind due = tinge_director_decide(director, heap).kind;
    /* Pages are counted when they are taken, so half of one is still to be filled. */
    double free = (double)tinge_less(tinge_ceiling_bytes(director, heap), heap->used_bytes) +
                  (double)TINGE_GRANULE_BYTES / 2;
    tinge_price price = { 0 };

    if (director->cycles[TINGE_YOUNG].running ||
        (due && director->generational && !heap->bars_young)) {
        price.left_ns = work_left_ns(director, TINGE_YOUNG, heap);
        price.ns_per_byte = price.left_ns / young_spendable_bytes(director, heap, free);
    }
    if (director->cycles[TINGE_OLD].running || due >= TINGE_CYCLE_OLD) {
        double left_ns = work_left_ns(director, TINGE_OLD, heap);

        price.left_ns += left_ns;
        price.ns_per_byte += left_ns / old_spendable_bytes(director, heap, free);
    }

    double processors = price.ns_per_byte * director->rate.mean;
    price.workers = (unsigned)fmin(floor(processors) + 1, director->most_workers);
    price.is_pressing = processors > 1 || director->rate.mean * (double)PRESSING_NS > free;
    return price;
}

/* A cycle that drags on finds more alive, and lets the heap spread out of the cache. */
double tinge_director_least_price(const tinge_director *director)
{
    double share = director->cycles[TINGE_OLD].running ? LEAST_OLD_SHARE : LEAST_SHARE;

    return fmax(share / fmax(tinge_pessimistic(&director->rate), SLOW_RATE), LEAST_NS_PER_BYTE);
}
