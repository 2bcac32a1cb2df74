/* plan.c: how much a plan keeps alive, and so how large a heap it gets. */
#include "bench/plan.h"

#define WORD sizeof(uint64_t)

/* Below this a heap is a handful of pages, and the run would measure their rounding. */
#define LEAST_HEAP_BYTES (32.0 * (1 << 20))

/* A reference's or an ephemeron's fields are the library's own business; this is an allowance. */
#define REFERENCE_WORDS 6

const char *const kind_names[] = {
    [KIND_TREES] = "trees",   [KIND_RING] = "ring",   [KIND_CACHE] = "cache",
    [KIND_FRAG] = "frag",     [KIND_CHURN] = "churn", [KIND_GCBENCH] = "gcbench",
    [KIND_SPLAY] = "splay",   [KIND_FLOOR] = "floor", [KIND_PAUSES] = "pauses",
    [KIND_MARK] = "mark",     [KIND_WEAK] = "weak",   [KIND_EPHEMERONS] = "ephemerons",
    [KIND_FIBERS] = "fibers", [KIND_COUNT] = NULL,
};

size_t tinge_object_bytes(object_shape shape, size_t payload_bytes)
{
    return (shape == SHAPE_RECORD ? WORD : 2 * WORD) + (payload_bytes + WORD - 1) / WORD * WORD;
}

static double records(object_size_fn *object_bytes, uint64_t count, size_t words)
{
    return (double)count * (double)object_bytes(SHAPE_RECORD, words * WORD);
}

static double array(object_size_fn *object_bytes, uint64_t slots)
{
    return (double)object_bytes(SHAPE_REFS, slots * WORD);
}

static double cache_bytes(object_size_fn *bytes, uint64_t entries)
{
    double payload = 0;

    for (size_t extra = 0; extra < 256; extra++)
        payload += (double)bytes(SHAPE_BYTES, CACHE_SHORTEST + extra) / 256;
    return array(bytes, entries) + records(bytes, entries, 3) + records(bytes, entries, 2) +
           (double)entries * payload;
}

/* The stretch tree is larger than the kept tree and a temporary one together, but the array is not
 * alive beside it. */
static double gcbench_bytes(object_size_fn *bytes, uint64_t depth)
{
    double stretch = records(bytes, tree_nodes(depth + 2), 3);
    double steady = records(bytes, 2 * tree_nodes(depth), 3) +
                    (double)bytes(SHAPE_BYTES, GCBENCH_DOUBLES * sizeof(double));

    return stretch > steady ? stretch : steady;
}

static double thread_peak_bytes(workload_kind kind, uint64_t size, object_size_fn *bytes)
{
    switch (kind) {
    case KIND_TREES:
        return records(bytes, tree_nodes(size) + tree_nodes((size - 2) / TREES_STEP * TREES_STEP),
                       2);
    case KIND_RING:
        return array(bytes, size) + records(bytes, size, RING_WORDS);
    case KIND_CACHE:
    case KIND_PAUSES:
    case KIND_MARK:
        return cache_bytes(bytes, size);
    case KIND_FRAG:
        return array(bytes, size) + records(bytes, size, FRAG_SMALL_WORDS) +
               array(bytes, frag_kept_slots(size));
    case KIND_CHURN:
        return records(bytes, size, 2);
    case KIND_GCBENCH:
        return gcbench_bytes(bytes, size);
    case KIND_SPLAY:
        return records(bytes, size, 4) + records(bytes, size * tree_nodes(SPLAY_PAYLOAD_DEPTH), 2);
    case KIND_WEAK:
        return 2 * array(bytes, size) + records(bytes, size, REFERENCE_WORDS) +
               records(bytes, size, 1);
    case KIND_EPHEMERONS:
        return 2 * array(bytes, size) + records(bytes, size, REFERENCE_WORDS) +
               records(bytes, 2 * size, 1);
    case KIND_FIBERS:
        return records(bytes, size, 1);
    case KIND_FLOOR:
    case KIND_COUNT:
        break;
    }
    return 0;
}

double plan_peak_live_bytes(const plan *p, object_size_fn *object_bytes)
{
    return (double)p->threads * thread_peak_bytes(p->kind, p->size, object_bytes);
}

double plan_frag_kept_bytes(const plan *p)
{
    double words = (double)p->size / FRAG_KEEP_ONE_IN * FRAG_SMALL_WORDS +
                   (double)frag_kept_slots(p->size) +
                   (double)p->size / FRAG_SMALL_PER_LARGE * (FRAG_LARGE_WORDS + 1);

    return (double)p->threads * words * WORD;
}

size_t plan_heap_limit(const plan *p, object_size_fn *object_bytes)
{
    if (p->max_heap_bytes)
        return p->max_heap_bytes;

    double limit = p->heap_factor * plan_peak_live_bytes(p, object_bytes);
    return (size_t)(limit > LEAST_HEAP_BYTES ? limit : LEAST_HEAP_BYTES);
}
