/* granule_upkeep.c: the part of granules.h that no allocation waits for: committing ahead,
 * collapsing and uncommitting. granule_pool.h has the invariants. */
#include "base/clock.h"
#include "memory/commit.h"
#include "memory/granule_pool.h"
#include "os/memory.h"
#include "settings/settings.h"
#include "telemetry/counters.h"

/* The most granules looked at, or uncommitted, for one hold of the lock. */
#define UNCOMMIT_BATCH 16

/* Of the nodes that have asked for memory, the one with the least cached. */
static unsigned neediest_node(void)
{
    const tinge_granule_set *cached = tinge_pool.ledger.cached;
    unsigned best = tinge_pool.asking_nodes ? (unsigned)__builtin_ctz(tinge_pool.asking_nodes) : 0;

    for (unsigned node = best + 1; node < tinge_pool.nodes; node++) {
        if ((tinge_pool.asking_nodes >> node & 1) && cached[node].count < cached[best].count)
            best = node;
    }
    return best;
}

bool tinge_granules_commit_ahead(size_t target_bytes)
{
    tinge_pool_lock_for_transit();

    size_t target = tinge_min(granules_for(target_bytes), tinge_pool.limit);
    claim run = { .first = find(&tinge_pool.ledger.vacant, 1),
                  .count = 1,
                  .node = neediest_node() };
    if (charged() >= target || run.first == TINGE_NO_GRANULE) {
        tinge_lock_release(&tinge_pool.lock);
        return false;
    }

    if (tinge_pool.policy == TINGE_COMMIT_EAGER &&
        target * TINGE_GRANULE_BYTES > TINGE_SMALL_HEAP_BYTES)
        POST(grown, true);
    tinge_ledger_set(&tinge_pool.ledger, run.first, TINGE_LEDGER_MOVING);
    bool committed = tinge_pool_commit(&run);
    if (committed)
        tinge_pool_cache(run.first, tinge_now_ns());
    tinge_pool_end_transit();
    return committed;
}

bool tinge_granules_want_commit(size_t target_bytes)
{
    /* The pool's own limit needs the lock, and differs only by what stands for no memory. */
    size_t target =
        tinge_min(granules_for(target_bytes), tinge_config.max_heap_bytes / TINGE_GRANULE_BYTES);

    return tinge_pool.policy == TINGE_COMMIT_EAGER && PEEK(committed) < target &&
           (PEEK(grown) || target * TINGE_GRANULE_BYTES > TINGE_SMALL_HEAP_BYTES);
}

bool tinge_granules_want_collapse(void)
{
    return PEEK(grown) && PEEK(on_demand);
}

static bool is_collapsible(size_t granule)
{
    return entry(granule)->on_demand && (entry(granule)->state == TINGE_LEDGER_USED ||
                                         entry(granule)->state == TINGE_LEDGER_CACHED);
}

bool tinge_granules_grow_gently(void)
{
    tinge_lock_acquire(&tinge_pool.lock);
    bool is_gentle = tinge_pool_grows_gently();
    tinge_lock_release(&tinge_pool.lock);
    return is_gentle;
}

bool tinge_granules_collapse_one(void)
{
    size_t granule = 0;

    if (!tinge_granules_want_collapse())
        return false;
    tinge_pool_lock_for_transit();
    while (granule < tinge_pool.top && !is_collapsible(granule))
        granule++;
    if (granule == tinge_pool.top || tinge_pool.collapsing) {
        tinge_lock_release(&tinge_pool.lock);
        return false;
    }

    tinge_pool.collapsing = true;
    tinge_pool_begin_transit();
    bool huge = tinge_commit_collapse(granule);

    tinge_lock_acquire(&tinge_pool.lock);
    tinge_pool.collapsing = entry(granule)->on_demand = false;
    entry(granule)->huge = huge;
    ADJUST(huge, huge);
    ADJUST(on_demand, -(size_t)1);
    tinge_pool_end_transit();
    return true;
}

static bool is_idle(size_t granule, uint64_t freed_by_ns)
{
    return entry(granule)->state == TINGE_LEDGER_CACHED && entry(granule)->freed_ns <= freed_by_ns;
}

