#include "linked/api/inspect/multimap.h"

#include "base/mix.h"
#include "linked/api/inspect/stopped.h"

#include <stdlib.h>

static size_t *bucket_of(const tinge_multimap *table, uintptr_t key)
{
    return &table->buckets[tinge_mix(key) % table->capacity];
}

static void link_pairing(tinge_multimap *table, size_t position)
{
    size_t *bucket = bucket_of(table, table->all[position].key);

    table->all[position].next = *bucket;
    *bucket = position + 1;
}

static bool grow(tinge_multimap *table)
{
    tinge_pairing *all = tinge_make_room(table->all, table->count, &table->capacity, sizeof *all);
    if (!all)
        return false;

    table->all = all;
    free(table->buckets);
    table->buckets = calloc(table->capacity, sizeof *table->buckets);
    for (size_t position = 0; table->buckets && position < table->count; position++)
        link_pairing(table, position);
    return table->buckets != NULL;
}

bool tinge_multimap_add(tinge_multimap *table, uintptr_t key, size_t value)
{
    if (table->count == table->capacity && !grow(table))
        return false;
    table->all[table->count] = (tinge_pairing){ key, value, 0 };
    link_pairing(table, table->count++);
    return true;
}

const tinge_pairing *tinge_multimap_next(const tinge_multimap *table, uintptr_t key,
                                         const tinge_pairing *after)
{
    size_t next = after ? after->next : table->count ? *bucket_of(table, key) : 0;

    while (next && table->all[next - 1].key != key)
        next = table->all[next - 1].next;
    return next ? &table->all[next - 1] : NULL;
}

void tinge_multimap_free(tinge_multimap *table)
{
    free(table->all);
    free(table->buckets);
}
