/* verify.c: the heap is checked page by page, not by tracing, so the check shares nothing with the
 * marker. If the roots and every marked object lead only to marked objects, all that is reachable
 * is marked. */
#include "linked/moving/verify.h"

#include "linked/cycle/mistakes.h"
#include "linked/cycle/space.h"
#include "linked/moving/barrier.h"
#include "linked/moving/holders.h"
#include "linked/objects/plausible.h"
#include "linked/roots/root_set.h"
#include "linked/threads/safepoint.h"
#include "memory/granule_guards.h"
#include "settings/settings.h"
#include "testing/backtrace.h"

#define NO_BARRIER "it was written without tinge_store(), as by memcpy"

typedef struct check {
    const tinge_generation *marked; /* whose mark has just ended, or NULL */
    tinge_place place;
    const tinge_generation *holder_generation;
    bool holder_is_fresh; /* it was made since the last flip */
    uintptr_t weak_end;   /* the holder's slots below this need not be marked yet */
    bool is_weak;         /* nor need the slot in hand */
} check;

static _Thread_local bool loads_weakly;

static bool is_in_use(tinge_addr addr)
{
    if (!tinge_heap_contains(addr.at) || !tinge_generation_at(addr))
        return false;

    /* Relaxed: it covered the address before anyone could have had it. */
    const tinge_page *page = tinge_page_of(addr);
    return addr.at - page->start.at < atomic_load_explicit(&page->top, memory_order_relaxed);
}

static bool is_readable(tinge_addr addr)
{
    return is_in_use(addr) && !(tinge_config.torture && tinge_guards_cover(addr));
}

static bool has_header(tinge_addr object)
{
    return is_readable((tinge_addr){ (uintptr_t)tinge_header_of(object) }) &&
           tinge_header_is_plausible(object);
}

/* With the world stopped. A buffer's objects are not in the start map. */
static bool is_object(tinge_addr object)
{
    if (!is_in_use(object))
        return false;

    const tinge_page *page = tinge_page_of(object);
    size_t bit = tinge_map_bit(page, object);

    if (tinge_map_test(page->starts, bit))
        return tinge_bit_object(page->start, page->shift, bit).at == object.at;
    return atomic_load_explicit(&page->buffer_units, memory_order_relaxed) && has_header(object);
}

static bool find_holder(tinge_addr inside, tinge_addr *holder)
{
    return is_in_use(inside) && tinge_holder_find(inside, holder);
}

__attribute__((noreturn)) static void blame_target(const tinge_place *place, uintptr_t bits,
                                                   tinge_addr target)
{
    tinge_addr around;

    if (find_holder(target, &around) && around.at != target.at)
        tinge_blame_interior(place, bits, target, around);
    if (place->frame || place->range)
        tinge_blame(place, bits,
                    "is a stale local, and so is not an object: before it came there, %s",
                    tinge_why_stale());
    tinge_blame(place, bits, "is not an object: %s",
                place->holder.at ? NO_BARRIER ", or that object's header has been overwritten"
                : place->at ? "it was added after a safepoint had made it stale, or " NO_BARRIER
                            : "its header may have been overwritten");
}

static void check_target(const check *self, uintptr_t bits, tinge_addr object)
{
    if (!is_object(object))
        blame_target(&self->place, bits, object);
    if (self->marked && tinge_generation_at(object) == self->marked &&
        (uintptr_t)self->place.at >= self->weak_end && !self->is_weak &&
        !tinge_is_marked(self->marked, object))
        tinge_blame(&self->place, bits, "the mark missed: " NO_BARRIER ", or was stale");
}

/* A forwarding table has no entry for what was dead, or was never there. */
static tinge_addr resolve(const check *self, tinge_colored ref)
{
    const tinge_forwarding *table = tinge_forwarding_for(ref);
    tinge_addr from = tinge_colored_strip(ref);

    if (!table)
        return from;

    size_t bit = (from.at - table->start.at) >> table->shift;
    if (bit / 64 >= table->word_count || !(tinge_forward_map_word(table, bit / 64) >> bit % 64 & 1))
        tinge_blame(&self->place, ref.bits,
                    "is not an object, and was none at the last cycle: " NO_BARRIER);
    return tinge_forward_read(table, tinge_forward_rank_of(table, from));
}

