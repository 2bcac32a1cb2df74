/* granules.c: taking granules and giving them back. granule_pool.h has the invariants. */
#include "memory/granules.h"

#include "base/clock.h"
#include "memory/granule_guards.h"
#include "memory/granule_holes.h"
#include "memory/granule_pool.h"
#include "os/memory.h"
#include "os/placement.h"
#include "settings/settings.h"
#include "telemetry/counters.h"

/* Each granule of a lap keeps a page table or two. */
#define LEAST_LAP_GRANULES 2048

typedef enum verdict { GRANTED, WAIT, DENIED } verdict;

static size_t next_in_lap(size_t count)
{
    size_t lap = tinge_max(LEAST_LAP_GRANULES, 4 * (in_state(TINGE_LEDGER_USED) + count));
    tinge_granule_set ahead = tinge_pool.ledger.free;

    ahead.floor = tinge_pool.rover;
    size_t first = find(&ahead, count);
    return first < lap ? first : find(&tinge_pool.ledger.free, count);
}

/* Another node's cache comes last while the heap may still grow at ease. */
static size_t choose_place(size_t count, unsigned node)
{
    if (tinge_pool.rover)
        return next_in_lap(count);

    size_t first = find(&tinge_pool.ledger.cached[node], count);
    size_t at_ease =
        tinge_min(tinge_pool.limit, tinge_config.soft_max_heap_bytes / TINGE_GRANULE_BYTES);

    if (first == TINGE_NO_GRANULE && tinge_pool.nodes > 1 && charged() + count <= at_ease)
        first = find(&tinge_pool.ledger.vacant, count);
    for (unsigned i = 1; first == TINGE_NO_GRANULE && i < tinge_pool.nodes; i++)
        first = find(&tinge_pool.ledger.cached[(node + i) % tinge_pool.nodes], count);
    return first != TINGE_NO_GRANULE ? first : find(&tinge_pool.ledger.free, count);
}

static void evict_highest(claim *run)
{
    for (size_t left = run->victims, granule = tinge_pool.top; left;) {
        if (entry(--granule)->state != TINGE_LEDGER_CACHED)
            continue;
        tinge_ledger_set(&tinge_pool.ledger, granule, TINGE_LEDGER_EVICTED);
        entry(granule)->next = (uint32_t)run->first_victim;
        run->first_victim = granule;
        left--;
    }
}

/* How many of `count` more committed granules would be past the goal. */
static size_t past_goal(size_t count)
{
    size_t goal = PEEK(goal);

    return tinge_min(count, tinge_max(charged() + count, goal) - goal);
}

static size_t limit_for(const claim *run)
{
    return limit_with(run->borrows ? tinge_granules_hole_bytes() : 0);
}

/* Marks the run as used, with as many cached granules evicted as the limit demands. */
static verdict stake(claim *run)
{
    bool in_transit = false;

    run->unbacked = 0;
    for (size_t i = run->first; i < run->first + run->count; i++) {
        if (entry(i)->state == TINGE_LEDGER_USED)
            return DENIED;
        in_transit |= entry(i)->state > TINGE_LEDGER_USED;
        run->unbacked += entry(i)->state == TINGE_LEDGER_VACANT;
    }

    size_t spare = in_state(TINGE_LEDGER_CACHED) - (run->count - run->unbacked);
    /* Only a claim that commits something evicts. */
    run->victims =
        run->unbacked ? tinge_max(charged() + run->unbacked, limit_for(run)) - limit_for(run) : 0;
    if (PEEK(goal)) {
        size_t excess = past_goal(run->unbacked);

        /* One that is being committed ahead will be a spare, and one being uncommitted is room. */
        in_transit |= excess > spare && in_state(TINGE_LEDGER_MOVING);
        run->victims = tinge_max(run->victims, tinge_min(spare, excess));
    }
    if (in_transit || run->victims > spare || (run->victims && tinge_pool.collapsing) ||
        (run->unbacked && tinge_pool.forks))
        return WAIT;

    for (size_t i = run->first; i < run->first + run->count; i++)
        tinge_ledger_set(&tinge_pool.ledger, i, TINGE_LEDGER_USED);
    evict_highest(run);
    return GRANTED;
}

/* `at` is where the run must start, or TINGE_NO_GRANULE. */
static verdict try_claim(size_t at, size_t leave, claim *run)
{
    if (in_state(TINGE_LEDGER_USED) + run->count + leave > limit_for(run))
        return DENIED;

    run->first = at != TINGE_NO_GRANULE ? at : choose_place(run->count, run->node);
    if (run->first == TINGE_NO_GRANULE)
        return in_state(TINGE_LEDGER_MOVING) || in_state(TINGE_LEDGER_EVICTED) ? WAIT : DENIED;
    return run->first + run->count <= tinge_pool.ledger.granules ? stake(run) : DENIED;
}

