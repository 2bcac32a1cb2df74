#include "os/placement.h"

#include "arch.h"
#include "os/clock.h"
#include "os/sys.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#define RECENT_NS (2 * TINGE_MS)

/* Relaxed: these are hints. */
static struct {
    _Alignas(TINGE_CACHE_LINE_BYTES) _Atomic uint64_t at_ns;
} last_used[CPU_SETSIZE];

static bool is_known(int cpu)
{
    return cpu >= 0 && cpu < CPU_SETSIZE;
}

static bool in_use(int cpu, uint64_t now_ns)
{
    return atomic_load_explicit(&last_used[cpu].at_ns, memory_order_relaxed) + RECENT_NS > now_ns;
}

void tinge_placement_note(void)
{
    int cpu = sched_getcpu();

    if (is_known(cpu))
        atomic_store_explicit(&last_used[cpu].at_ns, tinge_now_ns(), memory_order_relaxed);
}

void tinge_placement_step_aside(void)
{
    int here = sched_getcpu();
    uint64_t now_ns = tinge_now_ns();
    cpu_set_t allowed = { 0 };

    if (!is_known(here) || !in_use(here, now_ns) ||
        TINGE_SYS(SYS_sched_getaffinity, 0, sizeof allowed, &allowed) < 0)
        return;

    cpu_set_t spare = allowed;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET((size_t)cpu, &spare) && in_use(cpu, now_ns))
            CPU_CLR((size_t)cpu, &spare);
    if (CPU_COUNT(&spare) && TINGE_SYS(SYS_sched_setaffinity, 0, sizeof spare, &spare) == 0)
        TINGE_SYS(SYS_sched_setaffinity, 0, sizeof allowed, &allowed);
}
