#include "work/mark_space.h"

#include "base/check.h"
#include "base/futex.h"
#include "base/owner.h"
#include "memory/granules.h"
#include "os/memory.h"
#include "os/numa.h"

#define MAGAZINE_BYTES (TINGE_MAGAZINE_STACKS * sizeof(tinge_mark_stack))
#define GROWTH_BYTES (32 * TINGE_MIB)
#define RESERVE_BYTES (2 * TINGE_MIB)

_Static_assert(sizeof(tinge_mark_stack) == 2 * TINGE_KIB, "a stack is 2 KiB");

/* Takes the place of a mapping's first magazine. */
typedef struct region {
    struct region *older;
    size_t bytes;
    size_t used_bytes;
} region;

TINGE_OF_HEAP static struct {
    tinge_lock lock; /* guards the rest */
    region *newest;
    region *reserve;             /* the oldest, which is never unmapped */
    region *borrowed;            /* granules of the heap, newest first; they are used last */
    tinge_mark_stack *magazines; /* returned ones; each notes its count in its first entry */
    size_t stacks_out;
} space_;
#define space TINGE_IN_HEAP(space_)

static bool add_region(size_t bytes)
{
    region *fresh = tinge_meta_map(bytes);

    if (fresh) {
        *fresh = (region){ space.newest, bytes, MAGAZINE_BYTES };
        space.newest = fresh;
    }
    return fresh != NULL;
}

void tinge_mark_space_prepare(void)
{
    tinge_lock_acquire(&space.lock);
    if (!space.newest && add_region(RESERVE_BYTES))
        space.reserve = space.newest;
    tinge_lock_release(&space.lock);
}

static bool borrow_granule(void)
{
    tinge_granule_request request = { .bytes = TINGE_GRANULE_BYTES,
                                      .node = tinge_numa_current_node() };
    tinge_extent extent;

    if (!tinge_granules_take(request, &extent))
        return false;

    region *fresh = tinge_addr_pointer(extent.start);
    *fresh = (region){ space.borrowed, extent.bytes, MAGAZINE_BYTES };
    space.borrowed = fresh;
    return true;
}

static bool has_room(const region *in)
{
    return in && in->used_bytes < in->bytes;
}

static region *region_with_room(void)
{
    if (has_room(space.newest))
        return space.newest;
    if (has_room(space.borrowed))
        return space.borrowed;

    /* A tight limit on address space may still have room for less. */
    size_t wanted = space.newest ? tinge_min(2 * space.newest->bytes, GROWTH_BYTES) : RESERVE_BYTES;
    for (size_t bytes = wanted; bytes > MAGAZINE_BYTES; bytes /= 2)
        if (add_region(bytes))
            return space.newest;
    if (borrow_granule())
        return space.borrowed;
    tinge_fatal("marking needs more than its %zu KiB of stacks, but the system refused memory and "
                "the heap is full",
                space.stacks_out * sizeof(tinge_mark_stack) / TINGE_KIB);
}

static void refill(tinge_magazine *magazine)
{
    tinge_mark_stack *fresh = NULL;

    tinge_lock_acquire(&space.lock);
    if (space.magazines) {
        *magazine = (tinge_magazine){ space.magazines, (unsigned)space.magazines->entries[0] };
        space.magazines = space.magazines->next_magazine;
    } else {
        region *from = region_with_room();

        fresh = (tinge_mark_stack *)((char *)from + from->used_bytes);
        from->used_bytes += MAGAZINE_BYTES;
        *magazine = (tinge_magazine){ fresh, TINGE_MAGAZINE_STACKS };
    }
    space.stacks_out += magazine->count;
    tinge_lock_release(&space.lock);

    for (unsigned i = 0; fresh && i < TINGE_MAGAZINE_STACKS; i++)
        fresh[i].next_spare = i + 1 < TINGE_MAGAZINE_STACKS ? &fresh[i + 1] : NULL;
}

tinge_mark_stack *tinge_magazine_take(tinge_magazine *magazine)
{
    if (!magazine->spares)
        refill(magazine);

    tinge_mark_stack *stack = magazine->spares;
    magazine->spares = stack->next_spare;
    magazine->count--;
    stack->count = 0;
    return stack;
}

void tinge_magazine_put(tinge_magazine *magazine, tinge_mark_stack *stack)
{
    if (magazine->count == TINGE_MAGAZINE_STACKS)
        tinge_magazine_release(magazine);
    stack->next_spare = magazine->spares;
    magazine->spares = stack;
    magazine->count++;
}

void tinge_magazine_release(tinge_magazine *magazine)
{
    if (!magazine->spares)
        return;
    magazine->spares->entries[0] = magazine->count;

    tinge_lock_acquire(&space.lock);
    magazine->spares->next_magazine = space.magazines;
    space.magazines = magazine->spares;
    space.stacks_out -= magazine->count;
    tinge_lock_release(&space.lock);

    *magazine = (tinge_magazine){ 0 };
}

void tinge_mark_space_trim(void)
{
    tinge_lock_acquire(&space.lock);
    region *reserve = space.reserve;
    region *unused = space.stacks_out ? reserve : space.newest;
    region *borrowed = space.stacks_out ? NULL : space.borrowed;

    if (!space.stacks_out) {
        space.newest = reserve;
        space.borrowed = NULL;
        space.magazines = NULL;
        if (reserve) {
            tinge_meta_release((char *)reserve + MAGAZINE_BYTES,
                               reserve->used_bytes - MAGAZINE_BYTES);
            reserve->used_bytes = MAGAZINE_BYTES;
        }
    }
    tinge_lock_release(&space.lock);

    while (unused != reserve) {
        region *older = unused->older;
        tinge_meta_unmap(unused, unused->bytes);
        unused = older;
    }
    while (borrowed) {
        region *older = borrowed->older;
        tinge_granules_give((tinge_addr){ (uintptr_t)borrowed }, borrowed->bytes);
        borrowed = older;
    }
}

void tinge_mark_space_repay(void)
{
    tinge_lock_acquire(&space.lock);
    bool owes = space.borrowed != NULL;
    tinge_lock_release(&space.lock);
    if (owes)
        tinge_mark_space_trim();
}

void tinge_mark_space_after_fork(void)
{
    /* With the lock taken the lists may be half changed, and their memory is given up. */
    if (!tinge_lock_try(&space.lock))
        space.newest = space.reserve;
    space.lock = (tinge_lock){ 0 };
    space.stacks_out = 0;
    /* Given up too: the page allocator may not have recovered from the fork yet. */
    space.borrowed = NULL;
    tinge_mark_space_trim();
}
