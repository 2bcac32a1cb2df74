/* holding.h: the tests' side of testing/hold.h. One thread at a time drives each generation. */
#ifndef TINGE_TESTS_HOLDING_H
#define TINGE_TESTS_HOLDING_H

#include "linked/control/help.h"
#include "linked/threads/safepoint.h"
#include "testing/hold.h"
#include "work/crew.h"

/* Weak, so that the files of one program share it. */
__attribute__((weak)) tinge_ticket held_cycles[2];

static inline tinge_cycle_kind held_kind(tinge_generation_id generation)
{
    return generation == TINGE_YOUNG ? TINGE_CYCLE_YOUNG : TINGE_CYCLE_OLD;
}

/* Has the generation's next cycle stop at `point`. */
static inline void tinge_hold_next_at(tinge_generation_id generation, tinge_hold_point point)
{
    held_cycles[generation] = tinge_driver_ticket();
    tinge_hold.reached[generation] = TINGE_HOLD_NOWHERE;
    tinge_hold.wanted[generation] = point;
}

/* Lets the held cycle, or a new one, run until it stops at `point`. A safepoint. */
static inline void tinge_hold_run_to(tinge_thread *t, tinge_generation_id generation,
                                     tinge_hold_point point)
{
    tinge_mutator *mutator = tinge_context_of(t)->carrier;

    tinge_block(mutator);
    if (atomic_exchange(&tinge_hold.wanted[generation], point) == TINGE_HOLD_NOWHERE) {
        tinge_hold.reached[generation] = TINGE_HOLD_NOWHERE;
        held_cycles[generation] = tinge_driver_demand(held_kind(generation), "test");
    }
    tinge_crew_announce();
    for (uint32_t seen = tinge_event_read(&tinge_hold.changed);
         tinge_hold.reached[generation] != point; seen = tinge_event_read(&tinge_hold.changed))
        tinge_event_wait(&tinge_hold.changed, seen, TINGE_FOREVER);
    tinge_unblock(mutator);
}

/* Lets it run to its end. A safepoint. */
static inline void tinge_hold_finish(tinge_thread *t, tinge_generation_id generation)
{
    tinge_mutator *mutator = tinge_context_of(t)->carrier;

    tinge_block(mutator);
    tinge_hold.wanted[generation] = TINGE_HOLD_NOWHERE;
    tinge_crew_announce();
    tinge_help_until_finished(held_kind(generation), held_cycles[generation]);
    tinge_unblock(mutator);
}

/* With false, only demands and stalls start cycles. */
static inline void set_cycles_automatic(bool automatic)
{
    tinge_hold.only_when_asked = !automatic;
    tinge_driver_reconsider();
}

/* A whole handshake, between cycles, by a thread that is not running. */
static inline void shake_hands(tinge_handshake_fn *operation, void *argument)
{
    tinge_handshake_begin(operation, argument);
    for (uint32_t seen = tinge_event_read(tinge_crew_news());
         tinge_handshake_step(&TINGE_ENDLESS_STEP) != TINGE_STEP_DONE;
         seen = tinge_event_read(tinge_crew_news()))
        tinge_event_wait(tinge_crew_news(), seen, 100 * TINGE_MS);
}

#endif
