/* slices.c: a bitmap for each granule, and the granules listed by their longest free run.
 *
 * SLICES-LIMIT  The heap's limit is on memory, not on granules, or a few scattered spans could
 *               make a heap full. Taken slices stay within it, and when granules go beyond it,
 *               free slices are given back to the system to make up for that.
 * SLICES-GAPS   A long run takes the best fit among gaps that may cross from one granule to the
 *               next. Otherwise the free ends of granules could never be joined, and large blocks
 *               of mixed sizes would need over half as much memory again as they fill.
 * SLICES-SMALL  A granule that is mostly holes, or has some inside its spans, is kept on small
 *               pages until all of it is free. Otherwise the kernel would make a huge page of it
 *               again in the background, and so fill them. That can cost two mappings, which a few
 *               free slices, such as those after a large block, are not worth. */
#include "blocks/slices.h"

#include "base/futex.h"
#include "base/owner.h"
#include "base/sys.h"
#include "memory/granule_holes.h"
#include "memory/granules.h"
#include "memory/tables.h"
#include "os/memory.h"
#include "os/numa.h"
#include "settings/settings.h"

_Static_assert(TINGE_GRANULE_SLICES == 64, "a granule's slices are the bits of one word");

/* Each may cost two of the 65,530 mappings that a process is allowed by default. */
#define MOST_KEPT_SMALL 8192

/* How many granules one search for a gap looks at (SLICES-GAPS). */
#define WINDOW_GRANULES 256

/* A longer run wastes little of its granules, and is better off aligned for huge pages. */
#define LONGEST_FITTED_BYTES (32 * TINGE_MIB)

typedef struct granule {
    uint64_t free;     /* 0 also while the page allocator has the granule */
    uint64_t dirty;    /* the free slices that may not read as zero */
    uint64_t holes;    /* the free slices that are known to have no memory */
    uint64_t unwanted; /* the slices that have stayed free since the last trim */
    struct granule *next;
    struct granule **link;
    unsigned node; /* of the thread that took it from the page allocator */
    bool kept_small;
} granule;

TINGE_OF_HEAP static struct {
    tinge_lock lock; /* guards the rest */
    granule *granules;
    size_t window; /* the granule at which the next search for a gap begins */
    granule *by_longest_run[TINGE_MAX_NODES][TINGE_GRANULE_SLICES]; /* those partly free */
} slices_;
#define slices TINGE_IN_HEAP(slices_)

/* Relaxed: each is exact in itself, and orders nothing. */
TINGE_OF_HEAP static _Atomic size_t taken_bytes_, hole_bytes_, granules_kept_small_;
#define taken_bytes TINGE_IN_HEAP(taken_bytes_)
#define hole_bytes TINGE_IN_HEAP(hole_bytes_)
#define granules_kept_small TINGE_IN_HEAP(granules_kept_small_)

bool tinge_slices_init(void)
{
    slices.granules = tinge_heap_table(sizeof(granule), true);
    return slices.granules != NULL;
}

static granule *granule_at(uintptr_t address)
{
    return &slices.granules[(address - tinge_layout.base) >> TINGE_GRANULE_SHIFT];
}

static uintptr_t slice_address(const granule *in, unsigned slice)
{
    return tinge_layout.base + (size_t)(in - slices.granules) * TINGE_GRANULE_BYTES +
           slice * TINGE_SLICE_BYTES;
}

/* The bits of a range that lies within one granule. */
static uint64_t mask_of(uintptr_t start, size_t bytes)
{
    size_t count = bytes / TINGE_SLICE_BYTES;
    uint64_t ones = count >= TINGE_GRANULE_SLICES ? UINT64_MAX : (UINT64_C(1) << count) - 1;
    return ones << (start / TINGE_SLICE_BYTES % TINGE_GRANULE_SLICES);
}

static size_t bytes_in(uint64_t mask)
{
    return (size_t)__builtin_popcountll(mask) * TINGE_SLICE_BYTES;
}

static unsigned longest_run(uint64_t bits)
{
    unsigned length = 0;
    for (; bits; bits &= bits >> 1)
        length++;
    return length;
}