/* Uncommits one short run of idle granules near below `*end`, which it moves down: to 0 when there
 * is no more to do. Returns the run's length. */
static size_t uncommit_below(size_t *end, size_t keep, uint64_t freed_by_ns)
{
    tinge_pool_lock_for_transit();
    while (tinge_pool.collapsing || tinge_pool.forks)
        tinge_pool_await();

    size_t held = in_state(TINGE_LEDGER_USED) + in_state(TINGE_LEDGER_CACHED);
    size_t high =
        held > keep && in_state(TINGE_LEDGER_CACHED) ? tinge_min(*end, tinge_pool.top) : 0;
    for (size_t i = 0; high && i < UNCOMMIT_BATCH && !is_idle(high - 1, freed_by_ns); i++)
        high--;

    size_t low = high;
    while (low && high - low < tinge_min(held - keep, UNCOMMIT_BATCH) &&
           is_idle(low - 1, freed_by_ns))
        tinge_ledger_set(&tinge_pool.ledger, --low, TINGE_LEDGER_MOVING);
    *end = low;
    if (low == high) {
        tinge_lock_release(&tinge_pool.lock);
        return 0;
    }

    tinge_pool_begin_transit();
    bool gone = tinge_pool_discard(low, high - low);

    tinge_lock_acquire(&tinge_pool.lock);
    for (size_t i = low; i < high; i++) {
        if (gone)
            tinge_pool_vacate(i);
        else
            tinge_pool_cache(i, tinge_now_ns());
    }
    tinge_pool_end_transit();
    return gone ? high - low : 0;
}

size_t tinge_granules_uncommit(size_t keep_bytes, uint64_t idle_ns)
{
    uint64_t now_ns = tinge_now_ns();
    size_t granules = 0;

    for (size_t end = SIZE_MAX; end && idle_ns <= now_ns;)
        granules += uncommit_below(&end, keep_bytes / TINGE_GRANULE_BYTES, now_ns - idle_ns);
    return granules * TINGE_GRANULE_BYTES;
}

void tinge_granules_set_goal(size_t bytes)
{
    POST(goal, bytes / TINGE_GRANULE_BYTES);
}

size_t tinge_granules_goal_room_bytes(void)
{
    size_t goal = PEEK(goal), used = PEEK(used);

    return goal ? (tinge_max(goal, used) - used) * TINGE_GRANULE_BYTES : SIZE_MAX;
}

/* With the lock. */
static void set_limit(size_t granules, size_t stretch)
{
    tinge_pool.limit = tinge_min(granules + stretch, tinge_pool.ledger.granules);
    tinge_pool.stretch = tinge_pool.limit - granules;
    tinge_count_set(&tinge_counts.total.max_heap_bytes, granules * TINGE_GRANULE_BYTES);
}

/* What is charged past the limit was borrowed, and needs none of it. */
static size_t least_limit(void)
{
    return tinge_min(charged(), tinge_pool.limit);
}

/* On the way down the limit follows what is charged, which other threads then cannot raise. */
bool tinge_granules_set_limit(size_t bytes)
{
    size_t wanted = bytes / TINGE_GRANULE_BYTES;

    tinge_lock_acquire(&tinge_pool.lock);
    size_t stretch = tinge_pool.stretch, before = tinge_pool.limit - stretch;

    while (wanted < before && charged() > wanted && in_state(TINGE_LEDGER_USED) <= wanted) {
        set_limit(least_limit(), 0);
        tinge_lock_release(&tinge_pool.lock);
        bool has_shrunk = tinge_granules_uncommit(bytes, 0) != 0;

        tinge_lock_acquire(&tinge_pool.lock);
        if (has_shrunk)
            continue;
        if (!in_state(TINGE_LEDGER_MOVING) && !in_state(TINGE_LEDGER_EVICTED))
            break;
        tinge_pool_await();
    }

    bool fits = wanted >= before || charged() <= wanted;
    size_t granules = fits ? wanted : before;

    set_limit(granules, fits && wanted < before
                            ? 0
                            : tinge_max(stretch, tinge_max(least_limit(), granules) - granules));
    tinge_pool_unlock();
    return fits;
}
