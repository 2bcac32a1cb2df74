/* table.h: hash tables and arrays in the collector's own memory, where an address keeps nothing
 * alive. They take no lock and call no malloc, so they may change in a pause. */
#ifndef TINGE_UNAIDED_LIBGC_TABLE_H
#define TINGE_UNAIDED_LIBGC_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An entry begins with its key, a uintptr_t above 1. Set `entry_bytes`, and leave the rest zero. */
typedef struct tinge_gc_table {
    size_t entry_bytes;
    char *slots;
    size_t capacity;
    size_t count;
    size_t taken; /* with the slots of removed entries */
} tinge_gc_table;

#define TINGE_GC_VACATED ((uintptr_t)1)

void *tinge_gc_table_find(const tinge_gc_table *table, uintptr_t key);

/* An entry for a key that has none, or NULL if there is no memory. The others may move. */
void *tinge_gc_table_add(tinge_gc_table *table, uintptr_t key);

/* No entry moves, so a walk may do this. */
void tinge_gc_table_remove(tinge_gc_table *table, void *entry);

/* Makes a table that is mostly empty smaller, so that walks stay short. */
void tinge_gc_table_shrink(tinge_gc_table *table);

/* The first entry after `entry`, or the very first if that is NULL; NULL at the end. */
static inline void *tinge_gc_table_next(const tinge_gc_table *table, void *entry)
{
    if (!table->count)
        return NULL;

    char *end = table->slots + table->capacity * table->entry_bytes;
    for (char *slot = entry ? (char *)entry + table->entry_bytes : table->slots; slot < end;
         slot += table->entry_bytes)
        if (*(uintptr_t *)(void *)slot > TINGE_GC_VACATED)
            return slot;
    return NULL;
}

/* Zero is an empty array. */
typedef struct tinge_gc_array {
    void *items;
    size_t count;
    size_t bytes;
} tinge_gc_array;

/* Adds a copy of an item. False if there is no memory. */
bool tinge_gc_array_add(tinge_gc_array *array, const void *item, size_t item_bytes);

#endif
