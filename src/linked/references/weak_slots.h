/* weak_slots.h: the tinge_weak_refs of the program's own objects, in a cycle.
 *
 * A mark sets aside the address of each one whose target it has yet to reach (REF-STILL). A young
 * mark does so for those on dirty cards too, so an old table does not keep what dies young. Unlike
 * a reference's, such a slot may be given a new value at any time. That value was in a thread's
 * hands, and so is alive. */
#ifndef TINGE_LINKED_REFERENCES_WEAK_SLOTS_H
#define TINGE_LINKED_REFERENCES_WEAK_SLOTS_H

#include "linked/references/process.h"

/* As tinge_references_begin(). */
void tinge_weak_slots_begin(tinge_generation_id generation, bool all_strong);

/* True if the slot was set aside. Otherwise the mark must treat it as a strong one. */
bool tinge_weak_slot_discover(const tinge_weak_worker *worker, const tinge_ref *slot);

/* Scans the listed slots that lie in [low, high) of an object that has weak ones. */
void tinge_weak_slots_scan(const tinge_weak_worker *worker, tinge_addr object, tinge_shape shape,
                           uintptr_t low, uintptr_t high);

/* The size of the objects with weak elements that the latest mark has reached. Any thread may ask.
 */
size_t tinge_weak_arrays_bytes(tinge_generation_id generation);

/* For a step that is alone, after marking: makes ready what was set aside. False if nothing was. */
bool tinge_weak_slots_gather(tinge_generation_id generation);

/* For shared steps after that: clears the slots whose targets are still unmarked. */
tinge_outcome tinge_weak_slots_settle(const tinge_weak_worker *worker, tinge_step *step);

#endif
