/* gaps.c: a gap is whatever the start map does not cover (MAP-STARTS).
 *
 * GAP-UNMARKED  These pages are not new, and card scans read them. So nothing is put on one from a
 *               mark start until that mark is over, or for the old generation until its selection
 *               is, which is also when the list changes. */
#include "collect/moving/gaps.h"

#include "collect/driver.h"
#include "heap/live_map.h"
#include "os/settings.h"
#include "telemetry/counters.h"
#include "threads/safepoint.h"

#include <string.h>

static struct {
    tinge_lock lock; /* guards the cursor and the pages' gaps; taken only when running */
    tinge_page **pages;
    size_t count;
    size_t current;
    size_t passed_bytes; /* of the current page */
    _Atomic bool in_use; /* relaxed: either answer leads to an object if there is room for one */
} gaps;

bool tinge_gaps_init(void)
{
    gaps.pages = tinge_meta_map(tinge_granule_count() * sizeof(tinge_page *));
    return gaps.pages != NULL;
}

void tinge_gaps_clear(void)
{
    gaps.count = gaps.current = gaps.passed_bytes = 0;
}

void tinge_gaps_add(tinge_page *page)
{
    page->settled = false;
    gaps.pages[gaps.count++] = page;
}

bool tinge_gaps_in_use(void)
{
    return atomic_load_explicit(&gaps.in_use, memory_order_relaxed) &&
           tinge_pages_used_bytes() + tinge_driver_reserve_bytes() + TINGE_GRANULE_BYTES >
               tinge_config.max_heap_bytes;
}

/* Moves the cursor to the next place on the page where the object fits. */
static bool find_on(const tinge_page *page, tinge_shape shape, tinge_addr *object)
{
    for (;;) {
        size_t bit = tinge_map_next(page->starts, gaps.passed_bytes >> page->shift,
                                    page->bytes >> page->shift);
        tinge_addr next = tinge_bit_object(page->start, page->shift, bit);
        uintptr_t end = bit == TINGE_NO_BIT ? page->start.at + page->bytes
                                            : next.at - tinge_shape_of(next).prefix_bytes;

        *object = tinge_page_place(TINGE_PAGE_SMALL,
                                   tinge_addr_plus(page->start, gaps.passed_bytes), shape);
        if (object->at + shape.payload_bytes <= end)
            return true;
        if (bit == TINGE_NO_BIT)
            return false;
        gaps.passed_bytes = next.at + tinge_shape_body_bytes(tinge_shape_of(next)) - page->start.at;
    }
}

static void build_on(tinge_page *page, tinge_shape shape, tinge_addr object)
{
    gaps.passed_bytes = object.at + shape.payload_bytes - page->start.at;
    /* Relaxed: the object is published after it. */
    if (atomic_load_explicit(&page->top, memory_order_relaxed) < gaps.passed_bytes)
        atomic_store_explicit(&page->top, gaps.passed_bytes, memory_order_relaxed);
    memset(tinge_addr_pointer(object), 0, shape.payload_bytes);
    tinge_object_write_prefix(object, shape);
    tinge_starts_add(page, object);
    tinge_count(&tinge_counts.total.allocated_bytes, shape.prefix_bytes + shape.payload_bytes);
}

static tinge_addr place(tinge_shape shape)
{
    tinge_addr object = { 0 };

    tinge_lock_acquire(&gaps.lock);
    while (gaps.current < gaps.count && !find_on(gaps.pages[gaps.current], shape, &object)) {
        gaps.current++;
        gaps.passed_bytes = 0;
    }

    bool found = gaps.current < gaps.count;
    if (found)
        build_on(gaps.pages[gaps.current], shape, object);
    atomic_store_explicit(&gaps.in_use, found, memory_order_relaxed);
    tinge_lock_release(&gaps.lock);
    return found ? object : (tinge_addr){ 0 };
}

tinge_addr tinge_gaps_allocate(tinge_context *context, tinge_shape shape)
{
    if (tinge_old->phase == TINGE_PHASE_RELOCATE && tinge_young->phase != TINGE_PHASE_MARK)
        return place(shape);
    if (tinge_latch_is_disabled(context))
        return (tinge_addr){ 0 };

    /* Between cycles, GAP-UNMARKED holds. */
    tinge_block(context->carrier);
    tinge_driver_suspend();
    tinge_unblock(context->carrier);
    tinge_addr object = place(shape);
    tinge_driver_resume();
    return object;
}
