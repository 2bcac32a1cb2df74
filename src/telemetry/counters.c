#include "telemetry/counters.h"

#include "base/check.h"
#include "telemetry/trace.h"

#include <stdatomic.h>

tinge_counters tinge_counts;

static tinge_delay_fn *_Atomic delay_listener;

#define DELAY(name)                                                                                \
    {                                                                                              \
        &tinge_counts.total.name##s, &tinge_counts.total.name##_total_ns,                          \
            &tinge_counts.total.name##_max_ns                                                      \
    }

static const struct delay_counters {
    uint64_t *count, *total_ns, *max_ns;
} delays[] = {
    [TINGE_DELAY_PAUSE] = DELAY(pause),        [TINGE_DELAY_HEAL] = DELAY(heal),
    [TINGE_DELAY_PACE] = DELAY(pace),          [TINGE_DELAY_STALL] = DELAY(stall),
    [TINGE_DELAY_COMMIT] = DELAY(commit_wait), [TINGE_DELAY_HELP] = DELAY(help),
};

void tinge_count_max(uint64_t *counter, uint64_t value)
{
    uint64_t seen = tinge_count_read(counter);

    while (seen < value && !__atomic_compare_exchange_n(counter, &seen, value, true,
                                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

void tinge_count_delay(tinge_delay_kind kind, uint64_t start_ns, uint64_t end_ns)
{
    TINGE_ASSERT((size_t)kind < sizeof delays / sizeof *delays, "every kind of delay is counted");
    uint64_t duration_ns = end_ns > start_ns ? end_ns - start_ns : 0;

    tinge_count(delays[kind].count, 1);
    tinge_count(delays[kind].total_ns, duration_ns);
    tinge_count_max(delays[kind].max_ns, duration_ns);
    tinge_trace_delay(kind, start_ns, duration_ns);

    /* Acquire pairs with the release in tinge_counters_listen(). */
    tinge_delay_fn *listener = atomic_load_explicit(&delay_listener, memory_order_acquire);
    if (listener)
        listener(kind, start_ns, duration_ns);
}

void tinge_counters_listen(tinge_delay_fn *listener)
{
    /* Release pairs with the acquire in tinge_count_delay(), so that the listener finds whatever
     * was set up for it. */
    atomic_store_explicit(&delay_listener, listener, memory_order_release);
}

void tinge_counters_snapshot(tinge_counters *copy)
{
    const uint64_t *from = (const uint64_t *)&tinge_counts;
    uint64_t *to = (uint64_t *)copy;

    for (size_t i = 0; i < sizeof *copy / sizeof(uint64_t); i++)
        to[i] = tinge_count_read(&from[i]);

    /* A granule counts as committed while the kernel supplies it, and joins the peak afterwards. */
    if (copy->total.peak_committed_bytes < copy->total.committed_bytes)
        copy->total.peak_committed_bytes = copy->total.committed_bytes;
}
