/* runtime_malloc.c: glibc's malloc or mimalloc, which have no heap limit and nothing to collect. */
#include "bench/runner/runtime.h"

#include <malloc.h>

#ifdef BENCH_MIMALLOC
#include <mimalloc.h>
#endif

#define LARGE_BYTES 4096

void rt_start(const plan *p, rt_variant variant)
{
    (void)p;
    (void)variant;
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
}

#ifdef BENCH_MIMALLOC
#define HEADER_BYTES 0

void rt_give_back(rt_thread *t)
{
    (void)t;
    mi_collect(true);
}
#else
#define HEADER_BYTES sizeof(size_t)

void rt_give_back(rt_thread *t)
{
    (void)t;
    malloc_trim(0);
}
#endif

rt_counters rt_counters_read(void)
{
    return (rt_counters){ 0 };
}

static size_t object_bytes(object_shape shape)
{
    size_t payload_bytes = shape_bytes(shape);

    if (payload_bytes >= LARGE_BYTES)
        return payload_bytes;

    void *sample = rt_checked(malloc(payload_bytes));
    size_t bytes = malloc_usable_size(sample) + HEADER_BYTES;
    free(sample);
    return bytes;
}

void rt_report(const plan *p, json_t *result)
{
    put_count(result, "live_bytes", (uint64_t)plan_peak_live_bytes(p, object_bytes));
}
