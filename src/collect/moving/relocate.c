/* relocate.c: the race to copy, and compaction in place.
 *
 * REL-CLAIM  One thread claims a page, moves all that is left on it, and frees or keeps it. That
 *            is a worker, or a mutator that found no room for a copy, so nobody ever waits for a
 *            thread that has yet to start on the page.
 * REL-ENTER  Any other thread reads the page only while it counts among the copiers. The
 *            claimant closes the page and waits for those to leave before it overwrites or frees
 *            anything.
 * REL-AROUND A page on which objects stay (PIN-STAYS) is never freed. The program may be using
 *            them, so the claimant writes only to the space between, which becomes the page's
 * holes.
 *
 * The program holds no pointer to an object that has no entry yet, so those never change.
 * `claimed` and `copiers` are sequentially consistent; leaving releases a copier's reads to the
 * claimant. */
#include "collect/moving/relocate.h"

#include "base/clock.h"
#include "collect/driver.h"
#include "collect/moving/holes.h"
#include "collect/moving/reuse.h"
#include "collect/moving/targets.h"
#include "os/chaos.h"
#include "telemetry/counters.h"
#include "telemetry/log.h"

#include <string.h>

#define CLOSED ((uint32_t)1 << 31)
#define FINISHED ((uint32_t)1 << 30)
#define CHUNK_BYTES (32 * TINGE_KIB)
#define PREFETCH_OBJECTS 8
#define PREFETCH_COPY_BYTES 1024
#define STRIDE_WORDS 32

/* A page has been finished, or its last copier has left. */
static tinge_event pages_changed;

/* One thread's work on one page. */
typedef struct mover {
    tinge_agent *agent;
    tinge_forwarding *table;
    tinge_page *page;
    tinge_destination to;
    tinge_chunk chunk;
    size_t chunk_bytes; /* to take at a time */
    size_t page_bytes;
    uintptr_t stale_color; /* of pointers to the page's objects */
    uintptr_t good_color;  /* of pointers to their copies */
    uintptr_t stay_color;  /* of pointers to those that end up on the page itself */
    uintptr_t card_colors; /* those that need a card in a copy */
    size_t moved_bytes;
    size_t moved_objects;
    uint64_t occupied_units; /* where objects begin, once the page is compacted in place */
} mover;

static const tinge_generation *from_generation(const tinge_forwarding *table)
{
    return table->promotes || table->to_age != TINGE_AGE_OLD ? tinge_young : tinge_old;
}

static mover begin_moving(tinge_agent *agent, tinge_forwarding *table, size_t chunk_bytes)
{
    tinge_page *page = table->page;
    bool to_old = table->to_age == TINGE_AGE_OLD;

    return (mover){
        .agent = agent,
        .table = table,
        .page = page,
        .to = { page->node, table->to_age, page->kind },
        .chunk_bytes = page->kind == TINGE_PAGE_SMALL ? chunk_bytes : 0,
        .page_bytes = page->bytes,
        .stale_color = from_generation(table)->marked,
        .good_color = to_old ? tinge_old->good : tinge_young->good,
        .stay_color = tinge_generation_at(page->start)->good,
        .card_colors = to_old ? tinge_young->colors : 0,
    };
}

static void end_moving(mover *self)
{
    tinge_generation_stats *stats = &tinge_counts.generations[from_generation(self->table)->id];

    tinge_chunk_release(&self->chunk);
    tinge_count(&tinge_counts.total.relocated_bytes, self->moved_bytes);
    tinge_count(&tinge_counts.total.relocated_objects, self->moved_objects);
    tinge_count(&stats->relocated_bytes, self->moved_bytes);
    if (self->agent->is_mutator)
        tinge_count(&tinge_counts.total.mutator_relocated_objects, self->moved_objects);
}

/* An object whose address has served as its hash takes the hash along. */
TINGE_ALWAYS_INLINE size_t moved_body_bytes(tinge_shape shape)
{
    return shape.payload_bytes + (shape.header & TINGE_HEADER_HASHED ? TINGE_WORD_BYTES : 0);
}

