/* cycle.h: one cycle of the fixed mode. */
#ifndef TINGE_COLLECT_FIXED_CYCLE_H
#define TINGE_COLLECT_FIXED_CYCLE_H

#include "collect/director.h"

/* For the driver. */
void tinge_fixed_collect(const tinge_cycle_plan *plan);

#endif
