/* trees.c: throughput. Trees of growing depth are made and dropped beside one that is kept. */
#include "bench/workloads/tree.h"
#include "bench/workloads/workloads.h"

/* Not inlined, so that no register of the caller's keeps a dead tree from a conservative scan. */
static __attribute__((noinline)) uint64_t make_and_count(rt_thread *t, unsigned depth)
{
    tree *root = tree_make(t, depth);
    uint64_t nodes = tree_count(t, root, depth);

    /* Where `root` can be stale by now, nothing is freed and it is not read. */
    tree_drop(t, root);
    return nodes;
}

static void make_pass(mutator *m, unsigned kept_depth)
{
    for (unsigned depth = TREES_STEP; depth + 2 <= kept_depth; depth += TREES_STEP) {
        uint64_t repeats = trees_repeats(kept_depth, depth);
        uint64_t stride = depth < 12 ? 64 : 1;

        for (uint64_t i = 0; i < repeats && mutator_continues(m, stride); i++, m->operations++)
            m->sum += make_and_count(m->t, depth);
    }
}

void run_trees(mutator *m)
{
    unsigned depth = (unsigned)m->plan->size;
    tree *kept = NULL;
    RT_FRAME(m->t, kept);

    window_open(m);
    kept = tree_make(m->t, depth);
    while (mutator_continues(m, 1))
        make_pass(m, depth);
    m->sum += tree_count(m->t, kept, depth);
    window_close_with_throughput(m, m->sum);
}
