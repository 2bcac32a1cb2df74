/* waiters.h: the ephemerons that a search has reached before their keys, found by the key. */
#ifndef TINGE_LINKED_API_INSPECT_WAITERS_H
#define TINGE_LINKED_API_INSPECT_WAITERS_H

#include "memory/address.h"

typedef struct tinge_waiter {
    tinge_addr key;
    size_t ephemeron; /* its index in the search */
    size_t next;      /* in the same bucket: a waiter's position + 1, or 0 */
} tinge_waiter;

/* Zero is an empty table. Waiters are never removed, since each key is looked up once. */
typedef struct tinge_waiters {
    tinge_waiter *all;
    size_t count;
    size_t capacity;
    size_t *buckets; /* as many as the capacity */
} tinge_waiters;

/* False if out of memory, after which the table can only be freed. */
bool tinge_waiters_add(tinge_waiters *table, tinge_addr key, size_t ephemeron);

/* The waiter for `key` that follows `after` (NULL: the first), or NULL. */
const tinge_waiter *tinge_waiters_next(const tinge_waiters *table, tinge_addr key,
                                       const tinge_waiter *after);

void tinge_waiters_free(tinge_waiters *table);

#endif
