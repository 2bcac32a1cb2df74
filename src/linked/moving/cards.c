#include "linked/moving/cards.h"

#include "base/owner.h"
#include "base/sanitizer.h"
#include "memory/tables.h"
#include "os/memory.h"
#include "telemetry/counters.h"

#include <stdlib.h>

/* Enough for 64 GiB before cards overlap. The tables cost only what is touched. */
#define MOST_CARDS ((size_t)1 << 27)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words of cards are read lowest first");

typedef uint64_t __attribute__((may_alias)) card_word;

TINGE_OF_HEAP static tinge_card_table tables_[2];
#define tables TINGE_IN_HEAP(tables_)

TINGE_OF_HEAP tinge_cards tinge_card_;

static void free_buffers(void)
{
    for (int i = 0; i < 2; i++)
        for (tinge_card_buffer *buffer; (buffer = tinge_cards_take_buffer(&tables[i]));)
            free(buffer);
}

bool tinge_cards_init(void)
{
    size_t count = tinge_min((tinge_layout.offset_mask + 1) >> TINGE_CARD_SHIFT,
                             tinge_card.most ?: MOST_CARDS);

    tinge_card.live = &tables[0];
    tinge_card.shadow = &tables[1];
    tinge_card.mask = count - 1;
    for (int i = 0; i < 2; i++) {
        tables[i].cards =
            tinge_heap_table_sized(count, TINGE_GRANULE_BYTES >> TINGE_CARD_SHIFT, true);
        cds_wfcq_init(&tables[i].head, &tables[i].tail);
    }
    tinge_at_heap_end(free_buffers);
    return tables[0].cards && tables[1].cards;
}

void tinge_cards_swap(void)
{
    tinge_card_table *scanned = tinge_card.shadow;

    tinge_card.shadow = tinge_card.live;
    tinge_card.live = scanned;
}

static tinge_card_table *table_of(const tinge_card_queue *queue)
{
    return queue->table_ == tables[0].cards ? &tables[0] : &tables[1];
}

void tinge_cards_put_buffer(tinge_card_table *table, tinge_card_buffer *buffer)
{
    cds_wfcq_node_init(&buffer->node);
    tinge_sanitizer_release(buffer);
    cds_wfcq_enqueue(&table->head, &table->tail, &buffer->node);
}

static void hand_over(tinge_card_queue *queue)
{
    if (!queue->buffer_)
        return;

    tinge_card_table *table = table_of(queue);
    tinge_card_buffer *buffer =
        caa_container_of((void *)queue->buffer_, tinge_card_buffer, entries);
    size_t count = TINGE_CARD_BUFFER_ENTRIES - queue->index_;

    buffer->first = queue->index_;
    queue->buffer_ = NULL;
    queue->index_ = 0;
    tinge_count(&tinge_counts.generations[TINGE_OLD].cards_dirtied, count);
    atomic_fetch_add_explicit(&table->queued, count, memory_order_relaxed);
    tinge_cards_put_buffer(table, buffer);
}

void tinge_card_dirty_clean(tinge_card_queue *queue, size_t index)
{
    TINGE_ASSERT(queue->table_ == tinge_card.live->cards,
                 "CARD-DIRTY: nobody dirties the table that is being scanned");
    __atomic_store_n(&queue->table_[index], TINGE_CARD_DIRTY, __ATOMIC_RELAXED);

    if (!queue->index_) {
        hand_over(queue);

        tinge_card_buffer *buffer = malloc(sizeof *buffer);
        if (!buffer) {
            atomic_store_explicit(&table_of(queue)->entries_lost, true, memory_order_relaxed);
            return;
        }
        queue->buffer_ = buffer->entries;
        queue->index_ = TINGE_CARD_BUFFER_ENTRIES;
    }
    queue->buffer_[--queue->index_] = index;
}

void tinge_card_queue_flush(tinge_card_queue *queue)
{
    hand_over(queue);
    queue->table_ = tinge_card.live->cards;
}

tinge_card_buffer *tinge_cards_take_buffer(tinge_card_table *table)
{
    void *buffer = cds_wfcq_dequeue_blocking(&table->head, &table->tail);

    if (buffer)
        tinge_sanitizer_acquire(buffer);
    return buffer;
}

/* How many cards a range touches, counting none twice. */
static size_t cards_touched(uintptr_t at, size_t bytes)
{
    size_t count = ((at + bytes - 1) >> TINGE_CARD_SHIFT) - (at >> TINGE_CARD_SHIFT) + 1;

    return bytes ? tinge_min(count, tinge_card.mask + 1) : 0;
}

void tinge_cards_dirty_range(tinge_card_queue *queue, uintptr_t at, size_t bytes)
{
    for (size_t i = 0, count = cards_touched(at, bytes); i < count; i++)
        tinge_card_dirty(queue, at + i * TINGE_CARD_BYTES);
}

bool tinge_cards_any_dirty(const tinge_card_table *table, uintptr_t at, size_t bytes)
{
    for (size_t i = 0, count = cards_touched(at, bytes); i < count; i++)
        if (tinge_card_is_dirty(table->cards, tinge_card_index(at + i * TINGE_CARD_BYTES)))
            return true;
    return false;
}

static uint64_t read_word(const tinge_card_table *table, size_t word)
{
    return __atomic_load_n((const card_word *)(void *)table->cards + word, __ATOMIC_RELAXED);
}

/* Clean cards are only read, so that an untouched part of the table stays without memory. */
void tinge_cards_clean_range(tinge_card_table *table, uintptr_t at, size_t bytes)
{
    if (tinge_card.mask < (tinge_layout.reserved_bytes - 1) >> TINGE_CARD_SHIFT)
        return;

    size_t offset = at & tinge_layout.offset_mask;
    size_t index = tinge_round_up(offset, TINGE_CARD_BYTES) >> TINGE_CARD_SHIFT;

    for (size_t end = (offset + bytes) >> TINGE_CARD_SHIFT; index < end; index++) {
        if (!read_word(table, index / TINGE_CARDS_PER_WORD))
            index |= TINGE_CARDS_PER_WORD - 1;
        else
            __atomic_store_n(&table->cards[index], 0, __ATOMIC_RELAXED);
    }
}

void tinge_cards_forget(tinge_addr start, size_t bytes)
{
    tinge_cards_clean_range(&tables[0], start.at, bytes);
    tinge_cards_clean_range(&tables[1], start.at, bytes);
}

size_t tinge_cards_next_dirty_word(const tinge_card_table *table, size_t from, size_t end)
{
    while (from < end && !read_word(table, from))
        from++;
    return from;
}

uint64_t tinge_cards_claim_word(tinge_card_table *table, size_t word)
{
    if (!read_word(table, word))
        return 0;
    return __atomic_exchange_n((card_word *)(void *)table->cards + word, 0, __ATOMIC_RELAXED);
}
