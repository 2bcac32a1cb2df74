/* granule_pool.h: the state behind granules.h, for the files that implement it and no other.
 *
 * PAGES-LIMIT    Used, cached and moving granules, less their holes, stay within the limit. A taker
 *                that evicts uncommits its victims before it commits anything.
 * PAGES-TRANSIT  System calls are made without the lock, on granules set aside under it, in a
 *                transit. A request that might succeed once a transit ends waits for that, and
 *                never fails for it.
 *
 * The lowest cached granule is taken first and the highest is uncommitted first, so the working set
 * stays in one place and the rest of the heap goes idle. */
#ifndef TINGE_MEMORY_GRANULE_POOL_H
#define TINGE_MEMORY_GRANULE_POOL_H

#include "base/futex.h"
#include "base/owner.h"
#include "memory/granules.h"
#include "memory/ledger.h"

#define MAX_SIDE_TABLES 16

typedef struct side_table {
    char *bytes;
    unsigned shift;
} side_table;

/* `lock` guards all that is not atomic or set once by tinge_granules_init(). */
typedef struct tinge_granule_pool {
    tinge_lock lock;
    tinge_event settled; /* a transit or a fork has ended */
    tinge_ledger ledger;
    tinge_commit_policy policy;
    size_t limit;   /* in granules */
    size_t stretch; /* the part of that which stands for no memory */
    size_t top;     /* no granule from here up has ever been committed */
    size_t rover;   /* where the search for a place begins, once any has been retired */
    unsigned nodes;
    unsigned asking_nodes; /* a bit for each that a request has named */
    unsigned transits;
    unsigned forks;
    uint64_t spell_began_ns; /* a short time, and how many granules were committed in it */
    size_t spell_granules;
    bool collapsing; /* a collapse would bring back a granule that was uncommitted meanwhile */

    /* Copies for readers without the lock. Relaxed: each is out of date at once anyway, and whoever
     * learns of a granule from its taker also sees the high water that the take left. */
    _Atomic size_t used, committed, high_water, huge, on_demand, reclaimable_bytes;
    _Atomic bool grown;
    _Atomic size_t goal; /* in granules, or 0. Relaxed: it is only advice */

    side_table side_tables[MAX_SIDE_TABLES];
    _Atomic size_t side_table_count;
} tinge_granule_pool;

extern tinge_granule_pool tinge_pool_;
#define tinge_pool TINGE_IN_HEAP(tinge_pool_)

/* Granules set aside for one thread to commit. */
typedef struct claim {
    size_t first, count;
    size_t unbacked;
    size_t victims, first_victim; /* linked through `next` */
    unsigned node;
    bool borrows;
    bool is_awaited; /* and not committed ahead */
    bool grown;
} claim;

#define PEEK(member) atomic_load_explicit(&tinge_pool.member, memory_order_relaxed)
#define POST(member, value) atomic_store_explicit(&tinge_pool.member, value, memory_order_relaxed)
#define ADJUST(member, by) atomic_fetch_add_explicit(&tinge_pool.member, by, memory_order_relaxed)

static inline tinge_ledger_entry *entry(size_t granule)
{
    return &tinge_pool.ledger.entries[granule];
}

static inline size_t in_state(tinge_ledger_state state)
{
    return tinge_pool.ledger.in_state[state];
}

static inline size_t charged(void)
{
    return in_state(TINGE_LEDGER_USED) + in_state(TINGE_LEDGER_CACHED) +
           in_state(TINGE_LEDGER_MOVING);
}

/* How many granules may be charged while so much of them is holes. */
static inline size_t limit_with(size_t holes_bytes)
{
    return tinge_pool.limit + holes_bytes / TINGE_GRANULE_BYTES;
}

static inline size_t granules_for(size_t bytes)
{
    return bytes / TINGE_GRANULE_BYTES + (bytes % TINGE_GRANULE_BYTES != 0);
}

static inline tinge_addr address_of(size_t granule)
{
    return tinge_offset_to_addr((tinge_offset){ granule * TINGE_GRANULE_BYTES });
}

static inline size_t find(tinge_granule_set *set, size_t count)
{
    return tinge_ledger_find(&tinge_pool.ledger, set, count);
}

/* Publishes the counts, and gives up the lock. */
void tinge_pool_unlock(void);

/* Called with the lock, which it gives up meanwhile. */
void tinge_pool_await(void);

/* Takes the lock for a caller that may begin a transit, which a waiting fork must not see. */
void tinge_pool_lock_for_transit(void);

/* Called with the lock, and gives it up. */
void tinge_pool_begin_transit(void);

/* Called with the lock again, and gives it up. */
void tinge_pool_end_transit(void);

/* These are called with the lock. The first says whether one more granule may go on small pages. */
bool tinge_pool_grows_gently(void);
void tinge_pool_count_peak(void);
void tinge_pool_cache(size_t granule, uint64_t now_ns);
void tinge_pool_vacate(size_t granule);

/* In transit. False if the kernel keeps the memory. */
bool tinge_pool_discard(size_t first, size_t count);

/* Uncommits a claim's victims and commits its granules, in a transit that the caller then ends. It
 * is called with the lock and returns with it. On failure the granules are free again. */
bool tinge_pool_commit(claim *run);

#endif
