#include "linked/fixed/take.h"

#include "base/owner.h"
#include "blocks/blocks.h"
#include "blocks/sweep.h"
#include "linked/control/driver.h"
#include "linked/control/pacer.h"
#include "linked/control/supply.h"
#include "linked/control/throttle.h"
#include "linked/cycle/space.h"
#include "memory/granules.h"
#include "os/memory.h"
#include "settings/settings.h"

#define MOST_RESERVE_BYTES (2 * TINGE_MIB)

/* A class that got this much from the last sweep waits for the next, and leaves the reserve. */
#define WORTH_WAITING_FOR_BYTES (2 * TINGE_SLICE_BYTES)

/* Each arena has spans of its own for every class in use, which a small heap cannot afford. */
#define HEAP_BYTES_PER_ARENA (16 * TINGE_MIB)

/* While a thread waits for memory, the others queue behind it at the gate. Relaxed: one that sees
 * it late takes one more batch, and the cycles that are waited for are ordered by their pauses. */
TINGE_OF_HEAP static _Atomic unsigned starving_threads_;
#define starving_threads TINGE_IN_HEAP(starving_threads_)

/* By size class. Relaxed: a late reading costs a span or a cycle, and no object. */
TINGE_OF_HEAP static _Atomic bool reserve_is_open_[TINGE_SPAN_CLASSES];
#define reserve_is_open TINGE_IN_HEAP(reserve_is_open_)

typedef struct block_need {
    tinge_need need;
    tinge_fixed_agent *agent;
    tinge_block_source own;
    tinge_block_order order;
    bool zeroed;
    bool starving;
    bool lacks_spans;
    tinge_ticket since_starving;
} block_need;

void tinge_take_review_reserve(void)
{
    for (unsigned size_class = 0; size_class < TINGE_SPAN_CLASSES; size_class++)
        atomic_store_explicit(&reserve_is_open[size_class],
                              tinge_sweep_reclaimed_in(size_class) < WORTH_WAITING_FOR_BYTES,
                              memory_order_relaxed);
}

bool tinge_take_is_starving(void)
{
    return atomic_load_explicit(&starving_threads, memory_order_relaxed) != 0;
}

void tinge_take_after_fork(void)
{
    atomic_store_explicit(&starving_threads, 0, memory_order_relaxed);
}

static bool would_touch_reserve(const block_need *self)
{
    size_t limit_bytes = tinge_config.max_heap_bytes;

    return tinge_blocks_span_bytes() + self->order.block_bytes >
           limit_bytes - tinge_min(limit_bytes / 32, MOST_RESERVE_BYTES);
}

static bool take_small(block_need *self, tinge_block_source source, size_t most)
{
    if (most)
        tinge_arena_take_batch(source, self->order.size_class, most, &self->agent->taken);
    return self->agent->taken.block_count != 0;
}

/* From the thread's own arena, which begins a span if it must. */
static bool take_growing(block_need *self)
{
    if (self->order.size_class != TINGE_LARGE_CLASS)
        return take_small(self, self->own, self->order.count);

    tinge_span *span = tinge_arena_take_large(self->own, self->order.block_bytes,
                                              TINGE_BLOCK_ALIGNMENT, &self->zeroed);
    if (!span)
        return false;
    self->agent->taken.sets[0] = (tinge_spare_set){ span, 0, 1 };
    self->agent->taken.set_count = self->agent->taken.block_count = 1;
    return true;
}

/* From spans that exist, in the first `arenas` counting from the thread's own. */
static bool take_from_holes(block_need *self, unsigned arenas)
{
    for (unsigned i = 0; i < arenas && self->order.size_class != TINGE_LARGE_CLASS; i++) {
        tinge_block_source source = { .arena =
                                          (uint8_t)((self->own.arena + i) % tinge_arena_count()) };
        size_t room = tinge_arena_room(source, self->order.size_class, self->order.count);

        if (take_small(self, source, room))
            return true;
    }
    return false;
}

static bool take_anywhere(block_need *self)
{
    if (!would_touch_reserve(self))
        return take_growing(self) || take_from_holes(self, tinge_arena_count());
    if (take_from_holes(self, tinge_arena_count()))
        return true;

    _Atomic bool *is_open = &reserve_is_open[self->order.size_class];
    if (self->starving && tinge_driver_has_finished(TINGE_CYCLE_OLD, self->since_starving))
        atomic_store_explicit(is_open, true, memory_order_relaxed);
    return atomic_load_explicit(is_open, memory_order_relaxed) && take_growing(self);
}

/* The director counts blocks, and so sees room where other classes' spans have it. Their last
 * objects may be old and dead, while young cycles free just enough to end each stall. */
static bool is_short_of_spans(void)
{
    size_t used_bytes, young_bytes;

    tinge_active_space->usage(&used_bytes, &young_bytes);
    return tinge_is_generational() && tinge_blocks_span_bytes() > used_bytes + young_bytes;
}

/* Nothing is ever copied, so there are no bytes to leave for that. */
static bool take_or_sweep(tinge_need *need, size_t leave_bytes)
{
    block_need *self = (block_need *)need;

    (void)leave_bytes;
    do {
        if (take_anywhere(self))
            return true;
        if (!self->starving) {
            atomic_fetch_add_explicit(&starving_threads, 1, memory_order_relaxed);
            self->since_starving = tinge_driver_ticket();
            self->starving = true;
        }
    } while (tinge_sweep_step());
    self->lacks_spans = is_short_of_spans();
    return false;
}

/* A running thread must not be the one to commit memory, which takes milliseconds. */
static bool take_without_waiting(block_need *self)
{
    if (self->order.size_class == TINGE_LARGE_CLASS || tinge_take_is_starving())
        return false;
    if (tinge_granules_committed_bytes() > tinge_granules_used_bytes() &&
        !would_touch_reserve(self))
        return take_growing(self);
    return take_from_holes(self, 1);
}

/* Threads spread over more arenas as the heap grows, and never draw together again, which would
 * leave the free blocks of the others unused. */
static tinge_block_source own_source(const tinge_fixed_agent *agent)
{
    size_t afforded = tinge_max(tinge_granules_high_water().bytes / HEAP_BYTES_PER_ARENA, 1);

    return tinge_arena_nearby((tinge_block_source){ .arena = (uint8_t)(agent->arena % afforded) });
}

bool tinge_take_blocks(tinge_mutator *mutator, tinge_block_order order, bool *zeroed)
{
    block_need need = { .need.take = take_or_sweep,
                        .agent = tinge_fixed_agent_of(mutator),
                        .order = order };

    tinge_throttle_admit(mutator, order.count * order.block_bytes);
    need.own = own_source(need.agent);
    /* The last is for a thread that could not wait for a cycle to open the reserve. */
    bool taken =
        take_without_waiting(&need) || tinge_supply(mutator, &need.need) || take_growing(&need);

    if (need.starving)
        atomic_fetch_sub_explicit(&starving_threads, 1, memory_order_relaxed);
    if (need.lacks_spans && !tinge_driver_has_finished(TINGE_CYCLE_OLD, need.since_starving))
        tinge_driver_demand(TINGE_CYCLE_OLD, "allocation stall");
    /* Only now is it known how much was had, and the director's count must never go down. The
     * blocks are not in use yet, so a cycle that passes meanwhile leaves them alone. */
    if (taken) {
        tinge_throttle_charge(mutator, need.agent->taken.block_count * order.block_bytes);
        tinge_pacer_charge(mutator, need.agent->taken.block_count * order.block_bytes);
    }
    *zeroed = need.zeroed;
    return taken;
}
