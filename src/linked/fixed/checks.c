/* checks.c: the heap is checked block by block, not by tracing, so the check shares nothing with
 * the marker. Between cycles no object is doomed, so one check serves before and after.
 */
#include "linked/fixed/checks.h"

#include "base/mix.h"
#include "base/owner.h"
#include "blocks/blocks.h"
#include "blocks/verify.h"
#include "linked/cycle/mistakes.h"
#include "linked/fixed/cards.h"
#include "linked/fixed/objects.h"
#include "linked/objects/plausible.h"
#include "linked/roots/root_set.h"
#include "linked/threads/safepoint.h"
#include "settings/settings.h"

#define NO_BARRIER "a slot was written without tinge_store(), as by memcpy or memset"

/* Whether an unmarked object is dead. Written with the world stopped. */
TINGE_OF_HEAP static bool marks_are_final_;
#define marks_are_final TINGE_IN_HEAP(marks_are_final_)

typedef struct check {
    tinge_place place;
    bool needs_cards; /* the holder is old */
} check;

static bool find_object(uintptr_t inside, tinge_block_id *block, tinge_addr *object)
{
    return tinge_block_find(inside, block) && tinge_block_object(*block, object);
}

static bool find_live_object(tinge_addr inside, tinge_addr *object)
{
    tinge_block_id block;

    return find_object(inside.at, &block, object) &&
           (!marks_are_final || !tinge_block_is_doomed(block));
}

static uint32_t term_for(const tinge_ref *slot, uintptr_t bits)
{
    return bits ? (uint32_t)tinge_mix(bits + ((uintptr_t)slot << 20)) : 0;
}

/* The collector writes to references' slots, and clears weak ones. */
static bool is_summed(const tinge_type *type, size_t offset)
{
    return !(type->flags & TINGE_TYPE_REFERENCE_) && tinge_type_lists(type, offset) &&
           !(tinge_type_has_weak_slots(type) && tinge_type_is_weak_at(type, offset));
}

static void check_target(const tinge_place *place, uintptr_t bits)
{
    tinge_block_id block;
    tinge_addr object;

    if (!find_object(bits, &block, &object) || bits < object.at)
        tinge_blame(place, bits, "is not an object: %s",
                    place->holder.at ? NO_BARRIER
                    : place->at ? "it was added after a safepoint had made it stale, or " NO_BARRIER
                                : "its header may have been overwritten");
    if (object.at != bits)
        tinge_blame_interior(place, bits, (tinge_addr){ bits }, object);
    if (tinge_block_is_doomed(block))
        tinge_blame(place, bits, "the mark missed: " NO_BARRIER ", or the pointer was stale");
}

static void check_card(const tinge_place *place, uintptr_t bits)
{
    if (tinge_block_is_young(tinge_block_of((tinge_addr){ bits })) &&
        !*tinge_fixed_card_at(tinge_fixed_cards.live, (uintptr_t)place->at))
        tinge_blame(place, bits, "is young, and no card tells of it (STICKY-CARDS): " NO_BARRIER);
}

static void check_slot(tinge_ref *slot, void *argument)
{
    check *self = argument;
    uintptr_t bits = tinge_slot_read(slot);

    self->place.at = slot;
    if (tinge_refers(bits)) {
        check_target(&self->place, (uintptr_t)tinge_unbox(bits));
        if (self->needs_cards)
            check_card(&self->place, (uintptr_t)tinge_unbox(bits));
    } else if (bits >> TINGE_ADDRESS_BITS) {
        tinge_check_foreign(&self->place, bits);
    }
}

TINGE_ALWAYS_INLINE void add_term(tinge_ref *slot, void *sum)
{
    *(uint32_t *)sum += term_for(slot, tinge_slot_read(slot));
}

/* Otherwise they may overlap, as the members of a union do. */
static bool are_in_order(const tinge_field *fields, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (fields[i].offset < fields[i - 1].offset + fields[i - 1].count * TINGE_WORD_BYTES)
            return false;
    return true;
}

static uint32_t sum_of(tinge_addr object, tinge_shape shape)
{
    const tinge_type *type = shape.type;
    uint32_t sum = 0;

    if (!type->trace_range && !tinge_type_has_weak_slots(type) &&
        !(type->flags & TINGE_TYPE_REFERENCE_) && are_in_order(type->fields, type->field_count) &&
        are_in_order(type->element_fields, type->element_field_count)) {
        tinge_object_visit_range(object, shape, 0, UINTPTR_MAX, add_term, &sum);
        return sum;
    }

    size_t bytes =
        type->fixed_bytes + (type->element_field_count ? shape.length * type->element_bytes : 0);
    for (size_t offset = 0; offset < bytes; offset += TINGE_WORD_BYTES)
        if (is_summed(type, offset))
            add_term((tinge_ref *)(object.at + offset), &sum);
    return sum;
}

