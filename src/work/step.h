/* step.h: the unit in which all of a cycle's work is done.
 *
 * STEP-SHORT  A step stops soon after its deadline. It does some work even if that has passed,
 *             and docs/design.md lists the pieces that are too large to divide.
 * STEP-WHOLE  Nothing stays locked or claimed between steps, so any thread can take the next. */
#ifndef TINGE_WORK_STEP_H
#define TINGE_WORK_STEP_H

#include "base/clock.h"

#include <stdbool.h>
#include <stddef.h>

#define TINGE_STEP_NS (40 * TINGE_US)
#define TINGE_NO_DEADLINE UINT64_MAX

typedef enum tinge_outcome {
    TINGE_STEP_MORE,
    TINGE_STEP_DONE, /* this step saw no work left, though another's may still make some */
    TINGE_STEP_WAIT  /* for something that will be announced: see tinge_crew_announce() */
} tinge_outcome;

typedef enum tinge_taker {
    TINGE_BY_WORKER, /* a thread of the collector's */
    TINGE_BY_DEBTOR, /* one of the program's, which owes the work and would rather be getting on */
    TINGE_BY_WAITER, /* one of the program's, which can do nothing else until the work is done */
    TINGE_BY_OFFER   /* one of the program's, in time that it has offered */
} tinge_taker;

typedef struct tinge_step {
    tinge_taker taker;
    uint64_t until_ns;
    bool may_linger;  /* nobody would feel a system call that takes a millisecond */
    bool has_worked;  /* set by the work, unless it found nothing at all to do */
    unsigned context; /* the worker context that it has on lease, below tinge_config.workers */
    size_t untimed;   /* work since the clock was read */
} tinge_step;

/* For work that is done in one go, as with the program stopped. */
#define TINGE_ENDLESS_STEP ((tinge_step){ .until_ns = TINGE_NO_DEADLINE, .may_linger = true })

static inline tinge_step tinge_step_from_now(tinge_taker taker)
{
    return (tinge_step){ .taker = taker, .until_ns = tinge_now_ns() + TINGE_STEP_NS };
}

static inline bool tinge_step_is_over(const tinge_step *step)
{
    return tinge_now_ns() >= step->until_ns;
}

/* The same after an item that has cost a cache miss and a pass over `bytes`. The clock is too dear
 * to read for each. */
static inline bool tinge_step_is_over_after(tinge_step *step, size_t bytes)
{
    step->untimed += 1 + bytes / 256;
    if (step->untimed < 32)
        return false;
    step->untimed = 0;
    return tinge_step_is_over(step);
}

static inline bool tinge_step_is_over_after_item(tinge_step *step)
{
    return tinge_step_is_over_after(step, 0);
}

#endif
