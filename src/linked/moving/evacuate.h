/* evacuate.h: the cycle's part of relocation, after the relocate-start pause. */
#ifndef TINGE_LINKED_MOVING_EVACUATE_H
#define TINGE_LINKED_MOVING_EVACUATE_H

#include "linked/cycle/cycle.h"

/* A stage that empties the chosen pages. */
tinge_stage_fn tinge_evacuate_pages;
tinge_stage_fn tinge_evacuate_await_barriers;

/* And one that finishes the promotions in place. */
tinge_stage_fn tinge_adopt_promoted;
void tinge_adopt_finish(tinge_cycle *cycle);

#endif
