/* cgroup.h: the limits that control groups put on this process. Nothing here calls malloc. */
#ifndef TINGE_OS_CGROUP_H
#define TINGE_OS_CGROUP_H

#include <stdint.h>

#define TINGE_UNLIMITED UINT64_MAX

/* Processor time for each period. Zero is no limit. */
typedef struct tinge_cpu_quota {
    uint64_t time_ns, period_ns;
} tinge_cpu_quota;

typedef struct tinge_cgroup_limits {
    uint64_t memory_bytes;
    tinge_cpu_quota quota;
    uint64_t cpus; /* the quota, rounded up */
} tinge_cgroup_limits;

/* The tightest limits on the process's groups and their ancestors, in version 1 or 2. What cannot
 * be read is TINGE_UNLIMITED. `root` is put before every path: "" but for tests. */
tinge_cgroup_limits tinge_cgroup_read(const char *root);

#endif
