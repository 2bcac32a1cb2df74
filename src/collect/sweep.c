#include "collect/sweep.h"

#include "heap/fixed_space.h"
#include "os/memory.h"

static struct {
    /* Granules are claimed from the bottom: the next one is `granules - unclaimed`. */
    _Atomic size_t unclaimed;
    _Atomic size_t unfinished;
    tinge_event finished;
    /* Written before `unclaimed` is raised, and constant until the sweep is finished. */
    size_t granules;
    unsigned uses;
    _Atomic bool under_way; /* set last, so that a forked child sees the rest with it */
    /* Relaxed: read once `unfinished` is 0. */
    _Atomic size_t reclaimed_bytes, retired_bytes, kept_bytes;
    _Atomic size_t reclaimed_by_class[TINGE_SIZE_CLASSES];
} sweep;

void tinge_sweep_begin(unsigned uses)
{
    TINGE_ASSERT(!atomic_load(&sweep.unfinished), "SWEEP-FIRST: the last sweep is finished");
    sweep.granules = (tinge_fixed_end() - tinge_fixed.base) >> TINGE_GRANULE_SHIFT;
    sweep.uses = uses;
    sweep.reclaimed_bytes = sweep.retired_bytes = sweep.kept_bytes = 0;
    for (unsigned size_class = 0; size_class < TINGE_SIZE_CLASSES; size_class++)
        sweep.reclaimed_by_class[size_class] = 0;
    sweep.unfinished = sweep.granules;
    sweep.under_way = true;
    /* Pairs with the exchange in claim(), and carries the marks and the fields above with it. */
    atomic_store(&sweep.unclaimed, sweep.granules);
}

/* Four blocks' states, read at once. A span's states are padded to whole fours with unused ones. */
typedef uint64_t __attribute__((may_alias)) state_four;

/* Cast in place, the pointer looks misaligned to clang, which then calls libatomic. */
static state_four *four_states_at(const tinge_span *span, size_t first)
{
    return (state_four *)&span->states[first];
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a use is the low byte of its state");

#define EACH_OF_FOUR UINT64_C(0x0001000100010001)

/* The low bit of each state whose use is in `uses`. */
static uint64_t with_use(uint64_t four, unsigned uses)
{
    uint64_t matches = four & uses * EACH_OF_FOUR;

    return (matches | matches >> 1) & EACH_OF_FOUR;
}

/* Moves those four bits to bits 0 to 3. */
static uint64_t gather(uint64_t low_bits)
{
    return low_bits * UINT64_C(0x0001000200040008) >> 48;
}

/* The sum of four 16-bit counts. */
static size_t add_up(uint64_t counts)
{
    return counts * EACH_OF_FOUR >> 48;
}

/* Other threads may be writing the states of blocks that are not dead, so those are left alone. */
static void set_unused(tinge_span *span, size_t first, uint64_t dead)
{
    if (dead == 0xf) {
        __atomic_store_n(four_states_at(span, first), 0, __ATOMIC_RELAXED);
        return;
    }
    for (; dead; dead &= dead - 1)
        tinge_block_set_use((tinge_fixed_block){ span, first + (size_t)__builtin_ctzll(dead) },
                            TINGE_BLOCK_UNUSED);
}

/* Sweeps the 64 blocks that share a word of the span's bitmap. */
static void sweep_word(tinge_span *span, size_t word, tinge_sweep_totals *totals)
{
    size_t count = tinge_min(64, span->block_count - word * 64);
    uint64_t black = tinge_fixed.fresh.mark * EACH_OF_FOUR;
    unsigned uses = sweep.uses;
    uint64_t dead = 0;
    uint64_t retired = 0;
    uint64_t in_use = 0;

    for (size_t i = 0; i < count; i += 4) {
        /* Relaxed, as every access to a state is. */
        uint64_t four = __atomic_load_n(four_states_at(span, word * 64 + i), __ATOMIC_RELAXED);
        uint64_t are_dead = with_use(four, uses) & (four >> 8 ^ black);

        in_use += with_use(four, TINGE_BLOCK_IN_USE);
        retired += are_dead & with_use(four, TINGE_BLOCK_RETIRED);
        dead |= gather(are_dead) << i;
        set_unused(span, word * 64 + i, gather(are_dead));
    }
    if (dead)
        tinge_arena_put(span, word, dead);

    size_t reclaimed = (size_t)__builtin_popcountll(dead);
    totals->reclaimed_bytes += reclaimed * span->block_bytes;
    totals->retired_bytes += add_up(retired) * span->block_bytes;
    totals->kept_bytes += (add_up(in_use) - reclaimed) * span->block_bytes;
}

static void sweep_span(tinge_span *span, tinge_sweep_totals *totals)
{
    size_t before_bytes = totals->reclaimed_bytes;

    for (size_t word = 0; word * 64 < span->block_count; word++)
        sweep_word(span, word, totals);
    atomic_fetch_add_explicit(&sweep.reclaimed_by_class[span->size_class],
                              totals->reclaimed_bytes - before_bytes, memory_order_relaxed);
}

static void sweep_granule(size_t granule)
{
    tinge_sweep_totals totals = { 0 };

    for (size_t i = 0; i < TINGE_GRANULE_SLICES; i++) {
        tinge_span *span = tinge_arena_lock_span(granule * TINGE_GRANULE_SLICES + i);
        if (!span)
            continue;
        sweep_span(span, &totals);
        tinge_arena_unlock_span(span);
    }
    atomic_fetch_add_explicit(&sweep.reclaimed_bytes, totals.reclaimed_bytes, memory_order_relaxed);
    atomic_fetch_add_explicit(&sweep.retired_bytes, totals.retired_bytes, memory_order_relaxed);
    atomic_fetch_add_explicit(&sweep.kept_bytes, totals.kept_bytes, memory_order_relaxed);
}

static bool claim(size_t *granule)
{
    /* Relaxed: only a guess for the exchange, which pairs with the store in tinge_sweep_begin(). */
    size_t unclaimed = atomic_load_explicit(&sweep.unclaimed, memory_order_relaxed);

    while (unclaimed) {
        if (atomic_compare_exchange_weak(&sweep.unclaimed, &unclaimed, unclaimed - 1)) {
            *granule = sweep.granules - unclaimed;
            return true;
        }
    }
    return false;
}

bool tinge_sweep_step(void)
{
    size_t granule;

    if (!claim(&granule))
        return false;
    sweep_granule(granule);
    /* Pairs with the load in tinge_sweep_finish(). */
    if (atomic_fetch_sub(&sweep.unfinished, 1) == 1)
        tinge_event_signal(&sweep.finished);
    return true;
}

tinge_sweep_totals tinge_sweep_finish(void)
{
    while (tinge_sweep_step())
        continue;
    for (;;) {
        uint32_t seen = tinge_event_read(&sweep.finished);
        /* Pairs with the decrement in tinge_sweep_step(). */
        if (!atomic_load(&sweep.unfinished))
            break;
        tinge_event_wait(&sweep.finished, seen, TINGE_FOREVER);
    }
    sweep.under_way = false;
    return (tinge_sweep_totals){ sweep.reclaimed_bytes, sweep.retired_bytes, sweep.kept_bytes };
}

size_t tinge_sweep_reclaimed_in(unsigned size_class)
{
    return sweep.reclaimed_by_class[size_class];
}

bool tinge_sweep_after_fork(void)
{
    sweep.finished = (tinge_event){ 0 };
    sweep.unclaimed = sweep.unfinished = 0;
    if (sweep.under_way)
        tinge_sweep_begin(sweep.uses);
    return sweep.under_way;
}
