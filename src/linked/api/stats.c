/* stats.c: the calls of tingegc/stats.h. */
#include "base/check.h"
#include "os/memory.h"
#include "telemetry/counters.h"

#include <string.h>

static void copy_out(void *to, size_t to_bytes, const void *from, size_t from_bytes)
{
    memset(to, 0, to_bytes);
    memcpy(to, from, tinge_min(to_bytes, from_bytes));
}

void tinge_stats_get(tinge_stats *stats, size_t size)
{
    tinge_counters now;

    tinge_counters_snapshot(&now);
    copy_out(stats, size, &now.total, sizeof now.total);
}

void tinge_generation_stats_get(tinge_generation_id generation, tinge_generation_stats *stats,
                                size_t size)
{
    tinge_counters now;

    TINGE_CHECK(generation <= TINGE_OLD, "%s: there is no generation %u", __func__,
                (unsigned)generation);
    tinge_counters_snapshot(&now);
    copy_out(stats, size, &now.generations[generation], sizeof *stats);
}

void tinge_reference_stats_get(tinge_reference_kind kind, tinge_reference_stats *stats, size_t size)
{
    tinge_counters now;

    TINGE_CHECK(kind <= TINGE_PHANTOM, "%s: there is no kind %u", __func__, (unsigned)kind);
    tinge_counters_snapshot(&now);
    copy_out(stats, size, &now.references[kind], sizeof *stats);
}

void tinge_on_delay(tinge_delay_fn *listener)
{
    tinge_counters_listen(listener);
}
