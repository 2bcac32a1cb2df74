/* catalog.c: the named workloads. docs/benchmarks.md says what each does. */
#include "bench/driver/catalog.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"

#define MIB ((size_t)1 << 20)
#define LEAST_DEPTH 6
#define MOST_DEPTH 34

#define P99 "latency.p99_ns"
#define LONGEST_PAUSE "window.pauses.max_ns"
#define WALL "window.wall_ns"
#define CPU "flat_out.cpu_ns"
#define RATE "flat_out.per_second"
#define JOB_WALL "run.wall_ns"
#define JOB_CPU "run.cpu_ns"

#define SERVER(program, items, closed_requests, open_requests, requests_a_second)                  \
    .plan = { .kind = (program),                                                                   \
              .size = (items),                                                                     \
              .closed = (closed_requests),                                                         \
              .operations = (open_requests),                                                       \
              .rate = (requests_a_second) }
#define COLLECTED(program, items)                                                                  \
    .plan = { .kind = (program), .size = (items), .rate = 25000, .collections = 5 }
#define CHURN_IN_256_MIB(items)                                                                    \
    .plan = {                                                                                      \
        .kind = KIND_CHURN, .size = (items), .operations = 4000000, .max_heap_bytes = 256 * MIB    \
    }
#define QUEUE(program)                                                                             \
    .plan = { .kind = (program), .size = 1000, .closed = 100000, .operations = 3000000 }
#define ON_MALLOC(program, thread_count, slots, steps)                                             \
    .plan = { .kind = (program),                                                                   \
              .size = (slots),                                                                     \
              .operations = (steps),                                                               \
              .threads = (thread_count) },                                                         \
    .usual_peers = "tinge-malloc,glibc,mimalloc"
#define MALLOC_JOB(needed)                                                                         \
    JOB_WALL, .plan.kind = KIND_MALLOC_JOB, .usual_peers = "tinge-malloc,glibc", .program = (needed)
#define LIBGC_JOB(needed)                                                                          \
    JOB_CPU, .plan.kind = KIND_LIBGC_JOB, .usual_peers = "tinge-libgc,boehm", .program = (needed)

