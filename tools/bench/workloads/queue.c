/* queue.c: a linked first-in first-out queue. Unless its links are cleared, one dead cell that a
 * collector takes for live holds on to every cell that came after it. */
#include "bench/workloads/workloads.h"

typedef struct cell {
    rt_ref next;
    uint64_t number;
} cell;

static const rt_type cell_type = RT_TYPE(cell, next);

static inline void append(rt_thread *t, cell **tail)
{
    cell *fresh = rt_new(t, &cell_type);

    fresh->number = (*tail)->number + 1;
    rt_store(t, &(*tail)->next, fresh);
    *tail = fresh;
}

static void run_turns(mutator *m, bool clears)
{
    rt_thread *t = m->t;
    cell *head = rt_new(t, &cell_type), *tail = head;
    RT_FRAME(t, head, tail);

    /* The first cell grows old while the queue is idle. */
    head->number = 0;
    for (uint64_t i = 0; i < m->plan->closed; i++)
        scratch_request(m, NULL);
    for (uint64_t i = 1; i < m->plan->size; i++)
        append(t, &tail);

    for (window_open(m); mutator_continues(m, 256); m->operations++) {
        for (int i = 0; i < QUEUE_TURN; i++) {
            append(t, &tail);

            cell *taken = head;
            head = rt_load(t, &taken->next);
            m->sum += taken->number;
            if (clears)
                rt_store(t, &taken->next, NULL);
            rt_free(taken);
        }
    }
    window_close_with_throughput(m, m->operations * QUEUE_TURN);
}

void run_queue(mutator *m)
{
    run_turns(m, false);
}

void run_queue_cleared(mutator *m)
{
    run_turns(m, true);
}
