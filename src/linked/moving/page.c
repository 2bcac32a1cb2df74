#include "linked/moving/page.h"

#include "base/mix.h"
#include "base/owner.h"
#include "linked/moving/cards.h"
#include "linked/moving/live_map.h"
#include "linked/threads/mutator.h"
#include "memory/granule_holes.h"
#include "memory/tables.h"
#include "settings/settings.h"
#include "testing/chaos.h"

#include <string.h>

#define POISON_BYTE 0xd8

#define MAP_SHIFT (TINGE_SMALL_SHIFT + 3)
#define MAP_WORDS ((TINGE_GRANULE_BYTES >> MAP_SHIFT) / sizeof(uint64_t))

/* Under torture each page lies where none has for long, and maps of its own would cost more in
 * faults than the rest of a cycle. So it borrows these. No page needs more than a small one. */
typedef struct map_set {
    uint64_t buffered[MAP_WORDS], marks[MAP_WORDS], starts[MAP_WORDS];
    struct map_set *next;
} map_set;

TINGE_OF_HEAP static struct {
    uint64_t *buffered; /* by granule, under verification alone */
    tinge_lock lock;    /* guards the rest */
    map_set *unused, *spare;
} maps_;
#define maps TINGE_IN_HEAP(maps_)

TINGE_OF_HEAP tinge_page_directory tinge_page_table_;

TINGE_OF_HEAP static tinge_page *descriptors_; /* by first granule */
#define descriptors TINGE_IN_HEAP(descriptors_)

/* Relaxed throughout: these are only counts. */
TINGE_OF_HEAP static _Atomic size_t generation_bytes_[2];
#define generation_bytes TINGE_IN_HEAP(generation_bytes_)
TINGE_OF_HEAP static _Atomic uint64_t pages_made_;
#define pages_made TINGE_IN_HEAP(pages_made_)

static bool init_maps(void)
{
    if (tinge_config.torture)
        return (maps.unused = tinge_heap_table(sizeof(map_set), false)) != NULL;
    return !tinge_config.verify || (maps.buffered = tinge_granules_side_table(MAP_SHIFT));
}

static void attach_maps(tinge_page *page)
{
    if (TINGE_LIKELY(!tinge_config.torture)) {
        tinge_live_maps_attach(page);
        if (maps.buffered)
            page->buffered = maps.buffered + tinge_granule_of(page->start) * MAP_WORDS;
        return;
    }
    tinge_lock_acquire(&maps.lock);
    map_set *set = maps.spare ?: maps.unused++;
    maps.spare = set->next;
    tinge_lock_release(&maps.lock);
    page->buffered = set->buffered;
    page->marks = set->marks;
    page->starts = set->starts;
}

static void return_maps(const tinge_page *page)
{
    map_set *set = (map_set *)(void *)page->buffered;

    tinge_lock_acquire(&maps.lock);
    set->next = maps.spare;
    maps.spare = set;
    tinge_lock_release(&maps.lock);
}

/* Relaxed: the page's buffers were given up in a pause. */
void tinge_page_forget_buffered(tinge_page *page)
{
    if (atomic_exchange_explicit(&page->has_buffered, false, memory_order_relaxed))
        memset(page->buffered, 0, MAP_WORDS * sizeof(uint64_t));
}

bool tinge_page_table_init(void)
{
    size_t granules = tinge_granule_count();

    descriptors = tinge_heap_table(sizeof(tinge_page), false);
    tinge_page_table = (tinge_page_directory){
        .pages = tinge_meta_map(granules * sizeof(tinge_page *)),
        .states = tinge_meta_map((tinge_layout.offset_mask >> TINGE_GRANULE_SHIFT) + 1),
        .generation_of_state = { NULL, tinge_young, tinge_old, tinge_young },
    };
    return descriptors && tinge_page_table.pages && tinge_page_table.states &&
           tinge_live_maps_init() && init_maps();
}

static void set_granules(tinge_addr start, size_t bytes, tinge_page *page,
                         tinge_granule_state state)
{
    size_t first = tinge_granule_of(start);
    size_t end = first + (bytes >> TINGE_GRANULE_SHIFT);

    for (size_t granule = first; granule < end; granule++) {
        atomic_store_explicit(&tinge_page_table.pages[granule], page, memory_order_relaxed);
        /* Release pairs with the acquire in tinge_generation_at() (PAGE-STATE). */
        atomic_store_explicit(&tinge_page_table.states[granule], (uint8_t)state,
                              memory_order_release);
    }
}

