#include "base/clock.h"

#include "base/symbols.h"
#include "base/sys.h"
#include "system_call.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <time.h>

typedef int clock_fn(clockid_t clock, struct timespec *now);

static int ask_the_kernel(clockid_t clock, struct timespec *now)
{
    return (int)TINGE_SYS(SYS_clock_gettime, clock, now);
}

static uint64_t read_clock(clockid_t clock)
{
    static clock_fn *_Atomic known; /* relaxed: every look-up gives the same address */
    clock_fn *reader = atomic_load_explicit(&known, memory_order_relaxed);
    struct timespec now = { 0 };

    if (!reader) {
        uintptr_t in_vdso = tinge_vdso_function(TINGE_VDSO_CLOCK);

        reader = in_vdso ? (clock_fn *)in_vdso : ask_the_kernel;
        atomic_store_explicit(&known, reader, memory_order_relaxed);
    }
    reader(clock, &now);
    return (uint64_t)now.tv_sec * TINGE_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t tinge_last_tick_ns(void)
{
    return read_clock(CLOCK_MONOTONIC_COARSE);
}

uint64_t tinge_now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t tinge_thread_cpu_ns(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t tinge_process_cpu_ns(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

/* For a sandbox that refuses the call for sleeping. None can refuse this one and allow threads. */
static void wait_on_futex_until(const struct timespec *end)
{
    uint32_t never_woken = 0;
    long result;

    do {
        result = TINGE_SYS(SYS_futex, &never_woken, FUTEX_WAIT_BITSET_PRIVATE, 0, end, 0,
                           FUTEX_BITSET_MATCH_ANY);
    } while (result == 0 || result == -EINTR);
}

void tinge_sleep_ns(uint64_t duration_ns)
{
    uint64_t end_ns;

    if (__builtin_add_overflow(tinge_now_ns(), duration_ns, &end_ns))
        end_ns = UINT64_MAX;

    struct timespec end = { (time_t)(end_ns / TINGE_SECOND), (long)(end_ns % TINGE_SECOND) };
    long result;

    do {
        result = TINGE_SYS(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &end);
    } while (result == -EINTR);
    if (result != 0)
        wait_on_futex_until(&end);
}
