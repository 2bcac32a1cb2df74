/* verify.h: checks of the block heap, for TINGE_VERIFY. Each stops the process at a fault.
 *
 * The space must be frozen, and every thread stopped outside the calls that take its locks. */
#ifndef TINGE_BLOCKS_VERIFY_H
#define TINGE_BLOCKS_VERIFY_H

/* The spans, their table and their counts agree, and no available block is in use. */
void tinge_blocks_verify_spans(void);

#endif
