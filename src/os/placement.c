#include "os/placement.h"

#include "arch.h"
#include "base/clock.h"
#include "base/sys.h"
#include "os/scheduling.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#define RECENT_NS (2 * TINGE_MS)
#define MOST_YIELDS 4
#define SWITCH_NS (2 * TINGE_US)
#define IDLE_YIELD_NS (50 * TINGE_US)
#define LONGEST_CALL_NS (10 * TINGE_MS)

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

static void stamp(uint64_t at_ns)
{
    int cpu = sched_getcpu();

    if (is_known(cpu))
        atomic_store_explicit(&last_used[cpu].at_ns, at_ns, memory_order_relaxed);
}

void tinge_placement_note(void)
{
    stamp(tinge_now_ns());
}

void tinge_placement_keep(void)
{
    stamp(tinge_now_ns() + LONGEST_CALL_NS);
}

void tinge_placement_vacate(void)
{
    stamp(0);
}

/* Returns how many are spare; none, if the kernel will not say which are allowed. */
static unsigned find_spare(cpu_set_t *allowed, cpu_set_t *spare)
{
    uint64_t now_ns = tinge_now_ns();

    CPU_ZERO(allowed);
    TINGE_SYS(SYS_sched_getaffinity, 0, sizeof *allowed, allowed);
    *spare = *allowed;
    for (int cpu = 0, left = CPU_COUNT(allowed); left; cpu++) {
        left -= CPU_ISSET((size_t)cpu, allowed) != 0;
        if (in_use(cpu, now_ns))
            CPU_CLR((size_t)cpu, spare);
    }
    return (unsigned)CPU_COUNT(spare);
}

unsigned tinge_placement_spare_count(void)
{
    cpu_set_t allowed;
    cpu_set_t spare;

    return find_spare(&allowed, &spare);
}

bool tinge_placement_is_spare(void)
{
    int here = sched_getcpu();

    return tinge_scheduling_cpus() > 1 && (!is_known(here) || !in_use(here, tinge_now_ns()));
}

void tinge_placement_step_aside(void)
{
    cpu_set_t allowed;
    cpu_set_t spare;

    if (tinge_scheduling_cpus() > 1 && !tinge_placement_is_spare() &&
        find_spare(&allowed, &spare) &&
        TINGE_SYS(SYS_sched_setaffinity, 0, sizeof spare, &spare) == 0)
        TINGE_SYS(SYS_sched_setaffinity, 0, sizeof allowed, &allowed);
}

/* The kernel may pass over a few yields of a thread that has had little time. */
uint64_t tinge_placement_yield(void)
{
    uint64_t before_ns = tinge_now_ns(), away_ns = 0;

    for (unsigned left = tinge_placement_is_spare() ? 1 : MOST_YIELDS; left && away_ns < SWITCH_NS;
         left--) {
        TINGE_SYS(SYS_sched_yield, 0);

        uint64_t now_ns = tinge_now_ns();
        away_ns = now_ns - before_ns;
        before_ns = now_ns;
    }
    if (away_ns > IDLE_YIELD_NS)
        tinge_placement_note();
    return away_ns;
}
