/* allocate.c: threads share one small and one medium page for each node. A small object comes from
 * the thread's buffer, which is cut from the small page. The buffer is zeroed a step at a time, and
 * each step prefetches a later one, so the program's own work hides the wait for that memory. */
#include "collect/moving/allocate.h"

#include "collect/moving/gaps.h"
#include "collect/supply.h"
#include "collect/throttle.h"
#include "heap/live_map.h"
#include "os/numa.h"
#include "os/settings.h"
#include "threads/safepoint.h"

#include <string.h>

/* A buffer is several times the object that needed it, so that the end left over stays small. */
#define OBJECTS_PER_BUFFER 8

#define BUFFER_STEP_BYTES (2 * TINGE_KIB)

/* A medium object is zeroed this much at a time, with a poll in between. */
#define ZEROING_STEP_BYTES (128 * TINGE_KIB)

/* Stores release and loads acquire, to pass a page's fields on. */
typedef _Atomic(tinge_page *) shared_page;

static shared_page shared_pages[TINGE_MAX_NODES][TINGE_PAGE_LARGE];

typedef struct page_need {
    tinge_need need;
    tinge_page_kind kind;
    unsigned node;
    size_t least_bytes;
    const tinge_page *full; /* the shared page that had no room; only compared */
    tinge_extent extent;    /* empty if another thread has replaced that page */
} page_need;

void tinge_allocation_pages_retire(void)
{
    for (unsigned node = 0; node < tinge_numa_node_count(); node++)
        for (tinge_page_kind kind = TINGE_PAGE_SMALL; kind < TINGE_PAGE_LARGE; kind++)
            atomic_store_explicit(&shared_pages[node][kind], NULL, memory_order_release);
}

static bool take_granules(page_need *self, size_t bytes, size_t leave_bytes)
{
    tinge_page_request request = { bytes, leave_bytes, self->node, true };

    return tinge_pages_take(request, &self->extent);
}

static bool take_least(tinge_need *need, size_t leave_bytes)
{
    page_need *self = (page_need *)need;

    return take_granules(self, tinge_round_up(self->least_bytes, TINGE_GRANULE_BYTES), leave_bytes);
}

static bool take_shared(tinge_need *need, size_t leave_bytes)
{
    page_need *self = (page_need *)need;
    const tinge_page *now =
        atomic_load_explicit(&shared_pages[self->node][self->kind], memory_order_acquire);

    if (now && now != self->full)
        return true;
    return (self->kind == TINGE_PAGE_MEDIUM &&
            take_granules(self, tinge_medium_page_bytes(self->least_bytes), leave_bytes)) ||
           take_least(need, leave_bytes);
}

static void install_shared(tinge_need *need)
{
    page_need *self = (page_need *)need;

    if (self->extent.bytes)
        atomic_store_explicit(&shared_pages[self->node][self->kind],
                              tinge_page_create(self->extent, self->kind, tinge_nursery(), 0),
                              memory_order_release);
}

/* Cuts `least` to `most` bytes from a shared page. A safepoint. Returns how many, or 0. */
static size_t cut(tinge_mutator *mutator, tinge_page_kind kind, size_t least, size_t most,
                  tinge_addr *start)
{
    unsigned node = tinge_numa_current_node();

    tinge_throttle_allocation(mutator, most);
    for (;;) {
        tinge_page *page = atomic_load_explicit(&shared_pages[node][kind], memory_order_acquire);
        size_t bytes = page ? tinge_page_bump(page, least, most, start) : 0;
        if (bytes)
            return bytes;

        page_need need = { { take_shared, install_shared }, kind, node, least, page,
                           { { 0 }, 0, 0, false } };
        if (!tinge_supply(mutator, &need.need))
            return 0;
    }
}

