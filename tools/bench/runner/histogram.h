/* histogram.h: durations, kept to within 1% in constant space. The caller does any locking. */
#ifndef TINGE_BENCH_HISTOGRAM_H
#define TINGE_BENCH_HISTOGRAM_H

#include <stdint.h>

/* Each power of two is cut into 2^HISTOGRAM_PRECISION buckets. */
#define HISTOGRAM_PRECISION 7
#define HISTOGRAM_BUCKETS ((64 - HISTOGRAM_PRECISION + 1) << HISTOGRAM_PRECISION)

typedef struct histogram {
    uint64_t count, total_ns, max_ns;
    uint64_t buckets[HISTOGRAM_BUCKETS];
} histogram;

static inline unsigned histogram_bucket(uint64_t duration_ns)
{
    unsigned top_bit = 63 - (unsigned)__builtin_clzll(duration_ns | 1 << HISTOGRAM_PRECISION);
    unsigned shift = top_bit - HISTOGRAM_PRECISION;

    return (shift << HISTOGRAM_PRECISION) + (unsigned)(duration_ns >> shift);
}

static inline void histogram_add(histogram *h, uint64_t duration_ns)
{
    h->buckets[histogram_bucket(duration_ns)]++;
    h->count++;
    h->total_ns += duration_ns;
    if (duration_ns > h->max_ns)
        h->max_ns = duration_ns;
}

void histogram_merge(histogram *into, const histogram *from);

/* A duration that `fraction` of the samples do not exceed; 0 if there are none. */
uint64_t histogram_quantile(const histogram *h, double fraction);

#endif