/* The two places may overlap, with `to` the lower. */
TINGE_ALWAYS_INLINE void write_copy(const mover *self, tinge_addr to, tinge_addr from,
                                    tinge_shape shape)
{
    size_t bytes = tinge_shape_body_bytes(shape);

    if (bytes <= 4 * TINGE_WORD_BYTES) {
        for (size_t at = 0; at < bytes; at += TINGE_WORD_BYTES)
            memmove((void *)(to.at + at), (void *)(from.at + at), TINGE_WORD_BYTES);
    } else {
        memmove(tinge_addr_pointer(to), tinge_addr_pointer(from), bytes);
    }
    if (TINGE_UNLIKELY(bytes != moved_body_bytes(shape))) {
        *(uint64_t *)(to.at + bytes) = tinge_page_hash(self->page, from);
        shape.header |= TINGE_HEADER_HASH_STORED;
    }
    tinge_object_write_prefix(to, shape);
}

/* Objects tend to point to their neighbours, whose entries are in the cache just now. Healing those
 * slots here spares the program, or the next mark, two misses each. What turns old with its holder
 * needs no mark (PAGE-NEW), and no card. */
TINGE_ALWAYS_INLINE tinge_colored heal_if_near(const mover *self, tinge_ref *slot,
                                               tinge_colored ref)
{
    tinge_addr from = tinge_colored_strip(ref);

    if ((ref.bits & self->stale_color) && from.at - self->table->start.at < self->page_bytes) {
        tinge_addr to = tinge_forward_read(self->table, tinge_forward_rank_of(self->table, from));

        if (to.at) {
            bool stayed = to.at - self->table->start.at < self->page_bytes;

            ref = tinge_addr_color(to, stayed ? self->stay_color : self->good_color);
            slot->bits_ = ref.bits;
        }
    }
    return ref;
}

/* A slot of a copy that no other thread can see yet. Its card goes by the slot's color, not by
 * where the target is now: a young color goes stale at a young flip, and only a card scan would
 * heal it (CARD-DIRTY). No mark can start before this thread's next safepoint or the end of its
 * task. */
TINGE_ALWAYS_INLINE void settle_slot(tinge_ref *slot, void *argument)
{
    const mover *self = argument;
    tinge_colored ref = { slot->bits_ };

    if (tinge_is_pointer(ref.bits) && (heal_if_near(self, slot, ref).bits & self->card_colors))
        tinge_card_dirty(self->agent->cards, (uintptr_t)slot);
}

TINGE_ALWAYS_INLINE tinge_addr end_of(tinge_page_kind kind, tinge_addr object, size_t body_bytes)
{
    size_t alignment =
        kind == TINGE_PAGE_SMALL ? TINGE_WORD_BYTES : (size_t)1 << TINGE_MEDIUM_SHIFT;

    return (tinge_addr){ tinge_round_up(object.at + body_bytes, alignment) };
}

/* Room that the table cannot name is no room: the heap would have to grow by 16 GiB in one cycle.
 */
static bool refill(mover *self, size_t bytes)
{
    if (tinge_chunk_refill(&self->chunk, self->to, bytes, tinge_max(bytes, self->chunk_bytes)) &&
        tinge_forward_reaches(self->table, self->chunk.end))
        return true;
    tinge_chunk_release(&self->chunk);
    return false;
}

/* Returns the object's home, or 0 if there is no room for a copy. */
TINGE_ALWAYS_INLINE tinge_addr copy_object(mover *self, tinge_addr from, tinge_forward_rank rank)
{
    tinge_shape shape = tinge_shape_of(from);
    size_t body_bytes = moved_body_bytes(shape);
    size_t bytes = tinge_page_footprint(self->to.kind, shape, body_bytes);

    if (TINGE_UNLIKELY(self->chunk.end.at - self->chunk.free.at < bytes) && !refill(self, bytes))
        return (tinge_addr){ 0 };

    tinge_addr copy = tinge_page_place(self->to.kind, self->chunk.free, shape);
    /* Publishing waits for the copy's stores, so their lines are asked for well ahead. */
    __builtin_prefetch((char *)tinge_addr_pointer(copy) + PREFETCH_COPY_BYTES, 1);
    __builtin_prefetch(
        (char *)tinge_addr_pointer(copy) + PREFETCH_COPY_BYTES + TINGE_CACHE_LINE_BYTES, 1);
    write_copy(self, copy, from, shape);
    tinge_object_visit(copy, shape, settle_slot, self);
    tinge_chaos_point();

    tinge_addr home = tinge_forward_publish(self->table, rank, copy);
    if (home.at == copy.at) {
        self->chunk.free = end_of(self->to.kind, copy, body_bytes);
        self->moved_bytes += bytes;
        self->moved_objects++;
        tinge_starts_add(self->chunk.page, copy);
    }
    return home;
}

