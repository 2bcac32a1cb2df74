/* records.h: memory for spans' descriptors, which vary in size with their block count.
 *
 * Records lie outside the heap, on cache lines of their own. Their memory is never unmapped, so
 * reading one that has just been freed cannot fault. Callers hold an arena's lock, which is what
 * keeps fork from finding this module's lock taken. */
#ifndef TINGE_BLOCKS_RECORDS_H
#define TINGE_BLOCKS_RECORDS_H

#include <stddef.h>

#define TINGE_MAX_RECORD_BYTES ((size_t)13 << 10)

/* Zeroed, or NULL. */
void *tinge_record_take(size_t bytes);
void tinge_record_give(void *record);

#endif
