/* ledger.h: the state of every granule, indexed for finding free ones. It belongs to the page
 * allocator, whose lock guards all of it. */
#ifndef TINGE_MEMORY_LEDGER_H
#define TINGE_MEMORY_LEDGER_H

#include "os/numa.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TINGE_NO_GRANULE SIZE_MAX

typedef enum tinge_ledger_state {
    TINGE_LEDGER_VACANT,
    TINGE_LEDGER_CACHED,
    TINGE_LEDGER_USED,
    TINGE_LEDGER_MOVING,  /* on its way into the cache or out of it */
    TINGE_LEDGER_EVICTED, /* on its way out, and its share of the limit is already a taker's */
    TINGE_LEDGER_STATES
} tinge_ledger_state;

/* Whoever took a granule out of the free states may use `next`, `dirty` and `huge`, and read
 * `backed`, without the lock. */
typedef struct tinge_ledger_entry {
    uint64_t freed_ns; /* when it was last cached */
    uint32_t next;     /* in a list of evicted granules */
    uint8_t state;
    uint8_t node; /* fixed while it is cached */
    bool backed;  /* committed */
    bool dirty;   /* may hold something other than zeroes */
    bool huge;
    bool on_demand; /* committed while the heap was small, and due to be collapsed */
} tinge_ledger_entry;

typedef struct tinge_granule_set {
    uint64_t *words;
    size_t floor; /* no member is lower */
    size_t count;
} tinge_granule_set;

typedef struct tinge_ledger {
    tinge_ledger_entry *entries;
    size_t granules;
    size_t in_state[TINGE_LEDGER_STATES];
    tinge_granule_set free; /* vacant or cached */
    tinge_granule_set vacant;
    tinge_granule_set cached[TINGE_MAX_NODES];
} tinge_ledger;

/* All granules start vacant. False if the tables cannot be mapped. */
bool tinge_ledger_init(tinge_ledger *ledger, size_t granules, unsigned nodes);

void tinge_ledger_set(tinge_ledger *ledger, size_t granule, tinge_ledger_state state);

/* The start of the lowest run of `count` members of one of the ledger's sets, or
 * TINGE_NO_GRANULE. */
size_t tinge_ledger_find(const tinge_ledger *ledger, tinge_granule_set *set, size_t count);

#endif
