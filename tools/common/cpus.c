/* cpus.c: the affinity mask. */
#include "common/cpus.h"

#include <err.h>
#include <sched.h>
#include <stdlib.h>

#include "common/text.h"

/* The most that Linux can be built for. */
#define MOST_CPUS 8192

typedef struct mask {
    cpu_set_t sets[MOST_CPUS / CPU_SETSIZE];
} mask;

static mask first_allowed(uint64_t count)
{
    mask m;
    uint64_t seen = 0;

    if (sched_getaffinity(0, sizeof(m), m.sets) != 0)
        err(EXIT_FAILURE, "cannot tell which processors are allowed");
    for (size_t cpu = 0; cpu < MOST_CPUS; cpu++) {
        if (CPU_ISSET_S(cpu, sizeof(m), m.sets) && ++seen > count)
            CPU_CLR_S(cpu, sizeof(m), m.sets);
    }
    return m;
}

uint64_t cpus_allowed(void)
{
    mask m = first_allowed(MOST_CPUS);

    return (uint64_t)CPU_COUNT_S(sizeof(m), m.sets);
}

bool cpus_confine(uint64_t count)
{
    mask m = first_allowed(count);

    return sched_setaffinity(0, sizeof(m), m.sets) == 0;
}

char *cpus_list(uint64_t count)
{
    mask m = first_allowed(count);
    char *list = NULL;

    for (size_t cpu = 0; cpu < MOST_CPUS; cpu++) {
        if (CPU_ISSET_S(cpu, sizeof(m), m.sets))
            text_append(&list, "%s%zu", list ? "," : "", cpu);
    }
    return list;
}
