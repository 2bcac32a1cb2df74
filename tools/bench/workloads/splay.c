/* splay.c: old objects that are rewired all the time. Each timed step inserts a random key into a
 * splay tree, with a small tree as its payload, and removes the oldest key. */
#include "bench/workloads/tree.h"
#include "bench/workloads/workloads.h"

enum { LESS, GREATER };

typedef struct node {
    rt_ref less, greater, payload;
    uint64_t key;
} node;

static const rt_type node_type = RT_TYPE(node, less, greater, payload);

static rt_ref *child(node *n, int side)
{
    return side == LESS ? &n->less : &n->greater;
}

static int side_of(const node *n, uint64_t key)
{
    return key < n->key ? LESS : GREATER;
}

/* Brings `key`, or a neighbour of it, to the root, from the top down. Not a safepoint. */
static node *splay(rt_thread *t, node *root, uint64_t key)
{
    node *tops[2] = { NULL, NULL }, *ends[2] = { NULL, NULL }; /* the parts set aside */

    while (root->key != key) {
        int side = side_of(root, key);
        node *next = rt_load(t, child(root, side));

        if (next && next->key != key && side_of(next, key) == side) {
            rt_store(t, child(root, side), rt_load(t, child(next, !side)));
            rt_store(t, child(next, !side), root);
            root = next;
            next = rt_load(t, child(root, side));
        }
        if (!next)
            break;
        if (ends[!side])
            rt_store(t, child(ends[!side], side), root);
        else
            tops[!side] = root;
        ends[!side] = root;
        root = next;
    }

    for (int side = LESS; side <= GREATER; side++) {
        if (ends[side]) {
            rt_store(t, child(ends[side], !side), rt_load(t, child(root, side)));
            rt_store(t, child(root, side), tops[side]);
        }
    }
    return root;
}

/* The generator never repeats a key. `*root` is in a frame. */
static void insert(rt_thread *t, node **root, uint64_t key)
{
    tree *payload = tree_make(t, SPLAY_PAYLOAD_DEPTH);
    RT_FRAME(t, payload);
    node *fresh = rt_new(t, &node_type);

    fresh->key = key;
    rt_store(t, &fresh->payload, payload);
    if (*root) {
        node *neighbour = splay(t, *root, key);
        int side = side_of(neighbour, key);

        rt_store(t, child(fresh, side), rt_load(t, child(neighbour, side)));
        rt_store(t, child(fresh, !side), neighbour);
        rt_store(t, child(neighbour, side), NULL);
    }
    *root = fresh;
}

/* Returns the key that was found plus the size of its payload. */
static uint64_t take(rt_thread *t, node **root, uint64_t key)
{
    node *found = splay(t, *root, key);
    node *less = rt_load(t, &found->less), *greater = rt_load(t, &found->greater);
    tree *payload = rt_load(t, &found->payload);
    uint64_t sum = found->key;

    *root = less ? splay(t, less, key) : greater;
    if (less)
        rt_store(t, &(*root)->greater, greater);
    rt_free(found);

    sum += tree_count(t, payload, SPLAY_PAYLOAD_DEPTH);
    tree_drop(t, payload);
    return sum;
}

void run_splay(mutator *m)
{
    rt_thread *t = m->t;
    uint64_t oldest = m->random;
    node *root = NULL;
    RT_FRAME(t, root);

    for (uint64_t i = 0; i < m->plan->size; i++)
        insert(t, &root, next_random(&m->random));

    window_open(m);
    for (uint64_t start_ns = tinge_now_ns(); mutator_continues(m, 64); m->operations++) {
        insert(t, &root, next_random(&m->random));
        m->sum += take(t, &root, next_random(&oldest));

        uint64_t end_ns = tinge_now_ns();
        histogram_add(&m->latency, end_ns - start_ns);
        start_ns = end_ns;
    }
    window_close_with_throughput(m, m->operations);
}
