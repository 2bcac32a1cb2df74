/* compact.h: keeping a closed page that cannot be freed, because objects stay on it or there was no
 * room to copy them all. What is left slides towards its start.
 *
 * REL-AROUND  The program may be using the objects that stay (PIN-STAYS), so the claimant writes
 *             only to the space between, which becomes the page's holes. */
#ifndef TINGE_LINKED_MOVING_COMPACT_H
#define TINGE_LINKED_MOVING_COMPACT_H

#include "linked/moving/mover.h"

/* For the page's claimant. Once the second says DONE, the page's free space is on offer. */
void tinge_compact_begin(const tinge_mover *self);
tinge_outcome tinge_compact_some(tinge_mover *self, tinge_step *step);

#endif
