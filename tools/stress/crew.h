/* crew.h: the attached threads that run a workload. */
#ifndef TINGE_STRESS_CREW_H
#define TINGE_STRESS_CREW_H

#include "rng.h"
#include "run.h"

#include <tingegc.h>

/* What code on one stack, a thread's or a fiber's, passes around. */
typedef struct actor {
    tinge_thread *t;
    tinge_thread *frames; /* `t`, or with conservative stacks `decoy` */
    tinge_thread decoy;   /* collects the frames that the collector must not see */
    rng random;
    unsigned index;
} actor;

/* TINGE_FRAME, except that with conservative stacks the collector is not told. */
#define FRAME(self, ...) TINGE_FRAME((self)->frames, __VA_ARGS__)

#define BLOCKING(self, statement)                                                                  \
    do {                                                                                           \
        tinge_blocking_begin((self)->t);                                                           \
        statement;                                                                                 \
        tinge_blocking_end((self)->t);                                                             \
    } while (0)

void actor_init(actor *self, tinge_thread *t, unsigned index, rng random);

/* Attaches the calling thread, or ends the run. */
tinge_thread *must_attach(void);

/* Ends the run if an allocation failed although the live data fits the heap. */
void *must_fit(void *object, const char *what);

/* Runs `work` on each of the plan's threads, attached, and waits for them. */
void crew_run(void (*work)(actor *self));

/* Waits for all of the crew. Returns true to all if the time was up for the first of them. */
bool crew_meet(actor *self);

/* Copies the collector's statistics into the outcome. */
void crew_publish_figures(void);

#endif
