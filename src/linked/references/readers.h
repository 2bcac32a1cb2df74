/* readers.h: the program's reads of weak slots, which race with the workers that settle them.
 *
 * From mark end until its slot is settled, a referent may be dead or have a stale address. No pause
 * is coming to wait for a thread that is looking at one, so the cycle waits with a handshake: a
 * read has no safepoint in it. */
#ifndef TINGE_LINKED_REFERENCES_READERS_H
#define TINGE_LINKED_REFERENCES_READERS_H

#include "linked/references/process.h"

/* For a running thread; none is a safepoint */

/* The slot's object, or NULL if the mark has found its target dead. */
void *tinge_weak_get(tinge_context *context, const tinge_ref *slot);

/* Whether tinge_weak_get() would give `object`, without keeping anything alive. */
bool tinge_weak_gives(tinge_context *context, const tinge_ref *slot, const void *object);

/* Whether the slot holds `object`, even if the mark did not reach it: a finalizer still may. */
bool tinge_weak_refers_to(tinge_context *context, const tinge_ref *slot, const void *object);

/* For a tinge_weak_ref, which keeps its tags when it is cleared. */
uintptr_t tinge_weak_get_value(tinge_context *context, const tinge_ref *slot);
bool tinge_weak_is_cleared(const tinge_ref *slot);

/* Whether the strong mark missed a lasting ephemeron's key, and finalizers are being marked for. It
 * is to be asked before the key is looked at. */
bool tinge_ephemeron_is_withheld(const tinge_ephemeron *ephemeron);
void tinge_ephemeron_make_lasting(tinge_ephemeron *ephemeron);

/* For the cycle */

/* Before the handshake of REF-STRONG. False if the ephemeron is not a lasting one. */
bool tinge_ephemeron_withhold(tinge_ephemeron *ephemeron);

/* True from before the generation's mark starts until all of its weak slots are settled. */
void tinge_readers_set_unsettled(tinge_generation_id generation, bool unsettled);
bool tinge_readers_are_settled(tinge_generation_id generation);

#endif