/* With the lock (SLICES-SMALL). */
static void keep_small(granule *holed)
{
    if (holed->kept_small || !tinge_granules_are_huge() ||
        atomic_load_explicit(&granules_kept_small, memory_order_relaxed) == MOST_KEPT_SMALL)
        return;
    holed->kept_small =
        tinge_sys_advise(slice_address(holed, 0), TINGE_GRANULE_BYTES, MADV_NOHUGEPAGE) == 0;
    atomic_fetch_add_explicit(&granules_kept_small, holed->kept_small, memory_order_relaxed);
}

/* No lock: the granule is about to be given back, so none of its slices is taken or listed. */
static void allow_huge(granule *freed)
{
    if (!freed->kept_small)
        return;
    tinge_sys_advise(slice_address(freed, 0), TINGE_GRANULE_BYTES, MADV_HUGEPAGE);
    freed->kept_small = false;
    atomic_fetch_sub_explicit(&granules_kept_small, 1, memory_order_relaxed);
}

static void set_holes(granule *changed, uint64_t holes)
{
    size_t added_bytes = bytes_in(holes & ~changed->holes);
    size_t removed_bytes = bytes_in(changed->holes & ~holes);

    changed->holes = holes;
    atomic_fetch_add_explicit(&hole_bytes, added_bytes - removed_bytes, memory_order_relaxed);
    tinge_granules_add_holes(added_bytes);
    tinge_granules_remove_holes(removed_bytes);
}

static void set_free(granule *changed, uint64_t free)
{
    if (changed->free) {
        *changed->link = changed->next;
        if (changed->next)
            changed->next->link = changed->link;
    }
    changed->free = free;
    changed->dirty &= free;
    changed->unwanted &= free;
    if (changed->holes & ~free)
        set_holes(changed, changed->holes & free);
    if (free) {
        changed->link = &slices.by_longest_run[changed->node][longest_run(free)];
        changed->next = *changed->link;
        if (changed->next)
            changed->next->link = &changed->next;
        *changed->link = changed;
    }
}

static tinge_run claim(uintptr_t start, size_t bytes)
{
    granule *from = granule_at(start);
    uint64_t mask = mask_of(start, bytes);
    tinge_run run = { start, bytes, !(from->dirty & mask) };

    set_free(from, from->free & ~mask);
    return run;
}

static uint64_t run_starts(uint64_t bits, size_t count)
{
    while (--count)
        bits &= bits >> 1;
    return bits;
}

/* Takes from the granule that fits best, and there prefers memory that is already resident. */
static bool take_from_partial(unsigned node, size_t bytes, tinge_extent *extent)
{
    size_t count = bytes / TINGE_SLICE_BYTES;
    granule *from = NULL;

    tinge_lock_acquire(&slices.lock);
    for (size_t length = count; !from && length < TINGE_GRANULE_SLICES; length++)
        from = slices.by_longest_run[node][length];
    if (from) {
        uint64_t starts = run_starts(from->dirty, count);
        if (!starts)
            starts = run_starts(from->free, count);

        tinge_run run = claim(slice_address(from, (unsigned)__builtin_ctzll(starts)), bytes);
        *extent = (tinge_extent){ { run.start }, run.bytes, node, run.zeroed };
    }
    tinge_lock_release(&slices.lock);
    return from != NULL;
}

typedef enum contents { DIRTY, ZEROED, NO_MEMORY } contents;

static void give_part(uintptr_t start, size_t bytes, contents held)
{
    granule *to = granule_at(start);
    uint64_t mask = mask_of(start, bytes);

    tinge_lock_acquire(&slices.lock);
    bool whole = (to->free | mask) == UINT64_MAX;
    if (held == DIRTY)
        to->dirty |= mask;
    if (held == NO_MEMORY)
        set_holes(to, to->holes | mask);
    bool hollow = bytes_in(to->holes) > TINGE_GRANULE_BYTES / 2;
    set_free(to, whole ? 0 : to->free | mask);
    tinge_lock_release(&slices.lock);

    if (!whole)
        return;
    allow_huge(to);
    if (hollow)
        tinge_granules_give_hollow((tinge_addr){ slice_address(to, 0) }, TINGE_GRANULE_BYTES, 0);
    else
        tinge_granules_give((tinge_addr){ slice_address(to, 0) }, TINGE_GRANULE_BYTES);
}

