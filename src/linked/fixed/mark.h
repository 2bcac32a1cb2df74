/* mark.h: the fixed mode's mark, from the pause that starts it to the one that ends it. */
#ifndef TINGE_LINKED_FIXED_MARK_H
#define TINGE_LINKED_FIXED_MARK_H

#include "linked/cycle/marking.h"

/* From the mark-start pause until the roots are published. */
extern const tinge_stage tinge_fixed_root_stages[];

extern const tinge_marking tinge_fixed_marking;

/* The hook that catches a context up. Only a mark start advances the epoch. */
void tinge_fixed_mark_locals(tinge_context *context, tinge_mutator *mutator);

#endif
