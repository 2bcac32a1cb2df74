/* finals.h: the registry that keeps each final reference alive until it is cleared or enqueued.
 *
 * It is a doubly linked list in the heap with one root, newest first. A young mark follows it only
 * as far as the first old reference, however many lie beyond. */
#ifndef TINGE_LINKED_REFERENCES_FINALS_H
#define TINGE_LINKED_REFERENCES_FINALS_H

#include "linked/references/reference.h"

/* Call before adding one. False if out of memory. */
bool tinge_finals_prepare(void);

void tinge_finals_add(tinge_context *context, tinge_final *final);

/* It does nothing for one that has been removed before. */
void tinge_finals_remove(tinge_accessor who, tinge_final *final);

/* The newest that was added before `after`, or with NULL the newest of all. */
tinge_final *tinge_finals_next(tinge_context *context, tinge_final *after);

/* Any thread: how many have ever been added, and are registered now. */
void tinge_finals_count(uint64_t *added, uint64_t *registered);

#endif
