#include "blocks/cache.h"

#include "base/owner.h"
#include "os/memory.h"

#include <string.h>

#define BIN_BYTES (32 * TINGE_KIB)
#define FEWEST_SPARES 2
#define MOST_SPARES 128
#define MOST_CACHES_A_MAPPING 256

/* From this size on, having the kernel drop pages beats writing zeroes that may never be read. */
#define DISCARD_BYTES (4 * TINGE_MIB)

TINGE_OF_HEAP static struct {
    tinge_lock lock; /* guards the rest */
    tinge_block_cache *idle;
    char *fresh;
    size_t fresh_count;
    size_t mapped_count;
    unsigned users[TINGE_BLOCK_KINDS][TINGE_ARENAS];
} caches_;
#define caches TINGE_IN_HEAP(caches_)

static size_t bin_capacity(unsigned size_class)
{
    if (size_class == TINGE_STRAY_BIN)
        return MOST_SPARES;

    size_t fitting = BIN_BYTES / tinge_size_class_bytes(size_class);
    return tinge_min(tinge_max(fitting, FEWEST_SPARES), MOST_SPARES);
}

static size_t cache_bytes(void)
{
    size_t bytes = sizeof(tinge_block_cache);

    for (unsigned size_class = 1; size_class <= TINGE_STRAY_BIN; size_class++)
        bytes += bin_capacity(size_class) * sizeof(tinge_spare_block);
    return tinge_round_up(bytes, TINGE_CACHE_LINE_BYTES);
}

static tinge_block_cache *carve_cache(void)
{
    size_t bytes = cache_bytes();

    if (!caches.fresh_count) {
        size_t count = tinge_min(caches.mapped_count + 4, MOST_CACHES_A_MAPPING);
        caches.fresh = tinge_meta_map(count * bytes);
        if (!caches.fresh)
            return NULL;
        caches.fresh_count = count;
        caches.mapped_count += count;
    }
    tinge_block_cache *cache = (tinge_block_cache *)caches.fresh;
    caches.fresh += bytes;
    caches.fresh_count--;

    tinge_spare_block *next = cache->spares;
    for (unsigned size_class = 1; size_class <= TINGE_STRAY_BIN; size_class++) {
        cache->bins[size_class] = (tinge_cache_bin){ next, next, next + bin_capacity(size_class) };
        next = cache->bins[size_class].limit;
    }
    return cache;
}

static uint8_t join_quietest_arena(unsigned *users)
{
    unsigned quietest = 0;

    for (unsigned arena = 1; arena < tinge_arenas_per_node(); arena++)
        if (users[arena] < users[quietest])
            quietest = arena;
    users[quietest]++;
    return (uint8_t)quietest;
}

tinge_block_cache *tinge_block_cache_create(tinge_block_kind kind, bool zeroes)
{
    TINGE_ASSERT(kind < TINGE_BLOCK_KINDS, "a kind is below the limit");

    tinge_lock_acquire(&caches.lock);
    tinge_block_cache *cache = caches.idle;
    if (cache)
        caches.idle = cache->next_idle;
    else
        cache = carve_cache();
    if (cache) {
        cache->source = (tinge_block_source){ join_quietest_arena(caches.users[kind]), kind };
        cache->home = tinge_arena_nearby(cache->source).arena;
        cache->overflows = 0;
        cache->zeroes = zeroes;
    }
    tinge_lock_release(&caches.lock);
    return cache;
}

void tinge_block_cache_flush(tinge_block_cache *cache)
{
    for (unsigned size_class = 1; size_class <= TINGE_STRAY_BIN; size_class++) {
        tinge_cache_bin *bin = &cache->bins[size_class];
        tinge_arena_give(bin->bottom, (size_t)(bin->top - bin->bottom));
        bin->top = bin->bottom;
    }
}

void tinge_block_cache_destroy(tinge_block_cache *cache)
{
    tinge_block_cache_flush(cache);

    tinge_lock_acquire(&caches.lock);
    caches.users[cache->source.kind][cache->source.arena]--;
    cache->next_idle = caches.idle;
    caches.idle = cache;
    tinge_lock_release(&caches.lock);
}

/* Neighbours, which lie in the bin from the highest address up, are zeroed together. */
static void zero_spares(const tinge_cache_bin *bin, size_t block_bytes)
{
    for (const tinge_spare_block *next = bin->top; next != bin->bottom;) {
        char *start = (--next)->start;
        char *end = start + block_bytes;

        for (; next != bin->bottom && next[-1].start == end; next--)
            end += block_bytes;
        memset(start, 0, (size_t)(end - start));
    }
}

