/* heap_passes.h: the jobs of a conservative marking that visit every span, by the rule of its kind.
 */
#ifndef TINGE_UNAIDED_HEAP_PASSES_H
#define TINGE_UNAIDED_HEAP_PASSES_H

#include <stdbool.h>

/* Unmarks the condemned blocks, as tinge_blocks_unmark() does, and marks the others. */
void tinge_conservative_condemn(void);

/* Scans the blocks that are roots; or with `every_kind`, all marked blocks, to verify a marking. */
void tinge_conservative_scan_blocks(bool every_kind);

/* For TINGE_VERIFY, at the end of a marking: stops the process if a marked block points to an
 * unmarked one, or anything has been marked since the totals were taken. */
void tinge_conservative_verify(void);

#endif
