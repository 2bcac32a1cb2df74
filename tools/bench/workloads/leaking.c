/* leaking.c: a server that never frees, beside a large tree that it keeps changing. */
#include <string.h>

#include "bench/workloads/workloads.h"

#define REQUESTS_A_CHANGE 64

typedef struct node {
    struct node *left, *right;
    uint64_t words[LEAKING_NODE_WORDS];
} node;

static node *build(uint64_t count)
{
    if (!count)
        return NULL;

    node *top = rt_checked(calloc(1, sizeof(*top)));
    top->left = build(count / 2);
    top->right = build(count - 1 - count / 2);
    return top;
}

static uint64_t count_nodes(const node *top)
{
    return top ? 1 + count_nodes(top->left) + count_nodes(top->right) : 0;
}

static void replace_a_node(node **link, uint64_t path)
{
    for (; (*link)->left && (*link)->right; path >>= 1)
        link = path & 1 ? &(*link)->left : &(*link)->right;
    *link = memcpy(rt_checked(malloc(sizeof(node))), *link, sizeof(node));
}

static void leak_request(mutator *m, void *top)
{
    static _Thread_local void *volatile latest;
    uint64_t random = next_random(&m->random);

    latest = rt_checked(malloc(LEAKING_BYTES));
    memset(latest, 1, LEAKING_BYTES);
    if (random % REQUESTS_A_CHANGE == 0)
        replace_a_node(top, random / REQUESTS_A_CHANGE);
    m->sum += random;
}

void run_leaking(mutator *m)
{
    node *top = build(m->plan->size);

    serve_requests(m, leak_request, &top);
    m->sum += count_nodes(top);
}
