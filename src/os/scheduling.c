#include "os/scheduling.h"

#include "base/sys.h"

#include <string.h>
#include <sys/resource.h>

#define MASK_WORDS (8192 / 64)

/* The kernel reports a nice value as this less the value, so that none looks like an error. */
#define NICE_BIAS 20

typedef struct cpu_mask {
    uint64_t words[MASK_WORDS];
} cpu_mask;

/* Written before the collector has threads. */
static struct {
    bool is_known;
    cpu_mask cpus;
    tinge_priority priority;
} at_start;

/* Of the calling thread if `thread` is 0. What the kernel will not say is taken to be ordinary. */
static tinge_priority priority_of(pid_t thread)
{
    tinge_priority priority = { .policy = SCHED_OTHER };
    long policy = TINGE_SYS(SYS_sched_getscheduler, thread);
    long biased = TINGE_SYS(SYS_getpriority, PRIO_PROCESS, thread);

    if (policy >= 0 && TINGE_SYS(SYS_sched_getparam, thread, &priority.parameters) == 0)
        priority.policy = (int)policy & ~SCHED_RESET_ON_FORK;
    if (biased > 0)
        priority.nice = NICE_BIAS - (int)biased;
    return priority;
}

/* A mask that cannot be read counts as empty. */
static void read_cpus(cpu_mask *mask)
{
    cpu_mask own = { 0 };

    *mask = own;
    TINGE_SYS(SYS_sched_getaffinity, tinge_process_id(), sizeof *mask, mask);
    TINGE_SYS(SYS_sched_getaffinity, 0, sizeof own, &own);
    for (size_t i = 0; i < MASK_WORDS; i++)
        mask->words[i] |= own.words[i];
}

void tinge_scheduling_note(void)
{
    read_cpus(&at_start.cpus);
    at_start.priority = priority_of(tinge_process_id());
    at_start.is_known = true;
}

unsigned tinge_scheduling_cpus(void)
{
    cpu_mask mask = at_start.cpus;
    unsigned count = 0;

    if (!at_start.is_known)
        read_cpus(&mask);
    for (size_t i = 0; i < MASK_WORDS; i++)
        count += (unsigned)__builtin_popcountll(mask.words[i]);
    return count ? count : 1;
}

/* Whether the calling thread, and so one that it starts, may take that priority. Only trying tells,
 * and going back down is always allowed. */
static bool may_rise(const tinge_priority *own, const tinge_priority *wanted)
{
    bool may = true;

    if (own->nice > wanted->nice) {
        may = TINGE_SYS(SYS_setpriority, PRIO_PROCESS, 0, wanted->nice) == 0;
        TINGE_SYS(SYS_setpriority, PRIO_PROCESS, 0, own->nice);
    }
    if (may && own->policy == SCHED_IDLE && wanted->policy != SCHED_IDLE) {
        may = TINGE_SYS(SYS_sched_setscheduler, 0, SCHED_OTHER, &own->parameters) == 0;
        TINGE_SYS(SYS_sched_setscheduler, 0, SCHED_IDLE, &own->parameters);
    }
    return may;
}

/* A program lowers itself as a whole by lowering its first thread before it starts others. */
bool tinge_scheduling_choose(tinge_priority *chosen)
{
    tinge_priority own = priority_of(0), first = priority_of(tinge_process_id());
    int shared_nice = own.nice < first.nice ? own.nice : first.nice;

    *chosen = at_start.is_known ? at_start.priority : first;
    if (shared_nice > chosen->nice)
        chosen->nice = shared_nice;
    if (own.policy == SCHED_IDLE && first.policy == SCHED_IDLE)
        *chosen = (tinge_priority){ .policy = SCHED_IDLE, .nice = chosen->nice };
    return may_rise(&own, chosen);
}

/* Only what differs is set, since sandboxes often forbid these calls. */
void tinge_scheduling_adopt(const tinge_priority *chosen)
{
    tinge_priority own = priority_of(0);
    cpu_mask cpus = { 0 };

    if (own.nice != chosen->nice)
        TINGE_SYS(SYS_setpriority, PRIO_PROCESS, 0, chosen->nice);
    if (own.policy != chosen->policy ||
        own.parameters.sched_priority != chosen->parameters.sched_priority)
        TINGE_SYS(SYS_sched_setscheduler, 0, chosen->policy, &chosen->parameters);
    TINGE_SYS(SYS_sched_getaffinity, 0, sizeof cpus, &cpus);
    if (at_start.is_known && memcmp(&cpus, &at_start.cpus, sizeof cpus) != 0)
        TINGE_SYS(SYS_sched_setaffinity, 0, sizeof at_start.cpus, &at_start.cpus);
}
