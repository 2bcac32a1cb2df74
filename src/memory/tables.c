#include "memory/tables.h"

#include "base/owner.h"
#include "memory/address.h"
#include "os/memory.h"

#define MOST_TABLES 24

typedef struct heap_table {
    tinge_growing_table memory;
    size_t bytes_a_granule;
} heap_table;

TINGE_OF_HEAP static struct {
    heap_table items[MOST_TABLES];
    size_t count;
    size_t open_granules;
} tables_;
#define tables TINGE_IN_HEAP(tables_)

static bool open_shares(heap_table *table, size_t granules)
{
    return tinge_meta_open(&table->memory,
                           tinge_min(granules * table->bytes_a_granule, table->memory.bytes));
}

void *tinge_heap_table_sized(size_t bytes, size_t bytes_a_granule, bool readable)
{
    TINGE_CHECK(tables.count < MOST_TABLES, "the heap has more than %d tables", MOST_TABLES);

    heap_table *added = &tables.items[tables.count];
    if (!tinge_meta_reserve(&added->memory, bytes, readable))
        return NULL;
    added->bytes_a_granule = bytes_a_granule;
    tables.count++;
    return open_shares(added, tables.open_granules) ? added->memory.start : NULL;
}

void *tinge_heap_table(size_t bytes_a_granule, bool readable)
{
    return tinge_heap_table_sized(tinge_granule_count() * bytes_a_granule, bytes_a_granule,
                                  readable);
}

void tinge_heap_tables_forget(void)
{
    tables.count = tables.open_granules = 0;
}

bool tinge_heap_tables_open(size_t heap_bytes)
{
    size_t granules = tinge_round_up(heap_bytes, TINGE_GRANULE_BYTES) / TINGE_GRANULE_BYTES;

    for (heap_table *each = tables.items; each < tables.items + tables.count; each++)
        if (!open_shares(each, granules))
            return false;
    tables.open_granules = granules;
    return true;
}
