/* counters.h: a heap's statistics. Any thread may update or read them.
 *
 * Every access is relaxed: a counter orders nothing, and no safety decision rests on one. */
#ifndef TINGE_TELEMETRY_COUNTERS_H
#define TINGE_TELEMETRY_COUNTERS_H

#include "base/owner.h"

#include <tingegc/stats.h>

typedef struct tinge_counters {
    tinge_stats total;
    tinge_generation_stats generations[2];
    tinge_reference_stats references[4];
} tinge_counters;

extern tinge_counters tinge_counts_;
#define tinge_counts TINGE_IN_HEAP(tinge_counts_)

static inline void tinge_count(uint64_t *counter, uint64_t amount)
{
    __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

static inline void tinge_count_set(uint64_t *counter, uint64_t value)
{
    __atomic_store_n(counter, value, __ATOMIC_RELAXED);
}

static inline uint64_t tinge_count_read(const uint64_t *counter)
{
    return __atomic_load_n(counter, __ATOMIC_RELAXED);
}

/* Raises `counter` to `value`, if it is lower. */
void tinge_count_max(uint64_t *counter, uint64_t value);

/* Records a delay in its count, total and maximum, and tells the trace and the listener. */
void tinge_count_delay(tinge_delay_kind kind, uint64_t start_ns, uint64_t end_ns);

/* There is one listener, of either kind. */
void tinge_counters_listen(tinge_delay_fn *listener);
void tinge_counters_listen_with(tinge_heap_delay_fn *listener, void *data);

void tinge_counters_snapshot(tinge_counters *copy);

/* Has the calls below write the statistics as JSON to `path`; %p in it is the process id.
 * `way_in` is "colored", "plain", "fixed", "malloc" or "libgc". */
void tinge_stats_file_arrange(const char *path, const char *way_in);

/* Writes the arranged file now, if there is one, without calling malloc. */
void tinge_stats_file_write(void);

/* The same, from a snapshot that the caller reports elsewhere too. */
void tinge_stats_file_write_from(const tinge_counters *counts);

#endif