static void set_state(tinge_page *page, tinge_granule_state state)
{
    set_granules(page->start, page->bytes, page, state);
}

tinge_page *tinge_page_create(tinge_extent extent, tinge_page_kind kind,
                              tinge_generation *generation, unsigned age)
{
    static const uint8_t shifts[] = { TINGE_SMALL_SHIFT, TINGE_MEDIUM_SHIFT,
                                      TINGE_MAX_OFFSET_BITS };
    tinge_page *page = &descriptors[tinge_granule_of(extent.start)];

    TINGE_ASSERT(!tinge_generation_at(extent.start), "PAGE-STATE: a page is made of free granules");
    *page = (tinge_page){
        .start = extent.start,
        .born = { tinge_young->sequence, tinge_old->sequence },
        .shift = shifts[kind],
        .kind = (uint8_t)kind,
        .age = (uint8_t)age,
        .node = (uint8_t)extent.node,
        .bytes = extent.bytes,
        .salt = atomic_fetch_add_explicit(&pages_made, 1, memory_order_relaxed),
        .epoch = tinge_threads.epoch,
    };
    attach_maps(page);
    atomic_fetch_add_explicit(&generation_bytes[generation->id], page->bytes, memory_order_relaxed);
    set_state(page, generation == tinge_young ? TINGE_GRANULE_YOUNG : TINGE_GRANULE_OLD);
    return page;
}

void tinge_page_poison(tinge_addr start, size_t bytes)
{
    if (tinge_chaos(TINGE_CHAOS_POISON))
        memset(tinge_addr_pointer(start), POISON_BYTE, bytes);
}

/* Between cycles a local has a remapped color, or none if its object stays in place. */
static void give_back(const tinge_page *page, tinge_addr start, size_t bytes)
{
    tinge_view_set views = { tinge_young->remapped | tinge_old->remapped,
                             page->has_holes || page->kind == TINGE_PAGE_LARGE };

    if (TINGE_UNLIKELY(page->holes.discarded_bytes))
        tinge_granules_give_hollow(start, bytes, page->holes.discarded_bytes);
    else if (TINGE_UNLIKELY(tinge_config.torture))
        tinge_granules_retire(start, bytes, views);
    else
        tinge_granules_give(start, bytes);
}

void tinge_page_free(tinge_page *page)
{
    tinge_generation *generation = tinge_generation_at(page->start);

    TINGE_ASSERT(tinge_map_next(page->marks, 0, tinge_map_words(page) * 64) == TINGE_NO_BIT,
                 "MAP-CLEAR: a page is freed with no marks");
    set_state(page, TINGE_GRANULE_FREE);
    atomic_fetch_sub_explicit(&generation_bytes[generation->id], page->bytes, memory_order_relaxed);
    tinge_starts_clear(page);
    if (generation == tinge_old && tinge_is_generational())
        tinge_cards_forget(page->start, page->bytes);
    tinge_page_forget_buffered(page);
    if (TINGE_UNLIKELY(tinge_config.torture))
        return_maps(page);
    else if (!page->holes.discarded_bytes)
        tinge_page_poison(page->start, atomic_load_explicit(&page->top, memory_order_relaxed));
    give_back(page, page->start, page->bytes);
}

void tinge_page_shrink(tinge_page *page)
{
    size_t bytes =
        tinge_round_up(atomic_load_explicit(&page->top, memory_order_relaxed), TINGE_GRANULE_BYTES);
    size_t spare_bytes = page->bytes - bytes;
    tinge_addr spare = tinge_addr_plus(page->start, bytes);

    if (!spare_bytes)
        return;
    TINGE_ASSERT(bytes && !page->holes.discarded_bytes,
                 "HOLE-LENT: a page shrinks only with its holes back, and never to nothing");
    set_granules(spare, spare_bytes, page, TINGE_GRANULE_FREE);
    atomic_fetch_sub_explicit(&generation_bytes[tinge_generation_at(page->start)->id], spare_bytes,
                              memory_order_relaxed);
    page->bytes = bytes;
    give_back(page, spare, spare_bytes);
}

