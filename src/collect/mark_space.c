#include "collect/mark_space.h"

#include "os/futex.h"
#include "os/memory.h"
#include "telemetry/check.h"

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

static struct {
    tinge_lock lock; /* guards the rest */
    region *newest;
    region *reserve;             /* the oldest, which is never unmapped */
    tinge_mark_stack *magazines; /* returned ones; each notes its count in its first entry */
    size_t stacks_out;
} space;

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

static void grow(void)
{
    /* A tight limit on address space may still have room for less. */
    for (size_t bytes = GROWTH_BYTES; bytes > MAGAZINE_BYTES; bytes /= 2)
        if (add_region(bytes))
            return;
    tinge_fatal("the system refused memory for mark stacks, with %zu KiB in use",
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
        if (!space.newest || space.newest->used_bytes == space.newest->bytes)
            grow();
        fresh = (tinge_mark_stack *)((char *)space.newest + space.newest->used_bytes);
        space.newest->used_bytes += MAGAZINE_BYTES;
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

    if (!space.stacks_out) {
        space.newest = reserve;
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
}

void tinge_mark_space_after_fork(void)
{
    /* With the lock taken the lists may be half changed, and their memory is given up. */
    if (!tinge_lock_try(&space.lock))
        space.newest = space.reserve;
    space.lock = (tinge_lock){ 0 };
    space.stacks_out = 0;
    tinge_mark_space_trim();
}
