/* pacer.c: one clock that all threads push forward by the time their allocation is worth. A thread
 * that pushes it past the present sleeps for the difference. Everything is relaxed: an error of one
 * step either way does no harm. */
#include "collect/pacer.h"

#include "base/clock.h"
#include "os/memory.h"
#include "telemetry/counters.h"
#include "threads/safepoint.h"

#include <math.h>
#include <sched.h>

/* A shorter sleep would be mostly timer slack, and a longer one would be felt as a stall. */
#define SHORTEST_STEP_NS (50 * TINGE_US)
#define LONGEST_STEP_NS (400 * TINGE_US)

#define LEAST_CREDIT_NS (200 * TINGE_US)

static _Atomic double limit;
static _Atomic uint64_t credit_ns;
static _Atomic uint64_t clock_ns;
static _Atomic uint64_t waking_ns; /* when the latest sleeper is due, or 0 once it is back */

void tinge_pacer_limit(double bytes_per_ns, size_t burst_bytes)
{
    double burst_ns = bytes_per_ns > 0 ? fmin((double)burst_bytes / bytes_per_ns, TINGE_SECOND) : 0;

    atomic_store_explicit(&credit_ns, tinge_max((uint64_t)burst_ns, LEAST_CREDIT_NS),
                          memory_order_relaxed);
    atomic_store_explicit(&limit, bytes_per_ns, memory_order_relaxed);
}

static uint64_t push_clock(uint64_t now_ns, double worth_ns)
{
    /* Many threads that each take a short step still add up to a flood. */
    uint64_t longest_ns =
        LONGEST_STEP_NS *
        tinge_max(atomic_load_explicit(&tinge_threads.count, memory_order_relaxed) / 4, 1);
    uint64_t saved_ns = atomic_load_explicit(&credit_ns, memory_order_relaxed);
    uint64_t step_ns = (uint64_t)fmin(worth_ns, (double)(saved_ns + longest_ns));
    uint64_t before_ns = atomic_load_explicit(&clock_ns, memory_order_relaxed);
    uint64_t earliest_ns = now_ns - tinge_min(saved_ns, now_ns);
    uint64_t after_ns;

    do {
        after_ns = tinge_min(tinge_max(before_ns, earliest_ns) + step_ns, now_ns + longest_ns);
    } while (!atomic_compare_exchange_weak_explicit(&clock_ns, &before_ns, after_ns,
                                                    memory_order_relaxed, memory_order_relaxed));
    return after_ns;
}

void tinge_pacer_wait(tinge_mutator *mutator, size_t bytes)
{
    double bytes_per_ns = atomic_load_explicit(&limit, memory_order_relaxed);
    if (bytes_per_ns <= 0)
        return;

    uint64_t now_ns = tinge_now_ns();
    uint64_t due_ns = push_clock(now_ns, (double)bytes / bytes_per_ns);
    if (due_ns < now_ns + SHORTEST_STEP_NS ||
        tinge_latch_is_disabled(tinge_mutator_context(mutator)))
        return;

    tinge_block(mutator);
    atomic_store_explicit(&waking_ns, due_ns, memory_order_relaxed);
    tinge_sleep_ns(due_ns - now_ns);
    atomic_store_explicit(&waking_ns, 0, memory_order_relaxed);
    tinge_count_delay(TINGE_DELAY_PACE, now_ns, tinge_now_ns());
    tinge_unblock(mutator);
}

void tinge_pacer_make_way(void)
{
    uint64_t due_ns = atomic_load_explicit(&waking_ns, memory_order_relaxed);

    if (due_ns && tinge_now_ns() > due_ns + SHORTEST_STEP_NS)
        sched_yield();
}

void tinge_pacer_after_fork(void)
{
    atomic_store_explicit(&waking_ns, 0, memory_order_relaxed);
}
