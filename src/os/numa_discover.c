/* numa_discover.c: the real topology. Only this file uses libnuma, so a way in that never calls
 * tinge_numa_init() need not link it. */
#include "os/numa.h"

#include <errno.h>
#include <limits.h>
#include <numa.h>
#include <numaif.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_KERNEL_NODES 1024
#define MASK_WORD_BITS (sizeof(unsigned long) * CHAR_BIT)

static unsigned kernel_node[TINGE_MAX_NODES];

/* Placement is only advice, so a refusal is ignored. */
static void prefer(void *start, size_t bytes, unsigned node)
{
    int saved_errno = errno;
    unsigned long mask[MAX_KERNEL_NODES / MASK_WORD_BITS] = { 0 };

    mask[kernel_node[node] / MASK_WORD_BITS] = 1UL << kernel_node[node] % MASK_WORD_BITS;
    mbind(start, bytes, MPOL_PREFERRED, mask, MAX_KERNEL_NODES + 1, 0);
    errno = saved_errno;
}

static void forget(void *start, size_t bytes)
{
    int saved_errno = errno;

    mbind(start, bytes, MPOL_DEFAULT, NULL, 0, 0);
    errno = saved_errno;
}

/* As numactl --interleave or --membind gives it. The user's choice stands. */
static bool process_has_policy(void)
{
    int policy = MPOL_DEFAULT;

    return get_mempolicy(&policy, NULL, 0, NULL, 0) != 0 || policy != MPOL_DEFAULT;
}

/* Returns how many nodes may supply memory, counting no further than one too many. */
static unsigned list_nodes(void)
{
    unsigned count = 0;

    for (unsigned node = 0; (int)node <= numa_max_node() && node < MAX_KERNEL_NODES; node++) {
        if (!numa_bitmask_isbitset(numa_all_nodes_ptr, node))
            continue;
        if (count == TINGE_MAX_NODES)
            return count + 1;
        kernel_node[count++] = node;
    }
    return count;
}

/* A processor's own node may have no memory, or none that we may use. */
static uint8_t nearest_node(int cpu, unsigned count)
{
    int home = numa_node_of_cpu(cpu);
    uint8_t best = 0;

    for (uint8_t node = 1; home >= 0 && node < count; node++) {
        if (numa_distance(home, (int)kernel_node[node]) <
            numa_distance(home, (int)kernel_node[best]))
            best = node;
    }
    return best;
}

void tinge_numa_init(void)
{
    int saved_errno = errno;
    unsigned count = numa_available() < 0 || process_has_policy() ? 1 : list_nodes();

    if (count > 1 && count <= TINGE_MAX_NODES) {
        int cpus = numa_num_configured_cpus();

        for (int cpu = 0; cpu < cpus && cpu < TINGE_MAX_CPUS; cpu++)
            tinge_numa_assign_cpu((unsigned)cpu, nearest_node(cpu, count));
        tinge_numa_install((tinge_topology){ count, tinge_numa_node_of_this_cpu, prefer, forget });
    }
    errno = saved_errno;
}
