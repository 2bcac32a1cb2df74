/* forward.h: where each object of an evacuated page has gone.
 *
 * FWD-ONCE  An entry is written once, so every thread agrees on one copy.
 * FWD-KEPT  A table lies outside its page and outlives it, until its generation's next mark has
 *           healed every pointer that could need it. The page itself is reused at once.
 *
 * A table is a copy of the page's live map with running counts, and one entry for each live object,
 * found by its rank. There is no probing, and a page is evacuated by filling its entries in order.
 * An entry is the copy's offset in words, which takes 4 bytes in all but the largest heaps.
 *
 * Any thread may read or fill entries, without a lock. Only the cycle makes and retires tables. */
#ifndef TINGE_LINKED_MOVING_FORWARD_H
#define TINGE_LINKED_MOVING_FORWARD_H

#include "base/owner.h"
#include "linked/moving/live_map.h"
#include "linked/moving/targets.h"
#include "work/step.h"

/* An object's place among the live ones of its page. */
typedef struct {
    size_t index;
} tinge_forward_rank;

typedef struct __attribute__((packed, aligned(4))) tinge_forward_group {
    uint64_t bits[2];
    uint32_t before; /* the live objects of earlier groups */
} tinge_forward_group;

#define TINGE_FORWARD_GROUP_BITS 128

/* A narrow entry reaches offsets below this. */
#define TINGE_FORWARD_NARROW_BYTES ((size_t)UINT32_MAX * TINGE_WORD_BYTES)

/* As an age to evacuate to: into the old generation. */
#define TINGE_AGE_OLD 0
#define TINGE_OLDEST_YOUNG_AGE 3

/* A place among the live objects of a page. */
typedef struct tinge_forward_cursor {
    size_t word;
    uint64_t bits;           /* of that word, yet to come */
    tinge_forward_rank rank; /* of the first of those */
} tinge_forward_cursor;

/* How far a page's evacuation has come. It belongs to whoever has claimed the page: see relocate.c.
 */
typedef struct tinge_evacuation {
    enum { TINGE_UNTOUCHED, TINGE_COPYING_OUT, TINGE_COMPACTING } stage;
    tinge_forward_cursor at;
    tinge_chunk chunk;
    size_t garbage_bytes;
    bool is_emptied;         /* all that can move has been copied out */
    tinge_addr free;         /* where the next object slides to */
    uint64_t occupied_units; /* where objects begin, once they have slid */
} tinge_evacuation;

typedef struct tinge_forwarding {
    tinge_addr start;
    union {
        _Atomic uint32_t *narrow;
        _Atomic uint64_t *wide;
    } entries;
    tinge_page *page; /* only for a thread that has entered or claimed it: see relocate.c */
    size_t live_bytes;
    size_t staying_bytes; /* of those, the objects that stay: see pins.h */
    uint32_t word_count;
    uint8_t shift;
    bool is_wide;
    uint8_t to_age;
    bool promotes;
    bool promotes_staying; /* the page itself turns old, if any object stays on it */
    bool promotes_all;     /* the cycle means to leave nothing young but what stays */
    bool left_young;       /* ... and there was no room for that; written by the claimant */
    tinge_evacuation progress;
    _Atomic bool claimed;
    _Atomic uint32_t copiers;
    tinge_forward_group groups[];
} tinge_forwarding;

/* By generation, then by granule. Set before the relocate-start pause and cleared after mark end,
 * and no pointer that needs a table can be met in between, so reads need no ordering. */
extern tinge_forwarding **tinge_forwardings_[2];
#define tinge_forwardings TINGE_IN_HEAP(tinge_forwardings_)

bool tinge_forward_init(void);

/* Whether the heap has come so near the reach of narrow entries that new tables should be wide. */
bool tinge_forward_needs_width(void);

/* The memory that a marked page's table takes. */
size_t tinge_forward_bytes(const tinge_page *page, bool wide);

/* Makes room for tables of that many bytes in all. The generation must have none. Making it
 * `huge` pages takes long, and saves more later. */
bool tinge_forward_reserve(const tinge_generation *generation, size_t bytes, bool huge);

/* Makes and installs the table of a page, from its starts. */
tinge_forwarding *tinge_forward_create(const tinge_generation *generation, tinge_page *page,
                                       bool wide);

/* The memory that the generation's current tables take. */
size_t tinge_forward_used_bytes(const tinge_generation *generation);

void tinge_forward_retire(const tinge_generation *generation);

/* Gives back the memory that the generation's current tables do not use. */
tinge_outcome tinge_forward_trim(const tinge_generation *generation, const tinge_step *step);

TINGE_ALWAYS_INLINE tinge_forwarding *tinge_forwarding_at(const tinge_generation *generation,
                                                          tinge_addr from)
{
    return tinge_forwardings[generation->id][tinge_granule_of(from)];
}

/* One word of the page's live map. */
TINGE_ALWAYS_INLINE uint64_t tinge_forward_map_word(const tinge_forwarding *table, size_t word)
{
    return table->groups[word / 2].bits[word % 2];
}

