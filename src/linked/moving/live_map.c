#include "linked/moving/live_map.h"
#include "base/owner.h"

#include <string.h>

/* A byte of map for each 64 bytes of heap, which is what a small page needs. The other kinds use
 * the beginning of their part, and never touch the rest. */
#define MAP_SHIFT 6

#define WALK_PREFETCH_BYTES 1024

TINGE_OF_HEAP static uint8_t *maps_[2];
#define maps TINGE_IN_HEAP(maps_)
TINGE_OF_HEAP static size_t committed_bytes_; /* when they were last made huge */
#define committed_bytes TINGE_IN_HEAP(committed_bytes_)

typedef struct __attribute__((may_alias)) hole_buffer {
    tinge_page_link earlier; /* in the same unit */
    uint32_t bytes;
} hole_buffer;

_Static_assert(sizeof(hole_buffer) == TINGE_HOLE_BUFFER_PREFIX_BYTES, "it is a buffer's prefix");

bool tinge_live_maps_init(void)
{
    maps[0] = tinge_granules_side_table(MAP_SHIFT);
    maps[1] = tinge_granules_side_table(MAP_SHIFT);
    return maps[0] && maps[1];
}

void tinge_live_maps_attach(tinge_page *page)
{
    size_t at = tinge_addr_to_offset(page->start).bytes >> MAP_SHIFT;

    page->marks = (uint64_t *)(void *)(maps[0] + at);
    page->starts = (uint64_t *)(void *)(maps[1] + at);
}

void tinge_live_maps_make_huge(void)
{
    const size_t span_granules = (size_t)1 << MAP_SHIFT; /* what a huge page of map covers */
    size_t granules = tinge_granules_high_water().bytes >> TINGE_GRANULE_SHIFT;
    size_t used_granules = tinge_granules_used_bytes() >> TINGE_GRANULE_SHIFT;

    if (committed_bytes == tinge_granules_committed_bytes())
        return;
    committed_bytes = tinge_granules_committed_bytes();

    for (size_t first = 0; first < granules && first + span_granules <= tinge_granule_count();
         first += span_granules) {
        size_t unused = 0;

        for (size_t granule = first; granule < first + span_granules; granule++)
            unused += tinge_generation_at(tinge_offset_to_addr(
                          (tinge_offset){ granule << TINGE_GRANULE_SHIFT })) == NULL;
        /* What a huge page adds for unused granules must be little beside the maps in use. */
        for (int i = 0; unused <= tinge_min(span_granules / 2, used_granules / 8) && i < 2; i++)
            tinge_meta_make_huge(maps[i] + (first << TINGE_GRANULE_SHIFT >> MAP_SHIFT),
                                 TINGE_GRANULE_BYTES);
    }
}

/* The page's flags and unit masks are relaxed wherever its owner of the moment is alone with it. */
void tinge_starts_clear(tinge_page *page)
{
    if (atomic_exchange_explicit(&page->has_starts, false, memory_order_relaxed))
        memset(page->starts, 0, tinge_map_words(page) * sizeof(uint64_t));
    atomic_store_explicit(&page->buffer_units, 0, memory_order_relaxed);
    atomic_store_explicit(&page->indexed_units, 0, memory_order_relaxed);
    for (unsigned unit = 0; page->has_holes && unit < TINGE_PAGE_UNITS; unit++)
        atomic_store_explicit(&page->buffers[unit], 0, memory_order_relaxed);
}

void tinge_starts_take_marks(tinge_page *page)
{
    uint64_t *marks = page->marks;

    tinge_starts_clear(page);
    page->marks = page->starts;
    page->starts = marks;
    TINGE_ASSERT(tinge_map_next(page->marks, 0, tinge_map_words(page) * 64) == TINGE_NO_BIT,
                 "MAP-CLEAR: the next mark starts on a clear map");
    atomic_store_explicit(&page->has_starts, true, memory_order_relaxed);
}

