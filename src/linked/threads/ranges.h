/* ranges.h: a context's list of root ranges. The caller must own the context (MUT-OWNED). */
#ifndef TINGE_LINKED_THREADS_RANGES_H
#define TINGE_LINKED_THREADS_RANGES_H

#include "linked/threads/mutator.h"

void tinge_ranges_init(tinge_context *context);

/* For the thread that is running on the context. False if the range is in the list already, or for
 * the second if it is not. */
bool tinge_ranges_add(tinge_context *context, tinge_range *range);
bool tinge_ranges_remove(tinge_context *context, tinge_range *range);

/* For a thread whose stack has been unwound: drops the ranges that lay there, without reading them,
 * and empties those whose words did. */
void tinge_ranges_forget_stack(tinge_context *own);

#endif
