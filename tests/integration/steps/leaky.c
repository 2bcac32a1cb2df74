/* leaky.c: an ordinary program that frees nothing. It says whether its one live list has lasted,
 * and the most threads that it has had. */
#include "threads.h"

#include <stdio.h>
#include <string.h>

#define LENGTH 400000
#define ROUNDS 160
#define BLOCKS_PER_ROUND 4096
#define BLOCK_BYTES 256

typedef struct node {
    struct node *next;
    long value;
} node;

static void *allocate(size_t bytes)
{
    void *block = malloc(bytes);

    if (!block)
        abort();
    return memset(block, 0xa5, bytes);
}

int main(void)
{
    size_t most_threads = 0;
    long length = 0;
    node *list = NULL;

    while (length < LENGTH) {
        node *made = allocate(sizeof *made);

        *made = (node){ list, ++length };
        list = made;
    }
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < BLOCKS_PER_ROUND; i++)
            allocate(i % 4 ? BLOCK_BYTES : sizeof(node));

        size_t threads = thread_count();
        most_threads = threads > most_threads ? threads : most_threads;
    }
    for (; list && list->value == length; list = list->next)
        length--;
    return printf("\"whole\": %d, \"threads\": %zu\n", !list && !length, most_threads) < 0;
}
