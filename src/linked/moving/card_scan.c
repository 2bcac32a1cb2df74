/* card_scan.c: from dirty cards to the slots on them.
 *
 * Steps claim cards a word at a time, led by the queues when few are dirty and by the table
 * itself when many are. Nothing is promoted or relocated meanwhile (CYC-ONE), so the old pages
 * that were there when the mark began hold still. */
#include "linked/moving/card_scan.h"

#include "base/clock.h"
#include "base/owner.h"
#include "linked/moving/weak.h"
#include "linked/references/weak_slots.h"
#include "settings/settings.h"
#include "telemetry/counters.h"

#include <stdlib.h>

#define WORD_HEAP_BYTES (TINGE_CARDS_PER_WORD * TINGE_CARD_BYTES)
#define WORDS_PER_LOOK 512
#define WORDS_PER_CLAIM 4
#define PREFETCH_RUNS 4

/* Following an entry misses the cache, which costs about as much as skipping this many clean words.
 */
#define WORDS_PER_ENTRY 64

/* The young cycle's. */
TINGE_OF_CYCLE static struct {
    size_t heap_bytes; /* the part of the heap that has ever been used */
    size_t words;      /* of cards, to walk; 0 to follow the queues */
} scan_;
#define scan TINGE_IN_HEAP(scan_)

/* Adjacent dirty cards of one page. */
typedef struct run {
    tinge_page *page;
    tinge_addr low;
    tinge_addr high;
} run;

typedef struct scanner {
    tinge_tracer *tracer;
    bool begins_old_mark;
    run waiting[PREFETCH_RUNS]; /* prefetched, and scanned when the next takes their place */
    size_t run_count;
    size_t cards_scanned;
    size_t cards_redirtied;
    size_t walked_bytes; /* of buffers */
    bool on_large;
    uint64_t since_ns;
} scanner;

/* A slot whose target has been promoted takes the color that it would have had if it were healed
 * before the old mark began. That mark has scanned nothing yet (CYC-JOINT), so it will follow the
 * slot if the holder lives. The good color would need an entry now for every such slot. */
TINGE_ALWAYS_INLINE bool leave_to_old_mark(const tinge_ref *slot, tinge_colored seen)
{
    tinge_addr object = tinge_resolve_settled(seen);

    return tinge_generation_at(object) == tinge_old &&
           tinge_slot_heal(slot, &seen, tinge_addr_color(object, tinge_old->remapped));
}

/* Old-colored slots are left alone: a dead object's may be stale beyond repair. */
TINGE_ALWAYS_INLINE void visit_slot(tinge_ref *slot, void *argument)
{
    scanner *self = argument;
    uintptr_t bits = tinge_slot_read(slot);

    if (!(bits & tinge_young->colors) || !tinge_refers(bits))
        return;
    if (self->begins_old_mark && leave_to_old_mark(slot, (tinge_colored){ bits }))
        return;
    if (tinge_mark_slot(self->tracer, slot).bits & tinge_young->colors)
        self->cards_redirtied += tinge_card_dirty(&self->tracer->cards, (uintptr_t)slot);
}

/* A slot that is set aside may still be young when it has been settled. */
static void visit_weak_slot(tinge_ref *slot, void *argument)
{
    scanner *self = argument;
    tinge_weak_worker worker = tinge_weak_worker_of(self->tracer);

    if (tinge_weak_slot_discover(&worker, slot))
        self->cards_redirtied += tinge_card_dirty(&self->tracer->cards, (uintptr_t)slot);
    else
        visit_slot(slot, self);
}

static void visit_strong_slot(tinge_ref *slot, void *self)
{
    visit_slot(slot, self);
}

TINGE_ALWAYS_INLINE void scan_listed(scanner *self, tinge_addr object, tinge_shape shape,
                                     uintptr_t low, uintptr_t high)
{
    if (TINGE_UNLIKELY(tinge_type_has_weak_slots(shape.type)))
        tinge_object_visit_split(object, shape, low, high, visit_strong_slot, visit_weak_slot,
                                 self);
    else
        tinge_object_visit_range(object, shape, low, high, visit_slot, self);
}