const workload catalog[] = {
    { "quick", "quick", "a small cache for a few seconds (the default)", P99,
      SERVER(KIND_CACHE, 250000, 100000, 100000, 25000) },
    { "trees", "trees", "throughput: short-lived trees beside a large one", WALL,
      .plan = { .kind = KIND_TREES, .size = 22 }, .standard = true },
    { "ring", "ring", "survivors: every object lives for one turn of a ring", WALL,
      .plan = { .kind = KIND_RING, .size = 400000, .operations = 8000000 }, .standard = true },
    { "cache-light", "cache", "a server's latency: 500,000 entries, 25,000 requests a second", P99,
      SERVER(KIND_CACHE, 500000, 500000, 250000, 25000), .standard = true },
    { "cache-hot", "cache", "500,000 entries, 100,000 requests a second", P99,
      SERVER(KIND_CACHE, 500000, 100000, 1000000, 100000), .standard = true },
    { "cache-mid", "cache", "2 million entries, 25,000 requests a second", P99,
      SERVER(KIND_CACHE, 2000000, 400000, 500000, 25000), .standard = true },
    { "cache-big", "cache", "8 million entries, 100,000 requests a second", P99,
      SERVER(KIND_CACHE, 8000000, 0, 1800000, 100000), .standard = true },
    { "frag", "frag", "footprint after nine in ten objects have died", "pss_over_kept",
      .plan = { .kind = KIND_FRAG, .size = 1 << 24 }, .standard = true },
    { "pauses-small", "pauses", "five full collections of a 100 MiB cache in use", LONGEST_PAUSE,
      COLLECTED(KIND_PAUSES, 0), .live_bytes = 100 * MIB },
    { "pauses-big", "pauses", "five full collections of a 2 GiB cache in use", LONGEST_PAUSE,
      COLLECTED(KIND_PAUSES, 0), .live_bytes = 2048 * MIB },
    { "mark", "mark", "the time for one worker to mark cache-mid's table",
      "window.mean_full_mark_ns", .plan = { .kind = KIND_MARK, .size = 2000000, .operations = 3 } },
    { "churn-few", "churn", "garbage beside a thousand old objects, in 256 MiB", CPU,
      CHURN_IN_256_MIB(1000) },
    { "churn-many", "churn", "garbage beside 4 million old objects, in 256 MiB", CPU,
      CHURN_IN_256_MIB(4000000) },
    { "old-tree", "old-tree", "garbage beside a tree of 8 million nodes, flat out and paced", CPU,
      SERVER(KIND_CHURN, (1 << 23) - 1, 4000000, 1000000, 100000) },
    { "weak", "weak", "five full collections beside a million weak references", LONGEST_PAUSE,
      COLLECTED(KIND_WEAK, 1000000) },
    { "ephemerons", "ephemerons", "five full collections beside a million ephemerons",
      LONGEST_PAUSE, COLLECTED(KIND_EPHEMERONS, 1000000) },
    { "fibers", "fibers", "five full collections beside 10,000 parked fibers", LONGEST_PAUSE,
      COLLECTED(KIND_FIBERS, 10000) },
    { "gcbench", "gcbench", "ten rounds of GCBench's trees", WALL,
      .plan = { .kind = KIND_GCBENCH, .size = 16, .operations = 10 } },
    { "splay", "splay", "a splay tree of 50,000 keys, replaced one by one", WALL,
      .plan = { .kind = KIND_SPLAY, .size = 50000, .operations = 1000000 } },
    { "queue-linked", "queue", "a linked queue of 1,000 cells, whose dead cells keep their links",
      RATE, QUEUE(KIND_QUEUE) },
    { "queue-cleared", "queue", "the same, with each link cleared as its cell is taken", RATE,
      QUEUE(KIND_QUEUE_CLEARED) },
    { "malloc-own", "malloc", "two threads each free their own small blocks", RATE,
      ON_MALLOC(KIND_OWN, 2, 4096, 30000000) },
    { "malloc-across", "malloc", "two threads each free the other's", RATE,
      ON_MALLOC(KIND_ACROSS, 2, 8, 30000) },
    { "malloc-relay", "malloc", "blocks are passed between threads that come and go", RATE,
      ON_MALLOC(KIND_RELAY, 8, 5000, 10000000) },
    { "large-blocks", "large-blocks", "peak RSS when one thread frees another's large blocks",
      "peak_rss_bytes", ON_MALLOC(KIND_LARGE, 1, 256, 10000) },
    { "leaking", "leaking", "the longest delay while 300 MB a second leak beside 512 MiB",
      "latency.max_ns", SERVER(KIND_LEAKING, 1 << 23, 0, 1200000, 300000),
      .usual_peers = "tinge-collect,tinge-untracked" },
    { "lua", "programs", "Lua makes trees, strings and coroutines", MALLOC_JOB("lua5.4") },
    { "python", "programs", "a Python script", MALLOC_JOB("/usr/bin/python3") },
    { "sqlite", "programs", "SQLite, with a database in memory", MALLOC_JOB("sqlite3") },
    { "gawk", "programs", "a gawk script", MALLOC_JOB("gawk") },
    { "git", "programs", "git imports, repacks and searches a history", MALLOC_JOB("git") },
    { "xz", "programs", "xz compresses on two threads", MALLOC_JOB("xz") },
    { "redis", "programs", "Redis is loaded, saves by forking, and reloads",
      MALLOC_JOB("redis-server") },
    { "w3m", "clients", "w3m lays out large tables", LIBGC_JOB("w3m") },
    { "ecl", "clients", "ECL, with threads, weak pointers and finalizers", LIBGC_JOB("ecl") },
    { "guile", "clients", "Guile, with threads, weak tables and guardians", LIBGC_JOB("guile") },
    { "guile-live", "guile-live", "Guile replaces 500 MB of trees twice", LIBGC_JOB("guile"),
      .plan.size = 480 },
    { "scheme", "scheme", "an interpreter that hardly allocates: the Scheme example", JOB_CPU,
      .plan.kind = KIND_SCHEME_JOB, .usual_peers = "tinge-fixed,tinge,tinge-plain" },
    { "floor", "floor", "paced requests that do nothing: the machine's own noise", P99,
      SERVER(KIND_FLOOR, 1, 0, 25000, 25000) },
    { 0 },
};