static void check_slot(tinge_ref *slot, void *argument)
{
    check *self = argument;
    const tinge_place *place = &self->place;
    tinge_colored ref = { tinge_slot_read(slot) };
    uintptr_t color = ref.bits & tinge_layout.all_colors & ~tinge_layout.finalizable;
    bool is_weak = (uintptr_t)slot < self->weak_end || self->is_weak;

    self->place.at = slot;
    if (!tinge_refers(ref.bits)) {
        if ((color & (color - 1)) && !tinge_layout.tag_bits && is_object(tinge_colored_strip(ref)))
            tinge_blame(place, ref.bits, "has more than one color: " NO_BARRIER);
        if (ref.bits >> TINGE_ADDRESS_BITS)
            tinge_check_foreign(place, tinge_foreign_value(ref.bits));
        return;
    }
    if (!color)
        tinge_blame(place, ref.bits, "is not a colored pointer: " NO_BARRIER);
    if (self->marked && (color & self->marked->colors & tinge_mask.bad) && !is_weak)
        tinge_blame(place, ref.bits, "the mark did not heal: " NO_BARRIER);
    if (self->holder_is_fresh && (color & tinge_mask.bad) && !is_weak)
        tinge_blame(place, ref.bits, "is older than the object: " NO_BARRIER);

    tinge_addr object = resolve(self, ref);
    check_target(self, ref.bits, object);
    if ((color & tinge_old->colors) && tinge_generation_at(object) != tinge_old)
        tinge_blame(place, ref.bits, "is colored old but is young: " NO_BARRIER ", or was stale");
    if ((color & tinge_young->colors) && self->holder_generation == tinge_old &&
        !tinge_cards_any_dirty(tinge_card.live, (uintptr_t)slot, sizeof(tinge_ref)))
        tinge_blame(place, ref.bits, "is young, on a clean card: " NO_BARRIER);
}

static void check_weak_slot(tinge_ref *slot, void *argument)
{
    check *self = argument;

    self->is_weak = true;
    check_slot(slot, self);
    self->is_weak = false;
}

static void check_object(tinge_addr object, void *argument)
{
    check *self = argument;

    if (!tinge_header_is_plausible(object))
        tinge_blame_header(object, self->place.holder);

    tinge_shape shape = tinge_shape_of(object);
    self->place.holder = object;
    self->weak_end =
        self->holder_generation == self->marked ? object.at + tinge_shape_weak_bytes(shape) : 0;
    if (tinge_type_has_weak_slots(shape.type))
        tinge_object_visit_split(object, shape, 0, UINTPTR_MAX, check_slot, check_weak_slot, self);
    else
        tinge_object_visit_range(object, shape, 0, UINTPTR_MAX, check_slot, self);
    tinge_object_visit_traced(object, shape, check_slot, self);
}

TINGE_ALWAYS_INLINE void gather_suspect(tinge_ref *slot, void *suspect)
{
    uintptr_t bits = tinge_slot_read(slot);

    *(bool *)suspect |= bits && tinge_has_reference_tag(bits) && !(bits & tinge_old->colors) &&
                        (!tinge_layout.tag_bits || tinge_refers(bits));
}

/* Torture walks the heap at every safepoint. A slot that is colored old needed no card. */
static void glance_at_object(tinge_addr object, void *argument)
{
    check *self = argument;
    bool suspect = !tinge_header_is_plausible(object);

    if (!suspect) {
        tinge_shape shape = tinge_shape_of(object);

        suspect = tinge_type_is_traced(shape.type);
        if (!suspect)
            tinge_object_visit_range(object, shape, 0, UINTPTR_MAX, gather_suspect, &suspect);
    }
    if (suspect)
        check_object(object, self);
    self->place.holder = object;
}

