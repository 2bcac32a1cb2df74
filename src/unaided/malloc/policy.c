#include "unaided/malloc/policy.h"

#include "base/log.h"
#include "base/sys.h"
#include "settings/settings.h"
#include "telemetry/counters.h"
#include "telemetry/trace.h"
#include "unaided/conservative.h"
#include "unaided/malloc/advice.h"
#include "unaided/malloc/cycles.h"
#include "unaided/malloc/growth.h"
#include "unaided/malloc/lent.h"
#include "unaided/malloc/program_roots.h"
#include "unaided/origins/helper.h"
#include "unaided/origins/labels.h"
#include "unaided/origins/verdicts.h"
#include "unaided/startup.h"
#include "unaided/suspend.h"
#include "unaided/suspend_signal.h"

/* Leaks below this share of the heap cannot keep much alive through stale pointers. */
#define SCRUB_FROM_DIVISOR 16

tinge_malloc_policy tinge_policy;

/* Only whoever is running a cycle changes these. */
static _Atomic tinge_reclaim reclaim;
static bool ring_was_seen, ring_was_announced;

static void adopt(tinge_reclaim rule)
{
    bool retires = rule == TINGE_RECLAIM_UNREACHABLE || rule == TINGE_RECLAIM_BOTH;

    reclaim = rule;
    atomic_store_explicit(&tinge_policy.retires, retires, memory_order_relaxed);
    atomic_store_explicit(&tinge_policy.scrubs, retires, memory_order_relaxed);
}

static tinge_heap_wish wish(tinge_last_cycle last)
{
    return (tinge_heap_wish){ tinge_growth_bytes(last, reclaim), tinge_config.max_heap_bytes };
}

static bool takes_leaks(bool inspection)
{
    return !inspection && tinge_reclaims_unfreed(reclaim);
}

static void starting(const tinge_collection *cycle)
{
    if (!takes_leaks(cycle->inspection))
        return;
    tinge_verdicts_update(TINGE_RULES_COLLECT_ONLY);
    if (tinge_policy.watcher)
        tinge_verdicts_update(TINGE_RULES_SUPPRESSIONS);
}

static bool is_not_chosen(tinge_block_id block)
{
    return !tinge_stack_matches(tinge_label_stack(block), TINGE_RULES_COLLECT_ONLY);
}

/* Under `both`, a block that is not freed is a root, for the program may have hidden its address. A
 * freed block keeps its contents, and a dangling pointer may be followed through it. */
static void prepare(bool inspection)
{
    /* Where only freed blocks are reused, missing a packed pointer loses nothing. */
    tinge_conservative_sees_packed = inspection || takes_leaks(inspection);
    tinge_kind_rules[0] = (tinge_kind_rule){
        .condemned =
            reclaim == TINGE_RECLAIM_BOTH && !inspection ? TINGE_BLOCK_RETIRED : TINGE_BLOCK_IN_USE,
        .scanned = inspection ? TINGE_BLOCK_ALLOCATED : TINGE_BLOCK_IN_USE,
        .is_root = takes_leaks(inspection) && tinge_config.collect_only_path ? is_not_chosen : NULL,
    };
}

static unsigned marked(bool inspection)
{
    const tinge_leak_watcher *watcher = tinge_policy.watcher;
    bool sweeps_leaks = takes_leaks(inspection);

    /* The kernel may hold pointers that marking could not see. */
    if (sweeps_leaks && tinge_program_has_io_ring()) {
        ring_was_seen = true;
        adopt(reclaim == TINGE_RECLAIM_EITHER ? TINGE_RECLAIM_FREED : TINGE_RECLAIM_BOTH);
        return 0;
    }
    if (watcher && (inspection || sweeps_leaks))
        sweeps_leaks = watcher->marked(inspection);
    if (inspection)
        return 0;
    if (!sweeps_leaks)
        return TINGE_BLOCK_RETIRED;
    tinge_advice_undo_unmarked();
    return TINGE_BLOCK_IN_USE;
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

static const tinge_scheduler_client client = {
    .hooks = { .program = &tinge_whole_program, .prepare = prepare, .marked = marked },
    .wish = wish,
    .begin = tinge_cycles_begin,
    .begins_unasked = true,
    .is_forbidden = tinge_cycles_are_forbidden,
    .starting = starting,
    .finished = finished,
    .disabled = disabled,
};

static bool prepare_for_cycles(void)
{
    if (!tinge_lent_init() ||
        (tinge_policy.labels && !(tinge_labels_init() && tinge_helper_init()))) {
        tinge_warn("collection cannot start: memory is short, or a path is too long");
        return false;
    }
    tinge_suspend_signal_use_alternate_stacks(true);
    if (tinge_reclaims_unfreed(reclaim))
        tinge_suspend_look_for_rings();
    return true;
}

void tinge_policy_start(void)
{
    if (!tinge_startup_configure())
        TINGE_SYS(SYS_exit_group, TINGE_BAD_SETTING_STATUS);

    adopt(tinge_config.reclaim);
    tinge_policy.watcher = tinge_leak_watcher_choose();
    tinge_policy.labels = tinge_policy.watcher || tinge_config.collect_only_path;
    /* Verifying would take a stale pointer in a new block for one that marking had missed. */
    tinge_policy.observes = tinge_policy.labels || tinge_config.verify;
    tinge_policy.is_passive = reclaim == TINGE_RECLAIM_FREED && !tinge_policy.watcher &&
                              !tinge_config.collect_every_bytes;
    if (!tinge_startup_heap(tinge_policy.labels) ||
        (!tinge_policy.is_passive && !prepare_for_cycles()))
        TINGE_SYS(SYS_exit_group, TINGE_BAD_SETTING_STATUS);
    tinge_cycles_begin_process();
    tinge_scheduler_start(&client);
    tinge_stats_file_arrange(tinge_config.stats_path, "malloc");
    tinge_trace_start(tinge_config.trace_path, "malloc", tinge_meta_map);
}
