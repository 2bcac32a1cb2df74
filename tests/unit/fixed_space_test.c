#include "blocks/blocks.h"
#include "blocks/sweep.h"
#include "memory/granule_holes.h"
#include "memory/granules.h"
#include "memory/reserve.h"
#include "os/memory.h"
#include "settings/settings.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#define HEAP_BYTES (128 * TINGE_MIB)

static tinge_block_cache *cache;

static void start_space(void)
{
    tinge_settings_default(&tinge_config);
    tinge_config.max_heap_bytes = tinge_config.soft_max_heap_bytes = HEAP_BYTES;
    tinge_config.workers = 2;
    cr_assert(tinge_reserve_heap(TINGE_BACKING_PRIVATE, false));
    cr_assert(tinge_granules_init(TINGE_COMMIT_LAZY));
    cr_assert(tinge_blocks_init(true));
    cache = tinge_block_cache_create(0, false);
}

TestSuite(fixed, .init = start_space);

static tinge_block_id block_of(const void *address)
{
    tinge_block_id block;

    if (!tinge_block_find((uintptr_t)address, &block))
        cr_assert_fail("%p is in no block", address);
    return block;
}

static bool is_in_use(const void *address)
{
    tinge_block_id block;
    return tinge_block_find((uintptr_t)address, &block);
}

static bool is_filled(const unsigned char *start, size_t bytes, unsigned char with)
{
    return !bytes || (*start == with && memcmp(start, start + 1, bytes - 1) == 0);
}

static size_t resident_bytes(void *start, size_t bytes)
{
    static unsigned char pages[4 * HEAP_BYTES / 4096];
    size_t resident = 0;

    cr_assert_eq(mincore(start, bytes, pages), 0);
    for (size_t i = 0; i < bytes / tinge_kernel_page_bytes(); i++)
        resident += (pages[i] & 1) * tinge_kernel_page_bytes();
    return resident;
}

static uint64_t next_random(uint64_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return *state;
}

static tinge_sweep_totals sweep(unsigned uses)
{
    tinge_sweep_begin(uses);
    return tinge_sweep_finish();
}

static void unmark_span(tinge_span *span, void *uses)
{
    tinge_blocks_unmark(span, *(unsigned *)uses);
}

static void unmark_all(unsigned uses)
{
    tinge_blocks_freeze();
    tinge_blocks_each_span(tinge_blocks.base, tinge_blocks_end(), unmark_span, &uses);
    tinge_blocks_thaw();
}

Test(fixed, every_size_gets_the_tightest_class)
{
    for (size_t bytes = 1; bytes <= TINGE_MAX_SMALL_BLOCK_BYTES; bytes++) {
        unsigned size_class = tinge_size_class_of(bytes);
        if (tinge_size_class_bytes(size_class) < bytes ||
            tinge_size_class_bytes(size_class - 1) >= bytes)
            cr_assert_fail("%zu bytes got class %u", bytes, size_class);
    }
    cr_assert_eq(tinge_size_class_of(TINGE_MAX_SMALL_BLOCK_BYTES), TINGE_SIZE_CLASSES - 1);
}

Test(fixed, narrow_classes_fit_small_sizes_and_spare_those_aligned_to_16)
{
    for (size_t bytes = 16; bytes <= TINGE_MAX_SMALL_BLOCK_BYTES; bytes += 8) {
        size_t block_bytes = tinge_span_class_bytes(tinge_span_class_of(bytes));

        if (block_bytes !=
            (bytes <= 128 ? bytes : tinge_size_class_bytes(tinge_size_class_of(bytes))))
            cr_assert_fail("%zu bytes got a block of %zu", bytes, block_bytes);
    }
}

Test(fixed, every_address_in_a_span_finds_its_block)
{
    for (unsigned size_class = 1; size_class < TINGE_SIZE_CLASSES; size_class++) {
        size_t bytes = tinge_size_class_bytes(size_class);
        tinge_span *span = block_of(tinge_blocks_alloc(cache, bytes, 16)).span;

        for (size_t offset = 0; offset < span->bytes; offset++)
            if (tinge_span_at(span->start + offset) != span ||
                tinge_span_block_at(span, span->start + offset).index != offset / bytes)
                cr_assert_fail("offset %zu among blocks of %zu", offset, bytes);
        if (span->bytes % bytes)
            cr_assert_not(is_in_use((void *)(span->start + span->bytes - 1)));
    }
    cr_assert_not(is_in_use(&cache));
    cr_assert_not(is_in_use(NULL));
}

