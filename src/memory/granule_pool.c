#include "memory/granule_pool.h"

#include "base/clock.h"
#include "base/owner.h"
#include "memory/backing.h"
#include "memory/commit.h"
#include "memory/granule_guards.h"
#include "memory/granule_holes.h"
#include "memory/tables.h"
#include "memory/views.h"
#include "os/memory.h"
#include "settings/settings.h"
#include "telemetry/counters.h"

#define SPELL_NS (500 * TINGE_MS)
#define GENTLE_GRANULES 4
#define SMALL_SHARE 8

TINGE_OF_HEAP tinge_granule_pool tinge_pool_;

static size_t memory_behind(size_t granules)
{
    return tinge_min(granules * TINGE_GRANULE_BYTES - tinge_granules_hole_bytes(),
                     (tinge_pool.limit - tinge_pool.stretch) * TINGE_GRANULE_BYTES);
}

void tinge_pool_count_peak(void)
{
    tinge_count_max(&tinge_counts.total.peak_committed_bytes, memory_behind(charged()));
}

void tinge_pool_unlock(void)
{
    tinge_stats *total = &tinge_counts.total;

    TINGE_ASSERT(charged() <= limit_with(tinge_granules_hole_bytes()),
                 "PAGES-LIMIT: the charged granules are within the limit");
    POST(reclaimable_bytes, tinge_pool.limit * TINGE_GRANULE_BYTES + tinge_granules_hole_bytes() -
                                in_state(TINGE_LEDGER_USED) * TINGE_GRANULE_BYTES);
    POST(used, in_state(TINGE_LEDGER_USED));
    POST(committed, charged());
    tinge_count_set(&total->used_bytes, memory_behind(in_state(TINGE_LEDGER_USED)));
    tinge_count_set(&total->committed_bytes, memory_behind(charged()));
    tinge_lock_release(&tinge_pool.lock);
}

void tinge_pool_await(void)
{
    uint32_t seen = tinge_event_read(&tinge_pool.settled);

    tinge_lock_release(&tinge_pool.lock);
    tinge_event_wait(&tinge_pool.settled, seen, TINGE_FOREVER);
    tinge_lock_acquire(&tinge_pool.lock);
}

void tinge_pool_lock_for_transit(void)
{
    tinge_lock_acquire(&tinge_pool.lock);
    while (tinge_pool.forks)
        tinge_pool_await();
}

void tinge_pool_begin_transit(void)
{
    tinge_pool.transits++;
    tinge_pool_unlock();
}

void tinge_pool_end_transit(void)
{
    TINGE_ASSERT(tinge_pool.transits, "PAGES-TRANSIT: a transit ends once");
    tinge_pool.transits--;
    tinge_pool_unlock();
    tinge_event_signal(&tinge_pool.settled);
}

void tinge_pool_cache(size_t granule, uint64_t now_ns)
{
    entry(granule)->freed_ns = now_ns;
    tinge_ledger_set(&tinge_pool.ledger, granule, TINGE_LEDGER_CACHED);
}

void tinge_pool_vacate(size_t granule)
{
    tinge_ledger_entry *gone = entry(granule);

    ADJUST(huge, -(size_t)gone->huge);
    ADJUST(on_demand, -(size_t)gone->on_demand);
    gone->backed = gone->huge = gone->on_demand = false;
    tinge_ledger_set(&tinge_pool.ledger, granule, TINGE_LEDGER_VACANT);
}

bool tinge_pool_discard(size_t first, size_t count)
{
    tinge_discard_result result = tinge_commit_discard(first, count);
    /* Acquire pairs with the release in tinge_granules_side_table(). */
    size_t tables = atomic_load_explicit(&tinge_pool.side_table_count, memory_order_acquire);

    for (size_t i = 0; i < tables; i++) {
        size_t share = TINGE_GRANULE_BYTES >> tinge_pool.side_tables[i].shift;

        tinge_meta_release(tinge_pool.side_tables[i].bytes + first * share, count * share);
    }
    for (size_t i = first; result == TINGE_DISCARD_ZEROED && i < first + count; i++)
        entry(i)->dirty = false;
    return result != TINGE_DISCARD_REFUSED;
}

/* In transit. */
static bool populate(size_t granule, const claim *run)
{
    void *start = tinge_addr_pointer(address_of(granule));

    tinge_numa_prefer(start, TINGE_GRANULE_BYTES, run->node);
    tinge_commit_result result = tinge_commit_populate_at((uintptr_t)start, run->grown);
    tinge_numa_forget(start, TINGE_GRANULE_BYTES);

    entry(granule)->huge = result == TINGE_COMMIT_HUGE_PAGE;
    ADJUST(huge, entry(granule)->huge);
    return result != TINGE_COMMIT_REFUSED;
}

/* In transit. On failure, what was not committed before is not committed now. */
static bool supply(const claim *run)
{
    if (!tinge_views_open((run->first + run->count) * TINGE_GRANULE_BYTES))
        return false;
    tinge_guards_open(address_of(run->first), run->count * TINGE_GRANULE_BYTES);
    /* Left to the first touch, a page would land on the node of the worker that copies to it. */
    bool must_place = tinge_pool.policy == TINGE_COMMIT_EAGER && tinge_numa_node_count() > 1;
    if (!run->grown && !tinge_backing_must_be_populated() && !must_place)
        return true;

    for (size_t i = run->first; i < run->first + run->count; i++) {
        if (entry(i)->backed || populate(i, run))
            continue;
        for (size_t undone = run->first; undone <= i; undone++) {
            if (!entry(undone)->backed)
                tinge_pool_discard(undone, 1);
        }
        return false;
    }
    return true;
}

