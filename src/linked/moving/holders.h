/* holders.h: under TINGE_VERIFY, finding the object around an address while the program runs.
 *
 * The start map lacks the objects of allocation buffers, and only a cycle may add those. So each
 * thread enters the objects of its own buffer in a third map. A look-up may find nothing, for a
 * page whose maps are being replaced or an object that is in neither yet. It is never wrong. */
#ifndef TINGE_LINKED_MOVING_HOLDERS_H
#define TINGE_LINKED_MOVING_HOLDERS_H

#include "linked/moving/page.h"
#include "linked/threads/mutator.h"

/* For the mutator's owner (MUT-OWNED): enters what it has made since the last call. */
void tinge_holders_catch_up(tinge_mutator *mutator);

/* For a running mutator, or with the world stopped. `inside` lies on a page. */
bool tinge_holder_find(tinge_addr inside, tinge_addr *holder);

#endif