/* The live objects of a table's page, in order. */
typedef struct cursor {
    const tinge_forwarding *table;
    size_t word;
    uint64_t bits;
} cursor;

TINGE_ALWAYS_INLINE cursor cursor_for(const tinge_forwarding *table)
{
    return (cursor){ table, 0, tinge_forward_map_word(table, 0) };
}

/* The running counts show where there is nothing, which on a pinned page is nearly everywhere. */
TINGE_ALWAYS_INLINE size_t skip_empty_strides(const tinge_forwarding *table, size_t word)
{
    while (word % STRIDE_WORDS == 0 && word + STRIDE_WORDS < table->word_count &&
           table->groups[word / 2].before == table->groups[(word + STRIDE_WORDS) / 2].before)
        word += STRIDE_WORDS;
    return word;
}

TINGE_ALWAYS_INLINE bool cursor_next(cursor *at, tinge_addr *object)
{
    while (!at->bits) {
        if (at->word + 1 == at->table->word_count)
            return false;
        at->word = skip_empty_strides(at->table, at->word + 1);
        at->bits = tinge_forward_map_word(at->table, at->word);
    }
    *object = tinge_bit_object(at->table->start, at->table->shift,
                               at->word * 64 + (size_t)__builtin_ctzll(at->bits));
    at->bits &= at->bits - 1;
    return true;
}

TINGE_ALWAYS_INLINE void prefetch_next(cursor *ahead)
{
    tinge_addr object;

    if (cursor_next(ahead, &object)) {
        __builtin_prefetch(tinge_header_of(object));
        __builtin_prefetch((char *)tinge_header_of(object) + TINGE_CACHE_LINE_BYTES);
    }
}

/* False if it ran out of room. */
static bool copy_the_rest(mover *self)
{
    cursor at = cursor_for(self->table);
    cursor ahead = at;
    tinge_addr from;

    for (int i = 0; i < PREFETCH_OBJECTS; i++)
        prefetch_next(&ahead);
    for (tinge_forward_rank rank = { 0 }; cursor_next(&at, &from); rank.index++) {
        prefetch_next(&ahead);
        if (!tinge_forward_read(self->table, rank).at && !copy_object(self, from, rank).at)
            return false;
    }
    return true;
}

static void close_page(tinge_forwarding *table)
{
    atomic_fetch_or(&table->copiers, CLOSED);
    for (uint32_t seen = tinge_event_read(&pages_changed); atomic_load(&table->copiers) != CLOSED;
         seen = tinge_event_read(&pages_changed))
        tinge_event_wait(&pages_changed, seen, TINGE_FOREVER);
}

/* If no object stays, nobody has a pointer into the closed page, so it can become a new page of any
 * generation. Otherwise that was settled by the pause (PIN-AGE). */
static void renew_page(mover *self)
{
    tinge_page *page = self->page;
    bool held = self->table->held_bytes != 0;
    bool old = held ? tinge_generation_at(page->start) == tinge_old : self->to.age == TINGE_AGE_OLD;

    if (old && from_generation(self->table) == tinge_young)
        tinge_page_promote(page, TINGE_GRANULE_OLD);
    else if (self->card_colors && !held)
        tinge_cards_forget(page->start, page->bytes);
    page->born[TINGE_YOUNG] = tinge_young->sequence;
    page->born[TINGE_OLD] = tinge_old->sequence;
    page->age = held ? 0 : (uint8_t)self->to.age;
    if (self->table->held_bytes != self->table->live_bytes)
        tinge_starts_clear(page);
    self->stay_color = old ? tinge_old->good : tinge_young->good;
    self->card_colors = old ? tinge_young->colors : 0;
}

