/* mark.h: the concurrent part of marking one generation of the moving heap. */
#ifndef TINGE_COLLECT_MOVING_MARK_H
#define TINGE_COLLECT_MOVING_MARK_H

#include "heap/generation.h"

/* After the mark-start pause: has every frame, global root and pin traced, for each generation that
 * the pause flipped. `generation` is the youngest of those. */
void tinge_mark_roots(tinge_generation *generation);

/* Traces from there, and ends the mark in a pause. */
void tinge_mark_heap(tinge_generation *generation);

#endif
