/* granule_holes.h: memory that a client has given back to the system from inside granules that it
 * still uses. The statistics leave it out of the committed and the used heap. The page allocator's
 * limit, and the sizes in granules.h, go by whole granules.
 *
 * Any thread may call these. */
#ifndef TINGE_MEMORY_GRANULE_HOLES_H
#define TINGE_MEMORY_GRANULE_HOLES_H

#include "memory/address.h"

/* Holes are removed as they are used again, and before their granule is given back. Both take the
 * page allocator's lock. */
void tinge_granules_add_holes(size_t bytes);
void tinge_granules_remove_holes(size_t bytes);

size_t tinge_granules_hole_bytes(void);

/* Gives back a used granule that was mostly holes, and uncommits it. In the cache it would count in
 * full, so the committed heap would grow as its last objects died. */
void tinge_granules_give_hollow(tinge_addr start);

#endif
