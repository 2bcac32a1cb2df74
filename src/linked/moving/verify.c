/* verify.c: the heap is checked page by page, not by tracing, so the check shares nothing with the
 * marker. If the roots and every marked object lead only to marked objects, all that is reachable
 * is marked. */
#include "linked/moving/verify.h"

#include "linked/moving/barrier.h"
#include "linked/objects/plausible.h"
#include "linked/roots/root_set.h"
#include "linked/threads/safepoint.h"
#include "linked/threads/stack_roots.h"
#include "settings/settings.h"

typedef struct check {
    const tinge_generation *marked; /* whose mark has just ended, or NULL */
    tinge_addr holder;              /* 0 for a root */
    const tinge_generation *holder_generation;
    uintptr_t weak_end; /* the holder's slots below this need not be marked yet */
    bool is_weak;       /* nor need the slot in hand */
} check;

__attribute__((noreturn)) static void fail(const check *self, const void *slot, uintptr_t bits,
                                           const char *fault)
{
    if (!self->holder.at)
        tinge_fatal("heap verification: the root at %p holds %#zx, which %s", slot, (size_t)bits,
                    fault);
    tinge_fatal("heap verification: offset %zu of the %s %s at %#zx holds %#zx, which %s",
                (size_t)((uintptr_t)slot - self->holder.at),
                self->holder_generation == tinge_old ? "old" : "young",
                tinge_shape_of(self->holder).type->name, (size_t)self->holder.at, (size_t)bits,
                fault);
}

static bool is_in_use(tinge_addr addr)
{
    if (!tinge_heap_contains(addr.at) || !tinge_generation_at(addr))
        return false;

    /* Relaxed: it covered the address before anyone could have had it. */
    const tinge_page *page = tinge_page_of(addr);
    return addr.at - page->start.at < atomic_load_explicit(&page->top, memory_order_relaxed);
}

/* With the world stopped. A buffer's objects are not in the start map. */
static bool is_object(tinge_addr object)
{
    if (!is_in_use(object))
        return false;

    const tinge_page *page = tinge_page_of(object);
    if (atomic_load_explicit(&page->buffer_units, memory_order_relaxed))
        return tinge_header_is_plausible(object);

    size_t bit = tinge_map_bit(page, object);
    return tinge_map_test(page->starts, bit) &&
           tinge_bit_object(page->start, page->shift, bit).at == object.at;
}

static void check_target(const check *self, const void *slot, uintptr_t bits, tinge_addr object)
{
    if (!is_object(object))
        fail(self, slot, bits, "is not an object");
    if (self->marked && tinge_generation_at(object) == self->marked &&
        (uintptr_t)slot >= self->weak_end && !self->is_weak &&
        !tinge_is_marked(self->marked, object))
        fail(self, slot, bits, "the mark missed");
}

static void check_slot(tinge_ref *slot, void *argument)
{
    const check *self = argument;
    tinge_colored ref = { tinge_slot_read(slot) };
    uintptr_t color = ref.bits & tinge_layout.all_colors & ~tinge_layout.finalizable;
    bool is_weak = (uintptr_t)slot < self->weak_end || self->is_weak;

    if (!tinge_refers(ref.bits))
        return;
    if (!color)
        fail(self, slot, ref.bits,
             "is not a colored pointer (a pinned address, or a write without the barrier?)");
    if (self->marked && (color & self->marked->colors & tinge_mask.bad) && !is_weak)
        fail(self, slot, ref.bits, "the mark did not heal");

    tinge_addr object = tinge_resolve_settled(ref);
    check_target(self, slot, ref.bits, object);
    if ((color & tinge_old->colors) && tinge_generation_at(object) != tinge_old)
        fail(self, slot, ref.bits, "is colored old but is young");
    if ((color & tinge_young->colors) && self->holder_generation == tinge_old &&
        !tinge_cards_any_dirty(tinge_card.live, (uintptr_t)slot, sizeof(tinge_ref)))
        fail(self, slot, ref.bits, "is young, on a clean card");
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
        tinge_fatal("heap verification: the header of the object at %#zx has been overwritten",
                    (size_t)object.at);

    tinge_shape shape = tinge_shape_of(object);
    self->holder = object;
    self->weak_end =
        self->holder_generation == self->marked ? object.at + tinge_shape_weak_bytes(shape) : 0;
    tinge_object_visit_split(object, shape, 0, UINTPTR_MAX, check_slot, check_weak_slot, self);
    tinge_object_visit_traced(object, shape, check_slot, self);
}

