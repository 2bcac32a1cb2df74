#include "blocks/sweep.h"

#include "base/owner.h"
#include "blocks/blocks.h"
#include "blocks/eights.h"
#include "blocks/quarantine.h"
#include "os/memory.h"

typedef struct sweep_scope {
    unsigned uses;
    unsigned flag;  /* which condemns a block as the lack of a mark does; or 0 */
    uint8_t *among; /* NULL for every span */
} sweep_scope;

TINGE_OF_CYCLE static struct {
    /* Granules are claimed from the bottom: the next one is `granules - unclaimed`. */
    _Atomic size_t unclaimed;
    _Atomic size_t unfinished;
    tinge_event finished;
    /* Written before `unclaimed` is raised, and constant until the sweep is finished. */
    size_t granules;
    sweep_scope scope;
    _Atomic bool under_way; /* set after those, so that a forked child sees them with it */
    /* Relaxed: the decrement of `unfinished` carries them to tinge_sweep_finish(). */
    _Atomic size_t reclaimed_bytes, retired_bytes, kept_bytes;
    _Atomic size_t reclaimed_by_class[TINGE_SPAN_CLASSES];
} sweep_;
#define sweep TINGE_IN_HEAP(sweep_)

static void begin(sweep_scope scope)
{
    TINGE_ASSERT(!atomic_load(&sweep.unfinished), "SWEEP-FIRST: the last sweep is finished");
    sweep.granules = (tinge_blocks_end() - tinge_blocks.base) >> TINGE_GRANULE_SHIFT;
    sweep.scope = scope;
    sweep.reclaimed_bytes = sweep.retired_bytes = sweep.kept_bytes = 0;
    for (unsigned size_class = 0; size_class < TINGE_SPAN_CLASSES; size_class++)
        sweep.reclaimed_by_class[size_class] = 0;
    sweep.unfinished = sweep.granules;
    sweep.under_way = true;
    /* Pairs with the exchange in claim(), and carries the marks and the fields above with it. */
    atomic_store(&sweep.unclaimed, sweep.granules);
}

void tinge_sweep_begin(unsigned uses)
{
    begin((sweep_scope){ .uses = uses });
}

void tinge_sweep_begin_flagged(unsigned flag, uint8_t *among)
{
    begin((sweep_scope){ TINGE_BLOCK_IN_USE, flag, among });
}

/* Other threads may be writing the states of blocks that are not dead, so those are left alone. */
static void set_unused(tinge_span *span, size_t first, uint64_t dead)
{
    if (dead == 0xff) {
        __atomic_store_n(tinge_eight_at(span, first), 0, __ATOMIC_RELAXED);
        return;
    }
    for (; dead; dead &= dead - 1)
        tinge_block_set_use((tinge_block_id){ span, first + (size_t)__builtin_ctzll(dead) },
                            TINGE_BLOCK_UNUSED);
}

/* What is to become of up to 64 blocks. */
typedef struct verdict {
    uint64_t dead; /* a bit for each */
    size_t dead_count, retired_count, used_count;
} verdict;

TINGE_ALWAYS_INLINE uint64_t dead_among(uint64_t eight)
{
    uint64_t marked = (tinge_blocks.fresh.both & TINGE_BLOCK_MARK_BIT) * TINGE_ALL_EIGHT;

    return tinge_eight_with_use(eight, sweep.scope.uses) &
           tinge_eight_with_any(eight ^ marked, TINGE_BLOCK_MARK_BIT | sweep.scope.flag);
}

/* Relaxed, here and below, as every access to a state is. */
static verdict judge_each(tinge_span *span, size_t first, size_t count)
{
    uint64_t dead = 0, retired = 0, in_use = 0;

    for (size_t i = 0; i < count; i += 8) {
        uint64_t eight = __atomic_load_n(tinge_eight_at(span, first + i), __ATOMIC_RELAXED);
        uint64_t are_dead = dead_among(eight);

        in_use += tinge_eight_with_use(eight, TINGE_BLOCK_IN_USE);
        retired += are_dead & tinge_eight_with_use(eight, TINGE_BLOCK_RETIRED);
        dead |= tinge_eight_gather(are_dead) << i;
        set_unused(span, first + i, tinge_eight_gather(are_dead));
    }
    return (verdict){ dead, (size_t)__builtin_popcountll(dead), tinge_eight_count(retired),
                      tinge_eight_count(in_use) };
}

/* Neighbours tend to live and die together. False unless the 64 have one state. */
TINGE_ALWAYS_INLINE bool judge_alike(tinge_span *span, size_t first, verdict *found)
{
    tinge_eight_states *eights = tinge_eight_at(span, first);
    uint64_t eight = (__atomic_load_n(eights, __ATOMIC_RELAXED) & 0xff) * TINGE_ALL_EIGHT;
    uint64_t differences = 0;

#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++)
        differences |= __atomic_load_n(&eights[i], __ATOMIC_RELAXED) ^ eight;
    if (differences)
        return false;
    if (!dead_among(eight)) {
        *found = (verdict){ .used_count = eight & TINGE_BLOCK_IN_USE ? 64 : 0 };
        return true;
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++)
        __atomic_store_n(&eights[i], 0, __ATOMIC_RELAXED);
    *found = (verdict){ UINT64_MAX, 64, eight & TINGE_BLOCK_RETIRED ? 64 : 0, 64 };
    return true;
}

/* Sweeps the 64 blocks that share a word of the span's bitmap. */
static void sweep_word(tinge_span *span, size_t word, tinge_sweep_totals *totals)
{
    size_t count = tinge_min(64, span->block_count - word * 64);
    verdict found;

    if (count < 64 || !judge_alike(span, word * 64, &found))
        found = judge_each(span, word * 64, count);

    uint64_t freed = found.dead ? tinge_quarantine_admit(span, word, found.dead) : 0;
    if (freed)
        tinge_arena_put(span, word, freed);
    totals->reclaimed_bytes += found.dead_count * span->block_bytes;
    totals->retired_bytes += found.retired_count * span->block_bytes;
    totals->kept_bytes += (found.used_count - found.dead_count) * span->block_bytes;
}

static void sweep_span(tinge_span *span, tinge_sweep_totals *totals)
{
    size_t before_bytes = totals->reclaimed_bytes;

    if (!span->is_swept)
        span->is_swept = true;
    for (size_t word = 0; word * 64 < span->block_count; word++)
        sweep_word(span, word, totals);
    atomic_fetch_add_explicit(&sweep.reclaimed_by_class[span->size_class],
                              totals->reclaimed_bytes - before_bytes, memory_order_relaxed);
}

static void sweep_granule(size_t granule)
{
    tinge_sweep_totals totals = { 0 };
    uint8_t *among = sweep.scope.among;

    for (size_t i = 0; i < TINGE_GRANULE_SLICES; i++) {
        size_t slice = granule * TINGE_GRANULE_SLICES + i;

        if (among && !among[slice])
            continue;

        tinge_span *span = tinge_arena_lock_span(slice);
        if (among)
            among[slice] = 0;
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
    /* Relaxed: only a guess for the exchange, which pairs with the store in begin(). */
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

bool tinge_sweep_is_under_way(void)
{
    return sweep.under_way;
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
        begin(sweep.scope);
    return sweep.under_way;
}
