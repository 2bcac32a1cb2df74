/* large.c: peak memory when large blocks are allocated by one thread and freed by another. */
#include <err.h>
#include <semaphore.h>

#include "bench/workloads/workloads.h"

#define PAGE_WORDS 512
#define SPARE_SLOTS 4

/* A ring, whose blocks are freed oldest first. A slot passes between the two threads with the
 * semaphores, and a null one ends the consumer. */
typedef struct conveyor {
    uint64_t **slots;
    uint64_t count;
    sem_t due, room;
} conveyor;

/* Each doubling of the size is as likely as the next. */
static size_t words_for(uint64_t random)
{
    size_t least = (size_t)LARGE_SHORTEST << (random >> 24) % LARGE_DOUBLINGS;

    return (least + (random >> 32) % least) / sizeof(uint64_t);
}

/* Every page is written, so that all of a block is resident. */
static uint64_t *block_make(mutator *m)
{
    uint64_t random = next_random(&m->random);
    size_t words = words_for(random);
    uint64_t *block = rt_checked(malloc(words * sizeof(*block)));

    for (size_t i = 0; i < words; i += PAGE_WORDS)
        block[i] = random;
    block[words - 1] = random;
    m->sum += random;
    return block;
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *consume(void *argument)
{
    conveyor *c = argument;

    for (uint64_t i = 0;; i++) {
        await(&c->due);

        uint64_t *block = c->slots[i % c->count];
        if (!block)
            return NULL;
        if (block[words_for(*block) - 1] != *block)
            errx(EXIT_FAILURE, "a block changed between two threads");
        free(block);
        sem_post(&c->room);
    }
}

void run_large(mutator *m)
{
    uint64_t kept = m->plan->size, made = 0;
    conveyor c = { .count = kept + SPARE_SLOTS };

    c.slots = rt_checked(calloc(c.count, sizeof(*c.slots)));
    sem_init(&c.due, 0, 0);
    sem_init(&c.room, 0, SPARE_SLOTS);
    pthread_t consumer = thread_start(consume, &c);
    while (made < kept)
        c.slots[made++] = block_make(m);

    for (window_open(m); mutator_continues(m, 1); m->operations++) {
        await(&c.room);
        c.slots[made++ % c.count] = block_make(m);
        sem_post(&c.due);
    }
    window_close_with_throughput(m, m->operations);

    await(&c.room);
    c.slots[made % c.count] = NULL;
    for (uint64_t i = 0; i <= kept; i++)
        sem_post(&c.due);
    pthread_join(consumer, NULL);
    free(c.slots);
}