/* A trace function can only be asked for all of an object's slots, so one call answers for every
 * card that lies inside it. */
static void scan_traced(scanner *self, tinge_addr object, tinge_shape shape)
{
    tinge_cards_clean_range(tinge_card.shadow, object.at, shape.payload_bytes);
    scan_listed(self, object, shape, 0, UINTPTR_MAX);
    tinge_object_visit_traced(object, shape, visit_slot, self);
}

static void account_time(scanner *self)
{
    tinge_generation_stats *stats = &tinge_counts.generations[TINGE_OLD];
    uint64_t now_ns = tinge_now_ns();

    tinge_count(self->on_large ? &stats->card_scan_large_ns : &stats->card_scan_ordinary_ns,
                now_ns - self->since_ns);
    self->since_ns = now_ns;
}

TINGE_ALWAYS_INLINE void scan_object(tinge_addr object, tinge_addr low, tinge_addr high, void *self)
{
    tinge_shape shape = tinge_shape_of(object);

    TINGE_ASSERT(shape.type && object.at + shape.payload_bytes <=
                                   tinge_page_of(object)->start.at + tinge_page_of(object)->bytes,
                 "MAP-STARTS: a start is that of an object");
    if (TINGE_UNLIKELY(shape.type->trace) && object.at + shape.payload_bytes > low.at)
        scan_traced(self, object, shape);
    else
        scan_listed(self, object, shape, low.at, high.at);
}

static void scan_run(scanner *self, run cards)
{
    if (self->on_large != (cards.page->kind == TINGE_PAGE_LARGE)) {
        account_time(self);
        self->on_large = !self->on_large;
    }
    if (TINGE_UNLIKELY(!cards.page->settled) && tinge_starts_index_at(cards.page, cards.low))
        self->walked_bytes += TINGE_UNIT_BYTES;
    tinge_starts_each_within(cards.page, cards.low, cards.high, scan_object, self);
}

static void add_run(scanner *self, run cards)
{
    run *place = &self->waiting[self->run_count++ % PREFETCH_RUNS];

    __builtin_prefetch(&cards.page->starts[tinge_map_bit(cards.page, cards.low) / 64]);
    for (size_t at = 0; at <= TINGE_CARD_BYTES; at += TINGE_CACHE_LINE_BYTES)
        __builtin_prefetch((char *)tinge_addr_pointer(cards.low) + at - TINGE_CACHE_LINE_BYTES);
    if (place->page)
        scan_run(self, *place);
    *place = cards;
}

/* `dirty` holds the cards from `base` on, one to a byte. */
static void add_runs(scanner *self, tinge_addr base, uint64_t dirty)
{
    if (tinge_generation_at(base) != tinge_old ||
        tinge_page_of(base)->epoch == tinge_threads.epoch) /* BORN-OLD */
        return;

    for (size_t card = 0; dirty; card++, dirty >>= 8) {
        if (!(dirty & 0xff))
            continue;

        size_t first = card;
        for (; dirty & 0xff00; dirty >>= 8)
            card++;
        self->cards_scanned += card + 1 - first;
        add_run(self, (run){ tinge_page_of(base), tinge_addr_plus(base, first * TINGE_CARD_BYTES),
                             tinge_addr_plus(base, (card + 1) * TINGE_CARD_BYTES) });
    }
}

static void scan_word(scanner *self, size_t word)
{
    uint64_t dirty = tinge_cards_claim_word(tinge_card.shadow, word);
    size_t table_span_bytes = (tinge_card.mask + 1) * TINGE_CARD_BYTES;

    for (size_t at = word * WORD_HEAP_BYTES; dirty && at < scan.heap_bytes; at += table_span_bytes)
        add_runs(self, tinge_offset_to_addr((tinge_offset){ at }), dirty);
}

