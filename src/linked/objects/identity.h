/* identity.h: the numbers by which snapshots know objects.
 *
 * They lie in a table beside the heap, with a cell for each place where an object can begin.
 *
 * ID-FLAG  A cell counts only while the object there has TINGE_HEADER_NUMBERED. A new object lacks
 *          that, so it never inherits the number of one that has died or moved away.
 *
 * Only a thread that has stopped the world between cycles replaces the table. A copy's cell is
 * written like its payload, and published with it. */
#ifndef TINGE_LINKED_OBJECTS_IDENTITY_H
#define TINGE_LINKED_OBJECTS_IDENTITY_H

#include "memory/address.h"
#include "os/memory.h"

/* An empty table, which the caller frees with tinge_meta_unmap() unless it is adopted. */
bool tinge_cells_reserve(tinge_growing_table *cells);

/* False if out of memory. */
bool tinge_cells_set(tinge_growing_table *cells, tinge_addr object, uint32_t number);
uint32_t tinge_cells_get(const tinge_growing_table *cells, tinge_addr object);

/* For an object that has the flag. It is 0 if the latest snapshot did not reach the object. */
uint32_t tinge_identity_of(tinge_addr object);

/* Makes `cells` the heap's table, and frees the one before. */
void tinge_identities_adopt(const tinge_growing_table *cells);

/* For a copy of an object that has the flag. If false, the copy must not have it. It is rare, but
 * if it were declared cold, gcc 12 would take the caller's whole copying loop for cold too. */
bool tinge_identity_copy(tinge_addr to, tinge_addr from);

#endif
