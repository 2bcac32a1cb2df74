/* fixture.h: heaps for one test, and lists that show whether a heap has kept its objects. */
#ifndef TINGE_TESTS_HEAPS_FIXTURE_H
#define TINGE_TESTS_HEAPS_FIXTURE_H

#include "../api/fixture.h"

#include <semaphore.h>

#define LIST_CELLS 100

static inline tinge_heap *new_heap_with(tinge_options options)
{
    if (!options.max_heap_bytes)
        options.max_heap_bytes = 16 * MIB;

    tinge_heap *heap = tinge_heap_create(&options);
    if (!heap)
        abort();
    return heap;
}

static inline tinge_heap *new_heap(void)
{
    return new_heap_with((tinge_options){ 0 });
}

static inline tinge_stats stats_of(tinge_heap *heap)
{
    tinge_stats stats;

    tinge_heap_stats_get(heap, &stats, sizeof stats);
    return stats;
}

/* With garbage between its cells, so that they will move. */
static inline cell *new_list(tinge_thread *t, long value)
{
    cell *list = NULL;
    TINGE_FRAME(t, list);

    for (long i = 0; i < LIST_CELLS; i++) {
        cell *front = new_cell(t, value + i);

        tinge_store(t, &front->next, list);
        list = front;
        litter(t, 512);
    }
    return list;
}

static inline bool is_intact(tinge_thread *t, const cell *list, long value)
{
    for (long i = LIST_CELLS; i--; list = cell_in(t, &list->next))
        if (!list || list->value != value + i)
            return false;
    return !list;
}

/* A virtual machine, as far as a collector can tell: a handle, with a stack of one word. It must
 * last as long as its heap, and not lie on a stack. */
typedef struct machine {
    tinge_heap *heap;
    tinge_thread *t;
    void *list;
    long value;
    tinge_range range;
} machine;

/* It is left. */
static inline void machine_start(machine *self, tinge_heap *heap, bool floats, long value)
{
    *self = (machine){
        .heap = heap,
        .t = floats ? tinge_heap_attach_floating(heap) : tinge_heap_attach(heap),
        .value = value,
        .range = { .begin = &self->list, .end = &self->list + 1 },
    };
    tinge_range_add(self->t, &self->range);
    self->list = new_list(self->t, value);
    tinge_leave(self->t);
}

/* Whether its list outlasts a cycle, and the reuse of what that freed. */
static inline bool machine_run(machine *self)
{
    TINGE_ENTER(self->t);
    uint64_t cycles = stats_of(self->heap).cycles;

    tinge_collect(self->t);
    litter(self->t, MIB / 4);
    return stats_of(self->heap).cycles > cycles && is_intact(self->t, self->list, self->value);
}

static inline void *join(pthread_t thread)
{
    void *result = NULL;

    pthread_join(thread, &result);
    return result;
}

static inline void await(sem_t *posted)
{
    while (sem_wait(posted) != 0)
        continue;
}

#endif
