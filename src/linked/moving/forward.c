#include "linked/moving/forward.h"
#include "base/owner.h"
#include "base/sys.h"

#include <string.h>

#define TRIM_PIECE_BYTES (256 * TINGE_KIB)

TINGE_OF_HEAP tinge_forwarding **tinge_forwardings_[2];

/* One generation's tables. It is kept between cycles, since fresh memory is slow to touch. */
typedef struct arena {
    char *memory;
    size_t bytes;
    size_t used_bytes;
    size_t touched_bytes;
    size_t first_granule; /* the tables are installed between these */
    size_t end_granule;
} arena;

TINGE_OF_HEAP static arena arenas_[2];
#define arenas TINGE_IN_HEAP(arenas_)

/* A debugger needs the tables to follow the slots of a core. */
static void *map_for_tables(size_t bytes)
{
    void *memory = tinge_meta_map(bytes);

    if (memory)
        tinge_sys_advise((uintptr_t)memory, bytes, MADV_DODUMP);
    return memory;
}

bool tinge_forward_init(void)
{
    for (int i = 0; i < 2; i++)
        tinge_forwardings[i] = map_for_tables(tinge_granule_count() * sizeof(tinge_forwarding *));
    return tinge_forwardings[0] && tinge_forwardings[1];
}

/* Only the words that cover what was handed out: the rest of the page has no objects. */
static size_t words_needed(const tinge_page *page)
{
    size_t top = atomic_load_explicit(&page->top, memory_order_relaxed);

    return tinge_min((top >> page->shift) / 64 + 1, tinge_map_words(page));
}

bool tinge_forward_needs_width(void)
{
    return tinge_granules_high_water().bytes > TINGE_FORWARD_NARROW_BYTES / 2;
}

static size_t head_bytes(const tinge_page *page)
{
    return tinge_round_up(sizeof(tinge_forwarding) +
                              (words_needed(page) + 1) / 2 * sizeof(tinge_forward_group),
                          TINGE_WORD_BYTES);
}

size_t tinge_forward_bytes(const tinge_page *page, bool wide)
{
    size_t objects = atomic_load_explicit(&page->live_objects, memory_order_relaxed);

    return head_bytes(page) +
           tinge_round_up(objects * (wide ? sizeof(uint64_t) : sizeof(uint32_t)), TINGE_WORD_BYTES);
}

static bool replace_memory(arena *tables, size_t bytes)
{
    size_t roomy = tinge_round_up(bytes + bytes / 2, TINGE_GRANULE_BYTES);
    char *memory = map_for_tables(roomy);
    if (!memory)
        return false;
    if (tables->memory)
        tinge_meta_unmap(tables->memory, tables->bytes);
    *tables = (arena){ .memory = memory, .bytes = roomy };
    return true;
}

bool tinge_forward_reserve(const tinge_generation *generation, size_t bytes, bool huge)
{
    arena *tables = &arenas[generation->id];

    TINGE_ASSERT(!tables->used_bytes, "FWD-KEPT: the last cycle's tables were retired");
    if (bytes > tables->bytes && !replace_memory(tables, bytes))
        return false;

    size_t whole_bytes = bytes - bytes % TINGE_GRANULE_BYTES;
    if (huge && whole_bytes > tables->touched_bytes)
        tinge_meta_make_huge(tables->memory, whole_bytes);
    return true;
}

static void install(const tinge_generation *generation, tinge_forwarding *table)
{
    arena *tables = &arenas[generation->id];
    size_t first = tinge_granule_of(table->start);
    size_t end = first + (table->page->bytes >> TINGE_GRANULE_SHIFT);

    for (size_t granule = first; granule < end; granule++)
        tinge_forwardings[generation->id][granule] = table;
    tables->first_granule = tables->end_granule ? tinge_min(tables->first_granule, first) : first;
    tables->end_granule = tinge_max(tables->end_granule, end);
}

