/* gap.c: `gap MIB SECONDS` keeps that much linked data, leaks steadily, and prints the longest time
 * between two of its steps in milliseconds. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LEAK_BYTES 1000
#define LEAK_BYTES_A_SECOND 300e6

typedef struct node {
    struct node *left, *right;
    uint64_t data[5];
} node;

static double now_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *allocate(size_t bytes)
{
    void *block = malloc(bytes);

    if (!block)
        exit(1);
    return memset(block, 0, bytes);
}

static node *build(size_t count)
{
    if (!count)
        return NULL;

    node *top = allocate(sizeof *top);
    top->left = build(count / 2);
    top->right = build(count - 1 - count / 2);
    return top;
}

static size_t count_nodes(const node *top)
{
    return top ? 1 + count_nodes(top->left) + count_nodes(top->right) : 0;
}

/* Replaces a node on a random path, so that the live data changes too. */
static void replace_a_node(node *top, uint64_t path)
{
    node **link = &top->left;

    for (; (*link)->left && (*link)->right; path >>= 1)
        link = path & 1 ? &(*link)->left : &(*link)->right;
    *link = memcpy(allocate(sizeof(node)), *link, sizeof(node));
}

int main(int argc, char **argv)
{
    size_t count = argc == 3 ? (strtoul(argv[1], NULL, 10) << 20) / 64 : 0;
    if (!count)
        return 2;

    node *top = build(count);
    double start = now_seconds();
    double end = start + strtod(argv[2], NULL);
    double longest = 0;
    uint64_t steps = 0;

    for (double last = start; last < end;) {
        if ((double)steps * LEAK_BYTES < (last - start) * LEAK_BYTES_A_SECOND) {
            allocate(LEAK_BYTES);
            if (++steps % 64 == 0)
                replace_a_node(top, steps * UINT64_C(0x9e3779b97f4a7c15) >> 20);
        }
        double now = now_seconds();
        longest = now - last > longest ? now - last : longest;
        last = now;
    }
    printf("%.3f\n", longest * 1000);
    return count_nodes(top) != count;
}
