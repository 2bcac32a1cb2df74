/* hold.h: stopping a cycle at a named point, so that a test can act there without sleeping. */
#ifndef TINGE_COLLECT_HOLD_H
#define TINGE_COLLECT_HOLD_H

#include <tingegc/stats.h>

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

/* Lets the generation's cycle run to `point`, starting one if none is held, and returns once it is
 * there. Young cycles can be run or held while the old one is held at either of its first two. */
void tinge_hold_run_to(tinge_thread *t, tinge_generation_id generation, tinge_hold_point point);

/* Has the generation's next cycle held at `point`, whoever asks for it. tinge_hold_run_to() then
 * waits for that one. */
void tinge_hold_next_at(tinge_generation_id generation, tinge_hold_point point);

/* Lets the held cycle go, and waits for its end. */
void tinge_hold_finish(tinge_thread *t, tinge_generation_id generation);

/* For the cycle. */
void tinge_hold_at(tinge_generation_id generation, tinge_hold_point point);

#endif
