/* ring.c: survivors. Every message lives for one turn of a ring, and each push is timed. */
#include "bench/workloads/workloads.h"

typedef struct message {
    uint64_t words[RING_WORDS];
} message;

static const rt_type message_type = RT_TYPE(message);

static void push(mutator *m, rt_ref *const *ring, uint64_t position)
{
    rt_thread *t = m->t;
    uint64_t r = next_random(&m->random);
    message *fresh = rt_new(t, &message_type);

    for (uint64_t j = 0; j < RING_WORDS; j++)
        fresh->words[j] = r + j;

    rt_ref *slot = &(*ring)[position];
    message *old = rt_load(t, slot);
    if (old) {
        m->sum += old->words[r % RING_WORDS];
        rt_free(old);
    }
    rt_store(t, slot, fresh);
}

void run_ring(mutator *m)
{
    uint64_t slots = m->plan->size;
    rt_ref *ring = rt_new_refs(m->t, slots);
    RT_FRAME(m->t, ring);

    window_open(m);
    for (uint64_t start_ns = tinge_now_ns(); mutator_continues(m, 256); m->operations++) {
        push(m, &ring, m->operations % slots);

        uint64_t end_ns = tinge_now_ns();
        histogram_add(&m->latency, end_ns - start_ns);
        start_ns = end_ns;
    }
    window_close_with_throughput(m, m->operations);
}