static void give_run(tinge_run run)
{
    uintptr_t end = run.start + run.bytes;
    uintptr_t whole_start = tinge_min(tinge_round_up(run.start, TINGE_GRANULE_BYTES), end);
    uintptr_t whole_end = tinge_max(end & ~(TINGE_GRANULE_BYTES - 1), whole_start);
    contents held = run.zeroed ? ZEROED : DIRTY;

    if (run.start < whole_start)
        give_part(run.start, whole_start - run.start, held);
    for (uintptr_t at = whole_start; at < whole_end; at += TINGE_GRANULE_BYTES)
        allow_huge(granule_at(at));
    if (whole_start < whole_end)
        tinge_granules_give((tinge_addr){ whole_start }, whole_end - whole_start);
    if (whole_end < end)
        give_part(whole_end, end - whole_end, held);
}

/* Keeps `bytes` at `start`, and frees the rest of the extent. */
static tinge_run cut(tinge_extent extent, uintptr_t start, size_t bytes)
{
    uintptr_t end = start + bytes;

    give_run((tinge_run){ extent.start.at, start - extent.start.at, extent.zeroed });
    give_run((tinge_run){ end, extent.start.at + extent.bytes - end, extent.zeroed });
    return (tinge_run){ start, bytes, extent.zeroed };
}

/* A granule that a tight heap supplied from another node counts as the asker's all the same, or it
 * would take one more for each span. No lock: these are on no list until a part is given. */
static void assign(tinge_extent extent, unsigned node)
{
    for (size_t done = 0; done < extent.bytes; done += TINGE_GRANULE_BYTES)
        granule_at(extent.start.at + done)->node = node;
}

static bool take_from_other_nodes(unsigned own, size_t bytes, tinge_extent *extent)
{
    for (unsigned node = 0; node < tinge_numa_node_count(); node++)
        if (node != own && take_from_partial(node, bytes, extent))
            return true;
    return false;
}

/* An extent that has `bytes` at a multiple of `alignment` somewhere in it. */
static bool take_extent(size_t bytes, size_t alignment, tinge_extent *extent)
{
    size_t slack_bytes = alignment > TINGE_SLICE_BYTES ? alignment - TINGE_SLICE_BYTES : 0;
    size_t padded_bytes = alignment > TINGE_GRANULE_BYTES ? bytes + slack_bytes : bytes;
    tinge_granule_request request = {
        .bytes = tinge_round_up(padded_bytes, TINGE_GRANULE_BYTES),
        .node = tinge_numa_current_node(),
        .for_mutator = true,
    };

    if (take_from_partial(request.node, bytes + slack_bytes, extent))
        return true;
    while (!tinge_granules_take(request, extent)) {
        if (take_from_other_nodes(request.node, bytes + slack_bytes, extent))
            return true;
        if (!tinge_granules_stretch(request.bytes))
            return false;
    }
    assign(*extent, request.node);
    return true;
}

static bool take_exactly(uintptr_t start, size_t bytes, tinge_run *run)
{
    uint64_t mask = mask_of(start, bytes);

    tinge_lock_acquire(&slices.lock);
    bool free = (granule_at(start)->free & mask) == mask;
    if (free)
        *run = claim(start, bytes);
    tinge_lock_release(&slices.lock);
    return free;
}

/* Both in slices, from the heap's base. */
typedef struct gap {
    size_t first, length;
} gap;

typedef struct gap_search {
    size_t wanted;
    gap open; /* the one that reaches the end of the last granule seen */
    gap best;
} gap_search;

static void close_gap(gap_search *search)
{
    if (search->open.length >= search->wanted && search->open.length < search->best.length)
        search->best = search->open;
    search->open.length = 0;
}

static void search_granule(gap_search *search, size_t index, uint64_t free)
{
    if (!(free & 1))
        close_gap(search);
    while (free) {
        uint64_t rest = free & (free + (free & -free)); /* without the lowest run of ones */

        if (!search->open.length)
            search->open.first = index * TINGE_GRANULE_SLICES + (size_t)__builtin_ctzll(free);
        search->open.length += (size_t)__builtin_popcountll(free ^ rest);
        if (rest || !(free >> 63))
            close_gap(search);
        free = rest;
    }
}