/* Moves an object down to `free`, and returns its end. One that moves at all moves by at least the
 * room that its hash needs, so none reaches the next. Each can be used as soon as it is published.
 */
static tinge_addr slide(mover *self, tinge_addr from, tinge_forward_rank rank, tinge_addr free)
{
    tinge_shape shape = tinge_shape_of(from);
    tinge_addr to = tinge_page_place(self->to.kind, free, shape);
    size_t body_bytes = tinge_shape_body_bytes(shape);

    if (to.at != from.at) {
        write_copy(self, to, from, shape);
        body_bytes = moved_body_bytes(shape);
        self->moved_bytes += tinge_page_footprint(self->to.kind, shape, body_bytes);
        self->moved_objects++;
    }
    tinge_object_visit(to, shape, settle_slot, self);
    tinge_starts_add(self->page, to);
    tinge_forward_publish(self->table, rank, to);
    self->occupied_units |= (uint64_t)1 << tinge_unit_of(to);
    return end_of(self->to.kind, to, body_bytes);
}

/* The program has dirtied the cards of what it stored since the pause (CARD-DIRTY). */
static void remember_slot(tinge_ref *slot, void *argument)
{
    const mover *self = argument;
    uintptr_t bits = tinge_slot_read(slot);

    if (tinge_is_pointer(bits) && (bits & self->card_colors))
        tinge_card_dirty(self->agent->cards, (uintptr_t)slot);
}

static void add_hole(const mover *self, tinge_addr start, tinge_addr end)
{
    tinge_page_poison(start, end.at - start.at);
    tinge_holes_add(self->page, start, end);
}

/* Leaves a hole from `free` to an object that stays, and returns the object's end. */
static tinge_addr step_over(mover *self, tinge_addr object, tinge_addr free)
{
    tinge_shape shape = tinge_shape_of(object);
    size_t prefix_bytes =
        self->to.kind == TINGE_PAGE_SMALL ? shape.prefix_bytes : TINGE_BLOCK_PREFIX_BYTES;

    add_hole(self, free, (tinge_addr){ object.at - prefix_bytes });
    if (self->card_colors && from_generation(self->table) == tinge_young)
        tinge_object_visit(object, shape, remember_slot, self);
    tinge_starts_add(self->page, object);
    self->occupied_units |= (uint64_t)1 << tinge_unit_of(object);
    return end_of(self->to.kind, object, tinge_shape_body_bytes(shape));
}

/* Slides what has not been copied towards the start of the page, as far as the objects that stay
 * allow, and sets the top after the last. */
static void compact_in_place(mover *self)
{
    cursor at = cursor_for(self->table);
    tinge_addr free = self->page->start;
    tinge_addr from;

    renew_page(self);
    tinge_holes_reset(self->page, self->table->held_bytes != 0);
    for (tinge_forward_rank rank = { 0 }; cursor_next(&at, &from); rank.index++) {
        tinge_addr home = tinge_forward_read(self->table, rank);

        if (!home.at)
            free = slide(self, from, rank, free);
        else if (home.at == from.at)
            free = step_over(self, from, free);
    }
    tinge_page_resalt(self->page, self->occupied_units);
    /* Relaxed, here and below: the offer publishes it. */
    atomic_store_explicit(&self->page->top, free.at - self->page->start.at, memory_order_relaxed);
}

static void offer_holes(const mover *self, bool emptied)
{
    tinge_page *page = self->page;
    size_t top = atomic_load_explicit(&page->top, memory_order_relaxed);

    if (page->bytes - top >= TINGE_GRANULE_BYTES) {
        tinge_holes_give_up(page);
        tinge_page_shrink(page);
    }
    add_hole(self, tinge_addr_plus(page->start, top), tinge_addr_plus(page->start, page->bytes));
    atomic_store_explicit(&page->top, page->bytes, memory_order_relaxed);
    page->stays = (uint8_t)tinge_min(page->stays + 1U, TINGE_OLDEST_YOUNG_AGE);
    /* Unlike a buffer's objects, a medium one enters the start map before it is built. */
    page->settled = page->kind == TINGE_PAGE_SMALL;
    tinge_reuse_offer(page, emptied);
}

