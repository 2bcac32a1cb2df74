#include "unaided/libgc/statistics.h"

#include "base/clock.h"
#include "memory/granules.h"
#include "settings/settings.h"
#include "telemetry/counters.h"
#include "unaided/libgc/allocate.h"
#include "unaided/libgc/lock.h"
#include "unaided/libgc/messages.h"
#include "unaided/libgc/start.h"
#include "unaided/libgc/tunables.h"

#include <string.h>

/* Read and written as the counters of telemetry/counters.h are. */
static struct {
    uint64_t allocated_bytes, allocated_before_cycle_bytes;
    uint64_t freed_since_cycle_bytes;
    uint64_t reclaimed_bytes, last_reclaimed_bytes;
    uint64_t cycles_ns;
    uint64_t told_bytes;
} totals;

/* In the order of the interface's structure. */
typedef struct profile {
    tinge_gc_word heap_and_unmapped_bytes, free_and_unmapped_bytes, unmapped_bytes;
    tinge_gc_word allocated_since_cycle_bytes, allocated_before_cycle_bytes;
    tinge_gc_word uncollectable_bytes, cycles, helpers;
    tinge_gc_word last_reclaimed_bytes, earlier_reclaimed_bytes;
    tinge_gc_word freed_since_cycle_bytes, obtained_bytes;
} profile;

void tinge_gc_statistics_count(size_t allocated_bytes, size_t freed_bytes)
{
    tinge_count(&totals.allocated_bytes, allocated_bytes);
    tinge_count(&tinge_counts.total.allocated_bytes, allocated_bytes);
    if (freed_bytes)
        tinge_count(&totals.freed_since_cycle_bytes, freed_bytes);
}

uint64_t tinge_gc_statistics_allocated_bytes(void)
{
    return tinge_count_read(&totals.allocated_bytes);
}

void tinge_gc_statistics_note_cycle(void)
{
    TINGE_GC_SET(GC_gc_no, GC_gc_no + 1);
    tinge_count_set(&totals.allocated_before_cycle_bytes,
                    tinge_count_read(&totals.allocated_bytes));
    tinge_count_set(&totals.freed_since_cycle_bytes, 0);
}

void tinge_gc_statistics_note_sweep(size_t reclaimed_bytes, uint64_t cycle_ns)
{
    tinge_count(&totals.reclaimed_bytes, reclaimed_bytes);
    tinge_count_set(&totals.last_reclaimed_bytes, reclaimed_bytes);
    tinge_count(&totals.cycles_ns, cycle_ns);
}

static size_t difference(size_t larger, size_t smaller)
{
    return larger - tinge_min(larger, smaller);
}

/* Memory that the program has asked for in advance counts, though it is not touched until needed.
 */
static size_t heap_bytes(void)
{
    size_t limit = TINGE_GC_GET(tinge_gc_tuning.limit_bytes);
    size_t bytes =
        tinge_max(tinge_granules_committed_bytes(), TINGE_GC_GET(tinge_gc_tuning.least_bytes));

    return limit ? tinge_min(bytes, limit) : bytes;
}

static profile measure(void)
{
    if (!TINGE_GC_GET(GC_gc_no))
        return (profile){ 0 };
    tinge_gc_settle();

    size_t heap = heap_bytes();
    size_t unmapped = difference(tinge_granules_high_water().bytes,
                                 tinge_max(heap, tinge_granules_committed_bytes()));
    size_t before = tinge_count_read(&totals.allocated_before_cycle_bytes);
    size_t last_reclaimed = tinge_count_read(&totals.last_reclaimed_bytes);

    return (profile){
        .heap_and_unmapped_bytes = heap + unmapped,
        .free_and_unmapped_bytes = difference(heap, tinge_blocks_used_bytes()) + unmapped,
        .unmapped_bytes = unmapped,
        .allocated_since_cycle_bytes =
            difference(tinge_count_read(&totals.allocated_bytes), before),
        .allocated_before_cycle_bytes = before,
        .uncollectable_bytes = TINGE_GC_GET(GC_non_gc_bytes),
        .cycles = TINGE_GC_GET(GC_gc_no),
        .helpers = (tinge_gc_word)GC_parallel,
        .last_reclaimed_bytes = last_reclaimed,
        .earlier_reclaimed_bytes =
            difference(tinge_count_read(&totals.reclaimed_bytes), last_reclaimed),
        .freed_since_cycle_bytes = tinge_count_read(&totals.freed_since_cycle_bytes),
        .obtained_bytes = heap + unmapped,
    };
}

void tinge_gc_statistics_tell_size(void)
{
    tinge_gc_resize_fn *listener = TINGE_GC_GET(GC_on_heap_resize);

    if (!listener || heap_bytes() == tinge_count_read(&totals.told_bytes))
        return;
    tinge_gc_lock();
    size_t bytes = heap_bytes();
    tinge_count_set(&totals.told_bytes, bytes);
    listener(bytes);
    tinge_gc_unlock();
}

