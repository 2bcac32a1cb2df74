/* allocate.h: filling a thread's free lists, and making large objects. */
#ifndef TINGE_LINKED_FIXED_ALLOCATE_H
#define TINGE_LINKED_FIXED_ALLOCATE_H

#include "linked/fixed/agent.h"
#include "linked/objects/object.h"

void *tinge_fixed_allocate(tinge_context *context, tinge_shape shape);

/* A thread starts and stops allocating. Both need the registry's lock. */
void tinge_free_lists_open(tinge_fixed_agent *agent, tinge_thread *t);
void tinge_free_lists_close(tinge_fixed_agent *agent);

/* At a mark start (FIX-SPARE). */
void tinge_free_lists_abandon(tinge_fixed_agent *agent);

#endif
