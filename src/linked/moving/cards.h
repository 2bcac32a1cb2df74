/* cards.h: which parts of the old generation may point to young objects.
 *
 * CARD-DIRTY   A slot of an old object that holds a young-colored pointer lies on a dirty card: in
 *              the live table, or in the shadow table until that card's scan.
 * CARD-QUEUED  Whoever dirties a clean card puts it in a queue. An entry is only a hint: its card
 *              may be clean again, or its page gone.
 *
 * The index is masked, so every view of an address has the same card. In a table smaller than the
 * heap, cards overlap: a dirty one stands for every address that maps to it.
 *
 * Any thread dirties the live table. At young mark start the tables change places, and workers scan
 * and clear the shadow, which nobody is dirtying. All accesses to cards are therefore relaxed: the
 * pause and the handshake after it order the dirtying before the scan. */
#ifndef TINGE_LINKED_MOVING_CARDS_H
#define TINGE_LINKED_MOVING_CARDS_H

#include "base/owner.h"
#include "linked/objects/object.h"

#include <stdatomic.h>
#include <tingegc/thread.h>
#include <urcu/wfcqueue.h>

#define TINGE_CARD_SHIFT 9
#define TINGE_CARD_BYTES ((size_t)1 << TINGE_CARD_SHIFT)
#define TINGE_CARD_DIRTY 1
#define TINGE_CARDS_PER_WORD sizeof(uint64_t)
#define TINGE_CARD_BUFFER_ENTRIES 254

typedef struct tinge_card_queue tinge_card_queue;

typedef struct tinge_card_buffer {
    struct cds_wfcq_node node;
    size_t first; /* entries before this one are unused */
    uintptr_t entries[TINGE_CARD_BUFFER_ENTRIES];
} tinge_card_buffer;

typedef struct tinge_card_table {
    uint8_t *cards;
    struct cds_wfcq_head head; /* full buffers */
    struct cds_wfcq_tail tail;
    _Atomic size_t queued;     /* entries in them */
    _Atomic bool entries_lost; /* a buffer could not be allocated: scan the whole table */
} tinge_card_table;

typedef struct tinge_cards {
    tinge_card_table *live; /* these two change places only in a pause */
    tinge_card_table *shadow;
    size_t mask;
    size_t most; /* may be set to a power of two before the start, to force overlap */
} tinge_cards;

extern tinge_cards tinge_card_;
#define tinge_card TINGE_IN_HEAP(tinge_card_)

bool tinge_cards_init(void);
void tinge_cards_swap(void);

/* `at` is an address in any view. */
static inline size_t tinge_card_index(uintptr_t at)
{
    return (at >> TINGE_CARD_SHIFT) & tinge_card.mask;
}

static inline bool tinge_card_is_dirty(const uint8_t *cards, size_t index)
{
    return __atomic_load_n(&cards[index], __ATOMIC_RELAXED) != 0;
}

void tinge_card_dirty_clean(tinge_card_queue *queue, size_t index);

/* Dirties the card of `at` in the queue's table. True if it was clean. */
static inline bool tinge_card_dirty(tinge_card_queue *queue, uintptr_t at)
{
    size_t index = tinge_card_index(at);

    if (tinge_card_is_dirty(queue->table_, index))
        return false;
    tinge_card_dirty_clean(queue, index);
    return true;
}

/* The same for every card that [at, at + bytes) touches. The range may wrap around the table. */
void tinge_cards_dirty_range(tinge_card_queue *queue, uintptr_t at, size_t bytes);
bool tinge_cards_any_dirty(const tinge_card_table *table, uintptr_t at, size_t bytes);

/* The same for the cards of an object's payload, which is where its slots are. */
static inline void tinge_cards_dirty_object(tinge_card_queue *queue, tinge_addr object)
{
    tinge_cards_dirty_range(queue, object.at, tinge_shape_of(object).payload_bytes);
}

static inline bool tinge_cards_object_is_dirty(const tinge_card_table *table, tinge_addr object)
{
    return tinge_cards_any_dirty(table, object.at, tinge_shape_of(object).payload_bytes);
}

/* Cleans the cards that lie wholly in the range, unless cards overlap: then only a scan may. */
void tinge_cards_clean_range(tinge_card_table *table, uintptr_t at, size_t bytes);

/* The same in both tables, for memory that no longer holds old objects. */
void tinge_cards_forget(tinge_addr start, size_t bytes);

/* The first word of cards in [from, end) with a dirty one, or `end`. */
size_t tinge_cards_next_dirty_word(const tinge_card_table *table, size_t from, size_t end);

/* Cleans a word of cards and returns what it held, lowest card in the lowest byte. */
uint64_t tinge_cards_claim_word(tinge_card_table *table, size_t word);

/* Hands the queue's entries to the table that it was dirtying, and turns it to the live one. */
void tinge_card_queue_flush(tinge_card_queue *queue);

/* A full buffer, which the caller frees or puts back, or NULL. */
tinge_card_buffer *tinge_cards_take_buffer(tinge_card_table *table);
void tinge_cards_put_buffer(tinge_card_table *table, tinge_card_buffer *buffer);

#endif
