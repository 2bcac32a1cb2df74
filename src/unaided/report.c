#include "unaided/report.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/output.h"
#include "os/memory.h"
#include "telemetry/counters.h"

static double milliseconds(uint64_t duration_ns)
{
    return (double)duration_ns / (double)TINGE_MS;
}

void tinge_collection_report(const tinge_collection *cycle)
{
    static bool has_named_fallback;
    size_t reclaimed = cycle->swept.reclaimed_bytes;
    size_t live = cycle->used_bytes - tinge_min(reclaimed, cycle->used_bytes);
    tinge_generation_stats *generation = &tinge_counts.generations[TINGE_OLD];

    tinge_count(&tinge_counts.total.reclaimed_bytes, reclaimed);
    tinge_count_set(&tinge_counts.total.live_bytes, live);
    tinge_count(&tinge_counts.total.cycles, 1);
    tinge_count(&generation->reclaimed_bytes, reclaimed);
    tinge_count_set(&generation->live_bytes, live);
    tinge_count(&generation->cycles, 1);

    if (cycle->tracking_error && !has_named_fallback) {
        has_named_fallback = true;
        tinge_log("the kernel does not track writes (%s), so marking is done inside the pause",
                  tinge_error_text(cycle->tracking_error));
    }
    tinge_log(
        "cycle %zu: %zu KiB live, %zu KiB reclaimed, in %.3f ms; longest of %u pauses %.3f ms",
        (size_t)tinge_count_read(&tinge_counts.total.cycles), live / TINGE_KIB,
        reclaimed / TINGE_KIB, milliseconds(cycle->duration_ns), cycle->pauses,
        milliseconds(cycle->longest_pause_ns));
}
