/* pacer.h: making a thread that allocates ahead of the collector do a share of its work.
 *
 * Each byte allocated has a price (director.h), which the thread owes. What others have done ahead
 * of need pays for it first, so that with a spare processor the program seldom does anything. */
#ifndef TINGE_LINKED_CONTROL_PACER_H
#define TINGE_LINKED_CONTROL_PACER_H

#include "linked/control/director.h"
#include "linked/threads/mutator.h"

/* For one thread at a time. A cycle that is `expected` to be worked on starts with all the credit
 * that it can have. */
void tinge_pacer_set(tinge_price price);
void tinge_pacer_open(bool expected);

/* That much work was done by a thread that did not owe it. */
void tinge_pacer_credit(uint64_t work_ns);

/* For a running thread that allocates `bytes`. A safepoint, unless its latch is disabled. */
void tinge_pacer_charge(tinge_mutator *mutator, size_t bytes);

#endif
