/* numa.h: memory nodes, numbered densely from 0. Without NUMA there is one. */
#ifndef TINGE_OS_NUMA_H
#define TINGE_OS_NUMA_H

#include <stddef.h>

#define TINGE_MAX_NODES 16
#define TINGE_MAX_CPUS 4096

/* Until this is called there is one node. It may call malloc. */
void tinge_numa_init(void);

/* The same without malloc, for a heap whose pages the kernel places as they are first touched: the
 * nodes are those that have processors. `root` is put before /sys: "" but for tests. */
void tinge_numa_init_from_files(const char *root);

unsigned tinge_numa_node_count(void);
unsigned tinge_numa_current_node(void);

/* Asks that memory not yet committed come from `node`. */
void tinge_numa_prefer(void *start, size_t bytes, unsigned node);

/* Withdraws that request, leaving committed memory where it is. Each range with a preference is a
 * mapping of its own to the kernel, so none is kept for long. */
void tinge_numa_forget(void *start, size_t bytes);

/* Where the answers come from: libnuma, /sys, or a test's simulated machine. */
typedef struct tinge_topology {
    unsigned node_count;
    unsigned (*current_node)(void);
    void (*prefer)(void *start, size_t bytes, unsigned node);
    void (*forget)(void *start, size_t bytes);
} tinge_topology;

/* Call before the heap is set up. */
void tinge_numa_install(tinge_topology topology);

/* The `current_node` of a real machine, once each processor below TINGE_MAX_CPUS has been assigned.
 * Any other is on node 0. */
void tinge_numa_assign_cpu(unsigned cpu, unsigned node);
unsigned tinge_numa_node_of_this_cpu(void);

#endif
