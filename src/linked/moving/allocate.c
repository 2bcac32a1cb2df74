/* allocate.c: threads share one small and one medium page for each node. A small object comes from
 * the thread's buffer, which is cut from the small page. The buffer is zeroed a step at a time, and
 * each step prefetches a later one, so the program's own work hides the wait for that memory.
 *
 * A page with holes (reuse.h) is shared like any other, and is taken before a free one. Unmoving
 * objects have a second pair of pages, and a second buffer (USE-APART).
 *
 * BORN-OLD  While young cycles free nothing, shared pages are made old. One made since the young
 *           mark began holds only what the barriers have seen, so that mark's card scan leaves it
 *           alone. A later scan walks its buffers as it needs them (OBJ-WALK). */
#include "linked/moving/allocate.h"

#include "base/owner.h"
#include "linked/control/goal.h"
#include "linked/control/pacer.h"
#include "linked/control/room.h"
#include "linked/control/supply.h"
#include "linked/control/throttle.h"
#include "linked/moving/agent.h"
#include "linked/moving/holders.h"
#include "linked/moving/live_map.h"
#include "linked/moving/residence.h"
#include "linked/moving/reuse.h"
#include "linked/threads/safepoint.h"
#include "os/numa.h"
#include "settings/settings.h"
#include "testing/chaos.h"

#include <string.h>

/* A buffer is several times the object that needed it, so that the end left over stays small. */
#define OBJECTS_PER_BUFFER 8

#define BUFFER_STEP_BYTES (2 * TINGE_KIB)

/* A medium object is zeroed this much at a time, with a poll in between. */
#define ZEROING_STEP_BYTES (128 * TINGE_KIB)

/* Stores release and loads acquire, to pass a page's fields on. */
typedef _Atomic(tinge_page *) shared_page;

TINGE_OF_HEAP static shared_page shared_pages_[TINGE_MAX_NODES][TINGE_PAGE_LARGE][2];
#define shared_pages TINGE_IN_HEAP(shared_pages_)

/* How much to cut from a page of one kind. */
typedef struct piece {
    tinge_page_kind kind;
    size_t least_bytes; /* in a hole; elsewhere a buffer is whole units */
    size_t most_bytes;
} piece;

typedef struct page_need {
    tinge_need need;
    tinge_page_kind kind;
    bool is_apart;
    bool cannot_wait;
    bool has_tried_all; /* the holes, on either kind of page */
    unsigned node;
    size_t least_bytes;
    const tinge_page *full; /* the shared page that had no room; only compared */
    uint64_t first_version; /* of the holes, as the need arose */

    /* What was found: neither, if another thread has replaced that page. */
    tinge_extent extent;
    const tinge_generation *holes; /* has a page with room, for objects of `age` */
    unsigned age;
    bool may_have_missed; /* the last try failed, though there may be a hole to be had */
} page_need;

void tinge_allocation_pages_retire(void)
{
    for (unsigned node = 0; node < tinge_numa_node_count(); node++)
        for (tinge_page_kind kind = TINGE_PAGE_SMALL; kind < TINGE_PAGE_LARGE; kind++)
            for (int is_apart = 0; is_apart < 2; is_apart++)
                atomic_store_explicit(&shared_pages[node][kind][is_apart], NULL,
                                      memory_order_release);
}

/* Torture has its own way with the pages that objects stay on. */
static bool goes_apart(tinge_shape shape)
{
    return (shape.header & TINGE_HEADER_UNMOVING) && !tinge_config.torture;
}

static shared_page *shared_for(const page_need *need)
{
    return &shared_pages[need->node][need->kind][need->is_apart];
}

static bool take_granules(page_need *self, size_t bytes, size_t leave_bytes, bool borrows)
{
    tinge_granule_request request = { bytes, leave_bytes, self->node, true, borrows };

    if (!tinge_granules_take(request, &self->extent))
        return false;
    tinge_residence_prefault(
        &self->extent, tinge_room_read().birth == TINGE_BORN_YOUNG ? tinge_nursery() : tinge_old);
    return true;
}

/* For an object that fits no hole, the limit is on memory and not on granules (HOLE-LENT). */
static bool take_or_borrow(tinge_need *need, size_t leave_bytes)
{
    page_need *self = (page_need *)need;
    bool is_taken = take_granules(self, self->least_bytes, leave_bytes, true);

    tinge_reuse_note_borrower(!is_taken);
    return is_taken;
}

