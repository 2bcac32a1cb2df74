/* values.c: the workloads of one encoding each. Machines pass from thread to thread, since there is
 * one more of them than of threads, and all race on a board. */
#include "board.h"
#include "machine.h"
#include "workloads.h"

static board common_board;
static _Atomic(machine *) spare;

static machine *trade(actor *self, machine *own)
{
    machine_unbind(own);
    /* The next thread to take a machine sees all that the last one wrote. */
    own = atomic_exchange_explicit(&spare, own, memory_order_acq_rel);
    machine_bind(self, own);
    return own;
}

static void work(actor *self)
{
    const machine_plan wanted = {
        .dialect = default_dialect,
        .budget_bytes = this_run->plan.live_bytes / (this_run->plan.threads + 1) / 2,
        .clearings_are_events = true,
    };

    if (self->index == 0) {
        board_start(self, &common_board, wanted.dialect);
        spare = machine_create(self, &wanted);
        machine_unbind(spare);
    }
    crew_meet(self);

    machine *own = machine_create(self, &wanted);
    do {
        machine_run(self, own, BATCH_STEPS);
        board_run(self, &common_board, BATCH_STEPS / 8);
        if (rng_one_in(&self->random, 2))
            own = trade(self, own);
    } while (!run_time_is_up());
    machine_destroy(self, own);

    crew_meet(self);
    if (self->index == 0) {
        machine_bind(self, spare);
        machine_destroy(self, spare);
    }
}

void run_values(void)
{
    crew_run(work);
}
