/* space.h: the part of the moving heap that the interface calls directly, for speed. */
#ifndef TINGE_LINKED_MOVING_SPACE_H
#define TINGE_LINKED_MOVING_SPACE_H

#include "linked/threads/mutator.h"
#include "memory/address.h"

/* The load barrier past its filter: the local for a slot that held the pointer `seen`. */
uintptr_t tinge_moving_load_slow(tinge_context *context, const tinge_ref *slot, tinge_colored seen);

#endif