static void check_page(check *self, const tinge_page *page)
{
    self->place = (tinge_place){ 0 };
    self->holder_generation = tinge_generation_at(page->start);
    self->holder_is_fresh = page->epoch == tinge_threads.epoch && !page->settled;
    if (self->holder_generation == self->marked && !tinge_page_is_new(page, self->marked))
        tinge_map_each_object(page, page->marks, check_object, self);
    else if (tinge_checks_every_phase() || self->holder_is_fresh)
        tinge_page_each_object(page, check_object, self);
    else
        tinge_page_each_object(page, glance_at_object, self);
}

static void check_root(uintptr_t slot, void *self)
{
    check_slot((tinge_ref *)slot, self);
}

static void check_pin(uintptr_t address, void *argument)
{
    check *self = argument;

    self->place = (tinge_place){ 0 };
    check_target(self, address, (tinge_addr){ address });
}

/* A plain local may point inside its object, so all that can be asked is that its page is in use.
 */
static void check_local(const tinge_place *place, uintptr_t local, void *argument)
{
    check *self = argument;
    tinge_addr addr = tinge_colored_strip((tinge_colored){ local });
    uintptr_t color = local & tinge_layout.all_colors;

    if (!tinge_heap_contains(addr.at) || (color & (color - 1)))
        return;
    if (color && !tinge_layout.has_views && !(color & tinge_mask.bad))
        tinge_blame(place, local, "is a slot's bits: it was read without tinge_load()");
    if ((color & tinge_mask.bad) || (!tinge_layout.has_views && !is_readable(addr)))
        tinge_blame(place, local, "is a stale local: before it came there, %s%s", tinge_why_stale(),
                    color ? "; or it was read without tinge_load()" : "");
    self->place = *place;
    if (color)
        check_target(self, local, addr);
}

static void check_threads(check *self, bool with_locals)
{
    for (tinge_mutator *mutator = tinge_threads.mutators; mutator; mutator = mutator->next)
        if (mutator->epoch == tinge_threads.epoch)
            tinge_holders_catch_up(mutator);
    tinge_check_traced_stores(find_holder);
    if (with_locals)
        tinge_check_locals(check_local, self);
}

static void verify(const tinge_generation *marked)
{
    check self = { .marked = marked };

    tinge_world_stop();
    check_threads(&self, true);
    self.place = (tinge_place){ 0 };
    tinge_root_set_each(&tinge_global_roots, check_root, &self);
    tinge_root_set_each(&tinge_pinned, check_pin, &self);
    for (const tinge_page *page = NULL; (page = tinge_page_next(page, NULL));)
        check_page(&self, page);
    tinge_world_resume();
}

void tinge_verify_before_cycle(void)
{
    if (tinge_config.verify)
        verify(NULL);
}

void tinge_verify_heap(void)
{
    if (tinge_checks_every_phase())
        verify(NULL);
}

void tinge_verify_marks(const tinge_generation *generation)
{
    if (tinge_checks_every_phase())
        verify(generation);
}

void tinge_verify_locals(void)
{
    check self = { 0 };

    if (!tinge_config.verify)
        return;
    check_threads(&self, tinge_checks_every_phase());
    if (!tinge_checks_every_phase() || !tinge_is_generational() ||
        tinge_young->phase != TINGE_PHASE_RELOCATE ||
        tinge_old->phase == TINGE_PHASE_MARK_COMPLETED)
        return;

    /* A young mark is next, and no walk has come before it. */
    self.place = (tinge_place){ 0 };
    tinge_root_set_each(&tinge_global_roots, check_root, &self);
    for (const tinge_page *page = NULL; (page = tinge_page_next(page, NULL));)
        if (tinge_generation_at(page->start) == tinge_young ||
            page->born[TINGE_YOUNG] == tinge_young->sequence)
            check_page(&self, page);
}

