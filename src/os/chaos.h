/* chaos.h: seeded delays at the points where threads race, for TINGE_CHAOS. */
#ifndef TINGE_OS_CHAOS_H
#define TINGE_OS_CHAOS_H

#include "os/settings.h"
#include "telemetry/check.h"

void tinge_chaos_delay(void);

/* Now and then yields or sleeps, to widen the window that the caller is in. */
static inline void tinge_chaos_point(void)
{
    if (TINGE_UNLIKELY(tinge_config.chaos_seed))
        tinge_chaos_delay();
}

#endif
