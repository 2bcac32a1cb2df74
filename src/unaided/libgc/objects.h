/* objects.h: the exported calls on objects that other files build on. */
#ifndef TINGE_UNAIDED_LIBGC_OBJECTS_H
#define TINGE_UNAIDED_LIBGC_OBJECTS_H

#include "blocks/block.h"
#include "unaided/libgc/interface.h"

/* Finds the object around any address, at any time. */
bool tinge_gc_find(const void *address, tinge_block_id *block);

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
