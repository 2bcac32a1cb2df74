/* churn.c: short-lived garbage beside old objects that nothing touches, and the same loop with no
 * allocation at all, which shows the machine's own delays. */
#include "bench/workloads/tree.h"
#include "bench/workloads/workloads.h"

typedef struct scratch {
    rt_ref next;
    uint64_t words[7];
} scratch;

static const rt_type scratch_type = RT_TYPE(scratch, next);

static scratch *make_list(rt_thread *t, uint64_t first_word)
{
    scratch *head = NULL;
    RT_FRAME(t, head);

    for (uint64_t i = 0; i < SCRATCH_NODES; i++) {
        scratch *node = rt_new(t, &scratch_type);

        node->words[0] = first_word + i;
        rt_store(t, &node->next, head);
        head = node;
    }
    return head;
}

void scratch_request(mutator *m, void *state)
{
    rt_thread *t = m->t;
    uint64_t sum = 0;

    (void)state;
    for (scratch *node = make_list(t, next_random(&m->random)), *next; node; node = next) {
        sum += node->words[0];
        next = rt_load(t, &node->next);
        rt_free(node);
    }
    m->sum += sum;
}

void run_churn(mutator *m)
{
    tree *old = tree_make_sized(m->t, m->plan->size);
    RT_FRAME(m->t, old);

    collect_together(m);
    serve_requests(m, scratch_request, NULL);
    m->sum += tree_count(m->t, old, 63 - (unsigned)__builtin_clzll(m->plan->size));
}

static void empty_request(mutator *m, void *state)
{
    (void)state;
    m->sum++;
}

void run_floor(mutator *m)
{
    serve_requests(m, empty_request, NULL);
}