Test(fixed, any_alignment_is_honoured)
{
    for (size_t alignment = 16; alignment <= 8 * TINGE_MIB; alignment *= 2) {
        for (size_t bytes = 1; bytes < 5 * TINGE_MIB; bytes = bytes * 5 + 3) {
            char *start = tinge_blocks_alloc(cache, bytes, alignment);
            cr_assert(start && (uintptr_t)start % alignment == 0);
            cr_assert_eq(tinge_block_start(block_of(start + bytes - 1)), (uintptr_t)start);
            tinge_blocks_free(cache, block_of(start));
        }
    }
}

Test(fixed, random_blocks_never_overlap_and_all_memory_comes_back)
{
    enum { SLOTS = 1000 };
    static struct {
        unsigned char *start;
        size_t bytes;
    } slots[SLOTS];
    uint64_t random = 0x5eed;

    for (unsigned step = 0; step < 30000 + SLOTS; step++) {
        size_t i = step < 30000 ? next_random(&random) % SLOTS : step - 30000;
        if (slots[i].start) {
            if (!is_filled(slots[i].start, slots[i].bytes, (unsigned char)i) ||
                *tinge_block_tag(block_of(slots[i].start)) != i)
                cr_assert_fail("block %zu was overwritten by step %u", i, step);
            tinge_blocks_free(cache, block_of(slots[i].start));
            slots[i].start = NULL;
        } else if (step < 30000) {
            unsigned bits = step % 256 ? 4 + step % 14 : 22;
            slots[i].bytes = 1 + next_random(&random) % ((size_t)1 << bits);
            slots[i].start = tinge_blocks_alloc_zeroed(cache, slots[i].bytes, 16);
            if (!slots[i].start || !is_filled(slots[i].start, slots[i].bytes, 0))
                cr_assert_fail("step %u got no zeroed block", step);
            memset(slots[i].start, (int)i, slots[i].bytes);
            *tinge_block_tag(block_of(slots[i].start)) = (uint32_t)i;
        }
    }
    tinge_block_cache_flush(cache);
    tinge_blocks_trim();
    cr_assert_eq(tinge_blocks_used_bytes(), 0);
    cr_assert_eq(tinge_granules_used_bytes(), 0);
}

Test(fixed, a_zeroing_cache_never_hands_out_old_contents)
{
    tinge_block_cache *zeroing = tinge_block_cache_create(1, true);
    unsigned char *blocks[1000];

    for (int round = 0; round < 3; round++) {
        for (size_t i = 0; i < 1000; i++) {
            blocks[i] = tinge_blocks_alloc(zeroing, 48, 16);
            cr_assert(is_filled(blocks[i], 48, 0));
            cr_assert_eq(block_of(blocks[i]).span->kind, 1);
            memset(blocks[i], 0xee, 48);
        }
        for (size_t i = 0; i < 1000; i++)
            tinge_blocks_free(i % 2 ? zeroing : cache, block_of(blocks[i]));
    }
}

Test(fixed, the_sweep_takes_only_unmarked_blocks_from_before_the_flip)
{
    void *kept = tinge_blocks_alloc(cache, 64, 16);
    void *dead = tinge_blocks_alloc(cache, 64, 16);
    void *cached = tinge_blocks_alloc(cache, 64, 16);
    void *dead_large = tinge_blocks_alloc(cache, 3 * TINGE_MIB, 16);

    tinge_blocks_freeze();
    tinge_blocks_flip();
    void *young = tinge_blocks_alloc(cache, 64, 16);
    tinge_blocks_free(cache, block_of(cached));
    cr_assert(tinge_block_mark(block_of(kept)));
    cr_assert_not(tinge_block_mark(block_of(kept)));
    cr_assert_not(tinge_block_mark(block_of(young)));
    tinge_blocks_thaw();

    tinge_sweep_totals totals = sweep(TINGE_BLOCK_IN_USE);
    cr_assert_eq(totals.reclaimed_bytes, 64 + 3 * TINGE_MIB);
    cr_assert_eq(totals.kept_bytes, 128);
    cr_assert(is_in_use(kept) && is_in_use(young));
    cr_assert_not(is_in_use(dead) || is_in_use(dead_large));
    cr_assert_eq(tinge_blocks_alloc(cache, 64, 16), cached);
}

Test(fixed, a_cycle_may_concern_retired_blocks_alone)
{
    void *allocated = tinge_blocks_alloc(cache, 32, 16);
    void *retired = tinge_blocks_alloc(cache, 32, 16);

    tinge_block_set_use(block_of(retired), TINGE_BLOCK_RETIRED);
    unmark_all(TINGE_BLOCK_RETIRED);
    cr_assert(tinge_block_is_marked(block_of(allocated)));
    cr_assert_eq(sweep(TINGE_BLOCK_RETIRED).retired_bytes, 32);
    cr_assert(is_in_use(allocated) && !is_in_use(retired));
}

