/* pair.c: `pair own|across` has two threads allocate and free blocks of 16 to 511 bytes, each its
 * own or each the other's, and prints the seconds that it took. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define OWN_STEPS 30000000
#define OWN_SLOTS 4096
#define ACROSS_BATCHES 30000
#define BATCH 256
#define MAILBOXES 8

/* The flag hands the blocks over: its release store pairs with the other thread's acquire load. */
typedef struct mailbox {
    _Alignas(128) _Atomic int full;
    char *blocks[BATCH];
} mailbox;

static mailbox mailboxes[2][MAILBOXES];

static uint64_t next_random(uint64_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return *state;
}

static char *allocate(uint64_t random)
{
    char *block = malloc(16 + (random >> 32) % 496);

    if (!block)
        exit(1);
    *block = 1;
    return block;
}

static void *free_own(void *index)
{
    char *slots[OWN_SLOTS] = { 0 };
    uint64_t state = 88172645463325252U + (uintptr_t)index;

    for (size_t step = 0; step < OWN_STEPS; step++) {
        uint64_t random = next_random(&state);

        free(slots[random % OWN_SLOTS]);
        slots[random % OWN_SLOTS] = allocate(random);
    }
    for (size_t i = 0; i < OWN_SLOTS; i++)
        free(slots[i]);
    return NULL;
}

static void await_flag(mailbox *box, int full)
{
    while (atomic_load_explicit(&box->full, memory_order_acquire) != full)
        sched_yield();
}

static void *free_across(void *index)
{
    uint64_t state = 88172645463325252U + (uintptr_t)index;

    for (size_t batch = 0; batch < ACROSS_BATCHES; batch++) {
        mailbox *out = &mailboxes[(uintptr_t)index][batch % MAILBOXES];
        mailbox *in = &mailboxes[1 - (uintptr_t)index][(batch + MAILBOXES / 2) % MAILBOXES];

        await_flag(out, 0);
        for (size_t i = 0; i < BATCH; i++)
            out->blocks[i] = allocate(next_random(&state));
        atomic_store_explicit(&out->full, 1, memory_order_release);
        if (batch < MAILBOXES / 2)
            continue;

        await_flag(in, 1);
        for (size_t i = 0; i < BATCH; i++) {
            if (*in->blocks[i] != 1)
                exit(1);
            free(in->blocks[i]);
        }
        atomic_store_explicit(&in->full, 0, memory_order_release);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    struct timespec start, end;
    pthread_t threads[2];

    if (argc != 2 || (strcmp(argv[1], "own") != 0 && strcmp(argv[1], "across") != 0))
        return 2;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (uintptr_t i = 0; i < 2; i++)
        if (pthread_create(&threads[i], NULL, *argv[1] == 'o' ? free_own : free_across, (void *)i))
            return 1;
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%.4f\n",
           (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
    return 0;
}
