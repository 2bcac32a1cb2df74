/** Durations, kept to within 1% in the same buckets as runner/histogram.h uses. */
final class Histogram {
    private static final int PRECISION = 7;

    private final long[] buckets = new long[(64 - PRECISION + 1) << PRECISION];
    long count, totalNs, maxNs;

    void add(long ns) {
        int shift = 63 - Long.numberOfLeadingZeros(ns | 1 << PRECISION) - PRECISION;
        buckets[(shift << PRECISION) + (int) (ns >>> shift)]++;
        count++;
        totalNs += ns;
        maxNs = Math.max(maxNs, ns);
    }

    void merge(Histogram other) {
        for (int i = 0; i < buckets.length; i++)
            buckets[i] += other.buckets[i];
        count += other.count;
        totalNs += other.totalNs;
        maxNs = Math.max(maxNs, other.maxNs);
    }

    long quantile(double fraction) {
        long seen = 0;
        for (int i = 0; i < buckets.length; i++) {
            seen += buckets[i];
            if (seen >= fraction * count) {
                int shift = Math.max((i >> PRECISION) - 1, 0);
                return Math.min(((long) (i - (shift << PRECISION) + 1) << shift) - 1, maxNs);
            }
        }
        return maxNs;
    }

    String asDelays() {
        return "{\"count\":" + count + ",\"total_ns\":" + totalNs + ",\"p99_ns\":" + quantile(0.99)
            + ",\"max_ns\":" + maxNs + "}";
    }

    String asLatency() {
        StringBuilder figures = new StringBuilder("{\"count\":" + count);
        for (String digits : "50 75 90 95 98 99 995 998 999 9995 9998 9999 99995 99999".split(" "))
            figures.append(",\"p" + digits + "_ns\":" + quantile(Double.parseDouble("0." + digits)));
        return figures + ",\"max_ns\":" + maxNs + "}";
    }
}
