/* blocks.c: malloc and free of small blocks, on one thread and between threads. */
#include <err.h>
#include <sched.h>
#include <stdatomic.h>

#include "bench/workloads/workloads.h"

static inline uint64_t *block_make(uint64_t random, size_t longest)
{
    uint64_t *block =
        rt_checked(malloc(SMALL_SHORTEST + (random >> 32) % (longest - SMALL_SHORTEST + 1)));

    *block = random;
    return block;
}

/* Slots whose blocks are replaced at random. Each block is added to the sum as it is freed. */
typedef struct shelf {
    mutator *m;
    uint64_t **slots;
    uint64_t count;
} shelf;

static shelf shelf_fill(mutator *m, size_t longest)
{
    uint64_t count = m->plan->size;
    uint64_t **slots = rt_checked(calloc(count, sizeof(*slots)));

    for (uint64_t i = 0; i < count; i++)
        slots[i] = block_make(next_random(&m->random), longest);
    return (shelf){ m, slots, count };
}

static inline void shelf_turn(const shelf *s, size_t longest, uint64_t steps)
{
    mutator *m = s->m;

    for (; steps > 0 && mutator_continues(m, 1024); steps--, m->operations++) {
        uint64_t random = next_random(&m->random);
        uint64_t **slot = &s->slots[(uint32_t)random * s->count >> 32];

        m->sum += **slot;
        free(*slot);
        *slot = block_make(random, longest);
    }
}

static void shelf_empty(const shelf *s)
{
    for (uint64_t i = 0; i < s->count; i++) {
        s->m->sum += *s->slots[i];
        free(s->slots[i]);
    }
    free(s->slots);
}

void run_own(mutator *m)
{
    shelf s = shelf_fill(m, SMALL_LONGEST);

    window_open(m);
    shelf_turn(&s, SMALL_LONGEST, UINT64_MAX);
    window_close_with_throughput(m, m->operations);
    shelf_empty(&s);
}

static void *run_leg(void *inherited)
{
    const shelf *s = inherited;

    shelf_turn(s, RELAY_LONGEST, RELAY_ROUNDS * s->count);
    return NULL;
}

/* Each leg is run by a new thread, which frees what threads that have ended allocated. */
void run_relay(mutator *m)
{
    shelf s = shelf_fill(m, RELAY_LONGEST);

    for (window_open(m); mutator_continues(m, 1);)
        pthread_join(thread_start(run_leg, &s), NULL);
    window_close_with_throughput(m, m->operations);
    shelf_empty(&s);
}

/* The flag hands the blocks over, and the box back: each release store pairs with the other
 * thread's acquire load. */
typedef struct mailbox {
    _Alignas(128) atomic_bool full;
    uint64_t sum;
    uint64_t *blocks[ACROSS_BATCH];
} mailbox;

/* Each thread has the plan's size of them, which it empties in turn. */
static mailbox *mailboxes;

/* Its release follows a thread's last batch, so whoever reads 0 finds every batch. */
static _Atomic uint64_t senders;

static mailbox *mailbox_of(const plan *p, uint64_t thread, uint64_t batch)
{
    return &mailboxes[thread % p->threads * p->size + batch % p->size];
}

static bool send_batch(mutator *m)
{
    mailbox *box = mailbox_of(m->plan, m->index + 1, m->operations);

    if (atomic_load_explicit(&box->full, memory_order_acquire))
        return false;
    box->sum = 0;
    for (size_t i = 0; i < ACROSS_BATCH; i++) {
        box->blocks[i] = block_make(next_random(&m->random), SMALL_LONGEST);
        box->sum += m->random;
    }
    m->sum += box->sum;
    m->operations++;
    atomic_store_explicit(&box->full, true, memory_order_release);
    return true;
}

static bool receive_batch(mutator *m, uint64_t *received)
{
    mailbox *box = mailbox_of(m->plan, m->index, *received);
    uint64_t sum = 0;

    if (!atomic_load_explicit(&box->full, memory_order_acquire))
        return false;
    for (size_t i = 0; i < ACROSS_BATCH; i++) {
        sum += *box->blocks[i];
        free(box->blocks[i]);
    }
    if (sum != box->sum)
        errx(EXIT_FAILURE, "a block changed between two threads");
    ++*received;
    atomic_store_explicit(&box->full, false, memory_order_release);
    return true;
}

/* The threads form a ring, and each frees what the one before it allocates. */
void run_across(mutator *m)
{
    uint64_t received = 0;

    if (m->index == 0) {
        size_t count = m->plan->threads * m->plan->size;

        mailboxes = rt_checked(aligned_alloc(_Alignof(mailbox), count * sizeof(mailbox)));
        for (size_t i = 0; i < count; i++)
            atomic_init(&mailboxes[i].full, false);
        senders = m->plan->threads;
    }
    for (window_open(m); mutator_continues(m, 16);) {
        bool sent = send_batch(m);

        if (!receive_batch(m, &received) && !sent)
            sched_yield();
    }
    atomic_fetch_sub_explicit(&senders, 1, memory_order_release);
    for (bool more = true; more; sched_yield()) {
        more = atomic_load_explicit(&senders, memory_order_acquire) > 0;
        while (receive_batch(m, &received))
            continue;
    }
    window_close_with_throughput(m, m->operations * ACROSS_BATCH);
}
