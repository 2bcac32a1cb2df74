/* mover.h: writing an object's copy, for the race to copy (relocate.c) and for compaction in place
 * (compact.c). */
#ifndef TINGE_LINKED_MOVING_MOVER_H
#define TINGE_LINKED_MOVING_MOVER_H

#include "linked/moving/agent.h"
#include "linked/moving/forward.h"
#include "linked/objects/identity.h"
#include "telemetry/counters.h"

#include <string.h>

/* One thread's work on one page. */
typedef struct tinge_mover {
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
} tinge_mover;

static inline const tinge_generation *tinge_forward_source(const tinge_forwarding *table)
{
    return table->promotes || table->to_age != TINGE_AGE_OLD ? tinge_young : tinge_old;
}

static inline tinge_mover tinge_mover_begin(tinge_agent *agent, tinge_forwarding *table,
                                            size_t chunk_bytes)
{
    tinge_page *page = table->page;
    bool to_old = table->to_age == TINGE_AGE_OLD;

    return (tinge_mover){
        .agent = agent,
        .table = table,
        .page = page,
        .to = { page->node, table->to_age, page->kind },
        .chunk_bytes = page->kind == TINGE_PAGE_SMALL ? chunk_bytes : 0,
        .page_bytes = page->bytes,
        .stale_color = tinge_forward_source(table)->marked,
        .good_color = to_old ? tinge_old->good : tinge_young->good,
        .stay_color = tinge_generation_at(page->start)->good,
        .card_colors = to_old ? tinge_young->colors : 0,
    };
}

static inline void tinge_mover_end(tinge_mover *self)
{
    tinge_generation_stats *stats =
        &tinge_counts.generations[tinge_forward_source(self->table)->id];

    tinge_count(&tinge_counts.total.relocated_bytes, self->moved_bytes);
    tinge_count(&tinge_counts.total.relocated_objects, self->moved_objects);
    tinge_count(&stats->relocated_bytes, self->moved_bytes);
    if (self->agent->is_mutator)
        tinge_count(&tinge_counts.total.mutator_relocated_objects, self->moved_objects);
}

/* An object whose address has served as its hash takes the hash along. */
TINGE_ALWAYS_INLINE size_t tinge_moved_body_bytes(tinge_shape shape)
{
    return shape.payload_bytes + (shape.header & TINGE_HEADER_HASHED ? TINGE_WORD_BYTES : 0);
}

/* The two places may overlap, with `to` the lower. */
TINGE_ALWAYS_INLINE void tinge_mover_write(const tinge_mover *self, tinge_addr to, tinge_addr from,
                                           tinge_shape shape)
{
    size_t bytes = tinge_shape_body_bytes(shape);

    if (bytes <= 4 * TINGE_WORD_BYTES) {
        for (size_t at = 0; at < bytes; at += TINGE_WORD_BYTES)
            memmove((void *)(to.at + at), (void *)(from.at + at), TINGE_WORD_BYTES);
    } else {
        memmove(tinge_addr_pointer(to), tinge_addr_pointer(from), bytes);
    }
    if (TINGE_UNLIKELY(bytes != tinge_moved_body_bytes(shape))) {
        *(uint64_t *)(to.at + bytes) = tinge_page_hash(self->page, from);
        shape.header |= TINGE_HEADER_HASH_STORED;
    }
    if (TINGE_UNLIKELY(shape.header & TINGE_HEADER_NUMBERED) && !tinge_identity_copy(to, from))
        shape.header &= ~TINGE_HEADER_NUMBERED;
    tinge_object_write_prefix(to, shape);
}

/* Objects tend to point to their neighbours, whose entries are in the cache just now. Healing those
 * slots here spares the program, or the next mark, two misses each. What turns old with its holder
 * needs no mark (PAGE-NEW), and no card. */
TINGE_ALWAYS_INLINE tinge_colored tinge_mover_heal_if_near(const tinge_mover *self, tinge_ref *slot,
                                                           tinge_colored ref)
{
    tinge_addr from = tinge_colored_strip(ref);

    if ((ref.bits & self->stale_color) && from.at - self->table->start.at < self->page_bytes) {
        tinge_addr to = tinge_forward_read(self->table, tinge_forward_rank_of(self->table, from));

        if (to.at) {
            bool stayed = to.at - self->table->start.at < self->page_bytes;

            ref = tinge_addr_color(to, (stayed ? self->stay_color : self->good_color) |
                                           tinge_tags_of(ref.bits));
            slot->bits_ = ref.bits;
        }
    }
    return ref;
}

/* A slot of a copy that no other thread can see yet. Its card goes by the slot's color, not by
 * where the target is now: a young color goes stale at a young flip, and only a card scan would
 * heal it (CARD-DIRTY). No mark can start before this thread's next safepoint or the end of its
 * step. */
TINGE_ALWAYS_INLINE void tinge_mover_settle_slot(tinge_ref *slot, void *argument)
{
    const tinge_mover *self = argument;
    tinge_colored ref = { slot->bits_ };

    if (tinge_refers(ref.bits) &&
        (tinge_mover_heal_if_near(self, slot, ref).bits & self->card_colors))
        tinge_card_dirty(self->agent->cards, (uintptr_t)slot);
}

TINGE_ALWAYS_INLINE tinge_addr tinge_page_end_of(tinge_page_kind kind, tinge_addr object,
                                                 size_t body_bytes)
{
    size_t alignment =
        kind == TINGE_PAGE_SMALL ? TINGE_WORD_BYTES : (size_t)1 << TINGE_MEDIUM_SHIFT;

    return (tinge_addr){ tinge_round_up(object.at + body_bytes, alignment) };
}

#endif
