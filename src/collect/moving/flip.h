/* flip.h: the two pauses that change colors, and how threads catch up with them.
 *
 * A pause here changes a few words, whatever the size of the heap. Each thread then heals its own
 * locals before it runs on, and the driver heals those of blocked threads and parked fibers. */
#ifndef TINGE_COLLECT_MOVING_FLIP_H
#define TINGE_COLLECT_MOVING_FLIP_H

#include "heap/generation.h"
#include "threads/mutator.h"

/* Starts the marks of the generations whose bits, 1 << id, are in `generations`. */
void tinge_pause_to_begin_marking(unsigned generations);

void tinge_pause_to_begin_relocating(tinge_generation *generation);

/* Ends an epoch, once every thread has caught up with it. */
void tinge_flip_settled(void);

/* The thread hooks (mutator.h). */
bool tinge_moving_attach(tinge_mutator *mutator);
void tinge_moving_detach(tinge_mutator *mutator);
void tinge_moving_refresh(tinge_mutator *mutator);
void tinge_colored_heal_locals(tinge_context *context, tinge_mutator *mutator);
void tinge_plain_heal_locals(tinge_context *context, tinge_mutator *mutator);

#endif
