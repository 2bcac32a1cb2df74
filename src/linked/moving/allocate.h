/* allocate.h: the slow path of allocation in the moving heap. */
#ifndef TINGE_LINKED_MOVING_ALLOCATE_H
#define TINGE_LINKED_MOVING_ALLOCATE_H

#include "linked/moving/page.h"
#include "linked/threads/mutator.h"

void *tinge_moving_allocate(tinge_context *context, tinge_shape shape);

/* In the mark-start pause: later objects go on new pages (PAGE-NEW). */
void tinge_allocation_pages_retire(void);

/* The local for an object at its current address: with views, a good pointer. */
static inline void *tinge_moving_local_of(tinge_addr object)
{
    return (void *)tinge_addr_color(object,
                                    tinge_layout.has_views ? tinge_generation_at(object)->good : 0)
        .bits;
}

#endif
