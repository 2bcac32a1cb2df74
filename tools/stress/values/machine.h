/* machine.h: a runtime's objects and roots, changed step by step together with their model.
 *
 * Unlike a graph, a machine has cycles, weak slots and coroutine stacks, and speaks any dialect.
 * One actor at a time may use it, between binding it and unbinding it. */
#ifndef TINGE_STRESS_MACHINE_H
#define TINGE_STRESS_MACHINE_H

#include "crew.h"
#include "dialect.h"

typedef struct machine machine;

typedef struct machine_plan {
    const dialect *dialect;
    size_t budget_bytes;       /* what an audit leaves; up to twice that is live between two */
    bool clearings_are_events; /* each weak slot that is found cleared goes to run_count_event() */
    void (*interlude)(actor *self); /* called now and then, while locals refer to objects */
} machine_plan;

/* A machine that is bound to the actor's handle. */
machine *machine_create(actor *self, const machine_plan *wanted);

/* Binding adds the machine's ranges to a handle. Unbinding drops them, and closes its stacks. */
void machine_bind(actor *self, machine *m);
void machine_unbind(machine *m);

/* Takes random steps on the handle that it is bound to, with an audit whenever one is due. */
void machine_run(actor *self, machine *m, unsigned steps);

/* Audits a bound machine before and after a tinge_collect(), and drops it. */
void machine_destroy(actor *self, machine *m);

/* Frees the model of a machine whose heap has been destroyed. */
void machine_forget(machine *m);

#endif
