/* walk.c: walking the heap, and counting it by type. */
#include "base/mix.h"
#include "linked/api/caller.h"
#include "linked/api/inspect/search.h"

#include <stdlib.h>
#include <string.h>

typedef struct walk {
    tinge_scope scope;
    tinge_search search; /* its callback and its outcome serve both scopes */
} walk;

static void visit_allocated(tinge_addr object, void *argument)
{
    tinge_search *search = argument;

    if (search->outcome == TINGE_SEARCH_EXHAUSTED)
        tinge_search_offer(search, object);
}

static void run_walk(void *argument)
{
    walk *self = argument;

    if (self->scope == TINGE_REACHABLE)
        tinge_search_run(&self->search);
    else
        tinge_active_space->each_object(visit_allocated, &self->search);
}

static tinge_search_outcome walk_for(const char *call, tinge_thread *t, tinge_scope scope,
                                     tinge_inspect_fn *visit, void *data)
{
    walk self = { scope, { .matches = visit, .data = data, .caller = tinge_caller(t, call) } };

    TINGE_CHECK(scope <= TINGE_ALLOCATED, "%s: there is no scope %u", call, (unsigned)scope);
    TINGE_CHECK(visit, "%s: the callback is NULL", call);
    tinge_inspect_stopped(t, call, run_walk, &self);
    tinge_search_free(&self.search);
    if (self.search.outcome == TINGE_SEARCH_FAILED)
        errno = ENOMEM;
    return self.search.outcome;
}

int tinge_heap_walk(tinge_thread *t, tinge_scope scope, tinge_inspect_fn *visit, void *data)
{
    return walk_for(__func__, t, scope, visit, data);
}

/* Rows by type, with open addressing. It is at most half full. */
typedef struct row_table {
    tinge_tally_row *rows;
    size_t count;
    size_t capacity;
} row_table;

static tinge_tally_row *row_for(const row_table *table, const tinge_type *type)
{
    size_t place = tinge_mix((uintptr_t)type) & (table->capacity - 1);

    while (table->rows[place].type && table->rows[place].type != type)
        place = (place + 1) & (table->capacity - 1);
    return &table->rows[place];
}

static bool grow(row_table *table)
{
    row_table larger = { NULL, table->count, table->capacity ? 2 * table->capacity : 64 };

    larger.rows = calloc(larger.capacity, sizeof *larger.rows);
    if (!larger.rows)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->rows[i].type)
            *row_for(&larger, table->rows[i].type) = table->rows[i];
    free(table->rows);
    *table = larger;
    return true;
}

/* It ends the walk only for want of memory. */
static bool count_object(const tinge_object_info *object, void *argument)
{
    row_table *table = argument;

    if (2 * table->count >= table->capacity && !grow(table))
        return true;

    tinge_tally_row *row = row_for(table, object->type);
    table->count += !row->type;
    *row = (tinge_tally_row){ object->type, row->objects + 1, row->bytes + object->bytes };
    return false;
}

static int most_bytes_first(const void *a, const void *b)
{
    const tinge_tally_row *left = a;
    const tinge_tally_row *right = b;

    if (left->bytes != right->bytes)
        return left->bytes < right->bytes ? 1 : -1;
    return strcmp(left->type->name, right->type->name);
}

static tinge_tally *tally_of(const row_table *table)
{
    tinge_tally *tally = malloc(sizeof *tally + table->count * sizeof *tally->rows);
    if (!tally)
        return NULL;

    tinge_tally_row *rows = (tinge_tally_row *)(tally + 1);
    *tally = (tinge_tally){ .rows = rows };
    for (size_t i = 0; i < table->capacity; i++) {
        if (!table->rows[i].type)
            continue;
        rows[tally->row_count++] = table->rows[i];
        tally->objects += table->rows[i].objects;
        tally->bytes += table->rows[i].bytes;
    }
    qsort(rows, tally->row_count, sizeof *rows, most_bytes_first);
    return tally;
}

tinge_tally *tinge_tally_take(tinge_thread *t, tinge_scope scope)
{
    row_table table = { 0 };
    bool counted = walk_for(__func__, t, scope, count_object, &table) == TINGE_SEARCH_EXHAUSTED;
    tinge_tally *tally = counted ? tally_of(&table) : NULL;

    free(table.rows);
    if (!tally)
        errno = ENOMEM;
    return tally;
}

int tinge_tally_print(const tinge_tally *tally, FILE *stream)
{
    TINGE_CHECK(tally && stream, "tinge_tally_print: the tally or the stream is NULL");
    fprintf(stream, "%12s %14s  type\n", "objects", "bytes");
    for (size_t i = 0; i < tally->row_count; i++) {
        fprintf(stream, "%12zu %14zu  ", tally->rows[i].objects, tally->rows[i].bytes);
        tinge_print_type_name(tally->rows[i].type, stream);
        fputc('\n', stream);
    }
    fprintf(stream, "%12zu %14zu  in all\n", tally->objects, tally->bytes);
    return ferror(stream) ? -1 : 0;
}

void tinge_tally_free(tinge_tally *tally)
{
    free(tally);
}