Test(fixed, a_hold_keeps_a_freed_span_for_reuse)
{
    void *large = tinge_blocks_alloc(cache, TINGE_MIB, 16);
    tinge_span *span = block_of(large).span;

    tinge_blocks_freeze();
    tinge_blocks_free(cache, block_of(large));
    cr_assert_eq(tinge_span_at((uintptr_t)large), span);
    cr_assert_eq(tinge_blocks_alloc(cache, TINGE_MIB - 5000, 16), large);
    tinge_blocks_free(cache, block_of(large));
    tinge_blocks_thaw();
    sweep(0);
    cr_assert_null(tinge_span_at((uintptr_t)large));
}

Test(fixed, a_large_block_changes_size_in_place)
{
    unsigned char *start = tinge_blocks_alloc_zeroed(cache, 40000, 16);
    size_t bytes = 40000;

    for (; bytes < 9 * TINGE_MIB; bytes += 300000) {
        cr_assert(tinge_blocks_resize(block_of(start), bytes + 300000, true));
        cr_assert(is_filled(start + bytes, 300000, 0));
        cr_assert_eq(tinge_block_start(block_of(start + bytes + 299999)), (uintptr_t)start);
        memset(start + bytes, 7, 300000);
    }
    cr_assert(tinge_blocks_resize(block_of(start), TINGE_MIB, true));
    cr_assert_eq(tinge_blocks_used_bytes(), TINGE_MIB);
    cr_assert_eq(tinge_blocks_alloc(cache, 50000, 16), start + TINGE_MIB);
    cr_assert_not(tinge_blocks_resize(block_of(start), 2 * TINGE_MIB, true));
}

Test(fixed, a_full_heap_refuses_and_recovers)
{
    size_t count = 0;

    cr_assert_null(tinge_blocks_alloc(cache, SIZE_MAX, 16));
    while (tinge_blocks_alloc(cache, 1024, 16))
        count++;
    cr_assert_eq(count, HEAP_BYTES / 1024);
    unmark_all(TINGE_BLOCK_IN_USE);
    cr_assert_eq(sweep(TINGE_BLOCK_IN_USE).reclaimed_bytes, HEAP_BYTES);
    cr_assert_not_null(tinge_blocks_alloc(cache, HEAP_BYTES, 16));
}

Test(fixed, scattered_spans_do_not_make_the_heap_full)
{
    enum { BYTES = 64 * TINGE_KIB, COUNT = HEAP_BYTES / BYTES };
    static void *blocks[COUNT];

    for (size_t i = 0; i < COUNT; i++)
        blocks[i] = memset(tinge_blocks_alloc(cache, BYTES, 16), 1, BYTES);
    for (size_t i = 0; i < COUNT; i++)
        if (i % 8)
            tinge_blocks_free(cache, block_of(blocks[i]));

    size_t count = 0;
    for (void *large; (large = tinge_blocks_alloc(cache, 4 * TINGE_MIB, 16)) != NULL; count++)
        memset(large, 2, 4 * TINGE_MIB);
    cr_assert_eq(count, HEAP_BYTES / 8 * 7 / (4 * TINGE_MIB));
    cr_assert_leq(resident_bytes((void *)tinge_blocks.base, tinge_blocks_end() - tinge_blocks.base),
                  HEAP_BYTES);
}

Test(fixed, trimming_gives_back_the_pages_around_survivors)
{
    enum { COUNT = 8192, BYTES = 1024, ONE_IN = 1024 };
    static unsigned char *blocks[COUNT];

    for (size_t i = 0; i < COUNT; i++)
        blocks[i] = memset(tinge_blocks_alloc(cache, BYTES, 16), 9, BYTES);
    for (size_t i = 0; i < COUNT; i++)
        if (i % ONE_IN)
            tinge_blocks_free(NULL, block_of(blocks[i]));
    tinge_blocks_trim();

    cr_assert_leq(resident_bytes((void *)tinge_blocks.base, tinge_blocks_end() - tinge_blocks.base),
                  COUNT / ONE_IN * tinge_kernel_page_bytes());
    for (size_t i = 0; i < COUNT; i += ONE_IN)
        cr_assert(is_filled(blocks[i], BYTES, 9));
}