size_t tinge_starts_before(const tinge_page *page, tinge_addr addr)
{
    size_t bit = tinge_map_bit(page, addr);
    size_t word = bit / 64;
    uint64_t bits = tinge_map_word(page->starts, word) & (UINT64_MAX >> (63 - bit % 64));

    while (!bits && word > 0)
        bits = tinge_map_word(page->starts, --word);
    return bits ? word * 64 + 63 - (size_t)__builtin_clzll(bits) : TINGE_NO_BIT;
}

/* Relaxed: all this is read only after a pause. */
tinge_addr tinge_starts_note_buffer(tinge_page *page, tinge_addr start, size_t bytes)
{
    unsigned unit = tinge_unit_of(start);

    atomic_fetch_or_explicit(&page->buffer_units, (uint64_t)1 << unit, memory_order_relaxed);
    if (!page->has_holes)
        return start;

    tinge_page_link earlier = atomic_exchange_explicit(
        &page->buffers[unit], tinge_page_link_to(page, start), memory_order_relaxed);
    *(hole_buffer *)tinge_addr_pointer(start) = (hole_buffer){ earlier, (uint32_t)bytes };
    atomic_fetch_and_explicit(&page->indexed_units, ~((uint64_t)1 << unit), memory_order_relaxed);
    return tinge_addr_plus(start, sizeof(hole_buffer));
}

TINGE_ALWAYS_INLINE void walk_run(tinge_addr at, tinge_addr end, tinge_object_fn *visit,
                                  void *context)
{
    while (at.at < end.at) {
        /* Relaxed: only a header's flags can be changing. */
        uintptr_t word = __atomic_load_n((uintptr_t *)at.at, __ATOMIC_RELAXED);

        if (word == TINGE_END_OF_RUN)
            return;
        at = tinge_addr_plus(at, TINGE_WORD_BYTES);
        if (word && !(word & 1)) {
            TINGE_ASSERT(at.at + tinge_shape_of(at).payload_bytes <= end.at,
                         "OBJ-WALK: an object ends within its run");
            __builtin_prefetch((char *)tinge_addr_pointer(at) + WALK_PREFETCH_BYTES);
            visit(at, context);
            at = tinge_addr_plus(at, tinge_shape_of(at).payload_bytes);
        }
    }
}

/* Walks the buffers that begin in `unit`, one of `units`. */
TINGE_ALWAYS_INLINE void walk_unit(const tinge_page *page, uint64_t units, unsigned unit,
                                   tinge_object_fn *visit, void *context)
{
    if (!page->has_holes) {
        uint64_t later = units >> unit >> 1;
        size_t end_bytes = later ? (unit + 1 + (unsigned)__builtin_ctzll(later)) * TINGE_UNIT_BYTES
                                 : atomic_load_explicit(&page->top, memory_order_relaxed);

        walk_run(tinge_addr_plus(page->start, unit * TINGE_UNIT_BYTES),
                 tinge_addr_plus(page->start, end_bytes), visit, context);
        return;
    }
    for (tinge_page_link link = atomic_load_explicit(&page->buffers[unit], memory_order_relaxed);
         link;) {
        tinge_addr start = tinge_page_follow(page, link);
        const hole_buffer *buffer = tinge_addr_pointer(start);

        walk_run(tinge_addr_plus(start, sizeof *buffer), tinge_addr_plus(start, buffer->bytes),
                 visit, context);
        link = buffer->earlier;
    }
}

/* Objects come in order, so one atomic operation serves for a word's worth. */
typedef struct indexer {
    tinge_page *page;
    size_t word;
    uint64_t bits;
} indexer;

static void index_word(const indexer *self)
{
    if (self->bits)
        tinge_starts_add_word(self->page, self->word, self->bits);
}

TINGE_ALWAYS_INLINE void index_object(tinge_addr object, void *argument)
{
    indexer *self = argument;
    size_t bit = tinge_map_bit(self->page, object);

    if (bit / 64 != self->word) {
        index_word(self);
        *self = (indexer){ self->page, bit / 64, 0 };
    }
    self->bits |= (uint64_t)1 << bit % 64;
}

