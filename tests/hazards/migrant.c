/* migrant.c: `migrant CPU CPU` allocates by turns as if on each of two processors, and prints how
 * many 2 MiB granules came to hold blocks of both. It is run preloaded. */
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define GRANULE_SHIFT 21
#define GRANULES ((size_t)1 << 16)
#define TURNS 8
#define BLOCKS 2000
#define UNTOUCHED_BYTES ((size_t)256 << 20)

/* A thread keeps no more than this many blocks of a size from before it moved. */
#define CACHED_BLOCKS 128

static int processor;
static unsigned char users[GRANULES];
static void *blocks[TURNS][BLOCKS];

__attribute__((visibility("default"))) int sched_getcpu(void)
{
    return processor;
}

static void take_turn(unsigned turn)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        void *block = blocks[turn][i] = malloc(i % 500 == 499 ? 100000 : i % 2 ? 1000 : 40);

        if (!block)
            abort();
        if (i >= (size_t)2 * CACHED_BLOCKS)
            users[((uintptr_t)block >> GRANULE_SHIFT) % GRANULES] |= (unsigned char)(1 << turn % 2);
    }
    /* The holes and free granules that this leaves are not for the other node. */
    for (size_t i = 0; i < BLOCKS; i++)
        if (turn % 4 < 2 || i % 3 == 0)
            free(blocks[turn][i]);
}

int main(int argc, char **argv)
{
    size_t shared = 0;
    struct rusage usage;

    if (argc != 3)
        return 2;
    for (unsigned turn = 0; turn < TURNS; turn++) {
        processor = (int)strtol(argv[1 + turn % 2], NULL, 10);
        take_turn(turn);
    }
    for (size_t i = 0; i < GRANULES; i++)
        shared += users[i] == 3;

    blocks[0][0] = calloc(1, UNTOUCHED_BYTES);
    if (!blocks[0][0] || getrusage(RUSAGE_SELF, &usage) != 0 ||
        (size_t)usage.ru_maxrss > UNTOUCHED_BYTES / 2 / 1024)
        abort();
    printf("%zu\n", shared);
    return 0;
}
