/* placement.h: keeping the collector's threads off the processors that the program is using.
 *
 * The kernel often wakes a thread on its waker's processor, even with another idle, and the two
 * then take turns in slices of milliseconds. To the program that is a pause. */
#ifndef TINGE_OS_PLACEMENT_H
#define TINGE_OS_PLACEMENT_H

#include <stdbool.h>
#include <stdint.h>

/* For the program's threads, now and then: this processor is in use. */
void tinge_placement_note(void);

/* The same, before a system call that may take milliseconds. */
void tinge_placement_keep(void);

/* For one that is about to wait for the collector: it no longer is. */
void tinge_placement_vacate(void);

/* Whether the program has left the calling thread's processor alone just now. */
bool tinge_placement_is_spare(void);

/* How many of the calling thread's processors the program has not used just now. */
unsigned tinge_placement_spare_count(void);

/* For the collector's threads, on waking: moves to a processor that the program has not used just
 * now, if this one is and there is such another. The thread's affinity is left as it was. */
void tinge_placement_step_aside(void);

/* For the same, between pieces of work: lets a waiting thread have this processor, which then
 * counts as in use. Returns for how long. */
uint64_t tinge_placement_yield(void);

#endif
