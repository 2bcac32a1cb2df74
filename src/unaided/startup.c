#include "unaided/startup.h"

#include "base/log.h"
#include "memory/granules.h"
#include "memory/reserve.h"
#include "os/memory.h"
#include "os/numa.h"
#include "os/scheduling.h"
#include "settings/settings.h"
#include "telemetry/counters.h"
#include "unaided/conservative.h"
#include "work/quota.h"

/* Programs ask for far more than they touch, and the system's allocator lets them. */
#define OVERCOMMIT_FACTOR 2
#define LEAST_DEFAULT_LIMIT_BYTES (8 * TINGE_GIB)

static tinge_settings asked; /* before the defaults were filled in */

bool tinge_startup_configure(void)
{
    tinge_scheduling_note();

    tinge_machine machine = tinge_machine_glance();
    tinge_settings_default(&asked);
    if (!tinge_settings_read(&asked))
        return false;
    tinge_config = asked;
    tinge_settings_fill(&tinge_config, &machine);
    if (tinge_config.max_heap_is_default)
        tinge_config.max_heap_bytes = tinge_min(
            tinge_max(OVERCOMMIT_FACTOR * tinge_config.max_heap_bytes, LEAST_DEFAULT_LIMIT_BYTES),
            TINGE_MAX_HEAP_BYTES);
    tinge_log_enable(tinge_config.log);
    return true;
}

bool tinge_startup_heap(bool tagged)
{
    tinge_run first;

    tinge_numa_init_from_files("");
    if (!tinge_reserve_heap(TINGE_BACKING_PRIVATE, false))
        return false;
    /* The heap's base is in many a register and variable, and would keep a block there for ever. */
    if (!tinge_granules_init(TINGE_COMMIT_LAZY) || !tinge_blocks_init(tagged) ||
        !tinge_conservative_init() || !tinge_slices_take(TINGE_SLICE_BYTES, 1, &first)) {
        tinge_warn("the system refused memory for the heap's tables");
        return false;
    }
    return true;
}

size_t tinge_startup_heed_cgroup(void)
{
    tinge_machine machine = tinge_machine_read("");
    tinge_settings exact = asked;

    tinge_settings_fill(&exact, &machine);
    if (exact.workers < tinge_config.workers)
        tinge_config.workers = exact.workers;
    tinge_quota_init(machine.quota);
    return tinge_min(tinge_config.soft_max_heap_bytes, exact.soft_max_heap_bytes);
}

void tinge_startup_restart_statistics(void)
{
    tinge_stats kept = tinge_counts.total;

    tinge_counts = (tinge_counters){ .total = {
                                         .used_bytes = kept.used_bytes,
                                         .committed_bytes = kept.committed_bytes,
                                         .peak_committed_bytes = kept.committed_bytes,
                                         .live_bytes = kept.live_bytes,
                                         .max_heap_bytes = kept.max_heap_bytes,
                                     } };
}
