/* stopped.h: holding the heap still for an inspection, and what every inspection shares. */
#ifndef TINGE_LINKED_API_INSPECT_STOPPED_H
#define TINGE_LINKED_API_INSPECT_STOPPED_H

#include "linked/objects/object.h"

#include <tingegc/inspect.h>

/* Runs `inspect` between cycles, with every thread stopped and caught up with the epoch. The caller
 * is blocked meanwhile, so a callback that uses its handle is refused. */
void tinge_inspect_stopped(tinge_thread *t, const char *call, void (*inspect)(void *job),
                           void *job);

static inline tinge_object_info tinge_info_of(tinge_addr object)
{
    tinge_shape shape = tinge_shape_of(object);

    return (tinge_object_info){ shape.type, tinge_addr_pointer(object), shape.length,
                                shape.prefix_bytes + tinge_shape_body_bytes(shape) };
}

/* Returns `items` with room for one more than `count`, or NULL with `items` left as it was. */
void *tinge_make_room(void *items, size_t count, size_t *capacity, size_t item_bytes);

/* A type's name comes from the program, so control characters in it are replaced. */
void tinge_print_type_name(const tinge_type *type, FILE *stream);

#endif
