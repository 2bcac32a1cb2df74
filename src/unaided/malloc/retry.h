/* retry.h: making a call again when nothing but the collector's signal cut it short. */
#ifndef TINGE_UNAIDED_MALLOC_RETRY_H
#define TINGE_UNAIDED_MALLOC_RETRY_H

#include "unaided/malloc/wrapper.h"
#include "unaided/suspend.h"

#include <errno.h>

/* Call before the first try. Returns errno, which a later try must start from again. */
static inline int tinge_retry_begin(void)
{
    tinge_suspend_self.interrupter = TINGE_INTERRUPTED_BY_NOBODY;
    return errno;
}

/* Whether the collector alone has interrupted a call since this was last asked. */
static inline bool tinge_was_stopped(void)
{
    bool stopped = tinge_suspend_self.interrupter == TINGE_INTERRUPTED_BY_COLLECTOR;

    tinge_suspend_self.interrupter = TINGE_INTERRUPTED_BY_NOBODY;
    return stopped;
}

static inline bool tinge_should_retry(long result, int first_errno)
{
    if (TINGE_LIKELY(result != -1) || errno != EINTR || !tinge_was_stopped())
        return false;
    errno = first_errno;
    return true;
}

/* The result of the first `call` that the collector does not cut short. `between` runs before each
 * further try. */
#define TINGE_RETRY(call, between)                                                                 \
    __extension__({                                                                                \
        int first_errno = tinge_retry_begin();                                                     \
        __typeof__(call) outcome;                                                                  \
        while (outcome = (call), tinge_should_retry(outcome, first_errno))                         \
            (void)(between);                                                                       \
        outcome;                                                                                   \
    })

#endif
