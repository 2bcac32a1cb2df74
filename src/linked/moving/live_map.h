/* live_map.h: a page's two bitmaps, each with a bit at an object's payload.
 *
 * MAP-CLEAR   `marks` is clear when a mark starts. Only workers set its bits.
 * MAP-STARTS  `starts` holds the objects of the last completed mark and those put on the page
 *             since. It stays as it is through the next mark, so card scans and conservative
 *             look-ups, which use it alone, never reach an object whose slots were left to go
 *             stale.
 *
 * The inline allocator sets no bits. A buffer's objects are entered in `starts` by walking it
 * (OBJ-WALK), the first time that a look-up needs them. */
#ifndef TINGE_LINKED_MOVING_LIVE_MAP_H
#define TINGE_LINKED_MOVING_LIVE_MAP_H

#include "linked/moving/page.h"

#define TINGE_NO_BIT SIZE_MAX

bool tinge_live_maps_init(void);
void tinge_live_maps_attach(tinge_page *page);

/* Puts the maps of the well-used parts of the heap on huge pages, ahead of a large mark. */
void tinge_live_maps_make_huge(void);

TINGE_ALWAYS_INLINE size_t tinge_map_bit(const tinge_page *page, tinge_addr addr)
{
    return (addr.at - page->start.at) >> page->shift;
}

TINGE_ALWAYS_INLINE tinge_addr tinge_bit_object(tinge_addr start, unsigned shift, size_t bit)
{
    return tinge_addr_plus(start, (bit << shift) +
                                      (shift == TINGE_SMALL_SHIFT ? 0 : TINGE_BLOCK_PREFIX_BYTES));
}

TINGE_ALWAYS_INLINE size_t tinge_map_words(const tinge_page *page)
{
    return (page->bytes >> page->shift) / 64 + (page->kind == TINGE_PAGE_LARGE);
}

/* Relaxed in all of these: a bit publishes nothing. Its readers are ordered after the object by the
 * pointer that they hold, or after the whole phase by a pause. */
TINGE_ALWAYS_INLINE uint64_t tinge_map_word(const uint64_t *map, size_t word)
{
    return __atomic_load_n(&map[word], __ATOMIC_RELAXED);
}

TINGE_ALWAYS_INLINE bool tinge_map_test(const uint64_t *map, size_t bit)
{
    return tinge_map_word(map, bit / 64) >> (bit % 64) & 1;
}

/* True if this call set the bit. */
TINGE_ALWAYS_INLINE bool tinge_map_set(uint64_t *map, size_t bit)
{
    uint64_t mask = (uint64_t)1 << (bit % 64);

    return !(__atomic_fetch_or(&map[bit / 64], mask, __ATOMIC_RELAXED) & mask);
}

/* Whether the generation's running mark has reached the object, or need not (PAGE-NEW). It holds
 * until the cycle chooses its pages. */
TINGE_ALWAYS_INLINE bool tinge_is_marked(const tinge_generation *generation, tinge_addr object)
{
    const tinge_page *page = tinge_page_of(object);

    return tinge_page_is_new(page, generation) ||
           tinge_map_test(page->marks, tinge_map_bit(page, object));
}

/* The first set bit in [from, end), or TINGE_NO_BIT. */
TINGE_ALWAYS_INLINE size_t tinge_map_next(const uint64_t *map, size_t from, size_t end)
{
    while (from < end) {
        uint64_t rest = tinge_map_word(map, from / 64) >> (from % 64);

        if (rest) {
            from += (size_t)__builtin_ctzll(rest);
            return from < end ? from : TINGE_NO_BIT;
        }
        from = (from | 63) + 1;
    }
    return TINGE_NO_BIT;
}

/* The last bit of `starts` at or before `addr`, or TINGE_NO_BIT. */
size_t tinge_starts_before(const tinge_page *page, tinge_addr addr);

/* Calls `visit` with each object of `starts` that may reach into [low, high), and that range. */
typedef void tinge_part_fn(tinge_addr object, tinge_addr low, tinge_addr high, void *context);

TINGE_ALWAYS_INLINE void tinge_starts_each_within(const tinge_page *page, tinge_addr low,
                                                  tinge_addr high, tinge_part_fn *visit,
                                                  void *context)
{
    size_t end = tinge_map_bit(page, (tinge_addr){ high.at - 1 }) + 1;
    size_t bit = tinge_starts_before(page, low);

    if (bit == TINGE_NO_BIT)
        bit = tinge_map_next(page->starts, tinge_map_bit(page, low), end);
    for (; bit != TINGE_NO_BIT; bit = tinge_map_next(page->starts, bit + 1, end))
        visit(tinge_bit_object(page->start, page->shift, bit), low, high, context);
}

/* Release pairs with the acquire in holders.c, which reads the objects' headers. */
static inline void tinge_starts_add_word(tinge_page *page, size_t word, uint64_t bits)
{
    __atomic_fetch_or(&page->starts[word], bits, __ATOMIC_RELEASE);
    if (!atomic_load_explicit(&page->has_starts, memory_order_relaxed))
        atomic_store_explicit(&page->has_starts, true, memory_order_relaxed);
}

static inline void tinge_starts_add(tinge_page *page, tinge_addr object)
{
    size_t bit = tinge_map_bit(page, object);

    tinge_starts_add_word(page, bit / 64, (uint64_t)1 << bit % 64);
}

void tinge_starts_clear(tinge_page *page);

/* After a mark: the marks become the starts, and the page is ready for the next (MAP-CLEAR). */
void tinge_starts_take_marks(tinge_page *page);

/* A buffer in a hole may begin and end anywhere, so its first word says where it ends. */
#define TINGE_HOLE_BUFFER_PREFIX_BYTES TINGE_WORD_BYTES

/* Notes that those bytes are an allocation buffer. Returns where its objects begin. */
tinge_addr tinge_starts_note_buffer(tinge_page *page, tinge_addr start, size_t bytes);

/* Enters the objects of some more of the page's buffers, which must all have been given up. False
 * if none was left. */
bool tinge_starts_index_more(tinge_page *page);

/* The same for the buffers that may reach into the unit of `addr`. Threads may do so at once. False
 * if none was left. */
bool tinge_starts_index_at(tinge_page *page, tinge_addr addr);

/* Finds the object whose payload holds `addr`, on a page that nothing is allocated on any more. */
bool tinge_page_find_object(tinge_page *page, tinge_addr addr, tinge_addr *object);

typedef void tinge_object_fn(tinge_addr object, void *context);

void tinge_map_each_object(const tinge_page *page, const uint64_t *map, tinge_object_fn *visit,
                           void *context);

/* Visits every object of MAP-STARTS. Nothing may be allocating on the page meanwhile. */
void tinge_page_each_object(const tinge_page *page, tinge_object_fn *visit, void *context);

#endif
