#include "heap/slices.h"

#include "heap/page_alloc.h"
#include "os/futex.h"
#include "os/memory.h"
#include "os/numa.h"

_Static_assert(TINGE_GRANULE_SLICES == 64, "a granule's slices are the bits of one word");

typedef struct granule {
    uint64_t free;  /* 0 also while the page allocator has the granule */
    uint64_t dirty; /* the free slices that may not read as zero */
    struct granule *next;
    struct granule **link;
} granule;

static struct {
    tinge_lock lock; /* guards the rest */
    granule *granules;
    granule *by_longest_run[TINGE_GRANULE_SLICES]; /* those that are partly free */
} slices;

bool tinge_slices_init(void)
{
    slices.granules = tinge_meta_map((tinge_granule_count() + 1) * sizeof(granule));
    return slices.granules != NULL;
}

static granule *granule_at(uintptr_t address)
{
    return &slices.granules[(address - tinge_heap.base) >> TINGE_GRANULE_SHIFT];
}

static uintptr_t slice_address(const granule *in, unsigned slice)
{
    return tinge_heap.base + (size_t)(in - slices.granules) * TINGE_GRANULE_BYTES +
           slice * TINGE_SLICE_BYTES;
}

/* The bits of a range that lies within one granule. */
static uint64_t mask_of(uintptr_t start, size_t bytes)
{
    size_t count = bytes / TINGE_SLICE_BYTES;
    uint64_t ones = count >= TINGE_GRANULE_SLICES ? UINT64_MAX : (UINT64_C(1) << count) - 1;
    return ones << (start / TINGE_SLICE_BYTES % TINGE_GRANULE_SLICES);
}

static unsigned longest_run(uint64_t bits)
{
    unsigned length = 0;
    for (; bits; bits &= bits >> 1)
        length++;
    return length;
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
    if (free) {
        changed->link = &slices.by_longest_run[longest_run(free)];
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
static bool take_from_partial(size_t bytes, tinge_run *run)
{
    size_t count = bytes / TINGE_SLICE_BYTES;
    granule *from = NULL;

    tinge_lock_acquire(&slices.lock);
    for (size_t length = count; !from && length < TINGE_GRANULE_SLICES; length++)
        from = slices.by_longest_run[length];
    if (from) {
        uint64_t starts = run_starts(from->dirty, count);
        if (!starts)
            starts = run_starts(from->free, count);
        *run = claim(slice_address(from, (unsigned)__builtin_ctzll(starts)), bytes);
    }
    tinge_lock_release(&slices.lock);
    return from != NULL;
}

static void give_part(uintptr_t start, size_t bytes, bool zeroed)
{
    granule *to = granule_at(start);
    uint64_t mask = mask_of(start, bytes);

    tinge_lock_acquire(&slices.lock);
    bool whole = (to->free | mask) == UINT64_MAX;
    if (!zeroed)
        to->dirty |= mask;
    set_free(to, whole ? 0 : to->free | mask);
    tinge_lock_release(&slices.lock);

    if (whole)
        tinge_pages_give((tinge_addr){ slice_address(to, 0) }, TINGE_GRANULE_BYTES);
}

void tinge_slices_give(tinge_run run)
{
    uintptr_t end = run.start + run.bytes;
    uintptr_t whole_start = tinge_min(tinge_round_up(run.start, TINGE_GRANULE_BYTES), end);
    uintptr_t whole_end = tinge_max(end & ~(TINGE_GRANULE_BYTES - 1), whole_start);

    if (run.start < whole_start)
        give_part(run.start, whole_start - run.start, run.zeroed);
    if (whole_start < whole_end)
        tinge_pages_give((tinge_addr){ whole_start }, whole_end - whole_start);
    if (whole_end < end)
        give_part(whole_end, end - whole_end, run.zeroed);
}

/* Keeps `bytes` at `start`, and frees the rest of the extent. */
static tinge_run cut(tinge_extent extent, uintptr_t start, size_t bytes)
{
    uintptr_t end = start + bytes;

    tinge_slices_give((tinge_run){ extent.start.at, start - extent.start.at, extent.zeroed });
    tinge_slices_give((tinge_run){ end, extent.start.at + extent.bytes - end, extent.zeroed });
    return (tinge_run){ start, bytes, extent.zeroed };
}

bool tinge_slices_take(size_t bytes, size_t alignment, tinge_run *run)
{
    if (bytes > tinge_heap.reserved_bytes || alignment > tinge_heap.reserved_bytes)
        return false;

    size_t slack_bytes = alignment > TINGE_SLICE_BYTES ? alignment - TINGE_SLICE_BYTES : 0;
    tinge_run found;
    tinge_extent extent;

    if (take_from_partial(bytes + slack_bytes, &found)) {
        extent = (tinge_extent){ { found.start }, found.bytes, .zeroed = found.zeroed };
    } else {
        size_t padded_bytes = alignment > TINGE_GRANULE_BYTES ? bytes + slack_bytes : bytes;
        tinge_page_request request = {
            .bytes = tinge_round_up(padded_bytes, TINGE_GRANULE_BYTES),
            .node = tinge_numa_current_node(),
            .for_mutator = true,
        };
        if (!tinge_pages_take(request, &extent))
            return false;
    }
    *run = cut(extent, tinge_round_up(extent.start.at, alignment), bytes);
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

bool tinge_slices_extend(uintptr_t end, size_t bytes, tinge_run *added)
{
    if (bytes > tinge_heap.base + tinge_heap.reserved_bytes - end)
        return false;

    tinge_run near = { end, tinge_min(bytes, tinge_round_up(end, TINGE_GRANULE_BYTES) - end),
                       true };
    if (near.bytes && !take_exactly(end, near.bytes, &near))
        return false;

    tinge_run far = { end + near.bytes, bytes - near.bytes, true };
    if (far.bytes &&
        !(far.bytes < TINGE_GRANULE_BYTES && take_exactly(far.start, far.bytes, &far))) {
        tinge_extent extent;
        if (!tinge_pages_extend((tinge_addr){ far.start },
                                tinge_round_up(far.bytes, TINGE_GRANULE_BYTES), &extent)) {
            tinge_slices_give(near);
            return false;
        }
        far = cut(extent, far.start, far.bytes);
    }
    *added = (tinge_run){ end, bytes, near.zeroed && far.zeroed };
    return true;
}

void tinge_slices_discard(uintptr_t start, size_t bytes)
{
    tinge_meta_release((void *)start, bytes);
}

static void trim_granule(granule *trimmed)
{
    while (trimmed->dirty) {
        /* Some slice is in use, so the run of ones ends within the word or at its top. */
        unsigned first = (unsigned)__builtin_ctzll(trimmed->dirty);
        size_t bytes = (size_t)__builtin_ctzll(~(trimmed->dirty >> first)) * TINGE_SLICE_BYTES;

        tinge_slices_discard(slice_address(trimmed, first), bytes);
        trimmed->dirty &= ~mask_of(slice_address(trimmed, first), bytes);
    }
}

void tinge_slices_trim(void)
{
    size_t count = tinge_pages_high_water().bytes >> TINGE_GRANULE_SHIFT;

    for (size_t i = 0; i < count; i++) {
        tinge_lock_acquire(&slices.lock);
        trim_granule(&slices.granules[i]);
        tinge_lock_release(&slices.lock);
    }
}

void tinge_slices_lock(void)
{
    tinge_lock_acquire(&slices.lock);
}

void tinge_slices_unlock(void)
{
    tinge_lock_release(&slices.lock);
}