/* A color can come round again, so a stale pointer may also show only by where it points. */
static bool is_current(uintptr_t local)
{
    tinge_addr addr = tinge_colored_strip((tinge_colored){ local });
    uintptr_t color = local & tinge_layout.all_colors;

    /* The page of a bad color may be being freed. */
    if (color & tinge_mask.bad)
        return false;

    const tinge_generation *generation =
        tinge_heap_contains(addr.at) ? tinge_generation_at(addr) : NULL;
    return generation && (!color || color == generation->good) && is_readable(addr);
}

void tinge_verify_object(const void *object, const char *call)
{
    uintptr_t local = (uintptr_t)object;
    tinge_addr addr = tinge_colored_strip((tinge_colored){ local }), around;

    if (!tinge_is_pointer(local))
        return;
    if (tinge_layout.has_views && tinge_heap_contains(local) && is_readable(addr))
        tinge_fatal_here("%s: %p is a pinned address, not an object: see tinge_pinned_object() and "
                         "tinge_unmoving_object()",
                         call, object);
    if (!tinge_layout.has_views && !tinge_heap_contains(local))
        tinge_fatal_here("%s: %p is a slot's bits, not an object: it was read without tinge_load()",
                         call, object);
    if (is_current(local) && has_header(addr))
        return;
    tinge_holders_catch_up(tinge_self);
    tinge_blame_argument(
        object, is_current(local) && find_holder(addr, &around) ? around : (tinge_addr){ 0 }, call);
}

/* Returns its neutral address, or 0 if it lies outside the heap. */
static tinge_addr check_way_to(const tinge_ref *slot, const char *call)
{
    uintptr_t local = (uintptr_t)slot;
    uintptr_t color = local & tinge_layout.all_colors;

    if ((color & (color - 1)) || !tinge_heap_contains(local & ~color))
        return (tinge_addr){ 0 };
    if (!is_current(local))
        tinge_blame_slot(slot, call);
    return (tinge_addr){ local & ~color };
}

uintptr_t tinge_verified_weak_load(tinge_context *context, const tinge_ref *slot)
{
    loads_weakly = true;
    uintptr_t value = tinge_active_space->load(context, slot);
    loads_weakly = false;
    return value;
}

void tinge_verify_load(tinge_context *context, const tinge_ref *slot, tinge_colored seen)
{
    const char *call = loads_weakly ? "tinge_weak_load" : "tinge_load";
    tinge_addr at = check_way_to(slot, call), holder;

    if (tinge_config.torture && seen.bits == tinge_guards_poison())
        tinge_blame_slot(slot, call);
    if (!at.at && tinge_refers(seen.bits) && !is_current(seen.bits) &&
        !tinge_root_set_has(&tinge_global_roots, (uintptr_t)slot))
        tinge_fatal_here("tinge_load: the slot at %p lies outside the heap and is no root, so what "
                         "it held is stale: pass it to tinge_root_add()",
                         (const void *)slot);
    if (!at.at || loads_weakly ||
        !atomic_load_explicit(&tinge_checks.has_weak_stores, memory_order_relaxed))
        return;
    tinge_holders_catch_up(context->carrier);
    if (tinge_holder_find(at, &holder))
        tinge_check_load(holder, at);
}

/* The store has been made, so the slot itself shows nothing. Relaxed: it may be another slot. */
static bool follows_poison(tinge_addr slot)
{
    tinge_addr before = { slot.at - TINGE_WORD_BYTES };

    return is_readable(before) &&
           __atomic_load_n((uintptr_t *)before.at, __ATOMIC_RELAXED) == tinge_guards_poison();
}

void tinge_verify_store(tinge_context *context, const tinge_ref *slot, uintptr_t value)
{
    tinge_addr at = check_way_to(slot, "tinge_store"), holder;

    tinge_check_foreign_store(value);
    if (tinge_refers(value))
        tinge_verify_object(tinge_unbox(value), "tinge_store");
    tinge_holders_catch_up(context->carrier);
    if (!at.at)
        return;
    if (tinge_holder_find(at, &holder))
        tinge_check_store(holder, at, value);
    else if (tinge_config.torture && follows_poison(at))
        tinge_blame_slot(slot, "tinge_store");
}
