/* granule_guards.c: a bit for each closed unit, so that only changes cost a system call. */
#include "memory/granule_guards.h"

#include "base/futex.h"
#include "base/output.h"
#include "base/owner.h"
#include "base/sys.h"
#include "memory/backing.h"
#include "memory/granules.h"
#include "memory/tables.h"
#include "os/memory.h"

#include <stdatomic.h>

#define UNIT_BYTES ((size_t)4096) /* the smallest kernel page */
#define GRANULE_UNITS (TINGE_GRANULE_BYTES / UNIT_BYTES)
#define GRANULE_WORDS (GRANULE_UNITS / 64)

/* Of the 65,530 that a process is allowed by default. Opening can add as many again. */
#define MOST_MAPPINGS 16384

/* Memory that is given back costs faults to use again. */
#define LEAST_DISCARDED_BYTES (64 * TINGE_KIB)

/* In a set of views, beside the colors. */
#define NEUTRAL ((uintptr_t)1)

typedef struct granule {
    uint64_t closed[GRANULE_WORDS]; /* relaxed: a reader without the lock is about to stop */
    uintptr_t views;                /* in which some of those may be */
    size_t mappings;                /* that they add */
} granule;

TINGE_OF_HEAP static struct {
    granule *granules; /* NULL without torture */
    tinge_lock lock;   /* guards changes to those, and the count */
    size_t mappings;
} guards_;
#define guards TINGE_IN_HEAP(guards_)

TINGE_OF_PROCESS static _Atomic size_t all_mappings; /* relaxed: it only counts */

static void forget_mappings(void)
{
    atomic_fetch_sub_explicit(&all_mappings, guards.mappings, memory_order_relaxed);
}

bool tinge_guards_init(void)
{
    guards.granules = tinge_heap_table(sizeof(granule), true);
    tinge_at_heap_end(forget_mappings);
    return guards.granules != NULL;
}

static uint64_t *word_of(size_t unit)
{
    return &guards.granules[unit / GRANULE_UNITS].closed[unit % GRANULE_UNITS / 64];
}

/* The first unit in [unit, end) that is closed, or that is not; or `end`. */
static size_t seek(size_t unit, size_t end, bool closed)
{
    while (unit < end) {
        uint64_t word = __atomic_load_n(word_of(unit), __ATOMIC_RELAXED);
        uint64_t ahead = (closed ? word : ~word) >> unit % 64;

        if (ahead)
            return tinge_min(unit + (size_t)__builtin_ctzll(ahead), end);
        unit = (unit | 63) + 1;
    }
    return end;
}

static void count_mappings(granule *changed)
{
    uint64_t before = changed->closed[0] & 1, any = 0;
    size_t edges = 0;

    for (const uint64_t *word = changed->closed; word < changed->closed + GRANULE_WORDS; word++) {
        edges += (size_t)__builtin_popcountll(*word ^ (*word << 1 | before));
        before = *word >> 63;
        any |= *word;
    }
    changed->views = any ? changed->views : 0;

    size_t added = edges * (size_t)__builtin_popcountll(changed->views) - changed->mappings;
    changed->mappings += added;
    guards.mappings += added;
    atomic_fetch_add_explicit(&all_mappings, added, memory_order_relaxed);
}

/* Notes that the units are closed in `views`, or with none that they are open. */
static void record(size_t first, size_t end, uintptr_t views)
{
    for (size_t unit = first; unit < end; unit = (unit | 63) + 1) {
        uint64_t bits = UINT64_MAX >> (64 - tinge_min(end - unit, 64)) << unit % 64;
        uint64_t *word = word_of(unit);

        __atomic_store_n(word, views ? *word | bits : *word & ~bits, __ATOMIC_RELAXED);
    }
    for (size_t i = first / GRANULE_UNITS; i * GRANULE_UNITS < end; i++) {
        guards.granules[i].views |= views;
        count_mappings(&guards.granules[i]);
    }
}

static int protect(size_t first, size_t end, uintptr_t views, int protection)
{
    int error = 0;

    for (; views && !error; views &= views - 1)
        error = tinge_sys_protect((tinge_layout.base | (views & -views & ~NEUTRAL)) +
                                      first * UNIT_BYTES,
                                  (end - first) * UNIT_BYTES, protection);
    return error;
}