void tinge_page_promote(tinge_page *page, tinge_granule_state state)
{
    /* Relaxed: only the caller changes this page's state. */
    if (atomic_load_explicit(&tinge_page_table.states[tinge_granule_of(page->start)],
                             memory_order_relaxed) == TINGE_GRANULE_YOUNG) {
        page->born[TINGE_OLD] = tinge_old->sequence;
        atomic_fetch_sub_explicit(&generation_bytes[TINGE_YOUNG], page->bytes,
                                  memory_order_relaxed);
        atomic_fetch_add_explicit(&generation_bytes[TINGE_OLD], page->bytes, memory_order_relaxed);
    }
    set_state(page, state);
}

size_t tinge_generation_bytes(const tinge_generation *generation)
{
    return atomic_load_explicit(&generation_bytes[generation->id], memory_order_relaxed);
}

/* Relaxed: a page that is made meanwhile need not be seen. */
static size_t skip_free(size_t granule, size_t end)
{
    typedef uint64_t __attribute__((may_alias)) eight_states;

    while (granule % 8 == 0 && granule + 8 < end &&
           !__atomic_load_n((eight_states *)(void *)&tinge_page_table.states[granule],
                            __ATOMIC_RELAXED))
        granule += 8;
    return granule;
}

tinge_page *tinge_page_next(const tinge_page *page, const tinge_generation *generation)
{
    size_t end = tinge_granules_high_water().bytes >> TINGE_GRANULE_SHIFT;

    for (size_t granule = page ? (size_t)(page - descriptors) + 1 : 0; granule < end; granule++) {
        granule = skip_free(granule, end);

        tinge_addr addr = tinge_offset_to_addr((tinge_offset){ granule << TINGE_GRANULE_SHIFT });
        const tinge_generation *found = tinge_generation_at(addr);

        if (found && (!generation || found == generation) &&
            tinge_page_of(addr) == &descriptors[granule])
            return &descriptors[granule];
    }
    return NULL;
}

size_t tinge_page_bump(tinge_page *page, size_t least, size_t most, tinge_addr *start)
{
    size_t top = atomic_load_explicit(&page->top, memory_order_relaxed);
    size_t bytes;

    do {
        bytes = tinge_min(most, page->bytes - top);
        if (bytes < least)
            return 0;
        /* Acquire pairs with the release in tinge_page_unbump(). */
    } while (!atomic_compare_exchange_weak_explicit(&page->top, &top, top + bytes,
                                                    memory_order_acquire, memory_order_relaxed));
    *start = tinge_addr_plus(page->start, top);
    return bytes;
}

void tinge_page_unbump(tinge_page *page, tinge_addr from, tinge_addr end)
{
    size_t top = end.at - page->start.at;

    /* Release: a copy that lost its race may lie there, and must not land on the next owner's. */
    if (!atomic_compare_exchange_strong_explicit(&page->top, &top, from.at - page->start.at,
                                                 memory_order_release, memory_order_relaxed))
        atomic_fetch_add_explicit(&page->hole_bytes, end.at - from.at, memory_order_relaxed);
}

/* Small beside the heap as it is now, so that one medium object does not commit 32 MiB, yet large
 * enough that the end left unused is a small part of it. */
size_t tinge_medium_page_bytes(size_t object_bytes)
{
    size_t bytes = tinge_max(tinge_granules_used_bytes() / 16, 4 * object_bytes);

    bytes = tinge_min(bytes, tinge_granules_goal_room_bytes() / 2);
    bytes = tinge_min(bytes, tinge_min(TINGE_MEDIUM_PAGE_BYTES, tinge_config.max_heap_bytes / 16));
    return tinge_round_up(tinge_max(bytes, object_bytes), TINGE_GRANULE_BYTES);
}

uint64_t tinge_page_hash(const tinge_page *page, tinge_addr object)
{
    uint64_t salt = page->salt << 16 | page->unit_salts[tinge_unit_of(object)];

    return tinge_mix(tinge_mix(salt) + tinge_addr_to_offset(object).bytes);
}

void tinge_page_resalt(tinge_page *page, uint64_t occupied_units)
{
    for (uint64_t rest = ~occupied_units; rest; rest &= rest - 1)
        page->unit_salts[__builtin_ctzll(rest)]++;
}