/* The start of the shortest gap in the window that holds `bytes`, or 0. Cached granules count as
 * free. A window that has none gives way to the next. */
static uintptr_t find_gap(unsigned node, size_t bytes)
{
    gap_search search = { .wanted = bytes / TINGE_SLICE_BYTES, .best.length = SIZE_MAX };
    size_t top = tinge_granules_high_water().bytes >> TINGE_GRANULE_SHIFT;
    uint64_t cached[WINDOW_GRANULES / 64];

    tinge_lock_acquire(&slices.lock);
    size_t first = slices.window;
    size_t end = tinge_min(first + WINDOW_GRANULES, top);

    tinge_granules_read_cached(node, first / 64, WINDOW_GRANULES / 64, cached);
    for (size_t i = first; i < end && search.best.length != search.wanted; i++) {
        const granule *each = &slices.granules[i];
        bool is_cached = cached[(i - first) / 64] >> i % 64 & 1;

        search_granule(&search, i,
                       is_cached                          ? UINT64_MAX
                       : each->free && each->node == node ? each->free
                                                          : 0);
    }
    close_gap(&search);

    bool found = search.best.length != SIZE_MAX;
    if (!found)
        slices.window = end < top ? end : 0;
    tinge_lock_release(&slices.lock);
    return found ? tinge_layout.base + search.best.first * TINGE_SLICE_BYTES : 0;
}

/* Takes a range within one granule, whoever has that. */
static bool take_piece(uintptr_t start, size_t bytes, unsigned node, tinge_run *piece)
{
    tinge_extent extent;

    if (take_exactly(start, bytes, piece))
        return true;
    if (!tinge_granules_take_at((tinge_addr){ start & ~(TINGE_GRANULE_BYTES - 1) }, node, &extent))
        return false;
    assign(extent, node);
    *piece = cut(extent, start, bytes);
    return true;
}

/* False too if another thread takes a part of the gap first. */
static bool take_from_gap(size_t bytes, tinge_run *run)
{
    unsigned node = tinge_numa_current_node();
    tinge_run taken = { find_gap(node, bytes), 0, true };

    if (!taken.start)
        return false;
    while (taken.bytes < bytes) {
        uintptr_t next = taken.start + taken.bytes;
        size_t in_granule = TINGE_GRANULE_BYTES - next % TINGE_GRANULE_BYTES;
        tinge_run piece;

        if (!take_piece(next, tinge_min(bytes - taken.bytes, in_granule), node, &piece)) {
            give_run(taken);
            return false;
        }
        taken.bytes += piece.bytes;
        taken.zeroed &= piece.zeroed;
    }
    *run = taken;
    return true;
}

static bool take_run(size_t bytes, size_t alignment, tinge_run *run)
{
    tinge_extent extent;

    if (bytes > TINGE_UNDIVIDED_RUN_BYTES && bytes <= LONGEST_FITTED_BYTES &&
        alignment <= TINGE_SLICE_BYTES && take_from_gap(bytes, run))
        return true;
    if (!take_extent(bytes, alignment, &extent))
        return false;
    *run = cut(extent, tinge_round_up(extent.start.at, alignment), bytes);
    return true;
}

static bool extend_run(uintptr_t end, size_t bytes, tinge_run *added)
{
    if (bytes > tinge_layout.base + tinge_layout.reserved_bytes - end)
        return false;

    tinge_run near = { end, tinge_min(bytes, tinge_round_up(end, TINGE_GRANULE_BYTES) - end),
                       true };
    if (near.bytes && !take_exactly(end, near.bytes, &near))
        return false;

    tinge_run far = { end + near.bytes, bytes - near.bytes, true };
    if (far.bytes &&
        !(far.bytes < TINGE_GRANULE_BYTES && take_exactly(far.start, far.bytes, &far))) {
        tinge_extent extent;
        if (!tinge_granules_extend((tinge_addr){ far.start },
                                   tinge_round_up(far.bytes, TINGE_GRANULE_BYTES), &extent)) {
            give_run(near);
            return false;
        }
        assign(extent, granule_at(end - 1)->node);
        far = cut(extent, far.start, far.bytes);
    }
    *added = (tinge_run){ end, bytes, near.zeroed && far.zeroed };
    return true;
}

