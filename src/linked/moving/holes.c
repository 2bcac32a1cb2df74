/* holes.c: a page's holes are on lists by size, linked through their first words. */
#include "linked/moving/holes.h"

#include "arch.h"
#include "base/owner.h"
#include "base/sys.h"
#include "memory/backing.h"
#include "memory/commit.h"
#include "memory/granule_holes.h"

/* Below this, each size has a list. From there on, each power of two has. */
#define EXACT_SHIFT 8
#define EXACT_LISTS (((size_t)1 << EXACT_SHIFT) / TINGE_WORD_BYTES)

_Static_assert(TINGE_MEDIUM_PAGE_BYTES < (size_t)1
                                             << (TINGE_HOLE_LISTS - EXACT_LISTS + EXACT_SHIFT),
               "every size of hole has a list");

#define PREFETCH_BYTES (2 * TINGE_KIB)

/* Each page that is kept small may split a mapping, and a process can have only so many. */
#define MOST_KEPT_SMALL 1024

TINGE_OF_HEAP static _Atomic size_t pages_kept_small_; /* relaxed: it is only a count */
#define pages_kept_small TINGE_IN_HEAP(pages_kept_small_)

typedef struct __attribute__((may_alias)) hole {
    tinge_page_link next;
    uint32_t bytes;
} hole;

static unsigned list_for(size_t bytes)
{
    return (unsigned)(bytes >> EXACT_SHIFT
                          ? EXACT_LISTS + 63 - (size_t)__builtin_clzll(bytes) - EXACT_SHIFT
                          : bytes / TINGE_WORD_BYTES);
}

static hole *hole_at(const tinge_page *page, tinge_page_link link)
{
    return tinge_addr_pointer(tinge_page_follow(page, link));
}

void tinge_holes_reset(tinge_page *page, bool has_holes)
{
    tinge_page_holes *holes = &page->holes;

    page->has_holes = has_holes;
    for (unsigned list = 0; list < TINGE_HOLE_LISTS; list++)
        holes->lists[list] = 0;
    holes->filled_lists = 0;
    atomic_store(&holes->bound_bytes, 0);
    /* Relaxed, here and below: it is only a count. */
    atomic_store_explicit(&page->hole_bytes, 0, memory_order_relaxed);
}

static void push(tinge_page *page, tinge_addr start, size_t bytes)
{
    tinge_page_holes *holes = &page->holes;
    unsigned list = list_for(bytes);

    if (!bytes)
        return;
    *(hole *)tinge_addr_pointer(start) = (hole){ holes->lists[list], (uint32_t)bytes };
    holes->lists[list] = tinge_page_link_to(page, start);
    holes->filled_lists |= (uint64_t)1 << list;
    if (bytes >= tinge_holes_bound_bytes(page))
        atomic_store(&holes->bound_bytes, bytes + 1);
}

void tinge_holes_add(tinge_page *page, tinge_addr start, tinge_addr end)
{
    tinge_lock_acquire(&page->holes.lock);
    push(page, start, end.at - start.at);
    atomic_fetch_add_explicit(&page->hole_bytes, end.at - start.at, memory_order_relaxed);
    tinge_lock_release(&page->holes.lock);
}

/* The link that leads to a hole of at least `bytes`, or NULL. */
static tinge_page_link *find(tinge_page *page, size_t bytes)
{
    tinge_page_holes *holes = &page->holes;

    if (bytes >= tinge_holes_bound_bytes(page))
        return NULL;

    unsigned list = list_for(bytes);
    uint64_t larger = holes->filled_lists >> list >> 1;
    tinge_page_link *link = &holes->lists[list];

    for (; *link; link = &hole_at(page, *link)->next) {
        if (hole_at(page, *link)->bytes >= bytes)
            return link;
        if (larger)
            break;
    }
    if (larger)
        return &holes->lists[list + 1 + (unsigned)__builtin_ctzll(larger)];
    atomic_store(&holes->bound_bytes, bytes);
    return NULL;
}

/* Or the kernel would make a huge page of it again in the background, and so fill the holes. */
static void keep_small(tinge_page *page)
{
    if (page->holes.kept_small || !tinge_granules_are_huge() ||
        atomic_load_explicit(&pages_kept_small, memory_order_relaxed) >= MOST_KEPT_SMALL)
        return;
    tinge_backing_advise(page->start.at, page->bytes, MADV_NOHUGEPAGE);
    page->holes.kept_small = true;
    atomic_fetch_add_explicit(&pages_kept_small, 1, memory_order_relaxed);
}

static void allow_huge(tinge_page *page)
{
    if (!page->holes.kept_small)
        return;
    tinge_backing_advise(page->start.at, page->bytes, MADV_HUGEPAGE);
    page->holes.kept_small = false;
    atomic_fetch_sub_explicit(&pages_kept_small, 1, memory_order_relaxed);
}

