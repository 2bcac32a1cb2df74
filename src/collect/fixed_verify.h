/* fixed_verify.h: checks of the fixed space, for TINGE_VERIFY. Each stops the process at a fault.
 *
 * The space must be held, and every thread stopped outside the calls that take its locks. */
#ifndef TINGE_COLLECT_FIXED_VERIFY_H
#define TINGE_COLLECT_FIXED_VERIFY_H

/* The spans, their table and their counts agree, and no available block is in use. */
void tinge_fixed_verify_spans(void);

/* At the end of a conservative marking: no marked block points to an unmarked one, and nothing has
 * been marked since the totals were taken, as by a second scan of the roots. */
void tinge_fixed_verify_marks(unsigned workers);

#endif
