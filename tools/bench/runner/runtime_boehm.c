/* runtime_boehm.c: starting Boehm's collector for a benchmark, and timing its collections. */
#include "bench/runner/runtime.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "bench/runner/delays.h"
#include "common/cpus.h"
#include "common/units.h"

#define BLOCK_BYTES 4096

/* Guarded by the collector's allocation lock, which it holds while it reports events. */
static rt_counters counters;
static uint64_t collection_start_ns, mark_start_ns;

static size_t live_bytes, max_heap_bytes;

/* The pause is the whole collection: whoever allocates waits for all of it. */
static void note_event(GC_EventType event)
{
    uint64_t now_ns = tinge_now_ns();

    if (event == GC_EVENT_START) {
        collection_start_ns = now_ns;
    } else if (event == GC_EVENT_MARK_START) {
        mark_start_ns = now_ns;
    } else if (event == GC_EVENT_MARK_END) {
        counters.full_mark_ns += now_ns - mark_start_ns;
    } else if (event == GC_EVENT_END) {
        counters.full_cycles = ++counters.cycles;
        delays_record(DELAY_PAUSE, collection_start_ns, now_ns - collection_start_ns);
    }
}

/* A small object's share of its block, which covers the size class, the byte added for pointers
 * past the end, and the block's unusable tail. */
static size_t object_bytes(object_shape shape)
{
    size_t payload_bytes = shape_bytes(shape);

    if (payload_bytes >= BLOCK_BYTES / 2)
        return (payload_bytes / BLOCK_BYTES + 1) * BLOCK_BYTES;

    size_t class_bytes = GC_size(rt_checked(GC_MALLOC_ATOMIC(payload_bytes)));
    return BLOCK_BYTES / (BLOCK_BYTES / class_bytes);
}

void rt_start(const plan *p, rt_variant variant)
{
    /* It would start a marker for each of the machine's processors, allowed or not. */
    setenv("GC_NPROCS", short_printf("%" PRIu64, cpus_allowed()).text, 0);
    if (variant == RT_TUNED)
        GC_set_all_interior_pointers(0);
    GC_INIT();
    GC_set_warn_proc(GC_ignore_warn_proc);
    if (variant == RT_TUNED)
        GC_start_mark_threads();

    live_bytes = (size_t)plan_peak_live_bytes(p, object_bytes);
    max_heap_bytes = plan_heap_limit(p, object_bytes);

    if (max_heap_bytes) {
        /* Left alone it would collect long before its heap reached the limit. */
        GC_expand_hp(max_heap_bytes - GC_get_heap_size() - BLOCK_BYTES);
        GC_set_max_heap_size(max_heap_bytes);
        GC_set_max_retries(2);
    }

    delays_expect(DELAY_PAUSE + 1);
    GC_set_on_collection_event(note_event);
}

rt_thread *rt_attach(void)
{
    return NULL;
}

void rt_detach(rt_thread *t)
{
    (void)t;
}

void rt_collect(rt_thread *t)
{
    (void)t;
    GC_gcollect();
}

void rt_give_back(rt_thread *t)
{
    (void)t;
    GC_gcollect_and_unmap();
}

static void *copy_counters(void *copy)
{
    *(rt_counters *)copy = counters;
    return NULL;
}

rt_counters rt_counters_read(void)
{
    rt_counters copy;

    GC_call_with_alloc_lock(copy_counters, &copy);
    return copy;
}

void rt_report(const plan *p, json_t *result)
{
    (void)p;
    put_count(result, "live_bytes", live_bytes);
    if (max_heap_bytes)
        put_count(result, "max_heap_bytes", max_heap_bytes);
}
