#include "heap/tables.h"

#include "heap/address.h"
#include "os/memory.h"

#define MOST_TABLES 24

typedef struct heap_table {
    tinge_growing_table memory;
    size_t bytes_a_granule;
} heap_table;

static struct {
    heap_table items[MOST_TABLES];
    size_t count;
    size_t open_granules;
} tables;

void *tinge_heap_table(size_t bytes_a_granule, bool readable)
{
    TINGE_CHECK(tables.count < MOST_TABLES, "the heap has more than %d tables", MOST_TABLES);

    heap_table *added = &tables.items[tables.count];
    if (!tinge_meta_reserve(&added->memory, tinge_granule_count() * bytes_a_granule, readable))
        return NULL;
    added->bytes_a_granule = bytes_a_granule;
    tables.count++;
    return tinge_meta_open(&added->memory, tables.open_granules * bytes_a_granule)
               ? added->memory.start
               : NULL;
}

bool tinge_heap_tables_open(size_t heap_bytes)
{
    size_t granules = tinge_round_up(heap_bytes, TINGE_GRANULE_BYTES) / TINGE_GRANULE_BYTES;

    for (heap_table *each = tables.items; each < tables.items + tables.count; each++)
        if (!tinge_meta_open(&each->memory, granules * each->bytes_a_granule))
            return false;
    tables.open_granules = granules;
    return true;
}
