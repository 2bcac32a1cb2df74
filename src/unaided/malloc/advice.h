/* advice.h: what the program tells the kernel about a block's pages ends with the block.
 *
 * The C library gives a large block a mapping of its own, so programs free one that they have
 * protected, locked or advised on. Here the same pages go to the next block. */
#ifndef TINGE_UNAIDED_MALLOC_ADVICE_H
#define TINGE_UNAIDED_MALLOC_ADVICE_H

#include "blocks/blocks.h"

#define TINGE_BLOCK_ADVISED (TINGE_BLOCK_FIRST_FLAG << 1)

/* Beside madvise's own kinds. */
enum { TINGE_ADVICE_PROTECT = -1, TINGE_ADVICE_LOCK = -2 };

/* Call before the kernel is told, with any range. It takes no lock. */
void tinge_advice_note(tinge_address_range range, int advice);

/* For a block with that flag, which its owner is done with. */
void tinge_advice_undo(tinge_block_id block);

/* The same for each unmarked one, between marking and the sweep that takes it. */
void tinge_advice_undo_unmarked(void);

/* In a forked child: maps fresh pages where MADV_DONTFORK has left holes in the heap. */
void tinge_advice_after_fork(void);

#endif
