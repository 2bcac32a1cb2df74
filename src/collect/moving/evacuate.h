/* evacuate.h: the workers' part of relocation. */
#ifndef TINGE_COLLECT_MOVING_EVACUATE_H
#define TINGE_COLLECT_MOVING_EVACUATE_H

#include "collect/moving/select.h"

/* After the relocate-start pause: empties the chosen pages, and finishes the promotions in place.
 */
void tinge_evacuate(tinge_generation *generation, const tinge_selection *selection);

#endif
