/* table.c: open addressing with linear probing. */
#include "unaided/libgc/table.h"

#include "os/memory.h"

#include <string.h>

#define LEAST_CAPACITY 256
#define LEAST_ARRAY_BYTES (16 * TINGE_KIB)

static uintptr_t *slot_at(const tinge_gc_table *table, size_t index)
{
    return (void *)(table->slots + (index & (table->capacity - 1)) * table->entry_bytes);
}

static size_t home_of(const tinge_gc_table *table, uintptr_t key)
{
    return key * UINT64_C(0x9e3779b97f4a7c15) >> (__builtin_clzll(table->capacity) + 1);
}

void *tinge_gc_table_find(const tinge_gc_table *table, uintptr_t key)
{
    if (!table->count || key <= TINGE_GC_VACATED)
        return NULL;
    for (size_t index = home_of(table, key);; index++) {
        uintptr_t *slot = slot_at(table, index);

        if (*slot == key)
            return slot;
        if (!*slot)
            return NULL;
    }
}

static void *take_slot(tinge_gc_table *table, uintptr_t key)
{
    size_t index = home_of(table, key);

    while (*slot_at(table, index) > TINGE_GC_VACATED)
        index++;

    uintptr_t *slot = slot_at(table, index);
    table->taken += !*slot;
    table->count++;
    *slot = key;
    return slot;
}

/* Moves the entries to slots that they fill by at most a half. */
static bool rebuild(tinge_gc_table *table)
{
    tinge_gc_table fresh = { .entry_bytes = table->entry_bytes, .capacity = LEAST_CAPACITY };

    while (fresh.capacity < 2 * table->count)
        fresh.capacity *= 2;
    fresh.slots = tinge_meta_map(fresh.capacity * fresh.entry_bytes);
    if (!fresh.slots)
        return false;
    for (uintptr_t *entry = NULL; (entry = tinge_gc_table_next(table, entry));)
        memcpy(take_slot(&fresh, *entry), entry, table->entry_bytes);
    tinge_meta_unmap(table->slots, table->capacity * table->entry_bytes);
    *table = fresh;
    return true;
}

void *tinge_gc_table_add(tinge_gc_table *table, uintptr_t key)
{
    if (table->taken >= table->capacity / 4 * 3 && !rebuild(table))
        return NULL;
    return take_slot(table, key);
}

void tinge_gc_table_remove(tinge_gc_table *table, void *entry)
{
    *(uintptr_t *)entry = TINGE_GC_VACATED;
    table->count--;
}

void tinge_gc_table_shrink(tinge_gc_table *table)
{
    if (table->capacity > 16 * LEAST_CAPACITY && table->count < table->capacity / 32)
        rebuild(table);
}

bool tinge_gc_array_add(tinge_gc_array *array, const void *item, size_t item_bytes)
{
    size_t used_bytes = array->count * item_bytes;

    if (used_bytes + item_bytes > array->bytes) {
        size_t bytes = tinge_max(2 * array->bytes, LEAST_ARRAY_BYTES);
        void *items = tinge_meta_map(bytes);

        if (!items)
            return false;
        if (used_bytes)
            memcpy(items, array->items, used_bytes);
        tinge_meta_unmap(array->items, array->bytes);
        array->items = items;
        array->bytes = bytes;
    }
    memcpy((char *)array->items + used_bytes, item, item_bytes);
    array->count++;
    return true;
}