static void check_page(check *self, const tinge_page *page)
{
    self->holder_generation = tinge_generation_at(page->start);
    if (self->holder_generation == self->marked && !tinge_page_is_new(page, self->marked))
        tinge_map_each_object(page, page->marks, check_object, self);
    else
        tinge_page_each_object(page, check_object, self);
}

static void check_root(uintptr_t slot, void *self)
{
    check_slot((tinge_ref *)slot, self);
}

static void check_pin(uintptr_t address, void *self)
{
    check_target(self, &tinge_pinned, address, (tinge_addr){ address });
}

/* A plain local may point inside its object, so all that can be asked is that its page is in use.
 */
static void check_local(tinge_local *local, void *self)
{
    tinge_addr addr = tinge_colored_strip((tinge_colored){ *local });
    uintptr_t color = *local & tinge_layout.all_colors;

    if (!tinge_heap_contains(addr.at) || (color & (color - 1)))
        return;
    if (color & tinge_mask.bad)
        fail(self, local, *local, "is a stale local");
    if (color)
        check_target(self, local, *local, addr);
    else if (!tinge_layout.has_views && !is_in_use(addr))
        fail(self, local, *local, "is a stale local");
}

static void check_context(tinge_context *context, void *self)
{
    tinge_context_each_local(context, check_local, self);
}

static void verify(const tinge_generation *marked)
{
    check self = { .marked = marked };

    if (!tinge_config.verify)
        return;

    tinge_world_stop();
    tinge_root_set_each(&tinge_global_roots, check_root, &self);
    tinge_root_set_each(&tinge_pinned, check_pin, &self);
    tinge_contexts_each_parked(check_context, &self);
    for (tinge_mutator *mutator = tinge_threads.mutators; mutator; mutator = mutator->next)
        check_context(tinge_mutator_context(mutator), &self);
    for (const tinge_page *page = NULL; (page = tinge_page_next(page, NULL));)
        check_page(&self, page);
    tinge_world_resume();
}

void tinge_verify_heap(void)
{
    verify(NULL);
}

void tinge_verify_marks(const tinge_generation *generation)
{
    verify(generation);
}

/* A color can come round again, so a stale pointer may also show only by where it points. */
static bool is_current(uintptr_t local)
{
    tinge_addr addr = tinge_colored_strip((tinge_colored){ local });
    uintptr_t color = local & tinge_layout.all_colors;

    return is_in_use(addr) && (!color || color == tinge_generation_at(addr)->good);
}

void tinge_verify_object(const void *object, const char *call)
{
    uintptr_t local = (uintptr_t)object;

    if (!tinge_config.verify || !tinge_is_pointer(local))
        return;
    TINGE_CHECK(!tinge_layout.has_views || !tinge_heap_contains(local),
                "%s: %p is a pinned address, not an object: see tinge_pinned_object()", call,
                object);
    TINGE_CHECK(
        is_current(local) &&
            tinge_header_is_plausible(tinge_colored_strip((tinge_colored){ local })),
        "%s: %p is a stale pointer, or no object: was it kept across a safepoint outside a frame?",
        call, object);
}

void tinge_verify_slot(const tinge_ref *slot, const char *call)
{
    uintptr_t local = (uintptr_t)slot;
    uintptr_t color = local & tinge_layout.all_colors;

    if (tinge_config.verify && !(color & (color - 1)) && tinge_heap_contains(local & ~color))
        TINGE_CHECK(is_current(local),
                    "%s: the slot at %p is reached through a stale pointer: was its object kept "
                    "across a safepoint outside a frame?",
                    call, (const void *)slot);
}
