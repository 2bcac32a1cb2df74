/* runtime_tinge.c: starting Tinge for a benchmark, and reading its statistics. */
#include "bench/runner/runtime.h"

#include <stdlib.h>

#include "bench/runner/delays.h"

static void note_delay(tinge_delay_kind kind, uint64_t start_ns, uint64_t duration_ns)
{
    static const delay_kind kinds[] = {
        [TINGE_DELAY_PAUSE] = DELAY_PAUSE, [TINGE_DELAY_HEAL] = DELAY_HEAL,
        [TINGE_DELAY_HELP] = DELAY_HELP,   [TINGE_DELAY_PACE] = DELAY_PACE,
        [TINGE_DELAY_STALL] = DELAY_STALL, [TINGE_DELAY_COMMIT] = DELAY_COMMIT,
    };

    if ((size_t)kind < sizeof(kinds) / sizeof(kinds[0]))
        delays_record(kinds[kind], start_ns, duration_ns);
}

void rt_start(const plan *p, rt_variant variant)
{
    tinge_options options = TINGE_OPTIONS_INIT;

    if (!p->no_limit)
        options.max_heap_bytes = plan_heap_limit(p, tinge_object_bytes);
    if (variant == RT_ONE_GENERATION)
        options.generational = TINGE_OFF;
    if (variant == RT_UNTHREADED)
        options.background = TINGE_OFF;
    if (p->kind == KIND_MARK) {
        /* With generations, one explicit collection marks the graph more than once. */
        options.generational = TINGE_OFF;
        options.workers = 1;
    }
    if (tinge_init(&options) != 0)
        exit(EXIT_FAILURE);
    delays_expect(DELAY_KIND_COUNT);
    tinge_on_delay(note_delay);
}

rt_thread *rt_attach(void)
{
    return rt_checked(tinge_attach());
}

void rt_detach(rt_thread *t)
{
    tinge_detach(t);
}

void rt_collect(rt_thread *t)
{
    tinge_collect(t);
}

void rt_give_back(rt_thread *t)
{
    tinge_trim(t);
}

rt_counters rt_counters_read(void)
{
    tinge_stats stats;
    tinge_generation_stats old;

    tinge_stats_get(&stats, sizeof(stats));
    tinge_generation_stats_get(TINGE_OLD, &old, sizeof(old));
    return (rt_counters){ stats.cycles, old.cycles, old.mark_ns };
}

void rt_report(const plan *p, json_t *result)
{
    tinge_stats stats;

    tinge_stats_get(&stats, sizeof(stats));
    put_count(result, "live_bytes", (uint64_t)plan_peak_live_bytes(p, tinge_object_bytes));
    put_count(result, "max_heap_bytes", stats.max_heap_bytes);
    put_count(result, "collector_cpu_ns", stats.collector_cpu_ns);
    put_count(result, "allocated_bytes", stats.allocated_bytes);
    put_count(result, "relocated_bytes", stats.relocated_bytes);
    put_count(result, "peak_committed_bytes", stats.peak_committed_bytes);
    if (p->no_limit) {
        put_count(result, "heap_goal_bytes", plan_heap_goal(p));
        put_number(result, "peak_over_goal",
                   (double)stats.peak_committed_bytes / (double)plan_heap_goal(p));
    }
}