/* What turns old: the copies if the table says so, and what stays if the page does. */
static size_t promoted_bytes(const mover *self)
{
    const tinge_forwarding *table = self->table;
    size_t held_bytes = table->held_bytes;

    if (from_generation(table) == tinge_old)
        return 0;
    return (table->promotes ? table->live_bytes - held_bytes : 0) +
           (self->stay_color == tinge_old->good ? held_bytes : 0);
}

static void evacuate_page(tinge_agent *agent, tinge_forwarding *table)
{
    mover self = begin_moving(agent, table, CHUNK_BYTES);
    tinge_generation_stats *stats = &tinge_counts.generations[from_generation(table)->id];
    size_t live_bytes = table->live_bytes;
    size_t garbage_bytes = tinge_max(tinge_page_filled_bytes(self.page), live_bytes) - live_bytes;
    bool emptied = table->held_bytes == live_bytes || copy_the_rest(&self);

    close_page(table);
    if (!table->held_bytes || !emptied)
        tinge_holes_give_up(self.page);
    if (table->held_bytes) {
        compact_in_place(&self);
        table->left_young = table->promotes_all && !emptied && self.stay_color != tinge_old->good;
        offer_holes(&self, emptied);
    } else if (!emptied) {
        compact_in_place(&self);
        tinge_targets_offer(self.to, self.page);
    } else {
        tinge_page_free(self.page);
    }
    end_moving(&self);

    tinge_count(&tinge_counts.total.in_place_pages, !emptied);
    tinge_count(&stats->reclaimed_bytes, garbage_bytes);
    tinge_count(&tinge_counts.total.reclaimed_bytes, garbage_bytes);
    tinge_count(&stats->promoted_bytes, promoted_bytes(&self));
    tinge_event_signal(&tinge_driver_progress);
}

void tinge_relocate_page(tinge_agent *agent, tinge_forwarding *table)
{
    if (atomic_exchange(&table->claimed, true))
        return;

    evacuate_page(agent, table);
    atomic_fetch_or(&table->copiers, FINISHED);
    tinge_event_signal(&pages_changed);
}

void tinge_relocate_await(tinge_forwarding *table)
{
    for (uint32_t seen = tinge_event_read(&pages_changed);
         !(atomic_load(&table->copiers) & FINISHED); seen = tinge_event_read(&pages_changed))
        tinge_event_wait(&pages_changed, seen, TINGE_FOREVER);
}

/* Returns 0 if the page is closed, or there is no room for a copy. */
static tinge_addr race_to_copy(tinge_agent *agent, tinge_forwarding *table, tinge_addr from,
                               tinge_forward_rank rank)
{
    tinge_addr to = { 0 };

    if (!(atomic_fetch_add(&table->copiers, 1) & CLOSED)) {
        mover self = begin_moving(agent, table, 0);

        to = copy_object(&self, from, rank);
        end_moving(&self);
    }
    if (atomic_fetch_sub(&table->copiers, 1) == CLOSED + 1)
        tinge_event_signal(&pages_changed);
    return to;
}

tinge_addr tinge_relocate_unmoved(tinge_agent *agent, tinge_forwarding *table, tinge_addr from,
                                  tinge_forward_rank rank)
{
    tinge_addr to = race_to_copy(agent, table, from, rank);

    if (to.at || (to = tinge_forward_read(table, rank)).at)
        return to;

    uint64_t start_ns = tinge_now_ns();
    tinge_relocate_page(agent, table);
    tinge_relocate_await(table);
    if (agent->is_mutator) {
        uint64_t end_ns = tinge_now_ns();

        tinge_count_delay(TINGE_DELAY_STALL, start_ns, end_ns);
        tinge_log("a barrier stalled for %.2f ms, with no room for a copy and %zu MiB in use",
                  (double)(end_ns - start_ns) / (double)TINGE_MS,
                  tinge_pages_used_bytes() / TINGE_MIB);
    }
    return tinge_forward_read(table, rank);
}
