/* gcbench.c: the allocation pattern of Ellis, Kovac and Boehm's GCBench. After one tree has
 * stretched the heap, trees are built from the top down and from the bottom up, beside a kept tree
 * and an array of doubles. The main loop is repeated, since one round is too short to time. */
#include "bench/workloads/workloads.h"

typedef struct node {
    rt_ref left, right;
    int32_t i, j;
} node;

static const rt_type node_type = RT_TYPE(node, left, right);

static void populate(rt_thread *t, node *parent, unsigned depth)
{
    RT_FRAME(t, parent);

    rt_store(t, &parent->left, rt_new(t, &node_type));
    rt_store(t, &parent->right, rt_new(t, &node_type));
    if (depth > 1) {
        populate(t, rt_load(t, &parent->left), depth - 1);
        populate(t, rt_load(t, &parent->right), depth - 1);
    }
}

static node *make_top_down(rt_thread *t, unsigned depth)
{
    node *root = rt_new(t, &node_type);
    RT_FRAME(t, root);

    populate(t, root, depth);
    return root;
}

static node *make_bottom_up(rt_thread *t, unsigned depth)
{
    if (depth == 0)
        return rt_new(t, &node_type);

    node *left = make_bottom_up(t, depth - 1), *right = NULL;
    RT_FRAME(t, left, right);
    right = make_bottom_up(t, depth - 1);

    node *parent = rt_new(t, &node_type);
    rt_store(t, &parent->left, left);
    rt_store(t, &parent->right, right);
    return parent;
}

static void drop(rt_thread *t, node *root)
{
    if (!RT_FREES || !root)
        return;
    drop(t, rt_load(t, &root->left));
    drop(t, rt_load(t, &root->right));
    rt_free(root);
}

/* Returns the depth of the leftmost leaf. Not inlined, so that the tree leaves no trace in the
 * caller's registers. */
static __attribute__((noinline)) uint64_t
make_and_drop(rt_thread *t, node *(*make)(rt_thread *, unsigned), unsigned depth)
{
    node *root = make(t, depth);
    uint64_t found = 0;

    for (node *n = rt_load(t, &root->left); n; n = rt_load(t, &n->left))
        found++;
    drop(t, root);
    return found;
}

static uint64_t count(rt_thread *t, node *root)
{
    if (!root)
        return 0;

    RT_FRAME(t, root);
    rt_poll(t);
    uint64_t left = count(t, rt_load(t, &root->left));
    return 1 + left + count(t, rt_load(t, &root->right));
}

static void run_round(mutator *m, unsigned kept_depth)
{
    for (unsigned depth = 4; depth <= kept_depth; depth += 2) {
        uint64_t repeats = gcbench_repeats(kept_depth, depth);

        for (uint64_t i = 0; i < repeats; i++)
            m->sum += make_and_drop(m->t, make_top_down, depth);
        for (uint64_t i = 0; i < repeats; i++)
            m->sum += make_and_drop(m->t, make_bottom_up, depth);
    }
}

void run_gcbench(mutator *m)
{
    rt_thread *t = m->t;
    unsigned depth = (unsigned)m->plan->size;
    node *kept = NULL;
    double *doubles = NULL;
    RT_FRAME(t, kept, doubles);

    window_open(m);
    m->sum += make_and_drop(t, make_bottom_up, depth + 2);
    kept = make_top_down(t, depth);
    doubles = rt_new_bytes(t, GCBENCH_DOUBLES * sizeof(double));
    for (int i = 0; i < GCBENCH_DOUBLES / 2; i++) {
        doubles[i] = i;
        rt_poll(t);
    }

    for (; mutator_continues(m, 1); m->operations++)
        run_round(m, depth);
    window_close_with_throughput(m, m->operations);

    m->sum += count(t, kept);
    for (int i = 0; i < GCBENCH_DOUBLES / 2; i++)
        m->sum += (uint64_t)doubles[i];
    rt_free(doubles);
}
