/* reserve.h: choosing the heap's place in the address space, and mapping its views. */
#ifndef TINGE_MEMORY_RESERVE_H
#define TINGE_MEMORY_RESERVE_H

#include "memory/address.h"

typedef enum tinge_backing {
    TINGE_BACKING_VIEWS,    /* one shared object, mapped once for each color and once with none */
    TINGE_BACKING_PRIVATE,  /* private anonymous memory */
    TINGE_BACKING_COLORLESS /* the same, for pointers that have no colors */
} tinge_backing;

/* Reserves room for tinge_config.max_heap_bytes, with slack so that large pages find contiguous
 * granules, and fills in tinge_layout. A default limit is lowered, with the soft one, to what fits.
 * On failure it warns with the cause, leaves nothing mapped and returns false. It never calls
 * malloc, and never maps over anything. The heap is inaccessible until the page allocator hands
 * it out. */
bool tinge_reserve_heap(tinge_backing backing, bool generational);

/* Undoes that, if it was done, as the heap ends. The heap's tables are forgotten,
 * and left for the caller to unmap. */
void tinge_release_heap(void);

#endif
