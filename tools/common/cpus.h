/* cpus.h: confining a process to the first few of the processors that it is allowed. */
#ifndef TINGE_TOOLS_CPUS_H
#define TINGE_TOOLS_CPUS_H

#include <stdbool.h>
#include <stdint.h>

uint64_t cpus_allowed(void);

/* Holds for the calling thread and whatever it starts from now on. Sets errno if it fails. */
bool cpus_confine(uint64_t count);

/* The same processors as taskset names them, such as "0,1". The caller frees it. */
char *cpus_list(uint64_t count);

#endif
