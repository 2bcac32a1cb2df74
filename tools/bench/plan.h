/* plan.h: one run of one workload, as the driver describes it to a runner. */
#ifndef TINGE_BENCH_PLAN_H
#define TINGE_BENCH_PLAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A kind is a program; a named workload is a kind with its numbers filled in. */
typedef enum workload_kind {
    KIND_TREES,
    KIND_RING,
    KIND_CACHE,
    KIND_FRAG,
    KIND_CHURN,
    KIND_GCBENCH,
    KIND_SPLAY,
    KIND_FLOOR,
    KIND_PAUSES,
    KIND_MARK,
    KIND_WEAK,
    KIND_EPHEMERONS,
    KIND_FIBERS,
    KIND_QUEUE,
    KIND_QUEUE_CLEARED,
    KIND_OWN,
    KIND_ACROSS,
    KIND_RELAY,
    KIND_LARGE,
    KIND_LEAKING,

    /* A job is a script that runs a real program, on a malloc, a libgc or a linked mode. */
    KIND_MALLOC_JOB,
    KIND_LIBGC_JOB,
    KIND_SCHEME_JOB,
    KIND_COUNT
} workload_kind;

/* Indexed by kind, and ended by NULL. */
extern const char *const kind_names[];

static inline bool kind_is_job(workload_kind kind)
{
    return kind >= KIND_MALLOC_JOB;
}

/* Each thread runs its own copy of the workload, so sizes and counts are for one thread. */
typedef struct plan {
    workload_kind kind;
    uint64_t size;        /* of the long-lived data: a tree's depth, or a number of items */
    uint64_t closed;      /* requests made flat out, before any paced ones */
    uint64_t operations;  /* steps in the recorded window; requests, if there is a rate */
    uint64_t rate;        /* paced requests a second */
    uint64_t collections; /* asked for in the window */
    double seconds;       /* if not 0, the window lasts this long instead */
    uint64_t threads;
    uint64_t cpus; /* if not 0, the process is confined to this many processors */
    bool sleep;    /* until a paced request is due, instead of spinning */
    uint64_t seed;
    size_t max_heap_bytes; /* if 0, heap_factor times the runtime's peak live data */
    double heap_factor;
    bool no_limit; /* the runtime sizes its heap as it does by default, and those two are unused */
} plan;

/* The paced requests that come before the recorded ones: a second's worth. */
static inline uint64_t plan_warm_up(const plan *p)
{
    return p->operations < p->rate ? p->operations : p->rate;
}

static inline uint64_t plan_first_random(const plan *p, uint64_t thread)
{
    return UINT64_C(88172645463325252) + p->seed + thread;
}

static inline uint64_t next_random(uint64_t *state)
{
    uint64_t x = *state;

    x ^= x << 13;
    x ^= x >> 7;
    x ^= x << 17;
    return *state = x;
}

/* The shapes that the workloads, their censuses and their models have in common. */
enum {
    TREES_STEP = 4, /* short-lived trees have depths 4, 8, ... up to the kept tree's less two */
    RING_WORDS = 128,
    CACHE_READS = 4,
    CACHE_SHORTEST = 32,
    SCRATCH_NODES = 32,
    FRAG_SMALL_WORDS = 8,
    FRAG_LARGE_WORDS = 128,
    FRAG_KEEP_ONE_IN = 10,
    FRAG_SMALL_PER_LARGE = 64,
    GCBENCH_DOUBLES = 500000,
    SPLAY_PAYLOAD_DEPTH = 5,
    MARK_CHECK_REQUESTS = 10000,
    QUEUE_TURN = 32, /* cells that one step adds and takes */
    SMALL_SHORTEST = 16,
    SMALL_LONGEST = 511,
    RELAY_LONGEST = 1000,
    RELAY_ROUNDS = 100, /* how often one thread replaces as many blocks as there are slots */
    ACROSS_BATCH = 256,
    LARGE_SHORTEST = 16 << 10,
    LARGE_DOUBLINGS = 8,
    LEAKING_NODE_WORDS = 5,
    LEAKING_BYTES = 1000
};

static inline uint64_t tree_nodes(uint64_t depth)
{
    return (UINT64_C(2) << depth) - 1;
}

/* How many trees of `depth` are made in a pass beside a kept tree of depth `kept`. */
static inline uint64_t trees_repeats(uint64_t kept, uint64_t depth)
{
    return UINT64_C(1) << (kept + 2 - depth);
}

static inline uint64_t gcbench_repeats(uint64_t kept, uint64_t depth)
{
    return 2 * tree_nodes(kept + 2) / tree_nodes(depth);
}

static inline uint8_t cache_pattern(uint64_t index)
{
    return (uint8_t)(31 * index + 7);
}

/* The slots for frag's survivors: 1,700,000 at the standard size, and ample at any other. */
static inline uint64_t frag_kept_slots(uint64_t size)
{
    return size == UINT64_C(1) << 24 ? 1700000 : size / (FRAG_KEEP_ONE_IN - 1) + 1000;
}

typedef struct object_shape {
    size_t refs;
    size_t data_bytes;
    bool is_array;
} object_shape;

/* What a runtime really spends on such an object. */
typedef size_t object_size_fn(object_shape shape);

/* Its fields alone, with references of eight bytes. */
static inline size_t shape_bytes(object_shape shape)
{
    return shape.refs * sizeof(uint64_t) + shape.data_bytes;
}

size_t tinge_object_bytes(object_shape shape);

/* The most that is ever reachable at once, over all threads. */
double plan_peak_live_bytes(const plan *p, object_size_fn *object_bytes);

/* What frag keeps to the end, without any runtime's headers. */
double plan_frag_kept_bytes(const plan *p);

/* 0 if the plan sets none. */
size_t plan_heap_limit(const plan *p, object_size_fn *object_bytes);

/* The most that Tinge promises to commit for the plan when it has no limit. */
size_t plan_heap_goal(const plan *p);

#endif
