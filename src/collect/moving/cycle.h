/* cycle.h: the cycles of the moving heap. For the driver. */
#ifndef TINGE_COLLECT_MOVING_CYCLE_H
#define TINGE_COLLECT_MOVING_CYCLE_H

#include "collect/director.h"

void tinge_moving_collect(const tinge_cycle_plan *plan);

/* Gives back page table entries and forwarding memory that are kept only for speed. */
void tinge_moving_rest(void);

#endif
