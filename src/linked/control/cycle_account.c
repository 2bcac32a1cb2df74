#include "linked/control/cycle_account.h"

#include "base/clock.h"
#include "base/log.h"
#include "memory/granules.h"
#include "os/memory.h"
#include "telemetry/counters.h"

void tinge_cycle_log(tinge_generation_id generation, const char *cause,
                     const tinge_cycle_history *history, const tinge_cycle_report *report)
{
    tinge_log("%s cycle (%s): %zu -> %zu MiB of %zu committed, %zu KiB live, %zu KiB copied, "
              "%zu KiB promoted, %.2f ms, %.2f ms of work",
              generation == TINGE_YOUNG ? "young" : "old", cause,
              history->at_start.used_bytes / TINGE_MIB, history->at_end.used_bytes / TINGE_MIB,
              tinge_granules_committed_bytes() / TINGE_MIB, report->live_bytes / TINGE_KIB,
              report->copied_bytes / TINGE_KIB, report->promoted_bytes / TINGE_KIB,
              (double)(history->at_end.now_ns - history->at_start.now_ns) / (double)TINGE_MS,
              (double)report->work_ns / (double)TINGE_MS);
}

void tinge_cycle_count(tinge_generation_id generation, const tinge_cycle_report *report)
{
    tinge_generation_stats *stats = tinge_counts.generations;

    tinge_count(&tinge_counts.total.cycles, 1);
    tinge_count(&stats[generation].cycles, 1);
    tinge_count_set(&stats[generation].live_bytes, report->live_bytes);
    tinge_count_set(&tinge_counts.total.live_bytes,
                    tinge_count_read(&stats[TINGE_YOUNG].live_bytes) +
                        tinge_count_read(&stats[TINGE_OLD].live_bytes));
}
