/* rng.h: seeded random numbers. Each stream belongs to one thread at a time. */
#ifndef TINGE_STRESS_RNG_H
#define TINGE_STRESS_RNG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct rng {
    uint64_t state;
} rng;

/* The finalizer of SplitMix64. */
static inline uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

static inline rng rng_stream(uint64_t seed, uint64_t stream)
{
    return (rng){ scramble(seed ^ scramble(stream + 1)) };
}

static inline uint64_t rng_next(rng *random)
{
    random->state += 0x9e3779b97f4a7c15U;
    return scramble(random->state);
}

static inline size_t rng_below(rng *random, size_t bound)
{
    return (size_t)(((__uint128_t)rng_next(random) * bound) >> 64);
}

/* Both ends are included. */
static inline size_t rng_between(rng *random, size_t least, size_t most)
{
    return least + rng_below(random, most - least + 1);
}

static inline bool rng_one_in(rng *random, size_t odds)
{
    return rng_below(random, odds) == 0;
}

#endif
