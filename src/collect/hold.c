#include "collect/hold.h"

#include "base/clock.h"
#include "collect/driver.h"
#include "os/chaos.h"
#include "threads/safepoint.h"

/* Sequentially consistent throughout; one test thread drives each generation. */
static struct hold {
    _Atomic tinge_hold_point wanted;
    _Atomic tinge_hold_point reached;
    tinge_ticket ticket;
} holds[2];

static tinge_event changed;

static tinge_cycle_kind kind_of(tinge_generation_id generation)
{
    return generation == TINGE_YOUNG ? TINGE_CYCLE_YOUNG : TINGE_CYCLE_OLD;
}

void tinge_hold_run_to(tinge_thread *t, tinge_generation_id generation, tinge_hold_point point)
{
    struct hold *hold = &holds[generation];
    tinge_mutator *mutator = tinge_context_of(t)->carrier;

    tinge_block(mutator);
    if (atomic_exchange(&hold->wanted, point) == TINGE_HOLD_NOWHERE) {
        atomic_store(&hold->reached, TINGE_HOLD_NOWHERE);
        hold->ticket = tinge_driver_demand(kind_of(generation), "test");
    }
    tinge_event_signal(&changed);
    for (uint32_t seen = tinge_event_read(&changed); atomic_load(&hold->reached) != point;
         seen = tinge_event_read(&changed))
        tinge_event_wait(&changed, seen, TINGE_FOREVER);
    tinge_unblock(mutator);
}

void tinge_hold_next_at(tinge_generation_id generation, tinge_hold_point point)
{
    struct hold *hold = &holds[generation];

    hold->ticket = tinge_driver_ticket();
    atomic_store(&hold->reached, TINGE_HOLD_NOWHERE);
    atomic_store(&hold->wanted, point);
}

void tinge_hold_finish(tinge_thread *t, tinge_generation_id generation)
{
    tinge_mutator *mutator = tinge_context_of(t)->carrier;

    tinge_block(mutator);
    atomic_store(&holds[generation].wanted, TINGE_HOLD_NOWHERE);
    tinge_event_signal(&changed);
    tinge_driver_await(kind_of(generation), holds[generation].ticket);
    tinge_unblock(mutator);
}

void tinge_hold_at(tinge_generation_id generation, tinge_hold_point point)
{
    struct hold *hold = &holds[generation];
    bool serves_young = generation == TINGE_OLD && point <= TINGE_HOLD_MARK_DRAINED;

    tinge_chaos_point();
    if (atomic_load(&hold->wanted) != point)
        return;

    atomic_store(&hold->reached, point);
    tinge_event_signal(&changed);
    for (uint32_t seen = tinge_event_read(&changed); atomic_load(&hold->wanted) == point;
         seen = tinge_event_read(&changed)) {
        if (serves_young && tinge_driver_young_is_due())
            tinge_driver_run_young();
        else
            tinge_event_wait(&changed, seen, serves_young ? TINGE_MS : TINGE_FOREVER);
    }
}
