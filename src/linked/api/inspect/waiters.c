#include "linked/api/inspect/waiters.h"

#include "base/mix.h"
#include "linked/api/inspect/stopped.h"

#include <stdlib.h>

static size_t *bucket_of(const tinge_waiters *table, tinge_addr key)
{
    return &table->buckets[tinge_mix(key.at) % table->capacity];
}

static void link_waiter(tinge_waiters *table, size_t position)
{
    size_t *bucket = bucket_of(table, table->all[position].key);

    table->all[position].next = *bucket;
    *bucket = position + 1;
}

static bool grow(tinge_waiters *table)
{
    tinge_waiter *all = tinge_make_room(table->all, table->count, &table->capacity, sizeof *all);
    if (!all)
        return false;

    table->all = all;
    free(table->buckets);
    table->buckets = calloc(table->capacity, sizeof *table->buckets);
    for (size_t position = 0; table->buckets && position < table->count; position++)
        link_waiter(table, position);
    return table->buckets != NULL;
}

bool tinge_waiters_add(tinge_waiters *table, tinge_addr key, size_t ephemeron)
{
    if (table->count == table->capacity && !grow(table))
        return false;
    table->all[table->count] = (tinge_waiter){ key, ephemeron, 0 };
    link_waiter(table, table->count++);
    return true;
}

const tinge_waiter *tinge_waiters_next(const tinge_waiters *table, tinge_addr key,
                                       const tinge_waiter *after)
{
    size_t next = after ? after->next : table->count ? *bucket_of(table, key) : 0;

    while (next && table->all[next - 1].key.at != key.at)
        next = table->all[next - 1].next;
    return next ? &table->all[next - 1] : NULL;
}

void tinge_waiters_free(tinge_waiters *table)
{
    free(table->all);
    free(table->buckets);
}