static void check_block(tinge_block_id block, void *argument)
{
    check *self = argument;
    tinge_addr object;

    TINGE_CHECK(marks_are_final || !tinge_block_is_doomed(block),
                "STICKY-AGES, STICKY-SPANS: the last sweep left the dead block at %p",
                (void *)tinge_block_start(block));
    if (tinge_block_is_doomed(block) || !tinge_block_object(block, &object))
        return;
    if (!tinge_header_is_plausible(object))
        tinge_blame_header(object, self->place.holder);

    tinge_shape shape = tinge_shape_of(object);
    if (tinge_fixed_prefix_bytes(shape) + shape.payload_bytes > tinge_block_bytes(block))
        tinge_blame_header(object, self->place.holder);
    self->place.holder = object;
    self->needs_cards = !tinge_block_is_young(block);

    /* What the barrier stored, it has checked. */
    bool adds_up = !tinge_config.torture || sum_of(object, shape) == *tinge_block_tag(block);
    if (!adds_up || tinge_checks_every_phase())
        tinge_object_visit_split(object, shape, 0, UINTPTR_MAX, check_slot,
                                 marks_are_final ? NULL : check_slot, self);
    tinge_object_visit_traced(object, shape, check_slot, self);
    if (!adds_up)
        tinge_blame_object(object, NO_BARRIER);
}

static void check_root(uintptr_t slot, void *self)
{
    check_slot((tinge_ref *)slot, self);
}

static void check_pin(uintptr_t address, void *unused)
{
    (void)unused;
    check_target(&(tinge_place){ 0 }, address);
}

static void check_local(const tinge_place *place, uintptr_t local, void *unused)
{
    tinge_block_id block;
    tinge_addr object;
    uintptr_t address = tinge_local_address(local);

    (void)unused;
    if (tinge_heap_contains(address) &&
        !(find_object(address - 1, &block, &object) && !tinge_block_is_doomed(block)))
        tinge_blame(place, local, "is a stale local: before it came there, %s", tinge_why_stale());
}

static void verify_heap(bool marked)
{
    check self = { 0 };

    tinge_world_stop();
    if (tinge_checks_every_phase())
        tinge_blocks_verify_spans();
    marks_are_final = marked;
    tinge_check_traced_stores(find_live_object);
    tinge_check_locals(check_local, NULL);
    tinge_root_set_each(&tinge_global_roots, check_root, &self);
    tinge_root_set_each(&tinge_pinned, check_pin, NULL);
    tinge_blocks_each(tinge_blocks.base, tinge_blocks_end(), check_block, &self);
    tinge_world_resume();
}

void tinge_fixed_verify_before_marking(void)
{
    if (tinge_config.verify)
        verify_heap(false);
}

void tinge_fixed_verify_marked_heap(void)
{
    if (tinge_checks_every_phase())
        verify_heap(true);
    tinge_forget_traced_stores();
}

void tinge_fixed_verify_object(const void *object, const char *call)
{
    tinge_addr local = { (uintptr_t)object }, found;

    if (!tinge_is_pointer(local.at))
        return;
    if (!find_live_object(local, &found) || local.at < found.at ||
        !tinge_header_is_plausible(found))
        tinge_blame_argument(object, (tinge_addr){ 0 }, call);
    if (found.at != local.at)
        tinge_blame_argument(object, found, call);
}

/* False if the slot lies outside the heap. */
static bool find_holder(const tinge_ref *slot, tinge_addr *holder, const char *call)
{
    if (!tinge_heap_contains((uintptr_t)slot))
        return false;
    if (!find_live_object((tinge_addr){ (uintptr_t)slot }, holder) ||
        (uintptr_t)slot < holder->at || !tinge_header_is_plausible(*holder))
        tinge_blame_slot(slot, call);
    return true;
}

void tinge_fixed_verify_load(const tinge_ref *slot)
{
    tinge_addr holder;

    if (find_holder(slot, &holder, "tinge_load"))
        tinge_check_load(holder, (tinge_addr){ (uintptr_t)slot });
}

void tinge_fixed_verify_swap(const tinge_ref *slot, uintptr_t before, uintptr_t after)
{
    tinge_addr at = { (uintptr_t)slot }, holder;
    bool has_holder = find_holder(slot, &holder, "tinge_store");

    tinge_check_foreign_store(after);
    if (tinge_refers(after))
        tinge_fixed_verify_object(tinge_unbox(after), "tinge_store");
    if (!has_holder)
        return;
    tinge_check_store(holder, at, after);
    /* Relaxed: it is read with the world stopped. */
    if (tinge_config.torture && is_summed(tinge_shape_of(holder).type, at.at - holder.at))
        __atomic_fetch_add(tinge_block_tag(tinge_block_of(holder)),
                           term_for(slot, after) - term_for(slot, before), __ATOMIC_RELAXED);
}