/* Relaxed: the cursor only divides the work. */
static tinge_outcome walk_table(scanner *self, _Atomic size_t *cursor, const tinge_step *step)
{
    for (size_t from; (from = atomic_load_explicit(cursor, memory_order_relaxed)) < scan.words;) {
        size_t word = tinge_cards_next_dirty_word(tinge_card.shadow, from,
                                                  tinge_min(from + WORDS_PER_LOOK, scan.words));
        size_t end = tinge_min(word + WORDS_PER_CLAIM, scan.words);

        if (!atomic_compare_exchange_weak_explicit(cursor, &from, end, memory_order_relaxed,
                                                   memory_order_relaxed))
            continue;
        while (word < end)
            scan_word(self, word++);
        if (tinge_step_is_over(step))
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}

static size_t bytes_read(const scanner *self)
{
    return self->cards_scanned * TINGE_CARD_BYTES + self->walked_bytes;
}

static tinge_outcome follow_queue(scanner *self, tinge_step *step)
{
    for (tinge_card_buffer *buffer; (buffer = tinge_cards_take_buffer(tinge_card.shadow));) {
        while (!scan.words && buffer->first < TINGE_CARD_BUFFER_ENTRIES) {
            size_t before_bytes = bytes_read(self);

            scan_word(self, buffer->entries[buffer->first++] / TINGE_CARDS_PER_WORD);
            if (tinge_step_is_over_after(step, bytes_read(self) - before_bytes)) {
                tinge_cards_put_buffer(tinge_card.shadow, buffer);
                return TINGE_STEP_MORE;
            }
        }
        free(buffer);
        if (tinge_step_is_over_after_item(step))
            return TINGE_STEP_MORE;
    }
    return TINGE_STEP_DONE;
}

static tinge_outcome scan_some(tinge_cycle *cycle, tinge_step *step)
{
    scanner self = { .tracer = tinge_tracer_for(step->context, tinge_young),
                     .begins_old_mark = cycle->orders.begins_old,
                     .since_ns = tinge_now_ns() };
    tinge_outcome outcome = walk_table(&self, &cycle->cursor.next, step);

    if (outcome == TINGE_STEP_DONE)
        outcome = follow_queue(&self, step);
    for (size_t i = 0; i < PREFETCH_RUNS; i++)
        if (self.waiting[i].page)
            scan_run(&self, self.waiting[i]);
    account_time(&self);
    tinge_count(&tinge_counts.generations[TINGE_OLD].cards_scanned, self.cards_scanned);
    tinge_count(&tinge_counts.generations[TINGE_OLD].cards_redirtied, self.cards_redirtied);
    return outcome;
}

static size_t words_in_use(void)
{
    return tinge_min(scan.heap_bytes / WORD_HEAP_BYTES,
                     (tinge_card.mask + 1) / TINGE_CARDS_PER_WORD);
}

static void begin_scan(tinge_cycle *cycle)
{
    size_t entries = atomic_exchange(&tinge_card.shadow->queued, 0);
    bool entries_lost = atomic_exchange(&tinge_card.shadow->entries_lost, false);

    (void)cycle;
    scan.heap_bytes = tinge_granules_high_water().bytes;
    scan.words = entries_lost || entries * WORDS_PER_ENTRY >= words_in_use() ? words_in_use() : 0;
}

static void end_scan(tinge_cycle *cycle)
{
    (void)cycle;
    TINGE_ASSERT(tinge_config.torture ||
                     tinge_cards_next_dirty_word(tinge_card.shadow, 0, words_in_use()) ==
                         words_in_use(),
                 "CARD-QUEUED: the queues lead to every dirty card");
    tinge_tracers_flush();
}

const tinge_stage tinge_card_scan_stages[] = {
    { .action = begin_scan },
    { .share = scan_some, .action = end_scan },
    { 0 },
};
