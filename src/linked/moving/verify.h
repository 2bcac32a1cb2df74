/* verify.h: the checks of TINGE_VERIFY. Each stops the program with a description of the first
 * fault that it finds. Those for a cycle do nothing without it, and the rest are not called. */
#ifndef TINGE_LINKED_MOVING_VERIFY_H
#define TINGE_LINKED_MOVING_VERIFY_H

#include "linked/objects/generation.h"
#include "linked/threads/mutator.h"

/* For a step that is alone, between phases: every root and slot leads to an object, and every
 * old-to-young slot is on a dirty card. It stops the world, which is not counted as a pause. */
void tinge_verify_before_cycle(void);
void tinge_verify_heap(void);

/* The same after a mark, and that the marked objects and the roots lead only to marked objects. */
void tinge_verify_marks(const tinge_generation *generation);

/* In a pause, before a flip, after which a stale local could not be named and a young object
 * that has been spoiled would stop the marker. */
void tinge_verify_locals(void);

/* For a running mutator: that what it gave to `call` is current. */
void tinge_verify_object(const void *object, const char *call);

/* Likewise for the barriers. */
void tinge_verify_load(tinge_context *context, const tinge_ref *slot, tinge_colored seen);
void tinge_verify_store(tinge_context *context, const tinge_ref *slot, uintptr_t value);

/* The whole load barrier, for a slot that may be weak. */
uintptr_t tinge_verified_weak_load(tinge_context *context, const tinge_ref *slot);

#endif
