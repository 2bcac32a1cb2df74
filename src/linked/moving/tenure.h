/* tenure.h: how many young cycles an object must survive before it is promoted. Pure arithmetic.
 *
 * Keeping an object young costs another mark and copy, and pays only if it then dies. So the
 * threshold is the first age at which waiting longer was seen to kill few. */
#ifndef TINGE_LINKED_MOVING_TENURE_H
#define TINGE_LINKED_MOVING_TENURE_H

#include "linked/moving/forward.h"

/* What one young mark found, by the age of the pages. */
typedef struct tinge_census {
    size_t examined_bytes[TINGE_OLDEST_YOUNG_AGE + 1];
    size_t live_bytes[TINGE_OLDEST_YOUNG_AGE + 1];
} tinge_census;

/* Zero is the state at the start. */
typedef struct tinge_tenure {
    bool persists[TINGE_OLDEST_YOUNG_AGE + 1]; /* most of that age survived, when last seen */
    unsigned cycles;
} tinge_tenure;

/* The threshold for this cycle: survivors of this age or more are promoted. `heap_bytes` is the
 * size that the heap is kept to. With `holds`, they stay young for as long as they can. */
unsigned tinge_tenure_threshold(tinge_tenure *tenure, const tinge_census *census, size_t heap_bytes,
                                bool holds);

#endif