/* The thread is blocked, and a mark may start before it runs. So it only looks, for now. */
static bool find_holes(page_need *self, const tinge_generation *generation, unsigned age)
{
    if (!tinge_reuse_is_open(generation) ||
        !tinge_reuse_has_page(generation, self->kind, age, self->least_bytes))
        return false;
    self->holes = generation;
    self->age = age;
    return true;
}

/* Old holes are left to wait for as long as they are few: only an old cycle frees what is put
 * there. */
static bool find_own_holes(page_need *self)
{
    if (self->is_apart)
        return find_holes(self, tinge_nursery(), TINGE_UNMOVING_AGE) ||
               (tinge_reuse_old_apart_shares() && find_holes(self, tinge_old, TINGE_UNMOVING_AGE));
    return find_holes(self, tinge_nursery(), 0) ||
           (tinge_reuse_old_comes_first() && find_holes(self, tinge_old, 0));
}

static bool find_any_holes(page_need *self, unsigned old_age)
{
    return find_holes(self, tinge_young, TINGE_ANY_AGE) || find_holes(self, tinge_old, old_age);
}

/* The goal is no reason to turn an old page's passing pin into a lasting one (USE-APART). */
static unsigned old_age_at_goal(const page_need *self)
{
    return self->is_apart ? TINGE_UNMOVING_AGE : TINGE_ANY_AGE;
}

/* Only until they next open (USE-CARDS), so that the goal never calls for a stronger cycle. */
static bool awaits_old_holes(const page_need *self)
{
    return self->first_version == tinge_reuse_version() && !tinge_reuse_is_open(tinge_old) &&
           tinge_reuse_has_page(tinge_old, self->kind, old_age_at_goal(self), self->least_bytes);
}

/* The throttle counts holes as room, so near the goal they come before any free page. */
static bool find_room(tinge_need *need, size_t leave_bytes)
{
    page_need *self = (page_need *)need;
    const tinge_page *now = atomic_load_explicit(shared_for(self), memory_order_acquire);

    if (now && now != self->full)
        return true;
    if (find_own_holes(self))
        return true;

    size_t room_bytes = tinge_granules_goal_room_bytes();
    if (room_bytes < TINGE_GOAL_SPARE_BYTES && find_any_holes(self, old_age_at_goal(self)))
        return true;
    if (room_bytes < self->least_bytes && leave_bytes && awaits_old_holes(self))
        return false;
    if ((self->kind == TINGE_PAGE_MEDIUM &&
         take_granules(self, tinge_medium_page_bytes(self->least_bytes), leave_bytes, false)) ||
        take_granules(self, self->least_bytes, leave_bytes, false))
        return true;
    return find_any_holes(self, TINGE_ANY_AGE);
}

/* Those are left for the last resort, but still come before a loan. */
static bool other_kind_has_holes(const page_need *self)
{
    tinge_page_kind other = self->kind == TINGE_PAGE_SMALL ? TINGE_PAGE_MEDIUM : TINGE_PAGE_SMALL;

    return tinge_reuse_has_page(tinge_young, other, TINGE_ANY_AGE, self->least_bytes) ||
           tinge_reuse_has_page(tinge_old, other, TINGE_ANY_AGE, self->least_bytes);
}

static bool take_shared(tinge_need *need, size_t leave_bytes)
{
    page_need *self = (page_need *)need;
    uint64_t version = tinge_reuse_version();

    if (find_room(need, leave_bytes)) {
        tinge_reuse_note_borrower(false);
        return true;
    }
    self->may_have_missed = tinge_reuse_may_have_missed(version, self->least_bytes) ||
                            (!self->has_tried_all && other_kind_has_holes(self));
    return (!self->may_have_missed || self->cannot_wait) && take_or_borrow(need, leave_bytes);
}

static tinge_page *page_with_hole(const tinge_generation *generation, tinge_page_kind kind,
                                  unsigned age, size_t bytes)
{
    return tinge_reuse_is_open(generation) ? tinge_reuse_page(generation, kind, age, bytes) : NULL;
}

