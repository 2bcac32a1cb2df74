/* machine.h: how much of the machine this process may use. Nothing here calls malloc. */
#ifndef TINGE_OS_MACHINE_H
#define TINGE_OS_MACHINE_H

#include "os/cgroup.h"

#include <stddef.h>

typedef struct tinge_machine {
    size_t memory_bytes; /* RAM, or the cgroup's limit if that is less */
    unsigned cpus;       /* in the affinity mask, or the cgroup's quota if that is less */
    tinge_cpu_quota quota;
} tinge_machine;

/* Reads them afresh. `root` is put before the paths in /proc and /sys: "" but for tests. */
tinge_machine tinge_machine_read(const char *root);

size_t tinge_machine_memory_bytes(void);

/* The first without the cgroup, whose files take long to read. */
tinge_machine tinge_machine_glance(void);

/* What `ulimit -v` still allows to be mapped, or SIZE_MAX. */
size_t tinge_address_space_left(void);

#endif
