#include "linked/control/descriptors.h"

#include "base/clock.h"
#include "base/owner.h"
#include "base/sys.h"
#include "linked/control/help.h"
#include "linked/threads/safepoint.h"
#include "telemetry/counters.h"
#include "testing/hold.h"

#include <fcntl.h>
#include <sys/resource.h>

/* In eighths of the limit. */
#define COLLECTS_FROM 4
#define WAITS_FROM 6

/* At the last look. Only a rise counts, since the files may all be alive. Relaxed: a hint. */
TINGE_OF_HEAP static _Atomic unsigned eighths_open_;
#define eighths_open TINGE_IN_HEAP(eighths_open_)

/* The kernel gives out the lowest free number, so one descriptor speaks for those below it. */
static unsigned count_eighths_open(void)
{
    struct rlimit files = { 0 };
    unsigned eighths = COLLECTS_FROM;

    TINGE_SYS(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &files);
    while (eighths < 8 && TINGE_SYS(SYS_fcntl, files.rlim_cur / 8 * eighths, F_GETFD) >= 0)
        eighths++;
    return eighths - 1;
}

void tinge_descriptors_watch(tinge_mutator *mutator, bool may_wait)
{
    unsigned eighths = count_eighths_open();

    if (eighths <= atomic_exchange_explicit(&eighths_open, eighths, memory_order_relaxed) ||
        eighths < COLLECTS_FROM || tinge_hold.only_when_asked)
        return;

    tinge_cycle_kind kind = eighths > WAITS_FROM ? TINGE_CYCLE_FULL : TINGE_CYCLE_YOUNG;
    if (eighths < WAITS_FROM || !may_wait) {
        tinge_driver_demand(kind, "finalizers");
        return;
    }

    uint64_t start_ns = tinge_now_ns();
    tinge_block(mutator);
    tinge_help_collect(kind, "finalizers");
    tinge_count_delay(TINGE_DELAY_STALL, start_ns, tinge_now_ns());
    tinge_unblock(mutator);
}
