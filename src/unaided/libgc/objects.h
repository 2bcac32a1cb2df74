/* objects.h: the exported calls on objects that other files build on. */
#ifndef TINGE_UNAIDED_LIBGC_OBJECTS_H
#define TINGE_UNAIDED_LIBGC_OBJECTS_H

#include "blocks/blocks.h"
#include "unaided/libgc/interface.h"

/* The flags of a block: it has a debugging header (debug.h); an overwrite of it has been reported;
 * it is dead, and its disclaim procedure has let it go. */
#define TINGE_GC_GUARDED TINGE_BLOCK_FIRST_FLAG
#define TINGE_GC_DAMAGED (TINGE_BLOCK_FIRST_FLAG << 1)
#define TINGE_GC_DISCLAIMED (TINGE_BLOCK_FIRST_FLAG << 2)

/* A size that no heap could hold stays one, and does not wrap. */
static inline size_t tinge_gc_add_bytes(size_t bytes, size_t more)
{
    return bytes > SIZE_MAX - more ? SIZE_MAX : bytes + more;
}

/* Finds the object around any address, at any time. */
bool tinge_gc_find(const void *address, tinge_block_id *block);

size_t tinge_gc_usable_bytes(tinge_block_id block);

/* Visits every span, with the lock held. Other threads may allocate and free meanwhile. */
void tinge_gc_each_span(tinge_span_fn *visit, void *context);

TINGE_GC_EXPORT void *GC_malloc(size_t bytes);
TINGE_GC_EXPORT void *GC_malloc_atomic(size_t bytes);
TINGE_GC_EXPORT void *GC_malloc_uncollectable(size_t bytes);
TINGE_GC_EXPORT void *GC_malloc_atomic_uncollectable(size_t bytes);
TINGE_GC_EXPORT char *GC_strdup(const char *text);
TINGE_GC_EXPORT char *GC_strndup(const char *text, size_t most);
TINGE_GC_EXPORT void *GC_realloc(void *start, size_t bytes);
TINGE_GC_EXPORT void GC_free(void *start);
TINGE_GC_EXPORT void *GC_base(void *address);
TINGE_GC_EXPORT int GC_is_heap_ptr(const void *address);

#endif
