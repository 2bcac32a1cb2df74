#include "linked/moving/vacate.h"

#include "base/owner.h"
#include "memory/granule_guards.h"
#include "settings/settings.h"

#define CROWDED_PAGES 8

/* With less room than this under the limit, every gap is a hole. */
#define LEAST_ROOM_BYTES (2 * TINGE_GRANULE_BYTES)

TINGE_OF_HEAP static _Atomic bool is_crowded_; /* relaxed: it is only advice */
#define is_crowded TINGE_IN_HEAP(is_crowded_)

void tinge_vacate_count_pages(size_t with_holes)
{
    atomic_store_explicit(&is_crowded, tinge_config.torture && with_holes >= CROWDED_PAGES,
                          memory_order_relaxed);
}

bool tinge_vacate_is_crowded(void)
{
    return atomic_load_explicit(&is_crowded, memory_order_relaxed);
}

bool tinge_vacate_is_idle(const tinge_page *page)
{
    /* Relaxed: nothing is being added. */
    return page->has_holes &&
           atomic_load_explicit(&page->hole_bytes, memory_order_relaxed) == page->window.bytes;
}

void tinge_vacate_begin(tinge_page *page, bool slides)
{
    tinge_page_window *window = &page->window;

    if (TINGE_LIKELY(!tinge_config.torture))
        return;

    /* Relaxed, both: nothing is being added. */
    size_t left_bytes = atomic_load_explicit(&page->hole_bytes, memory_order_relaxed);
    size_t from = !page->has_holes ? atomic_load_explicit(&page->top, memory_order_relaxed)
                  : window->end    ? window->end - tinge_min(left_bytes, window->end)
                                   : 0;

    *window = (tinge_page_window){
        .from = from,
        .is_guarded = !slides &&
                      tinge_granules_used_bytes() + LEAST_ROOM_BYTES <= tinge_config.max_heap_bytes,
    };
    if (!window->is_guarded)
        tinge_guards_open(page->start, page->bytes);
}

tinge_addr tinge_vacate_gap(tinge_page *page, tinge_addr start, tinge_addr end)
{
    tinge_page_window *window = &page->window;

    if (TINGE_LIKELY(!window->is_guarded)) {
        tinge_page_poison(start, end.at - start.at);
        return start;
    }

    size_t unit_bytes = tinge_kernel_page_bytes();
    tinge_addr hole = { tinge_round_up(tinge_max(start.at, page->start.at + window->from),
                                       unit_bytes) };

    if (window->end || hole.at + unit_bytes > end.at) {
        hole = end;
    } else {
        window->end = end.at - page->start.at;
        window->bytes = end.at - hole.at;
        tinge_guards_open(hole, end.at - hole.at);
    }
    tinge_guards_spoil(start, hole.at - start.at,
                       (tinge_view_set){ tinge_young->remapped | tinge_old->remapped, true });
    return hole;
}
