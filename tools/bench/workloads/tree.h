/* tree.h: binary trees of two-pointer nodes, which several workloads build. */
#ifndef TINGE_BENCH_TREE_H
#define TINGE_BENCH_TREE_H

#include "bench/runner/runtime.h"

typedef struct tree tree;

/* A full tree, children before parents. */
tree *tree_make(rt_thread *t, unsigned depth);

/* A balanced tree of exactly `nodes` nodes. */
tree *tree_make_sized(rt_thread *t, uint64_t nodes);

/* Walks the tree. `depth` only says how often to poll, so this is a safepoint. */
uint64_t tree_count(rt_thread *t, tree *root, unsigned depth);

/* Says that the whole tree has died. */
void tree_drop(rt_thread *t, tree *root);

#endif
