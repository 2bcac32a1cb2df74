/* cells.h: the objects that these tests share, and ways to see what became of them. It needs no
 * test framework. */
#ifndef TINGE_TESTS_CELLS_H
#define TINGE_TESTS_CELLS_H

#include "memory/address.h"

#include <pthread.h>
#include <stdlib.h>
#include <tingegc.h>

#define MIB ((size_t)1 << 20)
#define OBJECTS_MOVE (TINGE_MODE != TINGE_FIXED)

typedef struct cell {
    tinge_ref next;
    long value;
} cell;

static const tinge_type cell_type = TINGE_TYPE(cell, next);

static inline cell *new_cell(tinge_thread *t, long value)
{
    cell *made = tinge_alloc(t, &cell_type);

    if (!made)
        abort();
    made->value = value;
    return made;
}

static inline cell *cell_in(tinge_thread *t, const tinge_ref *slot)
{
    return tinge_load(t, slot);
}

/* Where an object lies, whatever its color. It is inverted, so that no stack scan takes it for a
 * pointer. */
static inline uintptr_t place_of(const void *object)
{
    return ~((uintptr_t)object & ~tinge_layout.all_colors);
}

/* Garbage that is not zero. It leaves its page sparse, or overwrites what was freed. */
static inline void litter(tinge_thread *t, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += 512) {
        void *garbage = tinge_alloc_bytes(t, 496);

        if (!garbage)
            abort();
        __builtin_memset(garbage, 0xa5, 496);
    }
}

/* A cell that the next cycle will move, if objects move. */
static inline cell *lonely_cell(tinge_thread *t, long value)
{
    cell *made = new_cell(t, value);

    TINGE_FRAME(t, made);
    litter(t, 4096);
    return made;
}

/* How many objects of a type no cycle has found dead. */
static inline size_t allocated(tinge_thread *t, const tinge_type *type)
{
    tinge_tally *tally = tinge_tally_take(t, TINGE_ALLOCATED);
    size_t count = 0;

    for (size_t i = 0; i < tally->row_count; i++)
        if (tally->rows[i].type == type)
            count = tally->rows[i].objects;
    tinge_tally_free(tally);
    return count;
}

/* How many are left after a whole collection. */
static inline size_t survivors(tinge_thread *t, const tinge_type *type)
{
    tinge_collect(t);
    return allocated(t, type);
}

static inline tinge_stats stats_now(void)
{
    tinge_stats stats;

    tinge_stats_get(&stats, sizeof stats);
    return stats;
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, function, argument) != 0)
        abort();
    return thread;
}

static inline void *join_thread(tinge_thread *t, pthread_t thread)
{
    void *result = NULL;

    tinge_blocking_begin(t);
    pthread_join(thread, &result);
    tinge_blocking_end(t);
    return result;
}

#endif
