/* page_alloc.c: moving granules between their states.
 *
 * PAGES-LIMIT    Used, cached and moving granules together stay within the limit. A taker that
 *                evicts uncommits its victims before it commits anything.
 * PAGES-TRANSIT  System calls are made without the lock, on granules set aside under it, between
 *                begin_transit() and end_transit(). A request that might succeed once a transit
 *                ends waits for that, and never fails for it.
 *
 * The lowest cached granule goes first and the highest is uncommitted first, so the working set
 * stays in one place and the rest of the heap goes idle. */
#include "heap/page_alloc.h"

#include "heap/commit.h"
#include "heap/ledger.h"
#include "os/clock.h"
#include "os/futex.h"
#include "os/memory.h"
#include "os/settings.h"
#include "telemetry/counters.h"

#define MAX_SIDE_TABLES 16
#define UNCOMMIT_BATCH 16

typedef struct side_table {
    char *bytes;
    unsigned shift;
} side_table;

/* `lock` guards all that is not atomic or set once by tinge_pages_init(). */
static struct pages {
    tinge_lock lock;
    tinge_event settled; /* a transit or a fork has ended */
    tinge_ledger ledger;
    tinge_commit_policy policy;
    size_t limit; /* in granules */
    size_t top;   /* no granule from here up has ever been committed */
    unsigned nodes;
    unsigned asking_nodes; /* a bit for each that a request has named */
    unsigned transits;
    unsigned forks;
    bool collapsing; /* a collapse would bring back a granule that was uncommitted meanwhile */

    /* Copies for readers without the lock. Relaxed: each is out of date at once anyway, and whoever
     * learns of a granule from its taker also sees the high water that the take left. */
    _Atomic size_t used, committed, high_water, huge, on_demand;
    _Atomic bool grown;

    side_table side_tables[MAX_SIDE_TABLES];
    _Atomic size_t side_table_count;
} pages;

/* Granules set aside for one thread to commit. */
typedef struct claim {
    size_t first, count;
    size_t unbacked;
    size_t victims, first_victim; /* linked through `next` */
    unsigned node;
    bool grown;
} claim;

typedef enum verdict { GRANTED, WAIT, DENIED } verdict;

#define PEEK(member) atomic_load_explicit(&pages.member, memory_order_relaxed)
#define POST(member, value) atomic_store_explicit(&pages.member, value, memory_order_relaxed)
#define ADJUST(member, by) atomic_fetch_add_explicit(&pages.member, by, memory_order_relaxed)

static tinge_ledger_entry *entry(size_t granule)
{
    return &pages.ledger.entries[granule];
}

static size_t in_state(tinge_granule_state state)
{
    return pages.ledger.in_state[state];
}

static size_t charged(void)
{
    return in_state(TINGE_GRANULE_USED) + in_state(TINGE_GRANULE_CACHED) +
           in_state(TINGE_GRANULE_MOVING);
}

static size_t granules_for(size_t bytes)
{
    return bytes / TINGE_GRANULE_BYTES + (bytes % TINGE_GRANULE_BYTES != 0);
}

static tinge_addr address_of(size_t granule)
{
    return tinge_offset_to_addr((tinge_offset){ granule * TINGE_GRANULE_BYTES });
}

static void publish_and_unlock(void)
{
    tinge_stats *total = &tinge_counts.total;

    TINGE_ASSERT(charged() <= pages.limit, "PAGES-LIMIT");
    POST(used, in_state(TINGE_GRANULE_USED));
    POST(committed, charged());
    tinge_count_set(&total->used_bytes, in_state(TINGE_GRANULE_USED) * TINGE_GRANULE_BYTES);
    tinge_count_set(&total->committed_bytes, charged() * TINGE_GRANULE_BYTES);
    tinge_lock_release(&pages.lock);
}

/* Called with the lock, which it gives up meanwhile. */
static void await_change(void)
{
    uint32_t seen = tinge_event_read(&pages.settled);

    tinge_lock_release(&pages.lock);
    tinge_event_wait(&pages.settled, seen, TINGE_FOREVER);
    tinge_lock_acquire(&pages.lock);
}

/* Takes the lock for a caller that may begin a transit, which a waiting fork must not see. */
static void lock_between_forks(void)
{
    tinge_lock_acquire(&pages.lock);
    while (pages.forks)
        await_change();
}

static void begin_transit(void)
{
    pages.transits++;
    publish_and_unlock();
}

