#include "os/clock.h"

#include "os/sys.h"

#include <errno.h>
#include <time.h>

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now = { 0 };

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * TINGE_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t tinge_now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t tinge_thread_cpu_ns(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

void tinge_sleep_ns(uint64_t duration_ns)
{
    uint64_t end_ns;

    if (__builtin_add_overflow(tinge_now_ns(), duration_ns, &end_ns))
        end_ns = UINT64_MAX;

    struct timespec end = { (time_t)(end_ns / TINGE_SECOND), (long)(end_ns % TINGE_SECOND) };
    while (TINGE_SYS(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &end) == -EINTR)
        continue;
}
