#include "linked/moving/holders.h"

#include "linked/cycle/mistakes.h"
#include "linked/moving/relocate.h"
#include "linked/objects/plausible.h"

/* The word that was taken for its header may have been its length. */
__attribute__((noreturn)) static void blame_header(tinge_addr object)
{
    tinge_addr previous = { 0 };

    for (size_t words = 2; words <= 3 && !previous.at; words++) {
        tinge_addr before = { object.at - words * TINGE_WORD_BYTES };

        if (before.at < tinge_page_of(object)->start.at || !tinge_holder_find(before, &previous))
            previous.at = 0;
    }
    tinge_blame_header(object, previous);
}

/* OBJ-WALK */
void tinge_holders_catch_up(tinge_mutator *mutator)
{
    tinge_agent *agent = mutator->space_data;
    uintptr_t local_top = tinge_mutator_context(mutator)->handle.buffer_top_;
    tinge_addr top = tinge_colored_strip((tinge_colored){ local_top }), at = agent->entered_top;

    if (!local_top || at.at == top.at)
        return;

    tinge_page *page = tinge_page_of(at);
    atomic_store_explicit(&page->has_buffered, true, memory_order_relaxed);
    while (at.at < top.at) {
        /* Relaxed: only a header's flags can be changing. */
        uintptr_t word = __atomic_load_n((uintptr_t *)at.at, __ATOMIC_RELAXED);

        at = tinge_addr_plus(at, TINGE_WORD_BYTES);
        if (!word || (word & 1))
            continue;
        if (!tinge_header_is_plausible(at) || tinge_shape_of(at).payload_bytes > top.at - at.at)
            blame_header(at);

        /* Release pairs with the acquire in starts_in(): a store may have published the object. */
        size_t bit = tinge_map_bit(page, at);
        __atomic_fetch_or(&page->buffered[bit / 64], (uint64_t)1 << bit % 64, __ATOMIC_RELEASE);
        at = tinge_addr_plus(at, tinge_shape_of(at).payload_bytes);
    }
    agent->entered_top = top;
}

/* Phases change only in a pause, and the tables are constant while relocating. */
static bool has_steady_maps(tinge_addr inside)
{
    for (const tinge_generation *each = tinge_young; each <= tinge_old; each++) {
        const tinge_forwarding *table =
            each->phase == TINGE_PHASE_RELOCATE ? tinge_forwarding_at(each, inside) : NULL;

        if (table && !tinge_relocate_is_finished(table))
            return false;
    }

    const tinge_generation *generation = tinge_generation_at(inside);
    return generation && (generation->phase != TINGE_PHASE_MARK_COMPLETED ||
                          tinge_page_is_new(tinge_page_of(inside), generation));
}

/* Acquire, since the nearest object may be a neighbour that another thread has just made. */
static uint64_t starts_in(const tinge_page *page, size_t word)
{
    return __atomic_load_n(&page->starts[word], __ATOMIC_ACQUIRE) |
           (page->kind == TINGE_PAGE_SMALL
                ? __atomic_load_n(&page->buffered[word], __ATOMIC_ACQUIRE)
                : 0);
}

bool tinge_holder_find(tinge_addr inside, tinge_addr *holder)
{
    if (!has_steady_maps(inside))
        return false;

    const tinge_page *page = tinge_page_of(inside);
    size_t bit = tinge_map_bit(page, inside), word = bit / 64;
    size_t least = word - tinge_min(word, (TINGE_SMALL_OBJECT_BYTES >> TINGE_SMALL_SHIFT) / 64);
    uint64_t bits = starts_in(page, word) & (UINT64_MAX >> (63 - bit % 64));

    while (!bits && word > least)
        bits = starts_in(page, --word);
    if (!bits)
        return false;
    *holder =
        tinge_bit_object(page->start, page->shift, word * 64 + 63 - (size_t)__builtin_clzll(bits));
    return tinge_header_is_plausible(*holder) &&
           inside.at - holder->at < tinge_shape_of(*holder).payload_bytes;
}