/* Called with the lock again, and gives it up. */
static void end_transit(void)
{
    pages.transits--;
    publish_and_unlock();
    tinge_event_signal(&pages.settled);
}

static void cache(size_t granule, uint64_t now_ns)
{
    entry(granule)->freed_ns = now_ns;
    tinge_ledger_set(&pages.ledger, granule, TINGE_GRANULE_CACHED);
}

static void vacate(size_t granule)
{
    tinge_ledger_entry *gone = entry(granule);

    ADJUST(huge, -(size_t)gone->huge);
    ADJUST(on_demand, -(size_t)gone->on_demand);
    gone->backed = gone->huge = gone->on_demand = false;
    tinge_ledger_set(&pages.ledger, granule, TINGE_GRANULE_VACANT);
}

/* In transit. False if the kernel keeps the memory. */
static bool discard(size_t first, size_t count)
{
    tinge_discard_result result = tinge_commit_discard(first, count);
    /* Acquire pairs with the release in tinge_pages_side_table(). */
    size_t tables = atomic_load_explicit(&pages.side_table_count, memory_order_acquire);

    for (size_t i = 0; i < tables; i++) {
        size_t share = TINGE_GRANULE_BYTES >> pages.side_tables[i].shift;

        tinge_meta_release(pages.side_tables[i].bytes + first * share, count * share);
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
    tinge_commit_result result = tinge_commit_populate(granule, run->grown);
    tinge_numa_forget(start, TINGE_GRANULE_BYTES);

    entry(granule)->huge = result == TINGE_COMMIT_HUGE_PAGE;
    ADJUST(huge, entry(granule)->huge);
    return result != TINGE_COMMIT_REFUSED;
}

/* In transit. On failure, what was not committed before is not committed now. */
static bool supply(const claim *run)
{
    if (!tinge_commit_open(run->first + run->count))
        return false;
    if (!run->grown && !tinge_heap.is_file)
        return true;

    for (size_t i = run->first; i < run->first + run->count; i++) {
        if (entry(i)->backed || populate(i, run))
            continue;
        for (size_t undone = run->first; undone <= i; undone++) {
            if (!entry(undone)->backed)
                discard(undone, 1);
        }
        return false;
    }
    return true;
}

static void note_committed(const claim *run)
{
    bool on_demand = pages.policy == TINGE_COMMIT_EAGER && !run->grown;

    for (size_t i = run->first; i < run->first + run->count; i++) {
        if (entry(i)->backed)
            continue;
        entry(i)->backed = true;
        entry(i)->node = (uint8_t)run->node;
        entry(i)->on_demand = on_demand;
        ADJUST(on_demand, on_demand);
    }
    pages.top = tinge_max(pages.top, run->first + run->count);
    tinge_count_max(&tinge_counts.total.peak_committed_bytes, charged() * TINGE_GRANULE_BYTES);
}

static void give_up(const claim *run)
{
    for (size_t i = run->first; i < run->first + run->count; i++) {
        if (entry(i)->backed)
            tinge_ledger_set(&pages.ledger, i, TINGE_GRANULE_CACHED);
        else
            vacate(i);
    }
}

/* Called with the lock, and returns with it, to be followed by end_transit(). */
static bool commit(claim *run)
{
    if (pages.policy == TINGE_COMMIT_EAGER &&
        charged() * TINGE_GRANULE_BYTES > TINGE_SMALL_HEAP_BYTES)
        POST(grown, true);
    run->grown = PEEK(grown);
    begin_transit();

    for (size_t i = 0, victim = run->first_victim; i < run->victims; i++) {
        discard(victim, 1);
        victim = entry(victim)->next;
    }
    bool supplied = supply(run);

    tinge_lock_acquire(&pages.lock);
    for (size_t i = 0, victim = run->first_victim; i < run->victims; i++) {
        vacate(victim);
        victim = entry(victim)->next;
    }
    if (supplied)
        note_committed(run);
    else
        give_up(run);
    return supplied;
}

static size_t find(tinge_granule_set *set, size_t count)
{
    return tinge_ledger_find(&pages.ledger, set, count);
}

/* Another node's cache comes last while the heap may still grow at ease. */
static size_t choose_place(size_t count, unsigned node)
{
    size_t first = find(&pages.ledger.cached[node], count);
    size_t at_ease = tinge_min(pages.limit, tinge_config.soft_max_heap_bytes / TINGE_GRANULE_BYTES);

    if (first == TINGE_NO_GRANULE && pages.nodes > 1 && charged() + count <= at_ease)
        first = find(&pages.ledger.vacant, count);
    for (unsigned i = 1; first == TINGE_NO_GRANULE && i < pages.nodes; i++)
        first = find(&pages.ledger.cached[(node + i) % pages.nodes], count);
    return first != TINGE_NO_GRANULE ? first : find(&pages.ledger.free, count);
}

static void evict_highest(claim *run)
{
    for (size_t left = run->victims, granule = pages.top; left;) {
        if (entry(--granule)->state != TINGE_GRANULE_CACHED)
            continue;
        tinge_ledger_set(&pages.ledger, granule, TINGE_GRANULE_EVICTED);
        entry(granule)->next = (uint32_t)run->first_victim;
        run->first_victim = granule;
        left--;
    }
}

/* Marks the run as used, with as many cached granules evicted as the limit demands. */
static verdict stake(claim *run)
{
    bool in_transit = false;

    run->unbacked = 0;
    for (size_t i = run->first; i < run->first + run->count; i++) {
        if (entry(i)->state == TINGE_GRANULE_USED)
            return DENIED;
        in_transit |= entry(i)->state > TINGE_GRANULE_USED;
        run->unbacked += entry(i)->state == TINGE_GRANULE_VACANT;
    }

    size_t spare = in_state(TINGE_GRANULE_CACHED) - (run->count - run->unbacked);
    run->victims = tinge_max(charged() + run->unbacked, pages.limit) - pages.limit;
    if (in_transit || run->victims > spare || (run->victims && pages.collapsing) ||
        (run->unbacked && pages.forks))
        return WAIT;

    for (size_t i = run->first; i < run->first + run->count; i++)
        tinge_ledger_set(&pages.ledger, i, TINGE_GRANULE_USED);
    evict_highest(run);
    return GRANTED;
}

/* `at` is where the run must start, or TINGE_NO_GRANULE. */
static verdict try_claim(size_t at, size_t leave, claim *run)
{
    if (in_state(TINGE_GRANULE_USED) + run->count + leave > pages.limit)
        return DENIED;

    run->first = at != TINGE_NO_GRANULE ? at : choose_place(run->count, run->node);
    if (run->first == TINGE_NO_GRANULE)
        return in_state(TINGE_GRANULE_MOVING) || in_state(TINGE_GRANULE_EVICTED) ? WAIT : DENIED;
    return run->first + run->count <= pages.ledger.granules ? stake(run) : DENIED;
}

static void hand_out(const claim *run, tinge_extent *extent)
{
    *extent = (tinge_extent){ address_of(run->first), run->count * TINGE_GRANULE_BYTES,
                              entry(run->first)->node, true };
    for (size_t i = run->first; i < run->first + run->count; i++) {
        extent->zeroed &= !entry(i)->dirty;
        entry(i)->dirty = true;
    }
    POST(high_water, tinge_max(PEEK(high_water), run->first + run->count));
}

typedef struct outcome {
    bool taken;
    bool kernel_refused;
    uint64_t waited_from_ns; /* 0 if it neither waited nor had the kernel supply pages */
} outcome;

static outcome take_once(tinge_page_request request, size_t at, tinge_extent *extent)
{
    claim run = { .count = granules_for(request.bytes), .node = request.node };
    outcome result = { 0 };
    verdict answer;

    tinge_lock_acquire(&pages.lock);
    pages.asking_nodes |= 1U << run.node;
    while ((answer = try_claim(at, granules_for(request.leave_bytes), &run)) == WAIT) {
        if (!result.waited_from_ns)
            result.waited_from_ns = tinge_now_ns();
        await_change();
    }

    bool commits = answer == GRANTED && run.unbacked;
    if (commits) {
        uint64_t start_ns = tinge_now_ns();

        result.kernel_refused = !commit(&run);
        if (!result.waited_from_ns && (run.grown || run.victims))
            result.waited_from_ns = start_ns;
    }
    result.taken = answer == GRANTED && !result.kernel_refused;
    if (result.taken)
        hand_out(&run, extent);
    if (commits)
        end_transit();
    else
        publish_and_unlock();
    return result;
}

static bool take(tinge_page_request request, size_t at, tinge_extent *extent)
{
    TINGE_ASSERT(request.bytes > 0, "a request is for at least one granule");
    if (request.node >= pages.nodes)
        request.node = 0;

    outcome result = take_once(request, at, extent);

    /* The kernel may have been short of the very memory that lies in the cache. */
    if (result.kernel_refused && tinge_pages_uncommit(0, 0))
        result.taken = take_once(request, at, extent).taken;
    if (request.for_mutator && result.waited_from_ns)
        tinge_count_delay(TINGE_DELAY_COMMIT, result.waited_from_ns, tinge_now_ns());
    return result.taken;
}

bool tinge_pages_take(tinge_page_request request, tinge_extent *extent)
{
    return take(request, TINGE_NO_GRANULE, extent);
}

bool tinge_pages_extend(tinge_addr end, size_t more_bytes, tinge_extent *added)
{
    size_t at = (end.at - tinge_heap.base) / TINGE_GRANULE_BYTES;

    TINGE_ASSERT(end.at % TINGE_GRANULE_BYTES == 0 && tinge_heap_contains(end.at - 1),
                 "a run ends with a granule of the heap");
    return take((tinge_page_request){ more_bytes, 0, entry(at - 1)->node, true }, at, added);
}

void tinge_pages_give(tinge_addr start, size_t bytes)
{
    size_t first = tinge_granule_of(start), end = first + granules_for(bytes);
    uint64_t now_ns = tinge_now_ns();

    TINGE_ASSERT(start.at % TINGE_GRANULE_BYTES == 0, "granules are given back whole");
    tinge_lock_acquire(&pages.lock);
    for (size_t i = first; i < end; i++) {
        TINGE_CHECK(i < pages.ledger.granules && entry(i)->state == TINGE_GRANULE_USED,
                    "granule %zu was given back while not in use", i);
        cache(i, now_ns);
    }
    publish_and_unlock();
}

/* Of the nodes that have asked for memory, the one with the least cached. */
static unsigned neediest_node(void)
{
    const tinge_granule_set *cached = pages.ledger.cached;
    unsigned best = pages.asking_nodes ? (unsigned)__builtin_ctz(pages.asking_nodes) : 0;

    for (unsigned node = best + 1; node < pages.nodes; node++) {
        if ((pages.asking_nodes >> node & 1) && cached[node].count < cached[best].count)
            best = node;
    }
    return best;
}

bool tinge_pages_commit_ahead(size_t target_bytes)
{
    size_t target = tinge_min(granules_for(target_bytes), pages.limit);

    lock_between_forks();
    claim run = { .first = find(&pages.ledger.vacant, 1), .count = 1, .node = neediest_node() };
    if (charged() >= target || run.first == TINGE_NO_GRANULE) {
        tinge_lock_release(&pages.lock);
        return false;
    }

    if (pages.policy == TINGE_COMMIT_EAGER && target * TINGE_GRANULE_BYTES > TINGE_SMALL_HEAP_BYTES)
        POST(grown, true);
    tinge_ledger_set(&pages.ledger, run.first, TINGE_GRANULE_MOVING);
    bool committed = commit(&run);
    if (committed)
        cache(run.first, tinge_now_ns());
    end_transit();
    return committed;
}

bool tinge_pages_want_commit(size_t target_bytes)
{
    size_t target = tinge_min(granules_for(target_bytes), pages.limit);

    return pages.policy == TINGE_COMMIT_EAGER && PEEK(committed) < target &&
           (PEEK(grown) || target * TINGE_GRANULE_BYTES > TINGE_SMALL_HEAP_BYTES);
}

bool tinge_pages_want_collapse(void)
{
    return PEEK(grown) && PEEK(on_demand);
}

static bool is_collapsible(size_t granule)
{
    return entry(granule)->on_demand && (entry(granule)->state == TINGE_GRANULE_USED ||
                                         entry(granule)->state == TINGE_GRANULE_CACHED);
}

bool tinge_pages_collapse_one(void)
{
    size_t granule = 0;

    if (!tinge_pages_want_collapse())
        return false;
    lock_between_forks();
    while (granule < pages.top && !is_collapsible(granule))
        granule++;
    if (granule == pages.top || pages.collapsing) {
        tinge_lock_release(&pages.lock);
        return false;
    }

    pages.collapsing = true;
    begin_transit();
    bool huge = tinge_commit_collapse(granule);

    tinge_lock_acquire(&pages.lock);
    pages.collapsing = entry(granule)->on_demand = false;
    entry(granule)->huge = huge;
    ADJUST(huge, huge);
    ADJUST(on_demand, -(size_t)1);
    end_transit();
    return true;
}

static bool is_idle(size_t granule, uint64_t freed_by_ns)
{
    return entry(granule)->state == TINGE_GRANULE_CACHED && entry(granule)->freed_ns <= freed_by_ns;
}

/* Uncommits one short run of idle granules near below `*end`, which it moves down: to 0 when there
 * is no more to do. Returns the run's length. */
static size_t uncommit_below(size_t *end, size_t keep, uint64_t freed_by_ns)
{
    lock_between_forks();
    while (pages.collapsing || pages.forks)
        await_change();

    size_t held = in_state(TINGE_GRANULE_USED) + in_state(TINGE_GRANULE_CACHED);
    size_t high = held > keep && in_state(TINGE_GRANULE_CACHED) ? tinge_min(*end, pages.top) : 0;
    for (size_t i = 0; high && i < UNCOMMIT_BATCH && !is_idle(high - 1, freed_by_ns); i++)
        high--;

    size_t low = high;
    while (low && high - low < tinge_min(held - keep, UNCOMMIT_BATCH) &&
           is_idle(low - 1, freed_by_ns))
        tinge_ledger_set(&pages.ledger, --low, TINGE_GRANULE_MOVING);
    *end = low;
    if (low == high) {
        tinge_lock_release(&pages.lock);
        return 0;
    }

    begin_transit();
    bool gone = discard(low, high - low);

    tinge_lock_acquire(&pages.lock);
    for (size_t i = low; i < high; i++) {
        if (gone)
            vacate(i);
        else
            cache(i, tinge_now_ns());
    }
    end_transit();
    return gone ? high - low : 0;
}

size_t tinge_pages_uncommit(size_t keep_bytes, uint64_t idle_ns)
{
    uint64_t now_ns = tinge_now_ns();
    size_t granules = 0;

    for (size_t end = SIZE_MAX; end && idle_ns <= now_ns;)
        granules += uncommit_below(&end, keep_bytes / TINGE_GRANULE_BYTES, now_ns - idle_ns);
    return granules * TINGE_GRANULE_BYTES;
}

bool tinge_pages_init(tinge_commit_policy policy)
{
    pages = (struct pages){
        .policy = policy,
        .limit =
            tinge_min(tinge_config.max_heap_bytes / TINGE_GRANULE_BYTES, tinge_granule_count()),
        .nodes = tinge_numa_node_count(),
    };
    if (!tinge_ledger_init(&pages.ledger, tinge_granule_count(), pages.nodes))
        return false;
    tinge_commit_init();
    tinge_count_set(&tinge_counts.total.max_heap_bytes, pages.limit * TINGE_GRANULE_BYTES);
    return true;
}

void *tinge_pages_side_table(unsigned shift)
{
    TINGE_CHECK(shift <= TINGE_GRANULE_SHIFT, "a side table has a byte or more for each granule");
    char *bytes = tinge_meta_map(tinge_heap.reserved_bytes >> shift);
    if (!bytes)
        return NULL;

    tinge_lock_acquire(&pages.lock);
    size_t count = PEEK(side_table_count);
    TINGE_CHECK(count < MAX_SIDE_TABLES, "there are more than %d side tables", MAX_SIDE_TABLES);
    pages.side_tables[count] = (side_table){ bytes, shift };
    /* Release pairs with the acquire in discard(), which reads the tables without the lock. */
    atomic_store_explicit(&pages.side_table_count, count + 1, memory_order_release);
    tinge_lock_release(&pages.lock);
    return bytes;
}

size_t tinge_pages_used_bytes(void)
{
    return PEEK(used) * TINGE_GRANULE_BYTES;
}

size_t tinge_pages_committed_bytes(void)
{
    return PEEK(committed) * TINGE_GRANULE_BYTES;
}

tinge_offset tinge_pages_high_water(void)
{
    return (tinge_offset){ PEEK(high_water) * TINGE_GRANULE_BYTES };
}

bool tinge_pages_are_huge(void)
{
    return 2 * PEEK(huge) > PEEK(committed);
}

void tinge_pages_before_fork(void)
{
    tinge_lock_acquire(&pages.lock);
    pages.forks++;
    while (pages.transits)
        await_change();
}

void tinge_pages_after_fork(bool in_child)
{
    pages.forks = in_child ? 0 : pages.forks - 1;
    if (in_child)
        pages.settled = (tinge_event){ 0 };
    tinge_lock_release(&pages.lock);
    tinge_event_signal(&pages.settled);
}