static void note_committed(const claim *run)
{
    bool on_demand = tinge_pool.policy == TINGE_COMMIT_EAGER && !run->grown;

    for (size_t i = run->first; i < run->first + run->count; i++) {
        if (entry(i)->backed)
            continue;
        entry(i)->backed = true;
        entry(i)->node = (uint8_t)run->node;
        entry(i)->on_demand = on_demand;
        ADJUST(on_demand, on_demand);
    }
    tinge_pool.top = tinge_max(tinge_pool.top, run->first + run->count);
    tinge_pool_count_peak();
}

static void give_up(const claim *run)
{
    for (size_t i = run->first; i < run->first + run->count; i++) {
        if (entry(i)->backed)
            tinge_ledger_set(&tinge_pool.ledger, i, TINGE_LEDGER_CACHED);
        else
            tinge_pool_vacate(i);
    }
}

/* Getting a huge page can take milliseconds, as under a hypervisor, and with no committer that is
 * the program's time. So the last few granules of a heap that has all but stopped growing are left
 * to fault in a little at a time. */
bool tinge_pool_grows_gently(void)
{
    if (tinge_now_ns() - tinge_pool.spell_began_ns > SPELL_NS) {
        tinge_pool.spell_began_ns = tinge_now_ns();
        tinge_pool.spell_granules = 0;
    }
    return !tinge_config.background && tinge_backing_faults_small() &&
           tinge_pool.spell_granules < GENTLE_GRANULES && PEEK(on_demand) < charged() / SMALL_SHARE;
}

bool tinge_pool_commit(claim *run)
{
    if (tinge_pool.policy == TINGE_COMMIT_EAGER &&
        charged() * TINGE_GRANULE_BYTES > TINGE_SMALL_HEAP_BYTES)
        POST(grown, true);
    run->grown = PEEK(grown) && !(tinge_pool_grows_gently() && run->count == 1 && run->is_awaited);
    tinge_pool.spell_granules += run->count;
    tinge_pool_begin_transit();

    for (size_t i = 0, victim = run->first_victim; i < run->victims; i++) {
        tinge_pool_discard(victim, 1);
        victim = entry(victim)->next;
    }
    bool supplied = supply(run);

    tinge_lock_acquire(&tinge_pool.lock);
    for (size_t i = 0, victim = run->first_victim; i < run->victims; i++) {
        tinge_pool_vacate(victim);
        victim = entry(victim)->next;
    }
    if (supplied)
        note_committed(run);
    else
        give_up(run);
    return supplied;
}

/* A tortured heap uses a little of each of many granules. */
bool tinge_granules_init(tinge_commit_policy policy)
{
    bool is_tortured = tinge_config.torture && policy == TINGE_COMMIT_EAGER;

    tinge_pool = (tinge_granule_pool){
        .policy = is_tortured ? TINGE_COMMIT_LAZY : policy,
        .limit =
            tinge_min(tinge_config.max_heap_bytes / TINGE_GRANULE_BYTES, tinge_granule_count()),
        .nodes = tinge_numa_node_count(),
    };
    if (!tinge_ledger_init(&tinge_pool.ledger, tinge_granule_count(), tinge_pool.nodes))
        return false;
    tinge_commit_init();
    tinge_count_set(&tinge_counts.total.max_heap_bytes, tinge_pool.limit * TINGE_GRANULE_BYTES);
    return !is_tortured || tinge_guards_init();
}

void *tinge_granules_side_table(unsigned shift)
{
    TINGE_CHECK(shift <= TINGE_GRANULE_SHIFT, "a side table has a byte or more for each granule");
    char *bytes = tinge_heap_table(TINGE_GRANULE_BYTES >> shift, false);
    if (!bytes)
        return NULL;

    tinge_lock_acquire(&tinge_pool.lock);
    size_t count = PEEK(side_table_count);
    TINGE_CHECK(count < MAX_SIDE_TABLES, "there are more than %d side tables", MAX_SIDE_TABLES);
    tinge_pool.side_tables[count] = (side_table){ bytes, shift };
    /* Release pairs with the acquire in tinge_pool_discard(), which reads the tables without the
     * lock. */
    atomic_store_explicit(&tinge_pool.side_table_count, count + 1, memory_order_release);
    tinge_lock_release(&tinge_pool.lock);
    return bytes;
}

bool tinge_granules_stretch(size_t bytes)
{
    tinge_lock_acquire(&tinge_pool.lock);
    size_t needed = in_state(TINGE_LEDGER_USED) + granules_for(bytes);
    bool stretched = needed > tinge_pool.limit && needed <= tinge_pool.ledger.granules;
    if (stretched) {
        tinge_pool.stretch += needed - tinge_pool.limit;
        tinge_pool.limit = needed;
    }
    tinge_pool_unlock();
    return stretched;
}

size_t tinge_granules_used_bytes(void)
{
    return PEEK(used) * TINGE_GRANULE_BYTES;
}

size_t tinge_granules_committed_bytes(void)
{
    return PEEK(committed) * TINGE_GRANULE_BYTES;
}

tinge_offset tinge_granules_high_water(void)
{
    return (tinge_offset){ PEEK(high_water) * TINGE_GRANULE_BYTES };
}

bool tinge_granules_are_huge(void)
{
    return 2 * PEEK(huge) > PEEK(committed);
}
