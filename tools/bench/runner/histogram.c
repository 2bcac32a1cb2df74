/* histogram.c: reading a histogram of durations. */
#include "bench/runner/histogram.h"

void histogram_merge(histogram *into, const histogram *from)
{
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        into->buckets[i] += from->buckets[i];
    into->count += from->count;
    into->total_ns += from->total_ns;
    if (from->max_ns > into->max_ns)
        into->max_ns = from->max_ns;
}

static uint64_t bucket_top(unsigned bucket)
{
    unsigned group = bucket >> HISTOGRAM_PRECISION;
    unsigned shift = group ? group - 1 : 0;

    return ((uint64_t)(bucket - (shift << HISTOGRAM_PRECISION) + 1) << shift) - 1;
}

uint64_t histogram_quantile(const histogram *h, double fraction)
{
    uint64_t seen = 0;

    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
        seen += h->buckets[i];
        if ((double)seen >= fraction * (double)h->count)
            return bucket_top(i) < h->max_ns ? bucket_top(i) : h->max_ns;
    }
    return h->max_ns;
}
