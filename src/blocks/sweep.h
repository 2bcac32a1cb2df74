/* sweep.h: freeing the unmarked blocks of the block heap, while the program runs.
 *
 * A sweep goes a granule at a time, and any number of threads may share it: the collector's, and
 * one that would otherwise have to grow the heap. It reads no block. Threads allocate from swept
 * and unswept spans alike (BLOCKS-BLACK).
 *
 * SWEEP-FIRST  A sweep is finished before any block is unmarked for the next cycle. */
#ifndef TINGE_BLOCKS_SWEEP_H
#define TINGE_BLOCKS_SWEEP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct tinge_sweep_totals {
    size_t reclaimed_bytes;
    size_t retired_bytes; /* the part of that whose use was TINGE_BLOCK_RETIRED */
    size_t kept_bytes;    /* in use in the spans swept, which includes blocks allocated during the
                             cycle */
} tinge_sweep_totals;

/* Starts a sweep of the unmarked blocks whose use is in `uses`; with none it only ends empty spans.
 * One thread at a time begins and finishes sweeps. */
void tinge_sweep_begin(unsigned uses);

/* Starts one of the blocks that have a flag, marked or not. It looks only at the spans whose first
 * slices have a byte set in `among`, and clears those. */
void tinge_sweep_begin_flagged(unsigned flag, uint8_t *among);

/* Sweeps one granule. Returns false, cheaply, if none is left to start on. */
bool tinge_sweep_step(void);

/* Sweeps what is left and waits for those who help. The caller counts the totals in the statistics.
 */
tinge_sweep_totals tinge_sweep_finish(void);

bool tinge_sweep_is_under_way(void);

/* The part of a finished sweep's reclaimed bytes that was in one size class. */
size_t tinge_sweep_reclaimed_in(unsigned size_class);

/* In a forked child: a sweep that was under way starts over, without the parent's helpers. Returns
 * whether one was, and so has to be finished. */
bool tinge_sweep_after_fork(void);

#endif
