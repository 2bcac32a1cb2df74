/* verify.h: the checks of TINGE_VERIFY. Each does nothing without it, and stops the program with a
 * description of the first fault that it finds. */
#ifndef TINGE_LINKED_MOVING_VERIFY_H
#define TINGE_LINKED_MOVING_VERIFY_H

#include "linked/objects/generation.h"

#include <tingegc/base.h>

/* For a step that is alone, between phases: every root and slot leads to an object, and every
 * old-to-young slot is on a dirty card. It stops the world, which is not counted as a pause. */
void tinge_verify_heap(void);

/* The same after a mark, and that the marked objects and the roots lead only to marked objects. */
void tinge_verify_marks(const tinge_generation *generation);

/* For a running mutator: that what it gave to `call` is current. */
void tinge_verify_object(const void *object, const char *call);
void tinge_verify_slot(const tinge_ref *slot, const char *call);

#endif
