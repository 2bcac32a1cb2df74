/* roots.h: static data and registered ranges. Memory from malloc or mmap is no root unless it is
 * registered, and programs keep their weak tables there.
 *
 * A small range is scanned in every pause. A big one is watched, and ROOTS-ARMED holds: a page is
 * armed only by a pass that goes on to scan all of it. */
#ifndef TINGE_UNAIDED_LIBGC_ROOTS_H
#define TINGE_UNAIDED_LIBGC_ROOTS_H

#include "unaided/collection.h"
#include "unaided/conservative.h"

/* For the host of a pause, with the loader's list held still: lists the ranges for the passes up to
 * the next pause. False if there is no memory to. */
bool tinge_gc_roots_survey(void);

/* Returns how many bytes it read. */
size_t tinge_gc_roots_scan(tinge_scanner *scanner, tinge_root_pass pass);

#endif