bool workload_is_named(const workload *w, const char *name)
{
    return strcasecmp(name, w->name) == 0 || strcasecmp(name, w->family) == 0 ||
           strcasecmp(name, "all") == 0 || (w->standard && strcasecmp(name, "standard") == 0);
}

bool workload_is_installed(const workload *w)
{
    char *path = w->program ? find_program(w->program) : NULL;
    bool found = path || !w->program;

    free(path);
    return found;
}

const workload *workload_find(const char *name)
{
    for (const workload *w = catalog; w->name; w++) {
        if (strcmp(w->name, name) == 0)
            return w;
    }
    return NULL;
}

static double live_bytes_at(workload_kind kind, uint64_t size)
{
    return plan_peak_live_bytes(&(plan){ .kind = kind, .size = size, .threads = 1 },
                                tinge_object_bytes);
}

/* The largest size that keeps no more than `live_bytes` on Tinge. Every peer gets the same one, so
 * that all build the same objects. */
static uint64_t size_for(workload_kind kind, double live_bytes)
{
    bool is_depth = kind == KIND_TREES || kind == KIND_GCBENCH;
    uint64_t least = is_depth ? LEAST_DEPTH : 1, most = is_depth ? MOST_DEPTH : UINT64_C(1) << 40;

    while (kind != KIND_FLOOR && least < most) {
        uint64_t middle = most - (most - least) / 2;

        if (live_bytes_at(kind, middle) <= live_bytes)
            least = middle;
        else
            most = middle - 1;
    }
    return least;
}

static uint64_t share_of(uint64_t total, uint64_t threads)
{
    return (total + threads - 1) / threads;
}

static void split_between_threads(plan *p)
{
    p->size = size_for(p->kind, live_bytes_at(p->kind, p->size) / (double)p->threads);
    p->closed = share_of(p->closed, p->threads);
    p->rate = share_of(p->rate, p->threads);

    /* The work in a round of gcbench has shrunk with its depth, and mark's steps are shared. */
    if (p->kind != KIND_GCBENCH && p->kind != KIND_MARK)
        p->operations = share_of(p->operations, p->threads);
}

static uint64_t trees_in_a_pass(uint64_t kept)
{
    uint64_t trees = 0;

    for (uint64_t depth = TREES_STEP; depth + 2 <= kept; depth += TREES_STEP)
        trees += trees_repeats(kept, depth);
    return trees;
}

static void set_duration(plan *p, double seconds)
{
    if (p->rate && !p->collections)
        p->operations = (uint64_t)(seconds * (double)p->rate + 0.5);
    else
        p->seconds = seconds;
}

/* A job's program chooses its own threads, length and heap. */
static plan job_plan(plan p, size_t live_bytes)
{
    p.threads = 1;
    p.no_limit = true;
    if (p.size && live_bytes)
        p.size = size_for(p.kind, (double)live_bytes);
    return p;
}

plan workload_plan(const workload *w, const plan_options *options)
{
    size_t live_bytes = options->live_bytes ? options->live_bytes : w->live_bytes;
    plan p = w->plan;

    p.cpus = options->common.cpus;
    if (kind_is_job(p.kind))
        return job_plan(p, live_bytes);
    p.threads = options->common.threads ? options->common.threads : p.threads ? p.threads : 1;
    p.sleep = options->sleep && p.rate;
    p.seed = options->common.seed;
    p.heap_factor = options->heap_factor;
    if (live_bytes)
        p.size = size_for(p.kind, (double)live_bytes);
    if (options->split)
        split_between_threads(&p);
    else
        p.max_heap_bytes *= p.threads;

    if (options->common.max_heap_bytes || options->heap_factor_given || options->live_bytes)
        p.max_heap_bytes = options->common.max_heap_bytes;
    p.no_limit = options->common.no_limit;
    if (p.no_limit)
        p.max_heap_bytes = 0;
    if (p.kind == KIND_TREES)
        p.operations = trees_in_a_pass(p.size);
    if (options->common.seconds_given)
        set_duration(&p, options->common.seconds);
    return p;
}