/* Threads may index one unit at once: they set the same bits. False if it had been done. */
static bool index_unit(tinge_page *page, uint64_t units, unsigned unit)
{
    /* Acquire pairs with the release below, so that an indexed buffer's bits are seen. */
    if (atomic_load_explicit(&page->indexed_units, memory_order_acquire) >> unit & 1)
        return false;

    indexer self = { .page = page };
    walk_unit(page, units, unit, index_object, &self);
    index_word(&self);
    atomic_fetch_or_explicit(&page->indexed_units, (uint64_t)1 << unit, memory_order_release);
    return true;
}

bool tinge_starts_index_more(tinge_page *page)
{
    uint64_t units = atomic_load_explicit(&page->buffer_units, memory_order_relaxed);
    /* Acquire as in index_unit(). */
    uint64_t rest = units & ~atomic_load_explicit(&page->indexed_units, memory_order_acquire);

    if (rest)
        index_unit(page, units, (unsigned)__builtin_ctzll(rest));
    return rest != 0;
}

/* The buffer that holds an address begins in its unit, or in the last one before that has any. */
bool tinge_starts_index_at(tinge_page *page, tinge_addr addr)
{
    uint64_t units = atomic_load_explicit(&page->buffer_units, memory_order_relaxed);
    unsigned unit = tinge_unit_of(addr);
    uint64_t earlier = units & (((uint64_t)1 << unit) - 1);
    bool begins_here = units >> unit & 1;
    bool has_walked = begins_here && index_unit(page, units, unit);

    if (earlier && (!begins_here || page->has_holes))
        has_walked |= index_unit(page, units, 63 - (unsigned)__builtin_clzll(earlier));
    return has_walked;
}

static bool find_in_starts(const tinge_page *page, tinge_addr addr, tinge_addr *object)
{
    size_t bit = tinge_starts_before(page, addr);

    if (bit == TINGE_NO_BIT)
        return false;
    *object = tinge_bit_object(page->start, page->shift, bit);
    return addr.at - object->at < tinge_shape_of(*object).payload_bytes;
}

bool tinge_page_find_object(tinge_page *page, tinge_addr addr, tinge_addr *object)
{
    /* What has stayed on a page is mostly what stacks point to, and is found without a walk. */
    if (page->has_holes && find_in_starts(page, addr, object))
        return true;
    if (page->kind == TINGE_PAGE_SMALL)
        tinge_starts_index_at(page, addr);
    return find_in_starts(page, addr, object);
}

void tinge_map_each_object(const tinge_page *page, const uint64_t *map, tinge_object_fn *visit,
                           void *context)
{
    for (size_t word = 0, words = tinge_map_words(page); word < words; word++)
        for (uint64_t bits = tinge_map_word(map, word); bits; bits &= bits - 1)
            visit(tinge_bit_object(page->start, page->shift,
                                   word * 64 + (size_t)__builtin_ctzll(bits)),
                  context);
}

typedef struct page_visit {
    const tinge_page *page;
    tinge_object_fn *visit;
    void *context;
} page_visit;

static void visit_unindexed(tinge_addr object, void *argument)
{
    const page_visit *self = argument;

    if (!tinge_map_test(self->page->starts, tinge_map_bit(self->page, object)))
        self->visit(object, self->context);
}

void tinge_page_each_object(const tinge_page *page, tinge_object_fn *visit, void *context)
{
    uint64_t units = atomic_load_explicit(&page->buffer_units, memory_order_relaxed);
    page_visit self = { page, visit, context };

    if (atomic_load_explicit(&page->has_starts, memory_order_relaxed))
        tinge_map_each_object(page, page->starts, visit, context);
    for (uint64_t rest = units; rest; rest &= rest - 1)
        walk_unit(page, units, (unsigned)__builtin_ctzll(rest), visit_unindexed, &self);
}
