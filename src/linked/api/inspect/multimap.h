/* multimap.h: a hash table from words to numbers, in which a key may come many times. */
#ifndef TINGE_LINKED_API_INSPECT_MULTIMAP_H
#define TINGE_LINKED_API_INSPECT_MULTIMAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct tinge_pairing {
    uintptr_t key;
    size_t value;
    size_t next; /* in the same bucket: a pairing's position + 1, or 0 */
} tinge_pairing;

/* Zero is an empty table. Nothing is ever removed. */
typedef struct tinge_multimap {
    tinge_pairing *all;
    size_t count;
    size_t capacity;
    size_t *buckets; /* as many as the capacity */
} tinge_multimap;

/* False if out of memory, after which the table can only be freed. */
bool tinge_multimap_add(tinge_multimap *table, uintptr_t key, size_t value);

/* The pairing for `key` that follows `after` (NULL: the first), or NULL. */
const tinge_pairing *tinge_multimap_next(const tinge_multimap *table, uintptr_t key,
                                         const tinge_pairing *after);

void tinge_multimap_free(tinge_multimap *table);

#endif
