/* quarantine.h: under TINGE_TORTURE, dead blocks fault or hold poison, and are not used again soon.
 * They are unused, but no arena has them. Without tinge_quarantine_init() these do nothing. */
#ifndef TINGE_BLOCKS_QUARANTINE_H
#define TINGE_BLOCKS_QUARANTINE_H

#include "blocks/block.h"

bool tinge_quarantine_init(void);

/* For a sweep, with arguments as for tinge_arena_put(). Returns those that it has no room for. */
uint64_t tinge_quarantine_admit(tinge_span *span, size_t word, uint64_t dead);

/* Between sweeps: gives the arenas the oldest blocks that are over its bounds, or all. */
void tinge_quarantine_release(bool all);

#endif
