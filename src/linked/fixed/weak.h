/* weak.h: where a cycle of the fixed mode meets references and ephemerons. */
#ifndef TINGE_LINKED_FIXED_WEAK_H
#define TINGE_LINKED_FIXED_WEAK_H

#include "linked/references/process.h"

extern const tinge_weak_space tinge_fixed_weak_space;

/* For the context's owner: sends the inline weak load to its slow path while a cycle needs that. */
void tinge_fixed_weak_refresh(tinge_context *context);

#endif