TINGE_ALWAYS_INLINE const tinge_forward_group *tinge_forward_group_of(const tinge_forwarding *table,
                                                                      tinge_addr from)
{
    return &table->groups[((from.at - table->start.at) >> table->shift) / TINGE_FORWARD_GROUP_BITS];
}

TINGE_ALWAYS_INLINE tinge_forward_rank tinge_forward_rank_of(const tinge_forwarding *table,
                                                             tinge_addr from)
{
    const tinge_forward_group *group = tinge_forward_group_of(table, from);
    size_t bit = (from.at - table->start.at) >> table->shift;
    uint64_t half = bit / 64 % 2;
    uint64_t bits = group->bits[half];
    uint64_t mask = (uint64_t)1 << (bit % 64);

    TINGE_CHECK(bits & mask,
                "a slot or frame refers to %#zx, where the last cycle found no live object: a "
                "pointer was kept across a safepoint outside a frame, or copied without a barrier",
                (size_t)from.at);
    return (tinge_forward_rank){ group->before +
                                 (unsigned)__builtin_popcountll(group->bits[0] & -half) +
                                 (unsigned)__builtin_popcountll(bits & (mask - 1)) };
}

TINGE_ALWAYS_INLINE void tinge_forward_prefetch(const tinge_forwarding *table,
                                                tinge_forward_rank rank)
{
    __builtin_prefetch(table->is_wide ? (void *)&table->entries.wide[rank.index]
                                      : (void *)&table->entries.narrow[rank.index]);
}

/* No object lies at offset 0, since it has a header. */
TINGE_ALWAYS_INLINE tinge_addr tinge_forward_decode(uint64_t entry)
{
    return entry ? tinge_offset_to_addr((tinge_offset){ entry * TINGE_WORD_BYTES })
                 : (tinge_addr){ 0 };
}

/* The object's new address, or 0 if it has none yet. Acquire pairs with the release in
 * tinge_forward_publish(); without it a reader could reach the copy before its fields do. */
TINGE_ALWAYS_INLINE tinge_addr tinge_forward_read(const tinge_forwarding *table,
                                                  tinge_forward_rank rank)
{
    return tinge_forward_decode(
        TINGE_UNLIKELY(table->is_wide)
            ? atomic_load_explicit(&table->entries.wide[rank.index], memory_order_acquire)
            : atomic_load_explicit(&table->entries.narrow[rank.index], memory_order_acquire));
}

/* Whether the table's entries can name every address below `end`. */
static inline bool tinge_forward_reaches(const tinge_forwarding *table, tinge_addr end)
{
    return table->is_wide || tinge_addr_to_offset(end).bytes <= TINGE_FORWARD_NARROW_BYTES;
}

/* Offers `copy`, which the table must reach, as the object's new home, and returns the one that all
 * threads will use. The loser of a race becomes a reader, hence the acquire. */
TINGE_ALWAYS_INLINE tinge_addr tinge_forward_publish(tinge_forwarding *table,
                                                     tinge_forward_rank rank, tinge_addr copy)
{
    uint64_t entry = tinge_addr_to_offset(copy).bytes / TINGE_WORD_BYTES;
    uint64_t winner = 0;

    if (TINGE_UNLIKELY(table->is_wide)) {
        atomic_compare_exchange_strong_explicit(&table->entries.wide[rank.index], &winner, entry,
                                                memory_order_acq_rel, memory_order_acquire);
    } else {
        uint32_t narrow = 0;

        atomic_compare_exchange_strong_explicit(&table->entries.narrow[rank.index], &narrow,
                                                (uint32_t)entry, memory_order_acq_rel,
                                                memory_order_acquire);
        winner = narrow;
    }
    return winner ? tinge_forward_decode(winner) : copy;
}

#define TINGE_FORWARD_STRIDE_WORDS 32

TINGE_ALWAYS_INLINE tinge_forward_cursor tinge_forward_first(const tinge_forwarding *table)
{
    return (tinge_forward_cursor){ .bits = tinge_forward_map_word(table, 0) };
}

/* Finds the live object at the cursor, if there is another. The running counts show where there is
 * nothing, which on a pinned page is nearly everywhere. */
TINGE_ALWAYS_INLINE bool tinge_forward_seek(const tinge_forwarding *table, tinge_forward_cursor *at,
                                            tinge_addr *object)
{
    const size_t stride = TINGE_FORWARD_STRIDE_WORDS;

    while (!at->bits) {
        if (at->word + 1 == table->word_count)
            return false;
        at->word++;
        while (at->word % stride == 0 && at->word + stride < table->word_count &&
               table->groups[at->word / 2].before == table->groups[(at->word + stride) / 2].before)
            at->word += stride;
        at->bits = tinge_forward_map_word(table, at->word);
    }
    *object = tinge_bit_object(table->start, table->shift,
                               at->word * 64 + (size_t)__builtin_ctzll(at->bits));
    return true;
}

/* Passes the object that was found. */
TINGE_ALWAYS_INLINE void tinge_forward_pass(tinge_forward_cursor *at)
{
    at->bits &= at->bits - 1;
    at->rank.index++;
}

/* The old address of the last live object that begins at or before `inside`; false if none does. */
bool tinge_forward_find_object(const tinge_forwarding *table, tinge_addr inside,
                               tinge_addr *object);

#endif
