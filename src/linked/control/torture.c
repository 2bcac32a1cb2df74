#include "linked/control/torture.h"

#include "base/owner.h"
#include "linked/control/help.h"
#include "linked/control/trap.h"
#include "linked/cycle/mistakes.h"
#include "linked/threads/safepoint.h"
#include "memory/granules.h"
#include "testing/untested.h"

#include <errno.h>

/* With a large N, this much growth past twice the last size brings a cycle too. */
#define MOST_GROWTH_BYTES (64 * TINGE_MIB)

TINGE_OF_HEAP static _Atomic size_t kept_bytes_; /* relaxed: a late reading costs a cycle */
#define kept_bytes TINGE_IN_HEAP(kept_bytes_)

void tinge_torture_start(void)
{
    tinge_untested_note_start();
    if (!tinge_config.torture)
        return;
    tinge_checks.are_for_torture = !tinge_config.verify;
    tinge_config.verify = true;
    tinge_config.background = false;
    tinge_hold.only_when_asked = true;
}

static bool is_due(tinge_mutator *mutator)
{
    return ++mutator->safepoints % tinge_config.torture == 0 ||
           tinge_granules_used_bytes() >
               2 * atomic_load_explicit(&kept_bytes, memory_order_relaxed) + MOST_GROWTH_BYTES;
}

void tinge_torture_count(tinge_mutator *mutator)
{
    if (tinge_latch_is_disabled(tinge_mutator_context(mutator)))
        return;
    tinge_latch_rearm(mutator); /* an entry only enables it */
    if (!is_due(mutator))
        return;

    int saved_errno = errno;
    tinge_block(mutator);
    tinge_trap_set();
    tinge_help_collect(TINGE_CYCLE_OLD, "torture");
    atomic_store_explicit(&kept_bytes, tinge_granules_used_bytes(), memory_order_relaxed);
    tinge_unblock(mutator);
    errno = saved_errno;
}
