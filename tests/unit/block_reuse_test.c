/* block_reuse_test.c: where the block heap uses freed memory again. */
#include "base/mix.h"
#include "blocks/blocks.h"
#include "memory/granules.h"
#include "memory/reserve.h"
#include "settings/settings.h"

#include <criterion/criterion.h>
#include <pthread.h>

#define THREADS 4
#define MOST_KEPT 256
#define SLICE_WORDS (TINGE_SLICE_BYTES / sizeof(uint64_t))

static void start_space(void)
{
    tinge_settings_default(&tinge_config);
    tinge_config.max_heap_bytes = tinge_config.soft_max_heap_bytes = 2 * TINGE_GIB;
    tinge_config.workers = 2;
    cr_assert(tinge_reserve_heap(TINGE_BACKING_PRIVATE, false));
    cr_assert(tinge_granules_init(TINGE_COMMIT_LAZY));
    cr_assert(tinge_blocks_init(false));
}

TestSuite(reuse, .init = start_space, .timeout = 60);

static tinge_block_id block_of(const void *start)
{
    return tinge_span_block_at(tinge_span_at((uintptr_t)start), (uintptr_t)start);
}

typedef struct churn {
    uint64_t seed;
    size_t kept, steps;
    size_t peak_bytes, crossings, faults;
} churn;

/* Replaces the oldest of its blocks, which are of 32 KiB to 4 MiB. Each slice has a word that shows
 * whether another block overlaps it. */
static void *replace_oldest(void *argument)
{
    churn *self = argument;
    tinge_block_cache *cache = tinge_block_cache_create(0, false);
    uint64_t *blocks[MOST_KEPT] = { 0 };
    size_t live_bytes = 0;

    for (size_t step = 0; step < self->steps + self->kept; step++) {
        uint64_t **slot = &blocks[step % self->kept];

        if (*slot) {
            size_t bytes = tinge_block_bytes(block_of(*slot));

            for (size_t i = 0; i < bytes / sizeof **slot; i += SLICE_WORDS)
                self->faults += (*slot)[i] != (uintptr_t)*slot;
            live_bytes -= bytes;
            tinge_blocks_free(cache, block_of(*slot));
        }
        if (step >= self->steps)
            continue;

        uint64_t random = tinge_mix(self->seed + step);
        size_t least = TINGE_SLICE_BYTES << random % 7;
        size_t bytes = tinge_round_up(least + 1 + (random >> 32) % least, TINGE_SLICE_BYTES);
        bool zeroed = step % 32 == 0;

        *slot = zeroed ? tinge_blocks_alloc_zeroed(cache, bytes, 16)
                       : tinge_blocks_alloc(cache, bytes, 16);
        for (size_t i = 0; i < bytes / sizeof **slot; i += SLICE_WORDS) {
            self->faults += zeroed && (*slot)[i];
            (*slot)[i] = (uintptr_t)*slot;
        }
        live_bytes += bytes;
        self->peak_bytes = tinge_max(self->peak_bytes, live_bytes);

        size_t offset = (uintptr_t)*slot % TINGE_GRANULE_BYTES;
        self->crossings += offset && offset + bytes > TINGE_GRANULE_BYTES;
    }
    tinge_block_cache_destroy(cache);
    return NULL;
}

Test(reuse, large_blocks_of_mixed_sizes_fill_the_gaps_between_granules)
{
    churn run = { .seed = 1, .kept = MOST_KEPT, .steps = 4000 };

    replace_oldest(&run);
    cr_assert_eq(run.faults, 0);
    cr_assert_gt(run.crossings, 0);
    cr_assert_lt(tinge_granules_high_water().bytes, run.peak_bytes / 4 * 5);
    cr_assert_eq(tinge_granules_used_bytes(), 0);
}

Test(reuse, a_gap_is_found_far_into_a_large_heap)
{
    tinge_block_cache *cache = tinge_block_cache_create(0, false);
    char *last = NULL;

    for (size_t i = 0; i < 30; i++)
        cr_assert(tinge_blocks_alloc(cache, 40 * TINGE_MIB, 16));

    /* Of four halves, the middle two go. */
    char *halves[4];
    for (size_t i = 0; i < 4; i++)
        halves[i] = tinge_blocks_alloc(cache, TINGE_MIB, 16);
    cr_assert_eq(halves[2], halves[1] + TINGE_MIB);
    tinge_blocks_free(cache, block_of(halves[1]));
    tinge_blocks_free(cache, block_of(halves[2]));
    for (size_t tries = 0; tries < 3 && last != halves[1]; tries++)
        last = tinge_blocks_alloc(cache, 2 * TINGE_MIB, 16);
    cr_assert_eq(last, halves[1]);
}

Test(reuse, threads_that_race_for_gaps_never_share_one)
{
    pthread_t threads[THREADS];
    churn runs[THREADS];

    for (size_t i = 0; i < THREADS; i++) {
        runs[i] = (churn){ .seed = i << 32, .kept = 8, .steps = 4000 };
        cr_assert_eq(pthread_create(&threads[i], NULL, replace_oldest, &runs[i]), 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        cr_assert_eq(runs[i].faults, 0);
        cr_assert_gt(runs[i].crossings, 0);
    }
    cr_assert_eq(tinge_granules_used_bytes(), 0);
}

Test(reuse, little_blocks_go_home_to_their_arena)
{
    tinge_block_cache *maker = tinge_block_cache_create(0, false);
    tinge_block_cache *other = tinge_block_cache_create(0, false);
    void *blocks[1000];

    for (size_t i = 0; i < 1000; i++)
        blocks[i] = tinge_blocks_alloc(maker, 1024, 16);
    unsigned home = block_of(blocks[0]).span->arena;

    for (size_t i = 0; i < 1000; i++) {
        tinge_blocks_free(other, block_of(blocks[i]));
        blocks[i] = tinge_blocks_alloc(other, 1024, 16);
        cr_assert_neq(block_of(blocks[i]).span->arena, home);
    }
    cr_assert_lt(tinge_arenas[home].used_bytes, 200 * 1024);
    tinge_block_cache_destroy(maker);
    tinge_block_cache_destroy(other);
    cr_assert_eq(tinge_arenas[home].used_bytes, 0);
}

Test(reuse, a_bigger_block_is_reused_by_whoever_frees_it)
{
    tinge_block_cache *maker = tinge_block_cache_create(0, false);
    tinge_block_cache *other = tinge_block_cache_create(0, false);
    void *block = tinge_blocks_alloc(maker, 1025, 16);

    tinge_blocks_free(other, block_of(block));
    cr_assert_eq(tinge_blocks_alloc(other, 1025, 16), block);
}
