#include "work/quota.h"

#include "base/clock.h"
#include "base/futex.h"
#include "base/owner.h"
#include "os/scheduling.h"

/* Together under 1, so that no period can hold a whole quota. */
#define STEADY_SHARE 0.85
#define BURST_SHARE 0.05
#define LEAST_SHARE 0.02

/* The process's clock costs a little for each thread. */
#define LOOK_EVERY_NS (250 * TINGE_US)

/* The lock guards the rest, but for the quota. */
TINGE_OF_PROCESS static struct {
    tinge_lock lock;
    tinge_allowance allowance;
    uint64_t unreported_ns;
    uint64_t rest_ns;
} process;

uint64_t tinge_allowance_spend(tinge_allowance *allowance, uint64_t now_ns, uint64_t process_ns,
                               uint64_t collector_ns)
{
    double quota_ns = (double)allowance->quota.time_ns;
    double rate = STEADY_SHARE * quota_ns / (double)allowance->quota.period_ns;
    double spent_ns = (double)(process_ns - allowance->process_ns + collector_ns);
    double left_ns = allowance->left_ns + rate * (double)(now_ns - allowance->at_ns) - spent_ns;

    double most_ns = BURST_SHARE * quota_ns;

    allowance->left_ns = left_ns > most_ns ? most_ns : left_ns < -quota_ns ? -quota_ns : left_ns;
    allowance->at_ns = now_ns;
    allowance->process_ns = process_ns;
    return allowance->left_ns < 0 ? (uint64_t)(-allowance->left_ns / rate) + 1 : 0;
}

/* One that the process's processors could not spend is none. */
void tinge_quota_init(tinge_cpu_quota quota)
{
    bool applies = quota.time_ns && quota.time_ns / quota.period_ns < tinge_scheduling_cpus();

    process.allowance.quota = applies ? quota : (tinge_cpu_quota){ 0 };
}

bool tinge_quota_applies(void)
{
    return process.allowance.quota.time_ns != 0;
}

uint64_t tinge_quota_spend(uint64_t collector_ns)
{
    if (!tinge_quota_applies())
        return 0;

    tinge_lock_acquire(&process.lock);
    uint64_t now_ns = tinge_now_ns();

    process.unreported_ns += collector_ns;
    if (now_ns - process.allowance.at_ns >= LOOK_EVERY_NS) {
        process.rest_ns = tinge_allowance_spend(&process.allowance, now_ns, tinge_process_cpu_ns(),
                                                process.unreported_ns);
        process.unreported_ns = 0;
    }

    uint64_t rest_ns = process.rest_ns;
    tinge_lock_release(&process.lock);
    return rest_ns < TINGE_MS ? rest_ns : TINGE_MS;
}

uint64_t tinge_quota_longest_rest_ns(uint64_t work_ns)
{
    tinge_cpu_quota quota = process.allowance.quota;

    return (uint64_t)((double)work_ns * (double)quota.period_ns /
                      (LEAST_SHARE * (double)quota.time_ns));
}

void tinge_quota_after_fork(void)
{
    process.lock = (tinge_lock){ 0 };
    process.allowance = (tinge_allowance){ .quota = process.allowance.quota };
}
