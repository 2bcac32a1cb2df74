/* numa.h: memory nodes, numbered densely from 0. Without NUMA there is one. */
#ifndef TINGE_OS_NUMA_H
#define TINGE_OS_NUMA_H

#include <stddef.h>

#define TINGE_MAX_NODES 16

/* Until this is called there is one node. It may call malloc. */
void tinge_numa_init(void);

unsigned tinge_numa_node_count(void);
unsigned tinge_numa_current_node(void);

/* Asks that memory not yet committed come from `node`. */
void tinge_numa_prefer(void *start, size_t bytes, unsigned node);

#endif
