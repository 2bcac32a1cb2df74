/* debug.h: the objects of a program that was compiled for debugging.
 *
 * Each has a header, which says where it was allocated, and a guard on either side. */
#ifndef TINGE_UNAIDED_LIBGC_DEBUG_H
#define TINGE_UNAIDED_LIBGC_DEBUG_H

#include "base/output.h"
#include "blocks/block.h"
#include "unaided/libgc/interface.h"

/* Returns the address after the header. */
void *tinge_gc_debug_allocate(size_t bytes, tinge_block_kind kind, const char *file, int line);

/* Whether `address` is what that returned for the block. */
bool tinge_gc_is_debug_object(const void *address, tinge_block_id block);

/* With the lock: adds the type of any object, and where a debugging one was allocated. */
void tinge_gc_debug_describe(tinge_block_id block, tinge_text *text);

/* For a block that has TINGE_GC_GUARDED and is about to be freed: checks it, and takes that off. */
void tinge_gc_debug_unguard(tinge_block_id block);

/* For the closing pause's host, before the sweep: checks every object. */
void tinge_gc_debug_check_all(void);

TINGE_GC_EXPORT void *GC_debug_realloc_replacement(void *object, size_t bytes);

#endif
