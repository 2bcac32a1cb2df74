/* slices.h: runs of 32 KiB slices, cut from the page allocator's granules.
 *
 * A granule goes back to the page allocator as soon as all of its slices are free. A run comes
 * from the calling thread's node while the heap has room there. Any thread may call these. */
#ifndef TINGE_BLOCKS_SLICES_H
#define TINGE_BLOCKS_SLICES_H

#include "memory/address.h"

#define TINGE_SLICE_SHIFT 15
#define TINGE_SLICE_BYTES ((size_t)1 << TINGE_SLICE_SHIFT)
#define TINGE_GRANULE_SLICES (TINGE_GRANULE_BYTES / TINGE_SLICE_BYTES)

/* A run that is taken with no more than this lies within one granule. */
#define TINGE_UNDIVIDED_RUN_BYTES (8 * TINGE_SLICE_BYTES)

typedef struct tinge_run {
    uintptr_t start;
    size_t bytes; /* whole slices */
    bool zeroed;  /* known to read as zero */
} tinge_run;

bool tinge_slices_init(void);

/* `bytes` is whole slices, and `alignment` a power of two. False if the page allocator refuses. */
bool tinge_slices_take(size_t bytes, size_t alignment, tinge_run *run);

/* Takes the `bytes` that begin at `end`, the end of a taken run, if they are free. */
bool tinge_slices_extend(uintptr_t end, size_t bytes, tinge_run *added);

/* Returns any whole slices of what was taken. */
void tinge_slices_give(tinge_run run);

/* The same for slices within one granule that have holes. The rest of their memory goes too. */
void tinge_slices_give_hollow(tinge_run run);

typedef enum tinge_trim_scope {
    TINGE_TRIM_ALL,
    TINGE_TRIM_UNWANTED /* what was free at the last trim, and has not been taken from since */
} tinge_trim_scope;

/* Gives the memory of free slices in a partly used granule back to the system. */
void tinge_slices_trim(size_t index, tinge_trim_scope scope);

/* Gives back whole kernel pages of taken slices within one granule, for what may be a long time. */
void tinge_slices_punch(uintptr_t start, size_t bytes);

/* Zeroes any range of the heap, giving its whole kernel pages back to the system. */
void tinge_slices_discard(uintptr_t start, size_t bytes);

/* Around fork. */
void tinge_slices_lock(void);
void tinge_slices_unlock(void);

#endif
