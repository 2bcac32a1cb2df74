/* chaos.h: what TINGE_CHAOS does to make rare events common. Its seed picks some of the knobs. */
#ifndef TINGE_TESTING_CHAOS_H
#define TINGE_TESTING_CHAOS_H

#include "base/check.h"
#include "settings/settings.h"

typedef enum tinge_chaos_knob {
    TINGE_CHAOS_DELAYS,         /* at the points where threads race */
    TINGE_CHAOS_POISON,         /* memory that no longer holds objects is spoiled */
    TINGE_CHAOS_ENDLESS_CYCLES, /* on every worker, while the program allocates */
    TINGE_CHAOS_MOVE_ALL,       /* every page is worth evacuating */
    TINGE_CHAOS_GUARD_VIEWS,    /* those of bad colors fault */
    TINGE_CHAOS_EAGER_REMAP,    /* some old cycles are followed by a remap pass */
    TINGE_CHAOS_BORN_OLD,       /* from some young marks to the next, so is nearly every object */
    TINGE_CHAOS_OVERLAP_CARDS,
    TINGE_CHAOS_WIDE_TABLES,
    TINGE_CHAOS_EAGER_HELP, /* threads take steps however far ahead the workers are */
    TINGE_CHAOS_LEAST_STEPS /* each step does as little as it can */
} tinge_chaos_knob;

static inline bool tinge_chaos(tinge_chaos_knob knob)
{
    uint64_t seed = tinge_config.chaos_seed;

    if (TINGE_LIKELY(!seed))
        return false;
    return knob == TINGE_CHAOS_OVERLAP_CARDS ? seed % 2 == 1
           : knob == TINGE_CHAOS_BORN_OLD    ? seed % 3 == 0
           : knob == TINGE_CHAOS_MOVE_ALL    ? seed % 7 < 5
           : knob == TINGE_CHAOS_WIDE_TABLES ? seed % 3 == 1
           : knob == TINGE_CHAOS_EAGER_HELP  ? seed % 4 >= 2 || !tinge_config.background
           : knob == TINGE_CHAOS_LEAST_STEPS ? seed % 5 < 2
                                             : true;
}

void tinge_chaos_delay(void);

/* Now and then sleeps, to widen the window that the caller is in. */
static inline void tinge_chaos_point(void)
{
    if (tinge_chaos(TINGE_CHAOS_DELAYS))
        tinge_chaos_delay();
}

#endif