static void refill(tinge_block_cache *cache, unsigned size_class)
{
    tinge_cache_bin *bin = &cache->bins[size_class];
    size_t wanted = (size_t)(bin->limit - bin->bottom) / 2;
    tinge_block_source nearby = tinge_arena_nearby(cache->source);
    size_t taken = tinge_arena_take(nearby, size_class, bin->bottom + wanted, wanted);

    cache->home = nearby.arena;
    cache->overflows = 0;
    if (taken < wanted)
        memmove(bin->bottom, bin->bottom + wanted - taken, taken * sizeof *bin->bottom);
    bin->top = bin->bottom + taken;
    if (cache->zeroes)
        zero_spares(bin, tinge_size_class_bytes(size_class));
}

static void *alloc_small(tinge_block_cache *cache, unsigned size_class)
{
    if (cache->bins[size_class].top == cache->bins[size_class].bottom)
        refill(cache, size_class);
    return tinge_blocks_try_alloc(cache, size_class);
}

static void zero_range(uintptr_t start, size_t bytes)
{
    if (bytes >= DISCARD_BYTES)
        tinge_slices_discard(start, bytes);
    else
        memset((void *)start, 0, bytes);
}

static void *alloc_large(tinge_block_cache *cache, size_t bytes, size_t alignment, bool zero)
{
    bool zeroed;

    if (bytes > tinge_blocks.bytes)
        return NULL;
    bytes = tinge_round_up(tinge_max(bytes, 1), TINGE_BLOCK_ALIGNMENT);

    tinge_span *span =
        tinge_arena_take_large(tinge_arena_nearby(cache->source), bytes, alignment, &zeroed);
    if (!span)
        return NULL;
    if (zero && !zeroed)
        zero_range(span->start, bytes);
    __atomic_store_n(&span->states[0].both, tinge_blocks.fresh.both, __ATOMIC_RELAXED);
    return (void *)span->start;
}

void *tinge_blocks_alloc(tinge_block_cache *cache, size_t bytes, size_t alignment)
{
    unsigned size_class = tinge_size_class_aligned(bytes, alignment);

    if (size_class == TINGE_LARGE_CLASS)
        return alloc_large(cache, bytes, alignment, cache->zeroes);
    return alloc_small(cache, size_class);
}

void *tinge_blocks_alloc_zeroed(tinge_block_cache *cache, size_t bytes, size_t alignment)
{
    unsigned size_class = tinge_size_class_aligned(bytes, alignment);

    if (size_class == TINGE_LARGE_CLASS)
        return alloc_large(cache, bytes, alignment, true);

    void *start = alloc_small(cache, size_class);
    return start ? memset(start, 0, tinge_size_class_bytes(size_class)) : NULL;
}

/* Returns the older half of a full bin, or all the strays. */
static void make_room(tinge_block_cache *cache, tinge_cache_bin *bin)
{
    size_t given =
        (size_t)(bin->top - bin->bottom) / (bin == &cache->bins[TINGE_STRAY_BIN] ? 1 : 2);

    if (cache->overflows < TINGE_DRAINING_OVERFLOWS)
        cache->overflows++;
    tinge_arena_give(bin->bottom, given);
    bin->top -= given;
    memmove(bin->bottom, bin->bottom + given, (size_t)(bin->top - bin->bottom) * sizeof *bin->top);
}

void tinge_blocks_free(tinge_block_cache *cache, tinge_block_id block)
{
    tinge_span *span = block.span;
    tinge_spare_block spare = { (void *)tinge_block_start(block), &span->states[block.index] };

    if (cache && span->size_class != TINGE_LARGE_CLASS && span->kind == cache->source.kind) {
        tinge_cache_bin *bin = tinge_cache_bin_for(cache, span);
        if (bin->top == bin->limit)
            make_room(cache, bin);
        if (cache->zeroes)
            memset(spare.start, 0, span->block_bytes);
        tinge_blocks_try_free(cache, block, spare.start);
        return;
    }
    /* A hold keeps the span, but need not keep its memory. */
    if (span->bytes >= DISCARD_BYTES && tinge_arenas_are_frozen())
        tinge_slices_discard(span->start, span->bytes);
    tinge_block_set_use(block, TINGE_BLOCK_UNUSED);
    tinge_arena_give(&spare, 1);
}

bool tinge_blocks_resize(tinge_block_id block, size_t bytes, bool zero)
{
    tinge_span *span = block.span;
    size_t old_bytes = span->block_bytes;
    size_t old_run_bytes = span->bytes;
    bool added_is_zeroed;

    TINGE_ASSERT(span->size_class == TINGE_LARGE_CLASS, "only a large block changes its size");
    if (bytes > tinge_blocks.bytes)
        return false;
    bytes = tinge_round_up(bytes, TINGE_BLOCK_ALIGNMENT);
    if (!tinge_arena_resize_large(span, bytes, &added_is_zeroed))
        return false;
    if (zero && bytes > old_bytes)
        zero_range(span->start + old_bytes, (added_is_zeroed ? old_run_bytes : bytes) - old_bytes);
    return true;
}

void tinge_block_caches_lock(void)
{
    tinge_lock_acquire(&caches.lock);
}

void tinge_block_caches_unlock(void)
{
    tinge_lock_release(&caches.lock);
}
