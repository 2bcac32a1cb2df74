/* quota.h: keeping the collector's threads from getting the process throttled.
 *
 * A cgroup's quota is processor time for each period. A process that spends it early is stopped for
 * the rest of the period, which is tens of milliseconds. So the collector's threads take no more
 * than half of what the program leaves, and take that evenly. */
#ifndef TINGE_WORK_QUOTA_H
#define TINGE_WORK_QUOTA_H

#include "os/cgroup.h"

#include <stdbool.h>

/* The arithmetic, which has no clock. It starts as zero but for `quota`. */
typedef struct tinge_allowance {
    tinge_cpu_quota quota;
    uint64_t at_ns;
    uint64_t process_ns; /* the processor time of all threads, as of then */
    double left_ns;
} tinge_allowance;

/* `collector_ns` is the collector's part of the time since the last call. Returns how long its
 * threads should rest. */
uint64_t tinge_allowance_spend(tinge_allowance *allowance, uint64_t now_ns, uint64_t process_ns,
                               uint64_t collector_ns);

/* The same for this process. Call the first before the collector has threads. */
void tinge_quota_init(tinge_cpu_quota quota);
bool tinge_quota_applies(void);
uint64_t tinge_quota_spend(uint64_t collector_ns);

/* A program that spends its whole quota must not keep a cycle from ever ending. So this much rest
 * is enough after that much work, whatever the allowance says. */
uint64_t tinge_quota_longest_rest_ns(uint64_t work_ns);
void tinge_quota_after_fork(void);

#endif