TINGE_GC_EXPORT int GC_expand_hp(size_t bytes)
{
    tinge_gc_start();
    tinge_gc_lock();

    size_t limit = TINGE_GC_GET(tinge_gc_tuning.limit_bytes);
    size_t now = heap_bytes();
    bool fits =
        bytes <= difference(tinge_min(limit ? limit : SIZE_MAX, tinge_config.max_heap_bytes), now);
    if (fits)
        TINGE_GC_SET(tinge_gc_tuning.least_bytes, now + bytes);
    tinge_gc_statistics_tell_size();
    tinge_gc_unlock();
    return fits;
}

static void give(tinge_gc_word *to, tinge_gc_word value)
{
    if (to)
        *to = value;
}

TINGE_GC_EXPORT void GC_get_heap_usage_safe(tinge_gc_word *heap, tinge_gc_word *free_bytes,
                                            tinge_gc_word *unmapped, tinge_gc_word *since_cycle,
                                            tinge_gc_word *total)
{
    profile now = measure();

    give(heap, now.heap_and_unmapped_bytes - now.unmapped_bytes);
    give(free_bytes, now.free_and_unmapped_bytes - now.unmapped_bytes);
    give(unmapped, now.unmapped_bytes);
    give(since_cycle, now.allocated_since_cycle_bytes);
    give(total, now.allocated_since_cycle_bytes + now.allocated_before_cycle_bytes);
}

#define GETTER(name, value)                                                                        \
    TINGE_GC_EXPORT size_t GC_get_##name(void)                                                     \
    {                                                                                              \
        profile now = measure();                                                                   \
        return value;                                                                              \
    }

GETTER(heap_size, now.heap_and_unmapped_bytes - now.unmapped_bytes)
GETTER(free_bytes, now.free_and_unmapped_bytes - now.unmapped_bytes)
GETTER(unmapped_bytes, now.unmapped_bytes)
GETTER(bytes_since_gc, now.allocated_since_cycle_bytes)
GETTER(total_bytes, now.allocated_since_cycle_bytes + now.allocated_before_cycle_bytes)
GETTER(expl_freed_bytes_since_gc, now.freed_since_cycle_bytes)
GETTER(obtained_from_os_bytes, now.obtained_bytes)
GETTER(memory_use, now.heap_and_unmapped_bytes - now.free_and_unmapped_bytes)

/* A newer program's further members are filled with ones. */
TINGE_GC_EXPORT size_t GC_get_prof_stats(void *to, size_t bytes)
{
    profile now = measure();
    size_t known = tinge_min(bytes, sizeof now);

    memset(to, 0xff, bytes);
    memcpy(to, &now, known);
    return known;
}

TINGE_GC_EXPORT size_t GC_get_prof_stats_unsafe(void *to, size_t bytes)
{
    return GC_get_prof_stats(to, bytes);
}

TINGE_GC_EXPORT size_t GC_get_size_map_at(int bytes)
{
    tinge_gc_start();
    if (bytes < 0 || (size_t)bytes >= TINGE_MAX_SMALL_BLOCK_BYTES)
        return SIZE_MAX;
    return tinge_size_class_bytes(
        tinge_size_class_of((size_t)bytes + TINGE_GC_GET(tinge_gc_padding_bytes)));
}

TINGE_GC_EXPORT void GC_incr_bytes_allocd(size_t bytes)
{
    tinge_gc_statistics_count(bytes, 0);
}

TINGE_GC_EXPORT void GC_incr_bytes_freed(size_t bytes)
{
    tinge_gc_statistics_count(0, bytes);
}

/* Cycles are always timed. */
TINGE_GC_EXPORT void GC_start_performance_measurement(void)
{
}

TINGE_GC_EXPORT unsigned long GC_get_full_gc_total_time(void)
{
    return tinge_count_read(&totals.cycles_ns) / TINGE_MS;
}

TINGE_GC_EXPORT void GC_dump_named(const char *name)
{
    profile now = measure();

    GC_printf("Tinge's heap%s%s after cycle %lu\n"
              "  size: %lu bytes, of which %lu are free and %lu uncollectable\n"
              "  given back to the system: %lu bytes\n"
              "  allocated: %lu bytes, and %lu more since that cycle\n",
              name ? " at " : "", name ? name : "", now.cycles,
              now.heap_and_unmapped_bytes - now.unmapped_bytes,
              now.free_and_unmapped_bytes - now.unmapped_bytes, now.uncollectable_bytes,
              now.unmapped_bytes, now.allocated_before_cycle_bytes,
              now.allocated_since_cycle_bytes);
}

TINGE_GC_EXPORT void GC_dump(void)
{
    GC_dump_named(NULL);
}