/* A mark start leaves no shared page, so the first after it is the sample. */
static tinge_generation *generation_for(const page_need *need)
{
    tinge_birth birth = tinge_room_read().birth;

    if (tinge_chaos(TINGE_CHAOS_BORN_OLD) && tinge_young->sequence % 4 == 0)
        birth = TINGE_BORN_OLD;
    if (birth == TINGE_BORN_SAMPLED &&
        !atomic_load_explicit(shared_for(need), memory_order_relaxed))
        birth = TINGE_BORN_YOUNG;
    return birth == TINGE_BORN_YOUNG || need->is_apart || tinge_config.torture ? tinge_nursery()
                                                                               : tinge_old;
}

static void install_shared(tinge_need *need)
{
    page_need *self = (page_need *)need;
    tinge_page *page = NULL;

    tinge_reuse_note_demand();
    if (self->extent.bytes)
        page = tinge_page_create(self->extent, self->kind, generation_for(self), 0);
    else if (self->holes)
        page = page_with_hole(self->holes, self->kind, self->age, self->least_bytes);
    if (page)
        atomic_store_explicit(shared_for(self), page, memory_order_release);
}

static piece piece_for(tinge_page_kind kind, tinge_shape shape)
{
    size_t bytes = tinge_page_footprint(kind, shape, shape.payload_bytes);

    if (kind == TINGE_PAGE_MEDIUM)
        return (piece){ kind, bytes, bytes };

    size_t least = TINGE_HOLE_BUFFER_PREFIX_BYTES + bytes;
    size_t roomy = tinge_min(OBJECTS_PER_BUFFER * bytes, TINGE_SMALL_OBJECT_BYTES);
    return (piece){ kind, least, tinge_round_up(tinge_max(least, roomy), TINGE_UNIT_BYTES) };
}

static size_t cut_from(tinge_page *page, piece wanted, tinge_addr *start)
{
    if (!page)
        return 0;

    bool in_units = wanted.kind == TINGE_PAGE_SMALL && !page->has_holes;
    return tinge_reuse_cut(
        page, in_units ? tinge_round_up(wanted.least_bytes, TINGE_UNIT_BYTES) : wanted.least_bytes,
        wanted.most_bytes, start);
}

/* The last resort: any hole that the object fits, though its page was meant for another size. */
static size_t cut_any_hole(tinge_shape shape, tinge_addr *start)
{
    size_t bytes = 0;

    for (tinge_page_kind kind = TINGE_PAGE_SMALL; kind < TINGE_PAGE_LARGE; kind++) {
        piece wanted = piece_for(kind, shape);

        for (tinge_generation_id id = TINGE_YOUNG; !bytes && id <= TINGE_OLD; id++)
            bytes = cut_from(
                page_with_hole(&tinge_generations[id], kind, TINGE_ANY_AGE, wanted.least_bytes),
                wanted, start);
    }
    return bytes;
}

/* Cuts room for the object, from the shared page of that kind if it can. A safepoint. Returns how
 * many bytes, or 0. */
static size_t cut(tinge_context *context, piece wanted, tinge_shape shape, tinge_addr *start)
{
    unsigned node = tinge_numa_current_node();

    for (bool has_tried_all = false;;) {
        tinge_page *page = atomic_load_explicit(&shared_pages[node][wanted.kind][goes_apart(shape)],
                                                memory_order_acquire);
        size_t bytes = cut_from(page, wanted, start);
        if (bytes)
            return bytes;

        page_need need = { .need = { .take = take_shared, .install = install_shared },
                           .kind = wanted.kind,
                           .is_apart = goes_apart(shape),
                           .cannot_wait = tinge_latch_is_disabled(context),
                           .has_tried_all = has_tried_all,
                           .node = node,
                           .least_bytes = wanted.least_bytes,
                           .full = page,
                           .first_version = tinge_reuse_version() };
        if (tinge_supply(context->carrier, &need.need))
            continue;

        uint64_t version = tinge_reuse_version();
        bytes = cut_any_hole(shape, start);
        has_tried_all = true;
        if (bytes || need.cannot_wait ||
            !(need.may_have_missed || tinge_reuse_may_have_missed(version, wanted.least_bytes)))
            return bytes;
    }
}

