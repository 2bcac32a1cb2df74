/* residence.h: keeping RSS near the heap's size, though it counts a page once for each view that
 * maps it. Only the neutral view and the good one of the page's generation are left to do so. */
#ifndef TINGE_LINKED_MOVING_RESIDENCE_H
#define TINGE_LINKED_MOVING_RESIDENCE_H

#include "linked/cycle/cycle.h"
#include "memory/granules.h"
#include "memory/views.h"

/* Drops those views, in steps that keep their place in the cursor's `next`. A flip does it on both
 * sides of its pause, with the colors that go bad. The first does nearly all the work, before the
 * program can begin to fill the next view. */
tinge_outcome tinge_residence_drop(tinge_view_set views, tinge_cursor *cursor, tinge_step *step);

/* The views to drop before a flip that makes `outgoing` bad. */
tinge_view_set tinge_residence_before_flip(uintptr_t outgoing, const tinge_step *step);

/* For a thread that has taken granules to allocate on. */
void tinge_residence_prefault(const tinge_extent *extent, const tinge_generation *generation);

#endif