static void close_units(size_t first, size_t end, uintptr_t views)
{
    size_t bytes = (end - first) * UNIT_BYTES;

    /* Discarding needs a view that can be written. */
    if (bytes >= LEAST_DISCARDED_BYTES)
        tinge_backing_discard(tinge_layout.base + first * UNIT_BYTES, bytes);
    if (bytes < TINGE_GRANULE_BYTES &&
        atomic_load_explicit(&all_mappings, memory_order_relaxed) >= MOST_MAPPINGS)
        return;

    /* Recorded first, since a fault may come as soon as they are closed. */
    record(first, end, views);
    protect(first, end, views, PROT_NONE);
}

static tinge_address_range inner_pages(tinge_addr start, size_t bytes)
{
    size_t page_bytes = tinge_kernel_page_bytes();
    uintptr_t low = tinge_round_up(start.at, page_bytes);
    uintptr_t high = (start.at + bytes) & ~(page_bytes - 1);

    return low < high ? (tinge_address_range){ low, high }
                      : (tinge_address_range){ start.at, start.at };
}

static size_t unit_at(uintptr_t address)
{
    return (address - tinge_layout.base) / UNIT_BYTES;
}

void tinge_guards_close(tinge_addr start, size_t bytes, tinge_view_set views)
{
    tinge_address_range inner = inner_pages(start, bytes);
    uintptr_t set = tinge_layout.has_views ? views.colors | (views.neutral ? NEUTRAL : 0) : NEUTRAL;
    size_t end = unit_at(inner.end), unit = seek(unit_at(inner.start), end, false);

    if (unit == end)
        return;
    tinge_lock_acquire(&guards.lock);
    for (size_t after; unit < end; unit = seek(after, end, false)) {
        after = seek(unit, end, true);
        close_units(unit, after, set);
    }
    tinge_lock_release(&guards.lock);
}

uintptr_t tinge_guards_poison(void)
{
    return (tinge_layout.base + tinge_layout.reserved_bytes - TINGE_GRANULE_BYTES / 2) |
           tinge_layout.box;
}

/* The same gap between pinned objects comes up in every cycle. */
static void poison(uintptr_t start, uintptr_t end)
{
    uintptr_t word = tinge_guards_poison(), *first = (uintptr_t *)start, *after = (uintptr_t *)end;

    if (first == after || (*first == word && after[-1] == word))
        return;
    while (first < after)
        *first++ = word;
}

void tinge_guards_spoil(tinge_addr start, size_t bytes, tinge_view_set views)
{
    tinge_address_range inner = inner_pages(start, bytes);

    tinge_guards_close(start, bytes, views);
    poison(start.at, inner.start);
    poison(inner.end, start.at + bytes);
}

void tinge_guards_open(tinge_addr start, size_t bytes)
{
    if (TINGE_LIKELY(!guards.granules))
        return;

    size_t page_bytes = tinge_kernel_page_bytes();
    size_t end = unit_at(tinge_round_up(start.at + bytes, page_bytes));
    size_t first = seek(unit_at(start.at & ~(page_bytes - 1)), end, true);
    uintptr_t views = 0;

    if (first == end)
        return;
    tinge_lock_acquire(&guards.lock);
    for (size_t i = first / GRANULE_UNITS; i * GRANULE_UNITS < end; i++)
        views |= guards.granules[i].views;

    int error = protect(first, end, views, PROT_READ | PROT_WRITE);
    TINGE_CHECK(!error, "TINGE_TORTURE: cannot use memory again (%s): raise vm.max_map_count",
                tinge_error_text(-error));
    record(first, end, 0);
    tinge_lock_release(&guards.lock);
}

bool tinge_guards_cover(tinge_addr addr)
{
    if (!guards.granules)
        return false;

    size_t unit = unit_at(addr.at);
    return seek(unit, unit + 1, true) == unit ||
           tinge_addr_to_offset(addr).bytes >= tinge_granules_high_water().bytes;
}
