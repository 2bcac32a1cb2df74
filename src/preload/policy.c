#include "preload/policy.h"

#include "base/sys.h"
#include "collect/conservative.h"
#include "os/memory.h"
#include "os/settings.h"
#include "preload/collector.h"
#include "preload/program_roots.h"
#include "telemetry/counters.h"
#include "telemetry/log.h"
#include "telemetry/trace.h"
#include "unaided/startup.h"

/* Leaks below this share of the heap cannot keep much alive through stale pointers. */
#define SCRUB_FROM_DIVISOR 16

tinge_malloc_policy tinge_policy;

/* Only whoever is running a cycle uses these. */
static tinge_reclaim reclaim;
static bool ring_was_seen, ring_was_announced;

static bool reclaims_unfreed(void)
{
    return reclaim == TINGE_RECLAIM_EITHER || reclaim == TINGE_RECLAIM_UNREACHABLE;
}

static void adopt(tinge_reclaim rule)
{
    bool retires = rule == TINGE_RECLAIM_UNREACHABLE || rule == TINGE_RECLAIM_BOTH;

    reclaim = rule;
    atomic_store_explicit(&tinge_policy.retires, retires, memory_order_relaxed);
    atomic_store_explicit(&tinge_policy.scrubs, retires, memory_order_relaxed);
}

static tinge_collector_need need_of(tinge_reclaim rule)
{
    if (rule == TINGE_RECLAIM_FREED)
        return TINGE_CYCLES_NEVER;
    if (rule == TINGE_RECLAIM_BOTH)
        return TINGE_CYCLES_FOR_FREED;
    return rule == TINGE_RECLAIM_EITHER ? TINGE_CYCLES_FOR_LEAKS : TINGE_CYCLES_FOR_ALL;
}

/* Under `both`, a block that is not freed is a root, for the program may have hidden its address. A
 * freed block keeps its contents, and a dangling pointer may be followed through it. */
static void prepare(bool inspection)
{
    /* Where only freed blocks are reused, missing a packed pointer loses nothing. */
    tinge_conservative_sees_packed = inspection || reclaims_unfreed();
    tinge_kind_rules[0] = (tinge_kind_rule){
        .condemned =
            reclaim == TINGE_RECLAIM_BOTH && !inspection ? TINGE_BLOCK_RETIRED : TINGE_BLOCK_IN_USE,
        .scanned = inspection ? TINGE_BLOCK_ALLOCATED : TINGE_BLOCK_IN_USE,
    };
}

static unsigned marked(bool inspection)
{
    const tinge_leak_watcher *watcher = tinge_policy.watcher;

    /* The kernel may hold pointers that marking could not see. */
    if (tinge_program_has_io_ring() && !inspection && reclaims_unfreed()) {
        ring_was_seen = true;
        adopt(reclaim == TINGE_RECLAIM_EITHER ? TINGE_RECLAIM_FREED : TINGE_RECLAIM_BOTH);
        tinge_collector_set_need(need_of(reclaim));
        return 0;
    }

    bool takes_leaks = reclaims_unfreed();
    if (watcher && (inspection || takes_leaks))
        takes_leaks = watcher->marked(inspection);
    if (inspection)
        return 0;
    if (takes_leaks)
        return TINGE_BLOCK_IN_USE;
    return TINGE_BLOCK_RETIRED;
}

static void finished(const tinge_collection *cycle)
{
    if (cycle->swept.reclaimed_bytes > cycle->swept.kept_bytes / SCRUB_FROM_DIVISOR)
        atomic_store_explicit(&tinge_policy.scrubs, true, memory_order_relaxed);
    if (ring_was_seen && !ring_was_announced)
        tinge_warn("the program uses io_uring or kernel aio, which can hold pointers out of sight: "
                   "blocks that are not freed are no longer reclaimed");
    ring_was_announced = ring_was_seen;
}

static void disabled(const char *reason)
{
    tinge_warn("collection has stopped (%s): from now on a block is reused when it is freed, and "
               "only then",
               reason);
    adopt(TINGE_RECLAIM_FREED);
}

static const tinge_collector_client client = {
    .hooks = { .program = &tinge_whole_program, .prepare = prepare, .marked = marked },
    .disabled = disabled,
    .finished = finished,
};

void tinge_policy_start(void)
{
    if (!tinge_startup_configure())
        TINGE_SYS(SYS_exit_group, TINGE_BAD_SETTING_STATUS);

    adopt(tinge_config.reclaim);
    tinge_policy.watcher = tinge_leak_watcher_choose ? tinge_leak_watcher_choose() : NULL;
    /* Verifying would take a stale pointer in a new block for one that marking had missed. */
    tinge_policy.observes = tinge_policy.watcher || tinge_config.verify;
    if (!tinge_collector_start(&client, need_of(reclaim), tinge_policy.watcher != NULL))
        TINGE_SYS(SYS_exit_group, TINGE_BAD_SETTING_STATUS);
    tinge_stats_file_arrange(tinge_config.stats_path, "malloc");
    tinge_trace_start(tinge_config.trace_path, "malloc", tinge_meta_map);
}
