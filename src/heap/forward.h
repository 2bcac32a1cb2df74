/* forward.h: where each object of an evacuated page has gone.
 *
 * FWD-ONCE  An entry is written once, so every thread agrees on one copy.
 * FWD-KEPT  A table lies outside its page and outlives it, until its generation's next mark has
 *           healed every pointer that could need it. The page itself is reused at once.
 *
 * A table is a copy of the page's live map with a running count for each word, and one entry for
 * each live object, found by its rank. That is 8 bytes an object, with no probing, and a page is
 * evacuated by filling its entries in order.
 *
 * Any thread may read or fill entries, without a lock. Only the cycle makes and retires tables. */
#ifndef TINGE_HEAP_FORWARD_H
#define TINGE_HEAP_FORWARD_H

#include "heap/live_map.h"

typedef _Atomic uintptr_t tinge_forward_entry;

typedef struct tinge_forward_word {
    uint64_t bits;
    uint64_t rank; /* the live objects before this word's */
} tinge_forward_word;

/* As an age to evacuate to: into the old generation. */
#define TINGE_AGE_OLD 0
#define TINGE_OLDEST_YOUNG_AGE 3

typedef struct tinge_forwarding {
    tinge_addr start;
    tinge_forward_entry *entries;
    tinge_page *page; /* only for a thread that has entered or claimed it: see relocate.c */
    size_t live_bytes;
    uint32_t word_count;
    uint8_t shift;
    uint8_t to_age;
    bool promotes;
    _Atomic bool claimed;
    _Atomic uint32_t copiers;
    tinge_forward_word words[];
} tinge_forwarding;

/* By generation, then by granule. Set before the relocate-start pause and cleared after mark end,
 * and no pointer that needs a table can be met in between, so reads need no ordering. */
extern tinge_forwarding **tinge_forwardings[2];

bool tinge_forward_init(void);

/* The memory that a marked page's table takes. */
size_t tinge_forward_bytes(const tinge_page *page);

/* Makes room for tables of that many bytes in all. The generation must have none. */
bool tinge_forward_reserve(const tinge_generation *generation, size_t bytes);

/* Makes and installs the table of a page, from its starts. */
tinge_forwarding *tinge_forward_create(const tinge_generation *generation, tinge_page *page);

void tinge_forward_retire(const tinge_generation *generation);

/* Gives back the memory that the generation's current tables do not use. */
void tinge_forward_trim(const tinge_generation *generation);

TINGE_ALWAYS_INLINE tinge_forwarding *tinge_forwarding_at(const tinge_generation *generation,
                                                          tinge_addr from)
{
    return tinge_forwardings[generation->id][tinge_granule_of(from)];
}

TINGE_ALWAYS_INLINE tinge_forward_entry *tinge_forward_entry_of(const tinge_forwarding *table,
                                                                tinge_addr from)
{
    size_t bit = (from.at - table->start.at) >> table->shift;
    tinge_forward_word word = table->words[bit / 64];
    uint64_t mask = (uint64_t)1 << (bit % 64);

    TINGE_CHECK(word.bits & mask,
                "a slot or frame refers to %#zx, where the last cycle found no live object: a "
                "pointer was kept across a safepoint outside a frame, or copied without a barrier",
                (size_t)from.at);
    return &table->entries[word.rank + (unsigned)__builtin_popcountll(word.bits & (mask - 1))];
}

/* The object's new address, or 0 if it has none yet. Acquire pairs with the release in
 * tinge_forward_publish(); without it a reader could reach the copy before its fields do. */
TINGE_ALWAYS_INLINE tinge_addr tinge_forward_read(tinge_forward_entry *entry)
{
    return (tinge_addr){ atomic_load_explicit(entry, memory_order_acquire) };
}

/* Offers `copy` as the object's new home, and returns the one that all threads will use. The loser
 * of a race becomes a reader, hence the acquire. */
TINGE_ALWAYS_INLINE tinge_addr tinge_forward_publish(tinge_forward_entry *entry, tinge_addr copy)
{
    uintptr_t winner = 0;

    if (atomic_compare_exchange_strong_explicit(entry, &winner, copy.at, memory_order_acq_rel,
                                                memory_order_acquire))
        return copy;
    return (tinge_addr){ winner };
}

/* The old address of the last live object that begins at or before `inside`; false if none does. */
bool tinge_forward_find_object(const tinge_forwarding *table, tinge_addr inside,
                               tinge_addr *object);

#endif
