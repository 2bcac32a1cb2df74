/* weak_table.c: notes about objects, which do not keep them alive. */
#include <tingegc.h>

typedef struct entry {
    tinge_weak_ref key;
    uint64_t hash; /* 0 if the entry has never been used, and so ends a search */
    long note;
} entry;

static const tinge_type table_type = TINGE_ARRAY_TYPE(entry, key);

/* The key's entry, which is made if need be. NULL if the table is full. */
static entry *entry_for(tinge_thread *t, entry *table, void *key)
{
    uint64_t hash = tinge_identity_hash(t, key) | 1;
    size_t size = tinge_length(table);
    entry *unused = NULL;

    for (size_t i = 0; i < size; i++) {
        entry *at = &table[(hash / 2 + i) % size];

        if (at->hash == hash && tinge_weak_holds(t, &at->key, key))
            return at;
        if (!unused && tinge_weak_is_empty(&at->key))
            unused = at;
        if (!at->hash)
            break;
    }
    if (unused) {
        tinge_weak_store(t, &unused->key, key);
        unused->hash = hash;
        unused->note = 0;
    }
    return unused;
}

#include "recipe.h"

int main(void)
{
    enum { SIZE = 8 };
    tinge_thread *t = start();
    entry *table = tinge_alloc_array(t, &table_type, SIZE);
    tinge_ref *keys = NULL;
    number *extra = NULL;

    TINGE_FRAME(t, table, keys, extra);
    keys = tinge_alloc_refs(t, SIZE);
    extra = new_number(t, SIZE);
    for (long i = 0; i < SIZE; i++) {
        tinge_store(t, &keys[i], new_number(t, i));
        entry_for(t, table, tinge_load(t, &keys[i]))->note = i + 1;
    }
    tinge_handle *first = watch(t, tinge_load(t, &keys[0]));
    CHECK_SURVIVES(t, first, tinge_load(t, &keys[0]));
    CHECK(!entry_for(t, table, extra));

    tinge_store(t, &keys[0], NULL);
    CHECK(dies(t, first) && entry_for(t, table, extra)->note == 0);
    for (long i = 1; i < SIZE; i++)
        CHECK(entry_for(t, table, tinge_load(t, &keys[i]))->note == i + 1);
}
