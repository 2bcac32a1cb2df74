/* mark.h: the fixed mode's mark, from the pause that starts it to the one that ends it. */
#ifndef TINGE_COLLECT_FIXED_MARK_H
#define TINGE_COLLECT_FIXED_MARK_H

#include "threads/mutator.h"

/* For the driver, in this order. */
void tinge_fixed_pause_to_begin_marking(void);
void tinge_fixed_mark_roots(void);
void tinge_fixed_mark_heap(void);

/* The hook that catches a context up. Only a mark start advances the epoch. */
void tinge_fixed_mark_locals(tinge_context *context, tinge_mutator *mutator);

#endif