Test(fixed, a_trimmed_granule_is_not_cached_when_its_last_block_goes)
{
    enum { COUNT = 8192, BYTES = 1024, ONE_IN = 256 };
    static void *blocks[COUNT];

    for (size_t i = 0; i < COUNT; i++)
        blocks[i] = tinge_blocks_alloc(cache, BYTES, 16);
    tinge_block_cache_flush(cache);
    for (size_t i = 0; i < COUNT; i++)
        if (i % ONE_IN)
            tinge_blocks_free(NULL, block_of(blocks[i]));
    tinge_blocks_trim();
    tinge_granules_uncommit(0, 0);
    cr_assert_geq(tinge_granules_committed_bytes(), (size_t)COUNT * BYTES);
    cr_assert_eq(tinge_granules_committed_bytes() - tinge_granules_hole_bytes(),
                 COUNT / ONE_IN * tinge_kernel_page_bytes());

    for (size_t i = 0; i < COUNT; i += ONE_IN)
        tinge_blocks_free(NULL, block_of(blocks[i]));
    tinge_blocks_trim();
    cr_assert_eq(tinge_granules_hole_bytes(), 0);
    cr_assert_eq(tinge_granules_committed_bytes(), 0);
}

enum { TRADERS = 4, TRADE_SLOTS = 512 };
static uint64_t *_Atomic trade_slots[TRADE_SLOTS];
static _Atomic unsigned traders_left = TRADERS;
static _Atomic unsigned damaged;

/* Swaps new blocks for ones that other threads made, and frees those. */
static void *trade(void *seed)
{
    tinge_block_cache *own = tinge_block_cache_create(0, false);
    uint64_t random = (uintptr_t)seed;

    for (unsigned step = 0; step < 200000; step++) {
        size_t bytes = 16 + next_random(&random) % (step % 64 ? 500 : 100000);
        uint64_t *block = tinge_blocks_alloc(own, bytes, 16);

        block[0] = random;
        block[1] = ~random;
        block = atomic_exchange(&trade_slots[next_random(&random) % TRADE_SLOTS], block);
        if (block) {
            damaged += block[0] != ~block[1];
            block[0] = block[1];
            tinge_blocks_free(own, block_of(block));
        }
        tinge_sweep_step();
    }
    tinge_block_cache_destroy(own);
    traders_left--;
    return NULL;
}

Test(fixed, threads_free_each_others_blocks_during_sweeps)
{
    pthread_t threads[TRADERS];

    for (uintptr_t i = 0; i < TRADERS; i++)
        pthread_create(&threads[i], NULL, trade, (void *)(i + 1));
    do {
        cr_assert_eq(sweep(TINGE_BLOCK_IN_USE).reclaimed_bytes, 0);
        tinge_blocks_trim();
    } while (traders_left);
    for (size_t i = 0; i < TRADERS; i++)
        pthread_join(threads[i], NULL);

    cr_assert_eq(damaged, 0);
    for (size_t i = 0; i < TRADE_SLOTS; i++)
        tinge_blocks_free(NULL, block_of(trade_slots[i]));
    cr_assert_eq(tinge_blocks_used_bytes(), 0);
}

static void *toggle_marks(void *span)
{
    for (int round = 0; round < 20000; round++) {
        tinge_blocks_unmark(span, TINGE_BLOCK_IN_USE);
        for (size_t i = 0; i < 16; i++)
            tinge_block_mark((tinge_block_id){ span, i });
    }
    return NULL;
}

Test(fixed, marking_never_undoes_a_change_of_use)
{
    tinge_block_id block = block_of(tinge_blocks_alloc(cache, 32, 16));
    pthread_t marker;
    size_t undone = 0;

    cr_assert_lt(block.index, 16);
    cr_assert_eq(pthread_create(&marker, NULL, toggle_marks, block.span), 0);
    for (unsigned turn = 0; pthread_tryjoin_np(marker, NULL) != 0; turn++) {
        tinge_block_use use = (tinge_block_use)(turn % 3);

        tinge_block_set_use(block, use);
        for (int look = 0; look < 20; look++)
            undone += tinge_block_use_of(block) != use;
    }
    cr_assert_eq(undone, 0);
}

Test(fixed, retiring_keeps_the_mark)
{
    for (int marked = 0; marked < 2; marked++) {
        tinge_block_id block = block_of(tinge_blocks_alloc(cache, 32, 16));

        tinge_block_set_marked(block, marked);
        tinge_block_set_use(block, TINGE_BLOCK_RETIRED);
        cr_assert_eq(tinge_block_is_marked(block), marked);
    }
}
