/* model.c: the workloads' arithmetic without their heaps, so that a run of any size, seed and
 * number of threads can be checked. */
#include "bench/model.h"

#include <err.h>
#include <stdlib.h>

static uint64_t sum_below(uint64_t count)
{
    return count % 2 ? (count - 1) / 2 * count : count / 2 * (count - 1);
}

static uint64_t trees_sum(uint64_t kept, uint64_t trees)
{
    uint64_t sum = tree_nodes(kept);

    while (trees > 0) {
        for (uint64_t depth = TREES_STEP; depth + 2 <= kept; depth += TREES_STEP) {
            uint64_t repeats = trees_repeats(kept, depth);
            uint64_t made = trees < repeats ? trees : repeats;

            sum += made * tree_nodes(depth);
            trees -= made;
        }
    }
    return sum;
}

static uint64_t ring_sum(uint64_t random, uint64_t slots, uint64_t pushes)
{
    uint64_t lagging = random, sum = 0;

    for (uint64_t i = 0; i < pushes; i++) {
        uint64_t r = next_random(&random);

        if (i >= slots)
            sum += next_random(&lagging) + r % RING_WORDS;
    }
    return sum;
}

static uint64_t scratch_sum(uint64_t *random, uint64_t lists)
{
    uint64_t sum = 0;

    for (uint64_t i = 0; i < lists; i++)
        sum += next_random(random) * SCRATCH_NODES + sum_below(SCRATCH_NODES);
    return sum;
}

/* Sixteen random bits settle a value: the low byte its length, the high one where it starts. */
static uint64_t cache_sum(uint64_t random, uint64_t entries, uint64_t requests)
{
    uint16_t *values = malloc(entries * sizeof(*values));
    uint64_t sum = 0;

    if (!values)
        err(EXIT_FAILURE, "cannot check the checksum");
    for (uint64_t key = 0; key < entries; key++)
        values[key] = (uint16_t)next_random(&random);

    for (uint64_t i = 0; i < requests; i++) {
        for (int read = 0; read < CACHE_READS; read++) {
            uint64_t value = values[(next_random(&random) >> 1) % entries];
            uint64_t length = CACHE_SHORTEST + (value & 255), start = value >> 8;

            sum += length + cache_pattern(start) + cache_pattern(start + length - 1);
        }
        uint64_t key = (next_random(&random) >> 1) % entries;
        values[key] = (uint16_t)next_random(&random);
        sum += scratch_sum(&random, 1);
    }
    free(values);
    return sum;
}

static uint64_t frag_sum(uint64_t random, uint64_t objects)
{
    uint64_t sum = sum_below(objects / FRAG_SMALL_PER_LARGE);

    for (uint64_t i = 0; i < objects; i++) {
        if ((next_random(&random) >> 1) % FRAG_KEEP_ONE_IN == 0)
            sum += i;
    }
    return sum;
}

static uint64_t gcbench_sum(uint64_t kept, uint64_t rounds)
{
    uint64_t round = 0;

    for (uint64_t depth = 4; depth <= kept; depth += 2)
        round += 2 * gcbench_repeats(kept, depth) * depth;
    return (kept + 2) + rounds * round + tree_nodes(kept) + sum_below(GCBENCH_DOUBLES / 2);
}

static uint64_t random_sum(uint64_t random, uint64_t count)
{
    uint64_t sum = 0;

    for (uint64_t i = 0; i < count; i++)
        sum += next_random(&random);
    return sum;
}

/* Item i holds i + 1, and the even ones survive: the sum of the first odd numbers is a square. */
static uint64_t survivors_sum(uint64_t items)
{
    uint64_t survivors = (items + 1) / 2;

    return survivors * survivors;
}

uint64_t model_checksum(const plan *p, uint64_t thread, uint64_t operations)
{
    uint64_t random = plan_first_random(p, thread);
    uint64_t requests = p->closed + plan_warm_up(p) + operations;

    switch (p->kind) {
    case KIND_TREES:
        return trees_sum(p->size, operations);
    case KIND_RING:
        return ring_sum(random, p->size, operations);
    case KIND_CACHE:
        return cache_sum(random, p->size, requests);
    case KIND_PAUSES:
        return cache_sum(random, p->size, operations);
    case KIND_MARK:
        return cache_sum(random, p->size, MARK_CHECK_REQUESTS);
    case KIND_FRAG:
        return frag_sum(random, p->size);
    case KIND_CHURN:
        return scratch_sum(&random, requests) + p->size;
    case KIND_GCBENCH:
        return gcbench_sum(p->size, operations);
    case KIND_SPLAY:
        return random_sum(random, operations) + operations * tree_nodes(SPLAY_PAYLOAD_DEPTH);
    case KIND_WEAK:
    case KIND_EPHEMERONS:
        return scratch_sum(&random, operations) + survivors_sum(p->size);
    case KIND_FIBERS:
        return scratch_sum(&random, operations) + sum_below(p->size + 1);
    case KIND_QUEUE:
    case KIND_QUEUE_CLEARED:
        return scratch_sum(&random, p->closed) + sum_below(operations * QUEUE_TURN);
    case KIND_OWN:
    case KIND_RELAY:
    case KIND_LARGE:
        return random_sum(random, p->size + operations);
    case KIND_ACROSS:
        return random_sum(random, operations * ACROSS_BATCH);
    case KIND_LEAKING:
        return random_sum(random, requests) + p->size;
    case KIND_MALLOC_JOB:
    case KIND_LIBGC_JOB:
    case KIND_SCHEME_JOB:
    case KIND_FLOOR:
    case KIND_COUNT:
        break;
    }
    return requests;
}
