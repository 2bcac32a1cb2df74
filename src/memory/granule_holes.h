/* granule_holes.h: memory that a client has given back to the system from inside granules that it
 * still uses. The statistics leave it out of the committed and the used heap. The sizes in
 * granules.h go by whole granules, and so does the limit, but for a request that `borrows`.
 *
 * Any thread may call these. */
#ifndef TINGE_MEMORY_GRANULE_HOLES_H
#define TINGE_MEMORY_GRANULE_HOLES_H

#include "memory/address.h"

/* Holes are removed as they are used again, and before their granule is given back. The second is
 * for a client that never borrows. Both take the page allocator's lock. */
void tinge_granules_add_holes(size_t bytes);
void tinge_granules_remove_holes(size_t bytes);

/* Removes holes whose memory may have been borrowed, and uncommits cached granules to make up for
 * it. False, with no holes removed, if too many granules are in use. */
bool tinge_granules_reclaim_holes(size_t bytes);

/* The most for which that would succeed just now. It takes no lock. */
size_t tinge_granules_reclaimable_bytes(void);

size_t tinge_granules_hole_bytes(void);

/* Gives back used granules that were mostly holes, and uncommits them. In the cache they would
 * count in full, so the committed heap would grow as their last objects died. `holes_left_bytes` of
 * them are holes that have not been removed. */
void tinge_granules_give_hollow(tinge_addr start, size_t bytes, size_t holes_left_bytes);

#endif
