#include "linked/moving/targets.h"

#include "base/futex.h"
#include "base/owner.h"
#include "linked/moving/forward.h"
#include "linked/moving/reuse.h"
#include "linked/moving/vacate.h"
#include "memory/backing.h"
#include "os/memory.h"
#include "os/numa.h"
#include "settings/settings.h"

/* Stores release and loads acquire, to pass a page's fields on. */
typedef _Atomic(tinge_page *) target;

TINGE_OF_HEAP static target targets_[TINGE_MAX_NODES][TINGE_OLDEST_YOUNG_AGE + 1][TINGE_PAGE_LARGE];
#define targets TINGE_IN_HEAP(targets_)

/* Held to replace one, so that threads which find it full together take one page between them. */
TINGE_OF_HEAP static tinge_lock replacing_;
#define replacing TINGE_IN_HEAP(replacing_)

static target *target_for(tinge_destination to)
{
    return &targets[to.node][to.age][to.kind];
}

/* A medium page has room for a few objects like this one, if that much can be had. Past the
 * goal, as at the limit, pages are compacted in place instead. */
static bool take_page(tinge_destination to, size_t object_bytes, tinge_extent *extent)
{
    tinge_granule_request least = { .bytes = tinge_round_up(object_bytes, TINGE_GRANULE_BYTES),
                                    .node = to.node };
    tinge_granule_request roomy = { .bytes = tinge_medium_page_bytes(object_bytes),
                                    .node = to.node };

    if (least.bytes > tinge_granules_goal_room_bytes())
        return false;
    roomy.leave_bytes = roomy.bytes;
    return (to.kind == TINGE_PAGE_MEDIUM && tinge_granules_take(roomy, extent)) ||
           tinge_granules_take(least, extent);
}

/* Survivors that have to share a page with objects of another age take on that age. */
static tinge_page *find_page(tinge_destination to, size_t object_bytes)
{
    tinge_generation *generation = to.age == TINGE_AGE_OLD ? tinge_old : tinge_young;
    tinge_page *page = tinge_config.torture && !tinge_vacate_is_crowded()
                           ? NULL
                           : tinge_reuse_page(generation, to.kind, to.age, object_bytes);
    tinge_extent extent;

    if (page)
        return page;
    if (!take_page(to, object_bytes, &extent))
        return tinge_reuse_page(generation, to.kind, TINGE_ANY_AGE, object_bytes);
    page = tinge_page_create(extent, to.kind, generation, to.age);
    page->settled = true;
    return page;
}

static bool replace(tinge_destination to, const tinge_page *full, size_t object_bytes)
{
    tinge_lock_acquire(&replacing);
    bool replaced = atomic_load_explicit(target_for(to), memory_order_acquire) != full;
    tinge_page *page = replaced ? NULL : find_page(to, object_bytes);
    if (page)
        atomic_store_explicit(target_for(to), page, memory_order_release);
    tinge_lock_release(&replacing);
    return replaced || page;
}

bool tinge_chunk_refill(tinge_chunk *chunk, tinge_destination to, size_t least, size_t most)
{
    tinge_chunk_release(chunk);
    for (;;) {
        tinge_page *page = atomic_load_explicit(target_for(to), memory_order_acquire);
        size_t bytes = page ? tinge_reuse_cut(page, least, most, &chunk->free) : 0;

        if (bytes) {
            chunk->page = page;
            chunk->start = chunk->free;
            chunk->end = tinge_addr_plus(chunk->free, bytes);
            return true;
        }
        if (!replace(to, page, least))
            return false;
    }
}

void tinge_chunk_release(tinge_chunk *chunk)
{
    if (chunk->free.at != chunk->end.at)
        tinge_reuse_uncut(chunk->page, chunk->free, chunk->end);
    *chunk = (tinge_chunk){ 0 };
}

static size_t room_on(const tinge_page *page)
{
    /* Relaxed: a stale figure only makes a worse choice. */
    return page ? page->bytes - atomic_load_explicit(&page->top, memory_order_relaxed) : 0;
}

void tinge_targets_offer(tinge_destination to, tinge_page *page)
{
    tinge_lock_acquire(&replacing);
    if (room_on(page) > room_on(atomic_load_explicit(target_for(to), memory_order_acquire)))
        atomic_store_explicit(target_for(to), page, memory_order_release);
    tinge_lock_release(&replacing);
}

void tinge_targets_retire(const tinge_generation *generation)
{
    for (unsigned node = 0; node < tinge_numa_node_count(); node++)
        for (unsigned age = 0; age <= TINGE_OLDEST_YOUNG_AGE; age++)
            for (tinge_page_kind kind = TINGE_PAGE_SMALL; kind < TINGE_PAGE_LARGE; kind++)
                if ((age == TINGE_AGE_OLD) == (generation == tinge_old))
                    atomic_store_explicit(&targets[node][age][kind], NULL, memory_order_release);
}

/* The end is taken meanwhile, as if for a chunk. */
static void discard_end(tinge_page *page)
{
    tinge_addr start;
    size_t bytes = page && !page->has_holes ? tinge_page_bump(page, 1, page->bytes, &start) : 0;
    if (!bytes)
        return;

    tinge_addr end = tinge_addr_plus(start, bytes);
    uintptr_t low = tinge_round_up(start.at, tinge_kernel_page_bytes());
    if (low < end.at)
        tinge_backing_discard(low, end.at - low);
    tinge_page_unbump(page, start, end);
}

/* It would break up a huge page, and a file's memory might not be there when it was next needed. */
void tinge_targets_rest(void)
{
    if (tinge_granules_are_huge() || tinge_backing_must_be_populated())
        return;
    for (unsigned node = 0; node < tinge_numa_node_count(); node++)
        for (unsigned age = 0; age <= TINGE_OLDEST_YOUNG_AGE; age++)
            for (tinge_page_kind kind = TINGE_PAGE_SMALL; kind < TINGE_PAGE_LARGE; kind++)
                discard_end(atomic_load_explicit(&targets[node][age][kind], memory_order_acquire));
}
