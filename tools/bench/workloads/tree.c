/* tree.c: building, walking and dropping binary trees. */
#include "bench/workloads/tree.h"

/* A tree this shallow is walked in a few microseconds, with no poll and so with no frame. */
#define UNPOLLED_DEPTH 8

struct tree {
    rt_ref left, right;
};

static const rt_type tree_type = RT_TYPE(tree, left, right);

static inline tree *make_parent(rt_thread *t, unsigned depth)
{
    tree *left = tree_make(t, depth - 1), *right = NULL;
    RT_FRAME(t, left, right);
    right = tree_make(t, depth - 1);

    tree *node = rt_new(t, &tree_type);
    rt_store(t, &node->left, left);
    rt_store(t, &node->right, right);
    return node;
}

tree *tree_make(rt_thread *t, unsigned depth)
{
    return depth == 0 ? rt_new(t, &tree_type) : make_parent(t, depth);
}

tree *tree_make_sized(rt_thread *t, uint64_t nodes)
{
    if (nodes == 0)
        return NULL;

    tree *left = tree_make_sized(t, nodes / 2), *right = NULL;
    RT_FRAME(t, left, right);
    right = tree_make_sized(t, (nodes - 1) / 2);

    tree *node = rt_new(t, &tree_type);
    rt_store(t, &node->left, left);
    rt_store(t, &node->right, right);
    return node;
}

static uint64_t count_unpolled(rt_thread *t, tree *node)
{
    tree *left = rt_load(t, &node->left), *right = rt_load(t, &node->right);

    return 1 + (left ? count_unpolled(t, left) : 0) + (right ? count_unpolled(t, right) : 0);
}

uint64_t tree_count(rt_thread *t, tree *root, unsigned depth)
{
    if (!root)
        return 0;
    if (depth <= UNPOLLED_DEPTH)
        return count_unpolled(t, root);

    RT_FRAME(t, root);
    rt_poll(t);
    uint64_t left = tree_count(t, rt_load(t, &root->left), depth - 1);
    return 1 + left + tree_count(t, rt_load(t, &root->right), depth - 1);
}

void tree_drop(rt_thread *t, tree *root)
{
    if (!RT_FREES || !root)
        return;
    tree_drop(t, rt_load(t, &root->left));
    tree_drop(t, rt_load(t, &root->right));
    rt_free(root);
}