static void hand_out(const claim *run, tinge_extent *extent)
{
    *extent = (tinge_extent){ address_of(run->first), run->count * TINGE_GRANULE_BYTES,
                              entry(run->first)->node, true };
    for (size_t i = run->first; i < run->first + run->count; i++) {
        extent->zeroed &= !entry(i)->dirty;
        entry(i)->dirty = true;
    }
    if (tinge_pool.rover)
        tinge_pool.rover = run->first + run->count;
    POST(high_water, tinge_max(PEEK(high_water), run->first + run->count));
}

typedef struct outcome {
    bool taken;
    bool kernel_refused;
    uint64_t waited_from_ns; /* 0 if it neither waited nor had the kernel supply pages */
} outcome;

static outcome take_once(tinge_granule_request request, size_t at, tinge_extent *extent)
{
    claim run = { .count = granules_for(request.bytes),
                  .node = request.node,
                  .borrows = request.borrows,
                  .is_awaited = true };
    outcome result = { 0 };
    verdict answer;

    tinge_lock_acquire(&tinge_pool.lock);
    tinge_pool.asking_nodes |= 1U << run.node;
    while ((answer = try_claim(at, granules_for(request.leave_bytes), &run)) == WAIT) {
        if (!result.waited_from_ns)
            result.waited_from_ns = tinge_now_ns();
        tinge_pool_await();
    }

    bool commits = answer == GRANTED && run.unbacked;
    if (commits) {
        uint64_t start_ns = tinge_now_ns();

        if (request.for_mutator)
            tinge_placement_keep();
        result.kernel_refused = !tinge_pool_commit(&run);
        if (!result.waited_from_ns && (run.grown || run.victims))
            result.waited_from_ns = start_ns;
    }
    result.taken = answer == GRANTED && !result.kernel_refused;
    if (result.taken)
        hand_out(&run, extent);
    if (commits)
        tinge_pool_end_transit();
    else
        tinge_pool_unlock();
    return result;
}

static bool take(tinge_granule_request request, size_t at, tinge_extent *extent)
{
    TINGE_ASSERT(request.bytes > 0, "a request is for at least one granule");
    if (request.node >= tinge_pool.nodes)
        request.node = 0;

    outcome result = take_once(request, at, extent);

    /* The kernel may have been short of the very memory that lies in the cache. */
    if (result.kernel_refused && tinge_granules_uncommit(0, 0))
        result.taken = take_once(request, at, extent).taken;
    if (request.for_mutator && result.waited_from_ns)
        tinge_count_delay(TINGE_DELAY_COMMIT, result.waited_from_ns, tinge_now_ns());
    return result.taken;
}

bool tinge_granules_take(tinge_granule_request request, tinge_extent *extent)
{
    return take(request, TINGE_NO_GRANULE, extent);
}

bool tinge_granules_extend(tinge_addr end, size_t more_bytes, tinge_extent *added)
{
    size_t at = (end.at - tinge_layout.base) / TINGE_GRANULE_BYTES;

    TINGE_ASSERT(end.at % TINGE_GRANULE_BYTES == 0 && tinge_heap_contains(end.at - 1),
                 "a run ends with a granule of the heap");
    return take((tinge_granule_request){ more_bytes, 0, entry(at - 1)->node, true, false }, at,
                added);
}

bool tinge_granules_take_at(tinge_addr start, unsigned node, tinge_extent *extent)
{
    return take((tinge_granule_request){ TINGE_GRANULE_BYTES, 0, node, true, false },
                tinge_granule_of(start), extent);
}

void tinge_granules_read_cached(unsigned node, size_t first_word, size_t count, uint64_t *words)
{
    tinge_lock_acquire(&tinge_pool.lock);
    const uint64_t *cached = tinge_pool.ledger.cached[node < tinge_pool.nodes ? node : 0].words;
    for (size_t i = 0; i < count; i++)
        words[i] = (first_word + i) * 64 < tinge_pool.ledger.granules ? cached[first_word + i] : 0;
    tinge_lock_release(&tinge_pool.lock);
}

void tinge_granules_give(tinge_addr start, size_t bytes)
{
    size_t first = tinge_granule_of(start), end = first + granules_for(bytes);
    uint64_t now_ns = tinge_now_ns();

    TINGE_ASSERT(start.at % TINGE_GRANULE_BYTES == 0, "granules are given back whole");
    tinge_lock_acquire(&tinge_pool.lock);
    for (size_t i = first; i < end; i++) {
        TINGE_CHECK(i < tinge_pool.ledger.granules && entry(i)->state == TINGE_LEDGER_USED,
                    "granule %zu was given back while not in use", i);
        tinge_pool_cache(i, now_ns);
    }
    tinge_pool_unlock();
}

void tinge_granules_retire(tinge_addr start, size_t bytes, tinge_view_set views)
{
    size_t first = tinge_granule_of(start);

    tinge_guards_close(start, bytes, views);
    tinge_lock_acquire(&tinge_pool.lock);
    for (size_t i = first; i < first + granules_for(bytes); i++)
        tinge_pool_vacate(i);
    tinge_pool.rover = tinge_pool.rover ?: PEEK(high_water);
    tinge_pool_unlock();
}
