/* header_use.c: every public macro, in code that is both C and C++. It is compiled but never run.
 * Defining MISTAKE as a statement adds that to it. */
#include <tingegc.h>

typedef struct node {
    tinge_ref left, right, more[3];
    long value;
} node;

typedef struct tagged {
    long tag;
    __extension__ tinge_ref items[];
} tagged;

static void trace_nothing(void *object, size_t length, tinge_visit_fn *visit, void *context)
{
    (void)object, (void)length, (void)visit, (void)context;
}

static const tinge_type types[] = {
    TINGE_TYPE(node, left, right, more),
    TINGE_ARRAY_TYPE(node, left, right, more),
    TINGE_FLEX_TYPE(items, (tagged), TINGE_SLOTS),
    TINGE_TRACED_TYPE(node, trace_nothing),
    TINGE_TRACED_FLEX_TYPE(tagged, items, trace_nothing),
};

int main(void)
{
    tinge_options options = TINGE_OPTIONS_INIT;
    if (tinge_init(&options) != 0)
        return 1;

    tinge_thread *t = tinge_attach();
    node *a = (node *)tinge_alloc(t, &types[0]);
    node *b = NULL;
    char *text = NULL;
    TINGE_FRAME(t, a, b, text);
    b = (node *)tinge_alloc_array(t, &types[1], 2);
    tinge_store(t, &a->left, tinge_load(t, &b->right));
#ifdef MISTAKE
    MISTAKE;
#endif
    return (int)((node *)tinge_load(t, &a->left))->value;
}
