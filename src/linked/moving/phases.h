/* phases.h: what a cycle of the moving heap does, in order. */
#ifndef TINGE_LINKED_MOVING_PHASES_H
#define TINGE_LINKED_MOVING_PHASES_H

#include "linked/cycle/cycle.h"

/* As in tinge_space. */
const tinge_cycle_phase *tinge_moving_phases(tinge_cycle_orders orders);

#endif