tinge_forwarding *tinge_forward_create(const tinge_generation *generation, tinge_page *page,
                                       bool wide)
{
    arena *tables = &arenas[generation->id];
    tinge_forwarding *table = (tinge_forwarding *)(void *)(tables->memory + tables->used_bytes);
    size_t words = words_needed(page);
    size_t bytes = tinge_forward_bytes(page, wide);
    void *entries = (char *)table + head_bytes(page);
    uint32_t objects = 0;

    tables->used_bytes += bytes;
    tables->touched_bytes = tinge_max(tables->touched_bytes, tables->used_bytes);
    *table = (tinge_forwarding){
        .start = page->start,
        .entries = { entries },
        .page = page,
        .live_bytes = atomic_load_explicit(&page->live_bytes, memory_order_relaxed),
        .word_count = (uint32_t)words,
        .shift = page->shift,
        .is_wide = wide,
    };
    for (size_t i = 0; i < words; i += 2) {
        uint64_t first = page->starts[i];
        uint64_t second = i + 1 < words ? page->starts[i + 1] : 0;

        table->groups[i / 2] = (tinge_forward_group){ { first, second }, objects };
        if (first | second)
            objects += (uint32_t)(__builtin_popcountll(first) + __builtin_popcountll(second));
    }
    TINGE_CHECK(objects == atomic_load_explicit(&page->live_objects, memory_order_relaxed),
                "a page's live count differs from its marks");
    memset(entries, 0, bytes - head_bytes(page));
    install(generation, table);
    return table;
}

size_t tinge_forward_used_bytes(const tinge_generation *generation)
{
    return arenas[generation->id].used_bytes;
}

void tinge_forward_retire(const tinge_generation *generation)
{
    arena *tables = &arenas[generation->id];

    TINGE_ASSERT(generation->phase == TINGE_PHASE_MARK_COMPLETED,
                 "FWD-KEPT: tables last until a mark has healed every pointer");
    for (size_t granule = tables->first_granule; granule < tables->end_granule; granule++)
        tinge_forwardings[generation->id][granule] = NULL;
    tables->used_bytes = tables->first_granule = tables->end_granule = 0;
}

tinge_outcome tinge_forward_trim(const tinge_generation *generation, const tinge_step *step)
{
    arena *tables = &arenas[generation->id];

    while (tables->touched_bytes > tables->used_bytes) {
        size_t from = tinge_max((tables->touched_bytes - 1) / TRIM_PIECE_BYTES * TRIM_PIECE_BYTES,
                                tables->used_bytes);

        tinge_meta_release(tables->memory + from, tables->touched_bytes - from);
        tables->touched_bytes = from;
        if (tinge_step_is_over(step))
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}

/* The last group before `end` that has an object. One of them must. */
static size_t last_filled_group(const tinge_forwarding *table, size_t end)
{
    uint32_t objects = table->groups[end].before;
    size_t low = 0;

    while (end - low > 1) {
        size_t middle = low + (end - low) / 2;

        if (table->groups[middle].before < objects)
            low = middle;
        else
            end = middle;
    }
    return low;
}

bool tinge_forward_find_object(const tinge_forwarding *table, tinge_addr inside, tinge_addr *object)
{
    size_t bit = (inside.at - table->start.at) >> table->shift;
    size_t word = bit / 64;
    if (word >= table->word_count)
        return false;

    uint64_t bits = tinge_forward_map_word(table, word) & (UINT64_MAX >> (63 - bit % 64));
    if (!bits && word % 2)
        bits = tinge_forward_map_word(table, --word);
    if (!bits) {
        if (!table->groups[word / 2].before)
            return false;
        word = 2 * last_filled_group(table, word / 2) + 1;
        word -= !tinge_forward_map_word(table, word);
        bits = tinge_forward_map_word(table, word);
    }
    *object = tinge_bit_object(table->start, table->shift,
                               word * 64 + 63 - (size_t)__builtin_clzll(bits));
    return true;
}