/* The throttle may make the thread wait, so it is told before the size of the hole is known. */
static size_t pay_and_cut(tinge_context *context, tinge_page_kind kind, tinge_shape shape,
                          tinge_addr *start)
{
    tinge_agent *agent = context->carrier->space_data;
    piece wanted = piece_for(kind, shape);

    if (agent->prepaid_bytes < wanted.most_bytes) {
        tinge_throttle_allocation(context->carrier, wanted.most_bytes - agent->prepaid_bytes);
        agent->prepaid_bytes = wanted.most_bytes;
    }

    size_t bytes = cut(context, wanted, shape, start);
    TINGE_ASSERT(!bytes || !tinge_page_of(*start)->has_holes ||
                     tinge_reuse_is_open(tinge_generation_at(*start)),
                 "USE-CARDS: nothing is made in old holes while cards are scanned");
    agent->prepaid_bytes -= tinge_min(bytes, agent->prepaid_bytes);
    return bytes;
}

/* Zeroes enough of the buffer for an object of `bytes`. False if it is too short for that. */
static bool extend_buffer(tinge_context *context, size_t bytes)
{
    tinge_thread *t = &context->handle;
    tinge_agent *agent = context->carrier->space_data;
    uintptr_t from = t->buffer_end_;
    uintptr_t limit = from + agent->unzeroed_bytes;

    if (!from || limit - t->buffer_top_ < bytes)
        return false;

    uintptr_t end = tinge_min(tinge_round_up(t->buffer_top_ + bytes, BUFFER_STEP_BYTES), limit);
    memset((void *)from, 0, end - from);
    if (end < limit)
        *(uintptr_t *)end = TINGE_END_OF_RUN;
    t->buffer_end_ = end;
    agent->unzeroed_bytes = limit - end;
    /* The next buffer follows this one, unless it is in another hole. */
    if (end == limit && tinge_page_of(tinge_colored_strip((tinge_colored){ from }))->has_holes)
        return true;
    for (size_t at = 0; at < BUFFER_STEP_BYTES; at += TINGE_CACHE_LINE_BYTES)
        __builtin_prefetch((char *)end + TINGE_CACHE_LINE_BYTES + at, 1);
    return true;
}

static void begin_buffer(tinge_context *context, tinge_addr start, size_t bytes)
{
    tinge_thread *t = &context->handle;
    tinge_agent *agent = context->carrier->space_data;
    tinge_addr first = tinge_starts_note_buffer(tinge_page_of(start), start, bytes);

    if (TINGE_UNLIKELY(tinge_config.verify))
        tinge_holders_catch_up(context->carrier);
    t->buffer_top_ = t->buffer_end_ = (uintptr_t)tinge_moving_local_of(first);
    agent->entered_top = first;
    agent->unzeroed_bytes = start.at + bytes - first.at;
}

/* NULL if the thread's buffer has no room. */
static void *allocate_in_buffer(tinge_context *context, tinge_shape shape)
{
    tinge_thread *t = &context->handle;
    size_t bytes = tinge_page_footprint(TINGE_PAGE_SMALL, shape, shape.payload_bytes);

    if (t->buffer_end_ - t->buffer_top_ < bytes && !extend_buffer(context, bytes))
        return NULL;

    /* The arithmetic is the same in every view. */
    tinge_addr object = tinge_page_place(TINGE_PAGE_SMALL, (tinge_addr){ t->buffer_top_ }, shape);
    t->buffer_top_ = object.at + shape.payload_bytes;
    tinge_object_write_prefix(object, shape);
    return tinge_addr_pointer(object);
}

/* Zeroing megabytes would hold up a pause. So the object exists first, flagged as having no slots,
 * and may be marked, moved and promoted while it is zeroed. */
static void *zero_with_polls(tinge_thread *t, void *object, size_t bytes)
{
    TINGE_FRAME(t, object);

    for (size_t done = 0; done < bytes; done += ZEROING_STEP_BYTES) {
        tinge_poll(t);
        memset((char *)object + done, 0, tinge_min(ZEROING_STEP_BYTES, bytes - done));
    }
    /* Release pairs with the acquire in tinge_shape_of(). */
    __atomic_fetch_and((uintptr_t *)object - 1, ~TINGE_HEADER_UNBUILT, __ATOMIC_RELEASE);
    return object;
}

static void *begin_block(tinge_addr start, tinge_shape shape)
{
    tinge_addr object = tinge_addr_plus(start, TINGE_BLOCK_PREFIX_BYTES);

    tinge_object_write_prefix(object, shape);
    tinge_starts_add(tinge_page_of(start), object);
    return tinge_moving_local_of(object);
}

