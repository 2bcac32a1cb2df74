/* untested.c: the atomics are relaxed, since only an exit that races could read them late. */
#include "testing/untested.h"

#include "base/log.h"
#include "base/sys.h"
#include "settings/settings.h"

#include <stdatomic.h>

static _Atomic pid_t tester; /* a forked child leaves the word to its parent */
static const char *_Atomic setting;
static _Atomic bool has_cycled;

void tinge_untested_note_start(void)
{
    const char *name = tinge_config.torture      ? "TINGE_TORTURE"
                       : tinge_config.verify     ? "TINGE_VERIFY"
                       : tinge_config.chaos_seed ? "TINGE_CHAOS"
                                                 : NULL;

    if (!name)
        return;
    atomic_store_explicit(&setting, name, memory_order_relaxed);
    atomic_store_explicit(&tester, tinge_process_id(), memory_order_relaxed);
}

void tinge_untested_note_cycle(void)
{
    if (tinge_config.verify || tinge_config.chaos_seed)
        atomic_store_explicit(&has_cycled, true, memory_order_relaxed);
}

__attribute__((destructor(101))) static void warn_at_exit(void)
{
    const char *name = atomic_load_explicit(&setting, memory_order_relaxed);

    if (name && !atomic_load_explicit(&has_cycled, memory_order_relaxed) &&
        atomic_load_explicit(&tester, memory_order_relaxed) == tinge_process_id())
        tinge_warn("%s was on, but no cycle ran, so frames and roots were not tested: "
                   "TINGE_TORTURE=1 runs one at every safepoint",
                   name);
}
