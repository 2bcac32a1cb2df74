/* delays.c: a histogram for each kind of delay.
 *
 * The listener runs on collector and mutator threads, where a lock that one of them held while
 * descheduled would add the very delays being measured. So it uses atomic additions, all relaxed:
 * each is a statistic by itself, and they are read once the workload has ended. */
#include "bench/runner/delays.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "bench/runner/histogram.h"

static const char *const names[DELAY_KIND_COUNT] = { "pauses", "heals",  "helps",
                                                     "paces",  "stalls", "commit_waits" };

static unsigned expected_kinds;
static histogram in_run[DELAY_KIND_COUNT], in_window[DELAY_KIND_COUNT];

/* Relaxed: a delay that races with either edge may fall on either side of it. */
static _Atomic uint64_t window_start_ns = UINT64_MAX, window_end_ns = UINT64_MAX;

void delays_expect(unsigned kinds)
{
    expected_kinds = kinds;
}

static void add_shared(histogram *h, uint64_t duration_ns)
{
    uint64_t max_ns = __atomic_load_n(&h->max_ns, __ATOMIC_RELAXED);

    __atomic_fetch_add(&h->buckets[histogram_bucket(duration_ns)], 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&h->count, 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&h->total_ns, duration_ns, __ATOMIC_RELAXED);
    while (duration_ns > max_ns &&
           !__atomic_compare_exchange_n(&h->max_ns, &max_ns, duration_ns, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
        continue;
}

void delays_record(delay_kind kind, uint64_t start_ns, uint64_t duration_ns)
{
    if (start_ns >= atomic_load_explicit(&window_end_ns, memory_order_relaxed))
        return;
    add_shared(&in_run[kind], duration_ns);
    if (start_ns + duration_ns >= atomic_load_explicit(&window_start_ns, memory_order_relaxed))
        add_shared(&in_window[kind], duration_ns);
}

void delays_open_window(void)
{
    atomic_store_explicit(&window_start_ns, tinge_now_ns(), memory_order_relaxed);
}

void delays_close_window(void)
{
    atomic_store_explicit(&window_end_ns, tinge_now_ns(), memory_order_relaxed);
}

static void report(json_t *span, const histogram *kinds)
{
    uint64_t memory_wait_max_ns = 0;

    for (unsigned kind = 0; kind < expected_kinds; kind++) {
        const histogram *h = &kinds[kind];
        json_t *figures = put_object(span, names[kind]);

        put_count(figures, "count", h->count);
        put_count(figures, "total_ns", h->total_ns);
        put_count(figures, "p99_ns", histogram_quantile(h, 0.99));
        put_count(figures, "max_ns", h->max_ns);
        if (kind >= DELAY_PACE && h->max_ns > memory_wait_max_ns)
            memory_wait_max_ns = h->max_ns;
    }
    if (expected_kinds > DELAY_PACE)
        put_count(span, "memory_wait_max_ns", memory_wait_max_ns);
}

void delays_report(json_t *run, json_t *window)
{
    report(run, in_run);
    report(window, in_window);
}