static void *allocate_shared(tinge_context *context, tinge_page_kind kind, tinge_shape shape)
{
    tinge_addr start;
    size_t bytes = pay_and_cut(context, kind, shape, &start);

    if (!bytes)
        return NULL;
    if (tinge_page_of(start)->kind == TINGE_PAGE_SMALL) {
        begin_buffer(context, start, bytes);
        return allocate_in_buffer(context, shape);
    }
    /* After a poll, a worker could call the trace function before the program has set its tag.
     * Or it could discover a reference, which is small, and comes here for a hole. */
    if (tinge_type_is_traced(shape.type) || shape.payload_bytes <= TINGE_SMALL_OBJECT_BYTES) {
        memset(tinge_addr_pointer(start), 0, bytes);
        return begin_block(start, shape);
    }
    shape.header |= TINGE_HEADER_UNBUILT;
    return zero_with_polls(&context->handle, begin_block(start, shape), shape.payload_bytes);
}

/* The granules are zeroed before they are a page, while the thread holds up nobody. */
static void *allocate_large(tinge_context *context, tinge_shape shape, size_t bytes)
{
    tinge_mutator *mutator = context->carrier;
    page_need need = { .need.take = take_or_borrow,
                       .node = tinge_numa_current_node(),
                       .least_bytes = bytes };
    bool may_block = !tinge_latch_is_disabled(context);
    tinge_addr start;

    tinge_throttle_admit(mutator, bytes);
    if (!tinge_supply(mutator, &need.need))
        return NULL;
    tinge_throttle_charge(mutator, bytes);
    if (!need.extent.zeroed) {
        if (may_block)
            tinge_block(mutator);
        memset(tinge_addr_pointer(need.extent.start), 0, bytes);
        if (may_block)
            tinge_unblock(mutator);
    }
    tinge_page_bump(tinge_page_create(need.extent, TINGE_PAGE_LARGE, tinge_nursery(), 0), bytes,
                    bytes, &start);
    return begin_block(need.extent.start, shape);
}

static void *allocate(tinge_context *context, tinge_shape shape)
{
    size_t block_bytes = tinge_page_footprint(TINGE_PAGE_MEDIUM, shape, shape.payload_bytes);
    /* Even the smallest heap packs objects of half a granule together. */
    size_t medium_bytes =
        tinge_max(tinge_min(TINGE_MEDIUM_OBJECT_BYTES, tinge_config.max_heap_bytes / 32),
                  TINGE_GRANULE_BYTES / 2);

    if (context->handle.buffer_end_ - context->handle.buffer_top_ <
        tinge_page_footprint(TINGE_PAGE_SMALL, shape, shape.payload_bytes))
        tinge_pacer_charge(context->carrier, tinge_max(shape.payload_bytes, BUFFER_STEP_BYTES));
    if (shape.payload_bytes <= TINGE_SMALL_OBJECT_BYTES) {
        void *object = allocate_in_buffer(context, shape);

        return object ? object : allocate_shared(context, TINGE_PAGE_SMALL, shape);
    }
    if (shape.payload_bytes <= medium_bytes)
        return allocate_shared(context, TINGE_PAGE_MEDIUM, shape);
    return allocate_large(context, shape, block_bytes);
}

static void swap_buffers(tinge_context *context)
{
    tinge_thread *t = &context->handle;
    tinge_agent *agent = context->carrier->space_data;
    tinge_spare_buffer other = agent->other;

    if (TINGE_UNLIKELY(tinge_config.verify))
        tinge_holders_catch_up(context->carrier);
    agent->other = (tinge_spare_buffer){ t->buffer_top_, t->buffer_end_, agent->unzeroed_bytes,
                                         agent->entered_top };
    t->buffer_top_ = other.top;
    t->buffer_end_ = other.end;
    agent->unzeroed_bytes = other.unzeroed_bytes;
    agent->entered_top = other.entered_top;
}

void *tinge_moving_allocate(tinge_context *context, tinge_shape shape)
{
    if (TINGE_LIKELY(!goes_apart(shape)))
        return allocate(context, shape);

    swap_buffers(context);
    void *object = allocate(context, shape);
    swap_buffers(context);
    return object;
}
