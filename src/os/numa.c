/* numa.c: the topology in force. It is installed before any other thread can ask about it. */
#include "os/numa.h"

#include "base/check.h"

#include <errno.h>
#include <sched.h>
#include <stdint.h>

static tinge_topology machine = { .node_count = 1 };
static uint8_t node_of_cpu[TINGE_MAX_CPUS];

void tinge_numa_assign_cpu(unsigned cpu, unsigned node)
{
    node_of_cpu[cpu] = (uint8_t)node;
}

unsigned tinge_numa_node_of_this_cpu(void)
{
    int saved_errno = errno;
    int cpu = sched_getcpu();

    errno = saved_errno;
    return cpu >= 0 && cpu < TINGE_MAX_CPUS ? node_of_cpu[cpu] : 0;
}

void tinge_numa_install(tinge_topology topology)
{
    TINGE_CHECK(topology.node_count >= 1 && topology.node_count <= TINGE_MAX_NODES,
                "a topology has 1 to %d nodes, not %u", TINGE_MAX_NODES, topology.node_count);
    machine = topology;
}

unsigned tinge_numa_node_count(void)
{
    return machine.node_count;
}

unsigned tinge_numa_current_node(void)
{
    return machine.node_count > 1 ? machine.current_node() : 0;
}

void tinge_numa_prefer(void *start, size_t bytes, unsigned node)
{
    if (machine.node_count > 1)
        machine.prefer(start, bytes, node);
}

void tinge_numa_forget(void *start, size_t bytes)
{
    if (machine.node_count > 1)
        machine.forget(start, bytes);
}
