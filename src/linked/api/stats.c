/* stats.c: the calls of tingegc/stats.h. */
#include "base/check.h"
#include "linked/threads/heaps.h"
#include "os/memory.h"
#include "telemetry/counters.h"

#include <string.h>

static void copy_out(void *to, size_t to_bytes, const void *from, size_t from_bytes)
{
    memset(to, 0, to_bytes);
    memcpy(to, from, tinge_min(to_bytes, from_bytes));
}

static void turn_to(const tinge_heap *heap, const char *call)
{
    TINGE_CHECK(heap, "%s: the heap is NULL", call);
    tinge_turn_to(heap, NULL);
}

static tinge_counters counters_of(const tinge_heap *heap, const char *call)
{
    TINGE_PRESERVE_TURN;
    tinge_counters now;

    turn_to(heap, call);
    tinge_counters_snapshot(&now);
    return now;
}

void tinge_heap_stats_get(tinge_heap *heap, tinge_stats *stats, size_t size)
{
    tinge_counters now = counters_of(heap, __func__);

    copy_out(stats, size, &now.total, sizeof now.total);
}

void tinge_heap_generation_stats_get(tinge_heap *heap, tinge_generation_id generation,
                                     tinge_generation_stats *stats, size_t size)
{
    tinge_counters now = counters_of(heap, __func__);

    TINGE_CHECK(generation <= TINGE_OLD, "tinge_generation_stats_get: there is no generation %u",
                (unsigned)generation);
    copy_out(stats, size, &now.generations[generation], sizeof *stats);
}

void tinge_heap_reference_stats_get(tinge_heap *heap, tinge_reference_kind kind,
                                    tinge_reference_stats *stats, size_t size)
{
    tinge_counters now = counters_of(heap, __func__);

    TINGE_CHECK(kind <= TINGE_PHANTOM, "tinge_reference_stats_get: there is no kind %u",
                (unsigned)kind);
    copy_out(stats, size, &now.references[kind], sizeof *stats);
}

void tinge_heap_on_delay(tinge_heap *heap, tinge_heap_delay_fn *listener, void *data)
{
    TINGE_PRESERVE_TURN;

    turn_to(heap, __func__);
    tinge_counters_listen_with(listener, data);
}

void tinge_stats_get(tinge_stats *stats, size_t size)
{
    tinge_heap_stats_get(&tinge_this_, stats, size);
}

void tinge_generation_stats_get(tinge_generation_id generation, tinge_generation_stats *stats,
                                size_t size)
{
    tinge_heap_generation_stats_get(&tinge_this_, generation, stats, size);
}

void tinge_reference_stats_get(tinge_reference_kind kind, tinge_reference_stats *stats, size_t size)
{
    tinge_heap_reference_stats_get(&tinge_this_, kind, stats, size);
}

void tinge_on_delay(tinge_delay_fn *listener)
{
    TINGE_PRESERVE_TURN;

    tinge_turn_away();
    tinge_counters_listen(listener);
}