static bool populate(const tinge_page *page)
{
    size_t first = tinge_granule_of(page->start);

    for (size_t granule = first; granule < first + page->bytes / TINGE_GRANULE_BYTES; granule++)
        if (tinge_commit_populate_at(tinge_layout.base + granule * TINGE_GRANULE_BYTES, false) ==
            TINGE_COMMIT_REFUSED)
            return false;
    return true;
}

/* The kernel's refusal of a file's pages would otherwise be SIGBUS. Other memory comes as it is
 * touched, since the caller may be holding up a pause. */
bool tinge_holes_take_back(tinge_page *page)
{
    size_t bytes = page->holes.discarded_bytes;

    if (!bytes)
        return true;
    if (!tinge_granules_reclaim_holes(bytes))
        return false;
    if (tinge_backing_must_be_populated() && !populate(page)) {
        tinge_granules_add_holes(bytes);
        return false;
    }
    allow_huge(page);
    page->holes.discarded_bytes = 0;
    return true;
}

void tinge_holes_open_to_sliding(tinge_page *page)
{
    if (!tinge_holes_take_back(page) && tinge_backing_must_be_populated())
        populate(page);
}

/* As find(). Holes that cannot be had are not found again until the page is next evacuated. */
static tinge_page_link *find_usable(tinge_page *page, size_t bytes)
{
    tinge_page_link *link = find(page, bytes);

    if (!link || tinge_holes_take_back(page))
        return link;
    atomic_store(&page->holes.bound_bytes, 0);
    return NULL;
}

bool tinge_holes_fit(tinge_page *page, size_t bytes)
{
    tinge_lock_acquire(&page->holes.lock);
    bool fits = find_usable(page, bytes) != NULL;
    tinge_lock_release(&page->holes.lock);
    return fits;
}

/* The next cut is likely to be like the last. It reads one link and writes another, and its owner
 * starts where no earlier prefetch has led. */
static void prefetch_next_cut(tinge_page *page, size_t least, size_t most)
{
    const tinge_page_link *link = find(page, least);

    if (!link)
        return;

    char *next = (char *)hole_at(page, *link);
    for (size_t at = 0; at < PREFETCH_BYTES; at += TINGE_CACHE_LINE_BYTES)
        __builtin_prefetch(next + at, 1);
    __builtin_prefetch(next + most, 1);
}

size_t tinge_holes_cut(tinge_page *page, size_t least, size_t most, tinge_addr *start)
{
    tinge_page_holes *holes = &page->holes;
    size_t bytes = 0;

    tinge_lock_acquire(&holes->lock);
    tinge_page_link *link = find_usable(page, least);
    if (link) {
        hole found = *hole_at(page, *link);
        unsigned list = list_for(found.bytes);

        *start = tinge_page_follow(page, *link);
        *link = found.next;
        if (!holes->lists[list])
            holes->filled_lists &= ~((uint64_t)1 << list);
        bytes = tinge_min(most, found.bytes);
        push(page, tinge_addr_plus(*start, bytes), found.bytes - bytes);
        atomic_fetch_sub_explicit(&page->hole_bytes, bytes, memory_order_relaxed);
        if (bytes > least)
            prefetch_next_cut(page, least, most);
    }
    tinge_lock_release(&holes->lock);
    return bytes;
}

/* Spares the first word, which is the hole's link. Returns the bytes that the kernel took. */
static size_t discard(const hole *spare)
{
    size_t unit_bytes = tinge_kernel_page_bytes();
    uintptr_t low = tinge_round_up((uintptr_t)(spare + 1), unit_bytes);
    uintptr_t high = ((uintptr_t)spare + spare->bytes) / unit_bytes * unit_bytes;

    return low < high && tinge_backing_discard(low, high - low) ? high - low : 0;
}

void tinge_holes_discard(tinge_page *page)
{
    tinge_page_holes *holes = &page->holes;
    size_t bytes = 0;

    tinge_lock_acquire(&holes->lock);
    for (unsigned list = list_for(tinge_kernel_page_bytes()); list < TINGE_HOLE_LISTS; list++)
        for (tinge_page_link at = holes->lists[list]; at; at = hole_at(page, at)->next)
            bytes += discard(hole_at(page, at));
    /* The count falls only as the limit allows (HOLE-LENT). */
    if (bytes > holes->discarded_bytes) {
        keep_small(page);
        tinge_granules_add_holes(bytes - holes->discarded_bytes);
        holes->discarded_bytes = bytes;
    }
    tinge_lock_release(&holes->lock);
}

void tinge_holes_free_page(tinge_page *page)
{
    if (!tinge_holes_take_back(page))
        allow_huge(page);
    tinge_page_free(page);
}
