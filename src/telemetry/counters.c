#include "telemetry/counters.h"

#include "base/check.h"
#include "telemetry/trace.h"

#include <stdatomic.h>

TINGE_OF_HEAP tinge_counters tinge_counts_;

typedef struct delay_listener {
    tinge_delay_fn *plain;
    tinge_heap_delay_fn *with_data;
    void *data;
} delay_listener;

/* Sequentially consistent. `version` is odd while the rest is changing. */
TINGE_OF_HEAP static struct {
    _Atomic unsigned version;
    tinge_delay_fn *_Atomic plain;
    tinge_heap_delay_fn *_Atomic with_data;
    void *_Atomic data;
} listening_;
#define listening TINGE_IN_HEAP(listening_)

#define DELAY(name)                                                                                \
    {                                                                                              \
        offsetof(tinge_stats, name##s), offsetof(tinge_stats, name##_total_ns),                    \
            offsetof(tinge_stats, name##_max_ns)                                                   \
    }

static const struct delay_counters {
    size_t count, total_ns, max_ns;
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

static uint64_t *total_at(size_t offset)
{
    return (uint64_t *)&tinge_counts.total + offset / sizeof(uint64_t);
}

void tinge_count_delay(tinge_delay_kind kind, uint64_t start_ns, uint64_t end_ns)
{
    TINGE_ASSERT((size_t)kind < sizeof delays / sizeof *delays, "every kind of delay is counted");
    uint64_t duration_ns = end_ns > start_ns ? end_ns - start_ns : 0;

    tinge_count(total_at(delays[kind].count), 1);
    tinge_count(total_at(delays[kind].total_ns), duration_ns);
    tinge_count_max(total_at(delays[kind].max_ns), duration_ns);
    tinge_trace_delay(kind, start_ns, duration_ns);

    unsigned version = listening.version;
    delay_listener listener = { listening.plain, listening.with_data, listening.data };

    if (version % 2 || version != listening.version)
        return;
    if (listener.plain)
        listener.plain(kind, start_ns, duration_ns);
    if (listener.with_data)
        listener.with_data(kind, start_ns, duration_ns, listener.data);
}

/* Of two that race, either may win, so the loser has nothing to do. */
static void set_listener(delay_listener listener)
{
    if (atomic_fetch_or(&listening.version, 1) % 2)
        return;
    listening.plain = listener.plain;
    listening.with_data = listener.with_data;
    listening.data = listener.data;
    listening.version++;
}

void tinge_counters_listen(tinge_delay_fn *listener)
{
    set_listener((delay_listener){ .plain = listener });
}

void tinge_counters_listen_with(tinge_heap_delay_fn *listener, void *data)
{
    set_listener((delay_listener){ .with_data = listener, .data = data });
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
