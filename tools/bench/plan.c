/* plan.c: how much a plan keeps alive, and so how large a heap it gets. */
#include "bench/plan.h"

#define WORD sizeof(uint64_t)

/* Below this a heap is a handful of pages, and the run would measure their rounding. */
#define LEAST_HEAP_BYTES (32.0 * (1 << 20))

/* The promise as the manual makes it. It is not read from the library, which it is to judge. */
#define GOAL_FACTOR 3
#define GOAL_BASE_BYTES (16.0 * (1 << 20))

/* A reference's or an ephemeron's fields are the library's own business; this is an allowance. */
#define REFERENCE_WORDS 6

const char *const kind_names[] = {
    [KIND_TREES] = "trees",
    [KIND_RING] = "ring",
    [KIND_CACHE] = "cache",
    [KIND_FRAG] = "frag",
    [KIND_CHURN] = "churn",
    [KIND_GCBENCH] = "gcbench",
    [KIND_SPLAY] = "splay",
    [KIND_FLOOR] = "floor",
    [KIND_PAUSES] = "pauses",
    [KIND_MARK] = "mark",
    [KIND_WEAK] = "weak",
    [KIND_EPHEMERONS] = "ephemerons",
    [KIND_FIBERS] = "fibers",
    [KIND_QUEUE] = "queue",
    [KIND_QUEUE_CLEARED] = "queue-cleared",
    [KIND_OWN] = "own",
    [KIND_ACROSS] = "across",
    [KIND_RELAY] = "relay",
    [KIND_LARGE] = "large",
    [KIND_LEAKING] = "leaking",
    [KIND_MALLOC_JOB] = "malloc-job",
    [KIND_LIBGC_JOB] = "libgc-job",
    [KIND_SCHEME_JOB] = "scheme-job",
    [KIND_COUNT] = NULL,
};

size_t tinge_object_bytes(object_shape shape)
{
    return (shape.is_array ? 2 * WORD : WORD) + (shape_bytes(shape) + WORD - 1) / WORD * WORD;
}

static double records(object_size_fn *size_of, uint64_t count, size_t refs, size_t words)
{
    return (double)count * (double)size_of((object_shape){ refs, words * WORD, false });
}

static double ref_array(object_size_fn *size_of, uint64_t refs)
{
    return (double)size_of((object_shape){ refs, 0, true });
}

static double byte_array(object_size_fn *size_of, size_t bytes)
{
    return (double)size_of((object_shape){ 0, bytes, true });
}

static double tree_bytes(object_size_fn *size_of, uint64_t nodes)
{
    return records(size_of, nodes, 2, 0);
}

static double cache_bytes(object_size_fn *size_of, uint64_t entries)
{
    double mean_payload = 0;

    for (size_t extra = 0; extra < 256; extra++)
        mean_payload += byte_array(size_of, CACHE_SHORTEST + extra) / 256;
    return ref_array(size_of, entries) + records(size_of, entries, 2, 1) +
           records(size_of, entries, 1, 1) + (double)entries * mean_payload;
}

/* The stretch tree is larger than the kept tree and a temporary one together, but the array is not
 * alive beside it. */
static double gcbench_bytes(object_size_fn *size_of, uint64_t depth)
{
    double stretch = records(size_of, tree_nodes(depth + 2), 2, 1);
    double steady = records(size_of, 2 * tree_nodes(depth), 2, 1) +
                    byte_array(size_of, GCBENCH_DOUBLES * sizeof(double));

    return stretch > steady ? stretch : steady;
}

static double watcher_bytes(object_size_fn *size_of, uint64_t watchers, uint64_t cells_each)
{
    return 2 * ref_array(size_of, watchers) + records(size_of, watchers, 0, REFERENCE_WORDS) +
           records(size_of, watchers * cells_each, 0, 1);
}

/* Blocks of random sizes, as they are asked for, and the slots that hold them. */
static double blocks_bytes(uint64_t count, double mean_bytes)
{
    return (double)count * (mean_bytes + WORD);
}

static double thread_peak_bytes(workload_kind kind, uint64_t size, object_size_fn *size_of)
{
    switch (kind) {
    case KIND_TREES:
        return tree_bytes(size_of,
                          tree_nodes(size) + tree_nodes((size - 2) / TREES_STEP * TREES_STEP));
    case KIND_RING:
        return ref_array(size_of, size) + records(size_of, size, 0, RING_WORDS);
    case KIND_CACHE:
    case KIND_PAUSES:
    case KIND_MARK:
        return cache_bytes(size_of, size);
    case KIND_FRAG:
        return ref_array(size_of, size) + records(size_of, size, 0, FRAG_SMALL_WORDS) +
               ref_array(size_of, frag_kept_slots(size));
    case KIND_CHURN:
        return tree_bytes(size_of, size);
    case KIND_GCBENCH:
        return gcbench_bytes(size_of, size);
    case KIND_SPLAY:
        return records(size_of, size, 3, 1) +
               tree_bytes(size_of, size * tree_nodes(SPLAY_PAYLOAD_DEPTH));
    case KIND_WEAK:
        return watcher_bytes(size_of, size, 1);
    case KIND_EPHEMERONS:
        return watcher_bytes(size_of, size, 2);
    case KIND_FIBERS:
        return (double)size * byte_array(size_of, WORD);
    case KIND_QUEUE:
    case KIND_QUEUE_CLEARED:
        return records(size_of, size, 1, 1);
    case KIND_OWN:
        return blocks_bytes(size, (SMALL_SHORTEST + SMALL_LONGEST) / 2.0);
    case KIND_ACROSS:
        return blocks_bytes(size * ACROSS_BATCH, (SMALL_SHORTEST + SMALL_LONGEST) / 2.0);
    case KIND_RELAY:
        return blocks_bytes(size, (SMALL_SHORTEST + RELAY_LONGEST) / 2.0);
    case KIND_LARGE:
        return blocks_bytes(size,
                            1.5 * LARGE_SHORTEST * ((1 << LARGE_DOUBLINGS) - 1) / LARGE_DOUBLINGS);
    case KIND_LEAKING:
        return records(size_of, size, 2, LEAKING_NODE_WORDS);
    case KIND_LIBGC_JOB: /* one that has a size gives it in MiB */
        return (double)size * (1 << 20);
    case KIND_MALLOC_JOB:
    case KIND_SCHEME_JOB:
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
    if (p->no_limit)
        return 0;
    if (p->max_heap_bytes)
        return p->max_heap_bytes;

    double limit = p->heap_factor * plan_peak_live_bytes(p, object_bytes);
    return (size_t)(limit > LEAST_HEAP_BYTES ? limit : LEAST_HEAP_BYTES);
}

size_t plan_heap_goal(const plan *p)
{
    return (size_t)(GOAL_FACTOR * plan_peak_live_bytes(p, tinge_object_bytes) + GOAL_BASE_BYTES);
}
