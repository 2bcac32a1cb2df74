/* mark.h: the roots of a mark in the moving heap, and its part in marking.h. */
#ifndef TINGE_LINKED_MOVING_MARK_H
#define TINGE_LINKED_MOVING_MARK_H

#include "linked/cycle/marking.h"

/* After the mark-start pause: these trace the global roots and the pins, for each generation that
 * the pause flipped. */
tinge_stage_fn tinge_mark_global_roots;
tinge_stage_fn tinge_mark_pins;

extern const tinge_marking tinge_moving_marking;

#endif
