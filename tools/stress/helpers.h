/* helpers.h: for --helpers, threads that lend the collector their time and ask it for cycles. */
#ifndef TINGE_STRESS_HELPERS_H
#define TINGE_STRESS_HELPERS_H

#include "crew.h"

/* Starts two threads that change no object. One offers time, and the other, which is not attached,
 * asks for cycles. Both are called from a thread that is not attached. */
void helpers_start(void);
void helpers_stop(void);

/* Offers a short time of random length. Returns whether work is left. A safepoint. */
bool helpers_offer(actor *self);

#endif
