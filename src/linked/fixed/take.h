/* take.h: getting blocks out of the arenas for a thread, through the sweep and stalls if need be.
 *
 * TAKE-RESERVE  A span with one survivor serves only its own size class, and nothing moves. So a
 *               busy class could come to own the whole heap while using half of it. The last of the
 *               heap is kept for classes that cycles do not find room for. */
#ifndef TINGE_LINKED_FIXED_TAKE_H
#define TINGE_LINKED_FIXED_TAKE_H

#include "linked/fixed/agent.h"

typedef struct tinge_block_order {
    unsigned size_class;
    size_t block_bytes;
    size_t count; /* 1 in the large class */
} tinge_block_order;

/* For a running thread; a safepoint. Leaves from one to `count` blocks in its agent's `taken`,
 * or fails. `*zeroed` says whether they are known to read as zero. */
bool tinge_take_blocks(tinge_mutator *mutator, tinge_block_order order, bool *zeroed);

/* For the cycle, after a sweep: decides which classes may use the reserve (TAKE-RESERVE). */
void tinge_take_review_reserve(void);

/* In a forked child, which has none of the threads that were waiting for memory. */
void tinge_take_after_fork(void);

/* Whether a thread is waiting for memory. */
bool tinge_take_is_starving(void);

#endif
