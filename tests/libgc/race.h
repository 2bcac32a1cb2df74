/* race.h: threads that work against the marker while collections run back to back. */
#ifndef TINGE_TESTS_LIBGC_RACE_H
#define TINGE_TESTS_LIBGC_RACE_H

#include "harness.h"

#define RACERS 2

/* For TEST: a race of half the usual length. */
#define SHORT_RACE .races = true, .settings = "RACE_CYCLES=10"

typedef struct racer {
    size_t number;
    uint64_t random;
} racer;

size_t racer_pick(racer *self, size_t bound);

/* An index into a herd that no other racer picks. */
size_t racer_pick_own(racer *self);

/* Builds a list so long that marking it takes a while, and is worth doing concurrently. Returns
 * HERD slots spread along it, of which the marker reaches some early and some late. */
void ***race_course(void);

/* Has each racer repeat `step` through many collections, both explicit and caused by allocation.
 * RACE_CYCLES in the environment asks for a longer race. */
void race(void (*step)(racer *self));

/* The same, and goes on until `enough` is true. */
void race_until(void (*step)(racer *self), bool (*enough)(void));

#endif