/* Zeroes the buffer on from its present end, by at least `bytes`. It may grow up to `limit`. */
static void extend_buffer(tinge_thread *t, size_t bytes, uintptr_t limit)
{
    uintptr_t from = t->buffer_end_;
    uintptr_t end = tinge_round_up(from + bytes, BUFFER_STEP_BYTES);

    memset((void *)from, 0, end - from);
    if (end < limit)
        *(uintptr_t *)end = TINGE_END_OF_RUN;
    t->buffer_end_ = end;
    for (size_t at = 0; at < BUFFER_STEP_BYTES; at += TINGE_CACHE_LINE_BYTES)
        __builtin_prefetch((char *)end + TINGE_CACHE_LINE_BYTES + at, 1);
}

/* Only a buffer's last unit is ever left to zero. */
static bool extend_to_fit(tinge_thread *t, size_t object_bytes)
{
    uintptr_t limit = tinge_round_up(t->buffer_end_, TINGE_UNIT_BYTES);

    if (limit - t->buffer_top_ < object_bytes)
        return false;
    extend_buffer(t, t->buffer_top_ + object_bytes - t->buffer_end_, limit);
    return true;
}

static bool refill_buffer(tinge_context *context, size_t object_bytes)
{
    size_t least = tinge_round_up(object_bytes, TINGE_UNIT_BYTES);
    size_t roomy = tinge_min(OBJECTS_PER_BUFFER * object_bytes, TINGE_SMALL_OBJECT_BYTES);
    tinge_addr start;
    size_t bytes = cut(context->carrier, TINGE_PAGE_SMALL, least,
                       tinge_max(least, tinge_round_up(roomy, TINGE_UNIT_BYTES)), &start);

    if (!bytes)
        return false;

    tinge_thread *t = &context->handle;
    tinge_starts_note_buffer(tinge_page_of(start), start);
    t->buffer_top_ = t->buffer_end_ = (uintptr_t)tinge_moving_local_of(start);
    extend_buffer(t, tinge_max(object_bytes, bytes - TINGE_UNIT_BYTES + 1), t->buffer_top_ + bytes);
    return true;
}

static void *allocate_in_gap(tinge_context *context, tinge_shape shape)
{
    tinge_addr object = tinge_gaps_allocate(context, shape);

    return object.at ? tinge_moving_local_of(object) : NULL;
}

static void *allocate_small(tinge_context *context, tinge_shape shape)
{
    tinge_thread *t = &context->handle;
    size_t bytes = tinge_page_footprint(TINGE_PAGE_SMALL, shape, shape.payload_bytes);

    if (t->buffer_end_ - t->buffer_top_ < bytes && !extend_to_fit(t, bytes)) {
        void *in_gap = tinge_gaps_in_use() ? allocate_in_gap(context, shape) : NULL;

        if (in_gap)
            return in_gap;
        if (!refill_buffer(context, bytes))
            return allocate_in_gap(context, shape);
    }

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

static void *allocate_medium(tinge_context *context, tinge_shape shape, size_t bytes)
{
    tinge_addr start;

    if (!cut(context->carrier, TINGE_PAGE_MEDIUM, bytes, bytes, &start))
        return NULL;
    /* After a poll, a worker could call the trace function before the program has set its tag. */
    if (shape.type->trace) {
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
    page_need need = { .need.take = take_least,
                       .node = tinge_numa_current_node(),
                       .least_bytes = bytes };
    bool may_block = !tinge_latch_is_disabled(context);
    tinge_addr start;

    tinge_throttle_allocation(mutator, bytes);
    if (!tinge_supply(mutator, &need.need))
        return NULL;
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

void *tinge_moving_allocate(tinge_context *context, tinge_shape shape)
{
    size_t block_bytes = tinge_page_footprint(TINGE_PAGE_MEDIUM, shape, shape.payload_bytes);
    /* Even the smallest heap packs objects of half a granule together. */
    size_t medium_bytes =
        tinge_max(tinge_min(TINGE_MEDIUM_OBJECT_BYTES, tinge_config.max_heap_bytes / 32),
                  TINGE_GRANULE_BYTES / 2);

    if (shape.payload_bytes <= TINGE_SMALL_OBJECT_BYTES)
        return allocate_small(context, shape);
    if (shape.payload_bytes <= medium_bytes)
        return allocate_medium(context, shape, block_bytes);
    return allocate_large(context, shape, block_bytes);
}
