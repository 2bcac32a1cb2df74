#include "linked/moving/compact.h"

#include "linked/moving/holes.h"
#include "linked/moving/reuse.h"
#include "linked/moving/vacate.h"

/* If no object stays, nobody has a pointer into the closed page, so it can become a new page of any
 * generation. Otherwise that was settled by the pause (PIN-AGE). */
void tinge_compact_begin(const tinge_mover *self)
{
    tinge_forwarding *table = self->table;
    tinge_page *page = self->page;
    bool has_stayers = table->staying_bytes != 0;
    bool old =
        has_stayers ? tinge_generation_at(page->start) == tinge_old : self->to.age == TINGE_AGE_OLD;

    if (old && tinge_forward_source(table) == tinge_young)
        tinge_page_promote(page, TINGE_GRANULE_OLD);
    else if (self->card_colors && !has_stayers)
        tinge_cards_forget(page->start, page->bytes);
    page->born[TINGE_YOUNG] = tinge_young->sequence;
    /* An old mark may be reading it, for an object that stays on a page that was promoted. */
    if (!tinge_page_is_new(page, tinge_old))
        page->born[TINGE_OLD] = tinge_old->sequence;
    page->age = has_stayers ? 0 : (uint8_t)self->to.age;
    if (table->staying_bytes != table->live_bytes)
        tinge_starts_clear(page);
    tinge_vacate_begin(page, !table->progress.is_emptied);
    if (!table->progress.is_emptied)
        tinge_holes_open_to_sliding(page);
    tinge_holes_reset(page, has_stayers || page->holes.discarded_bytes);
    table->progress.at = tinge_forward_first(table);
    table->progress.free = page->start;
}

/* Moves an object down to `free`, and returns its end. One that moves at all moves by at least the
 * room that its hash needs, so none reaches the next. Each can be used as soon as it is published.
 */
static tinge_addr slide(tinge_mover *self, tinge_addr from, tinge_forward_rank rank,
                        tinge_addr free)
{
    tinge_shape shape = tinge_shape_of(from);
    tinge_addr to = tinge_page_place(self->to.kind, free, shape);
    size_t body_bytes = tinge_shape_body_bytes(shape);

    if (to.at != from.at) {
        tinge_mover_write(self, to, from, shape);
        body_bytes = tinge_moved_body_bytes(shape);
        self->moved_bytes += tinge_page_footprint(self->to.kind, shape, body_bytes);
        self->moved_objects++;
    }
    tinge_object_visit(to, shape, tinge_mover_settle_slot, self);
    tinge_starts_add(self->page, to);

    tinge_addr home = tinge_forward_publish(self->table, rank, to);
    TINGE_ASSERT(home.at == to.at, "REL-ENTER, FWD-ONCE: nobody else copies from a closed page");
    self->table->progress.occupied_units |= (uint64_t)1 << tinge_unit_of(to);
    return tinge_page_end_of(self->to.kind, to, body_bytes);
}

/* The program has dirtied the cards of what it stored since the pause (CARD-DIRTY). */
static void remember_slot(tinge_ref *slot, void *argument)
{
    const tinge_mover *self = argument;
    uintptr_t bits = tinge_slot_read(slot);

    if (tinge_refers(bits) && (bits & self->card_colors))
        tinge_card_dirty(self->agent->cards, (uintptr_t)slot);
}

static void add_hole(const tinge_mover *self, tinge_addr start, tinge_addr end)
{
    TINGE_ASSERT(start.at <= end.at, "REL-AROUND: nothing slides into an object that stays");
    tinge_holes_add(self->page, tinge_vacate_gap(self->page, start, end), end);
}

/* Leaves a hole from `free` to an object that stays, and returns the object's end. */
static tinge_addr step_over(tinge_mover *self, tinge_addr object, tinge_addr free)
{
    tinge_shape shape = tinge_shape_of(object);
    size_t prefix_bytes =
        self->to.kind == TINGE_PAGE_SMALL ? shape.prefix_bytes : TINGE_BLOCK_PREFIX_BYTES;

    add_hole(self, free, (tinge_addr){ object.at - prefix_bytes });
    if (self->card_colors && tinge_forward_source(self->table) == tinge_young)
        tinge_object_visit(object, shape, remember_slot, self);
    tinge_starts_add(self->page, object);
    self->table->progress.occupied_units |= (uint64_t)1 << tinge_unit_of(object);
    return tinge_page_end_of(self->to.kind, object, tinge_shape_body_bytes(shape));
}

static void offer_holes(const tinge_mover *self, bool emptied)
{
    tinge_page *page = self->page;
    size_t top = atomic_load_explicit(&page->top, memory_order_relaxed);

    /* It is empty if a barrier copied the last object, for which the claimant had no room. */
    if (top && page->bytes - top >= TINGE_GRANULE_BYTES && tinge_holes_take_back(page))
        tinge_page_shrink(page);
    add_hole(self, tinge_addr_plus(page->start, top), tinge_addr_plus(page->start, page->bytes));
    atomic_store_explicit(&page->top, page->bytes, memory_order_relaxed);
    if (!emptied && page->holes.discarded_bytes)
        tinge_holes_discard(page);
    page->stays = (uint16_t)tinge_min(page->stays + 1U, UINT16_MAX);
    /* Unlike a buffer's objects, a medium one enters the start map before it is built. */
    page->settled = page->kind == TINGE_PAGE_SMALL;
    tinge_reuse_offer(page, emptied);
}

static void finish(const tinge_mover *self)
{
    tinge_forwarding *table = self->table;
    bool is_emptied = table->progress.is_emptied;

    tinge_page_resalt(self->page, table->progress.occupied_units);
    /* Relaxed, here and above: the offer publishes it. */
    atomic_store_explicit(&self->page->top, table->progress.free.at - self->page->start.at,
                          memory_order_relaxed);
    if (self->page->has_holes) {
        table->left_young =
            table->promotes_all && !is_emptied && self->stay_color != tinge_old->good;
        offer_holes(self, is_emptied);
    } else {
        tinge_targets_offer(self->to, self->page);
    }
}

tinge_outcome tinge_compact_some(tinge_mover *self, tinge_step *step)
{
    tinge_evacuation *progress = &self->table->progress;
    const tinge_generation *generation = tinge_generation_at(self->page->start);
    tinge_addr from;

    self->stay_color = generation->good;
    self->card_colors = generation == tinge_old ? tinge_young->colors : 0;
    while (tinge_forward_seek(self->table, &progress->at, &from)) {
        tinge_addr home = tinge_forward_read(self->table, progress->at.rank);
        tinge_addr before = progress->free;

        if (!home.at)
            progress->free = slide(self, from, progress->at.rank, before);
        else if (home.at == from.at)
            progress->free = step_over(self, from, before);
        tinge_forward_pass(&progress->at);
        if (tinge_step_is_over_after(step, progress->free.at - before.at))
            return TINGE_STEP_MORE;
    }
    finish(self);
    return TINGE_STEP_DONE;
}
