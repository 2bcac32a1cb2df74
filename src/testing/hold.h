/* hold.h: stopping a cycle at a named point, so that a test can act there without sleeping. */
#ifndef TINGE_TESTING_HOLD_H
#define TINGE_TESTING_HOLD_H

#include "base/futex.h"
#include "base/owner.h"

#include <tingegc.h>

/* In the order that a cycle passes them. The program runs at each. */
typedef enum tinge_hold_point {
    TINGE_HOLD_NOWHERE,
    TINGE_HOLD_MARK_STARTED, /* the workers have traced nothing of the generation yet */
    TINGE_HOLD_MARK_DRAINED, /* they have run out of work, and the mark-end pause is next */
    TINGE_HOLD_MARK_ENDED,   /* references are not yet processed */
    TINGE_HOLD_PAGES_CHOSEN,
    TINGE_HOLD_RELOCATE_STARTED, /* the workers have copied nothing yet */
    TINGE_HOLD_RELOCATED,
    /* The fixed mode has these two in place of the last three. */
    TINGE_HOLD_SWEEP_STARTED, /* the workers have swept nothing yet */
    TINGE_HOLD_SWEPT
} tinge_hold_point;

/* Sequentially consistent. One thread of a test sets each generation's `wanted`. */
typedef struct tinge_holds {
    _Atomic tinge_hold_point wanted[2];
    _Atomic tinge_hold_point reached[2];
    _Atomic bool only_when_asked; /* no cycle begins but for a demand or a stall */
    tinge_event changed;          /* a point has been reached */
} tinge_holds;

extern tinge_holds tinge_hold_;
#define tinge_hold TINGE_IN_HEAP(tinge_hold_)

/* For the cycle: whether it is to wait at `point`. Young cycles go on while the old one waits at
 * either of its first two. */
bool tinge_hold_stops(tinge_generation_id generation, tinge_hold_point point);

#endif