void tinge_slices_discard(uintptr_t start, size_t bytes)
{
    tinge_meta_release((void *)start, bytes);
}

void tinge_slices_punch(uintptr_t start, size_t bytes)
{
    tinge_lock_acquire(&slices.lock);
    keep_small(granule_at(start));
    tinge_lock_release(&slices.lock);
    tinge_slices_discard(start, bytes);
}

static void trim_granule(granule *trimmed, uint64_t chosen)
{
    if (bytes_in(chosen | trimmed->holes) > TINGE_GRANULE_BYTES / 2)
        keep_small(trimmed);
    for (uint64_t resident; (resident = chosen & ~trimmed->holes) != 0;) {
        /* Some slice is in use, so the run of ones ends within the word or at its top. */
        unsigned first = (unsigned)__builtin_ctzll(resident);
        size_t bytes = (size_t)__builtin_ctzll(~(resident >> first)) * TINGE_SLICE_BYTES;

        tinge_slices_discard(slice_address(trimmed, first), bytes);
        set_holes(trimmed, trimmed->holes | mask_of(slice_address(trimmed, first), bytes));
    }
    trimmed->dirty &= ~chosen;
    trimmed->unwanted = trimmed->free;
}

void tinge_slices_trim(size_t index, tinge_trim_scope scope)
{
    granule *each = &slices.granules[index];

    tinge_lock_acquire(&slices.lock);
    trim_granule(each, scope == TINGE_TRIM_ALL ? each->free : each->unwanted);
    tinge_lock_release(&slices.lock);
}

static void discharge(size_t bytes)
{
    atomic_fetch_sub_explicit(&taken_bytes, bytes, memory_order_relaxed);
}

static bool charge(size_t bytes)
{
    size_t limit = tinge_config.max_heap_bytes & ~(TINGE_GRANULE_BYTES - 1);
    size_t taken = atomic_load_explicit(&taken_bytes, memory_order_relaxed);

    do {
        if (taken > limit || bytes > limit - taken)
            return false;
    } while (!atomic_compare_exchange_weak_explicit(&taken_bytes, &taken, taken + bytes,
                                                    memory_order_relaxed, memory_order_relaxed));
    return true;
}

static size_t granules_allowed_bytes(void)
{
    return tinge_config.max_heap_bytes + atomic_load_explicit(&hole_bytes, memory_order_relaxed);
}

/* Ends a charge for `bytes`, which were taken or not. */
static bool settle(size_t bytes, bool taken)
{
    if (!taken) {
        discharge(bytes);
    } else if (tinge_granules_committed_bytes() > granules_allowed_bytes()) {
        for (size_t i = 0; i < tinge_granules_high_water().bytes >> TINGE_GRANULE_SHIFT; i++)
            tinge_slices_trim(i, TINGE_TRIM_ALL);
        tinge_granules_uncommit(granules_allowed_bytes(), 0);
    }
    return taken;
}

bool tinge_slices_take(size_t bytes, size_t alignment, tinge_run *run)
{
    return alignment <= tinge_layout.reserved_bytes && charge(bytes) &&
           settle(bytes, take_run(bytes, alignment, run));
}

bool tinge_slices_extend(uintptr_t end, size_t bytes, tinge_run *added)
{
    return charge(bytes) && settle(bytes, extend_run(end, bytes, added));
}

void tinge_slices_give(tinge_run run)
{
    give_run(run);
    discharge(run.bytes);
}

void tinge_slices_give_hollow(tinge_run run)
{
    tinge_slices_punch(run.start, run.bytes);
    give_part(run.start, run.bytes, NO_MEMORY);
    discharge(run.bytes);
}

void tinge_slices_lock(void)
{
    tinge_lock_acquire(&slices.lock);
}

void tinge_slices_unlock(void)
{
    tinge_lock_release(&slices.lock);
}
