/* intern.c: a table that gives one string for each text, and keeps none alive. */
#include <stdlib.h>
#include <string.h>
#include <tingegc.h>

typedef struct entry {
    uint32_t hash, next; /* of the string in the slot of this number; 0 ends a chain */
    uint32_t first;      /* of the chain for the hashes that lead here */
} entry;

typedef struct string_table {
    tinge_ref slots; /* a root: an array of weak slots, of which the first is not used */
    entry *index;    /* outside the heap, so that it does not count as live */
    uint32_t size, free;
} string_table;

/* Sorts the slots into chains again, and reads no string. Returns how many are free. */
static uint32_t sweep(tinge_thread *t, string_table *table)
{
    const tinge_weak_ref *slots = tinge_load(t, &table->slots);
    uint32_t count = 0;

    table->free = 0;
    for (uint32_t i = 0; i < table->size; i++)
        table->index[i].first = 0;
    for (uint32_t i = 1; i < table->size; i++) {
        uint32_t *chain = tinge_weak_is_empty(&slots[i])
                              ? &table->free
                              : &table->index[table->index[i].hash % table->size].first;

        count += chain == &table->free;
        table->index[i].next = *chain;
        *chain = i;
    }
    return count;
}

static bool make_room(tinge_thread *t, string_table *table)
{
    if (table->free || sweep(t, table) > table->size / 4)
        return true;

    uint32_t size = 2 * table->size + 7;
    entry *index = realloc(table->index, size * sizeof *index);
    if (!index)
        return false;
    table->index = index;

    void *slots = tinge_load(t, &table->slots);
    slots = slots ? tinge_resize(t, slots, size) : tinge_alloc_weak_refs(t, size);
    if (!slots)
        return false;
    tinge_store(t, &table->slots, slots);
    table->size = size;
    return sweep(t, table);
}

/* `text` lies outside the heap. */
static char *intern(tinge_thread *t, string_table *table, const char *text, uint32_t hash)
{
    tinge_weak_ref *slots = tinge_load(t, &table->slots);
    char *string;

    for (uint32_t i = slots ? table->index[hash % table->size].first : 0; i;
         i = table->index[i].next) {
        string = table->index[i].hash == hash ? tinge_weak_load(t, &slots[i]) : NULL;
        if (string && strcmp(string, text) == 0)
            return string;
    }
    string = make_room(t, table) ? tinge_alloc_bytes(t, strlen(text) + 1) : NULL;
    if (!string)
        return NULL;

    uint32_t taken = table->free, *chain = &table->index[hash % table->size].first;
    table->free = table->index[taken].next;
    table->index[taken].hash = hash;
    table->index[taken].next = *chain;
    *chain = taken;
    slots = tinge_load(t, &table->slots); /* it may have grown or moved */
    tinge_weak_store(t, &slots[taken], string);
    return memcpy(string, text, strlen(text) + 1);
}

#include "recipe.h"

int main(void)
{
    enum { ROUNDS = 10, EACH = 50, HASHES = 16 };
    static string_table table;
    tinge_thread *t = start();

    tinge_root_add(t, &table.slots);
    char *kept = intern(t, &table, "kept", 1);
    TINGE_FRAME(t, kept);
    tinge_handle *handle = watch(t, kept);
    CHECK_SURVIVES(t, handle, intern(t, &table, "kept", 1));

    for (uint32_t i = 0; i < ROUNDS * EACH; i++) {
        char text[16];

        snprintf(text, sizeof text, "%u", i);
        CHECK(strcmp(intern(t, &table, text, i % HASHES), text) == 0);
        if (i % EACH == 0)
            tinge_collect(t);
    }
    CHECK(table.size < 4 * EACH && intern(t, &table, "kept", 1) == kept);

    kept = NULL;
    CHECK(dies(t, handle) && sweep(t, &table) == table.size - 1);
}
