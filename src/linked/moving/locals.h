/* locals.h: healing a context's locals after a flip. Each thread does its own before it runs on,
 * and the cycle does those of blocked threads and parked fibers. */
#ifndef TINGE_LINKED_MOVING_LOCALS_H
#define TINGE_LINKED_MOVING_LOCALS_H

#include "linked/threads/mutator.h"

/* Each mode's hook (mutator.h). */
void tinge_colored_heal_locals(tinge_context *context, tinge_mutator *mutator);
void tinge_plain_heal_locals(tinge_context *context, tinge_mutator *mutator);

#endif
