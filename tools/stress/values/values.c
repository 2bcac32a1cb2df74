/* values.c: the workloads of one encoding each. Machines pass from thread to thread, since there is
 * one more of them than of threads, and all race on a board. */
#include "board.h"
#include "machine.h"
#include "workloads.h"

#include <stdlib.h>

/* A machine, and the fiber that it stays bound to, with its stacks open, if it has one. Such a
 * fiber borrows the C stack of the thread that runs it, so it cannot go with conservative stacks.
 */
typedef struct seat {
    machine *machine;
    tinge_thread *fiber;
} seat;

static board common_board;
static _Atomic(seat *) spare;

/* Returns the actor that is to use the machine. */
static actor *sit(actor *self, const seat *at, actor *rider)
{
    if (!at->fiber) {
        if (at->machine)
            machine_bind(self, at->machine);
        return self;
    }
    tinge_fiber_switch(self->t, at->fiber);
    actor_init(rider, at->fiber, self->index, rng_stream(rng_next(&self->random), 0));
    return rider;
}

static void rise(actor *self, const seat *at)
{
    if (at->fiber)
        tinge_fiber_switch(at->fiber, self->t);
    else if (at->machine)
        machine_unbind(at->machine);
}

static seat *seat_create(actor *self, bool on_fiber)
{
    const machine_plan wanted = {
        .dialect = default_dialect,
        .budget_bytes = this_run->plan.live_bytes / (this_run->plan.threads + 1) / 2,
        .clearings_are_events = true,
    };
    seat *fresh = must_calloc(1, sizeof *fresh);
    actor rider;

    if (on_fiber && !this_run->plan.conservative)
        fresh->fiber = must_fit(tinge_fiber_create(self->t, NULL, 0), "a fiber");
    fresh->machine = machine_create(sit(self, fresh, &rider), &wanted);
    rise(self, fresh);
    return fresh;
}

static void seat_destroy(actor *self, seat *old)
{
    actor rider;

    machine_destroy(sit(self, old, &rider), old->machine);
    old->machine = NULL;
    rise(self, old);
    if (old->fiber)
        tinge_fiber_destroy(self->t, old->fiber);
    free(old);
}

static void work(actor *self)
{
    if (self->index == 0) {
        board_start(self, &common_board, default_dialect);
        spare = seat_create(self, true);
    }
    crew_meet(self);

    seat *own = seat_create(self, self->index % 3 == 2);
    /* With two turns each, some machine is run by two threads. */
    for (unsigned turn = 0; turn < 2 || !run_time_is_up(); turn++) {
        actor rider;
        actor *user = sit(self, own, &rider);

        board_run(user, &common_board, BATCH_STEPS / 8);
        machine_run(user, own->machine, BATCH_STEPS);
        rise(self, own);
        /* The next thread to take a seat sees all that the last one wrote. */
        own = atomic_exchange_explicit(&spare, own, memory_order_acq_rel);
    }
    seat_destroy(self, own);

    crew_meet(self);
    if (self->index == 0)
        seat_destroy(self, spare);
}

void run_values(void)
{
    crew_run(work);
}
