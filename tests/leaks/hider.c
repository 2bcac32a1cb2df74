/* hider.c: `hider MIB` leaks that much from known_leak(), and hides the addresses of other blocks.
 * It prints how many of those were damaged, and its peak resident MiB. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define FRAME __attribute__((noinline, used)) static
#define ESCAPE(value) __asm__ volatile("" : : "r"(value) : "memory")

#define BLOCK_BYTES 1000
#define HIDDEN_COUNT 3000

static uintptr_t hidden[HIDDEN_COUNT];

FRAME char *known_leak(int fill)
{
    char *block = memset(malloc(BLOCK_BYTES), fill, BLOCK_BYTES);

    ESCAPE(block);
    return block;
}

/* A block of its own that holds one of those, or one of those that realloc has made its own. */
FRAME uintptr_t hide(size_t number)
{
    char **holder = number % 2 ? malloc(BLOCK_BYTES) : realloc(known_leak('h'), BLOCK_BYTES - 1);

    *holder = known_leak('A');
    ESCAPE(holder);
    return ~(uintptr_t)holder;
}

int main(int argc, char **argv)
{
    size_t leaks = (argc > 1 ? strtoul(argv[1], NULL, 10) << 20 : 0) / BLOCK_BYTES, damaged = 0;
    struct rusage usage;

    for (size_t i = 0; i < HIDDEN_COUNT; i++) {
        hidden[i] = hide(i);
        for (size_t k = 0; k < leaks / HIDDEN_COUNT; k++)
            known_leak('x');
    }
    for (size_t i = 0; i < HIDDEN_COUNT; i++) {
        const char *held = *(char **)~hidden[i];

        damaged += !held || (uintptr_t)held >> 48 || held[BLOCK_BYTES - 1] != 'A';
    }
    getrusage(RUSAGE_SELF, &usage);
    printf("%zu %ld\n", damaged, usage.ru_maxrss >> 10);
}
