/* plugin.c: a library with a heap inside. It is built in several modes and encodings. */
#include "plugin.h"

#include <errno.h>
#include <tingegc.h>

#define CELLS 20000

typedef struct cell {
    tinge_ref next;
    long value;
} cell;

static const tinge_type cell_type = TINGE_TYPE(cell, next);
static tinge_thread *t;
static tinge_ref root;
static _Atomic long finalized;

static void count(tinge_thread *runner, void *object, void *data)
{
    (void)runner, (void)object, (void)data;
    finalized++;
}

static int start(bool shares)
{
    tinge_options options = { .max_heap_bytes = 16 << 20 };

    if (shares && tinge_init(&options) != 0 && errno != EALREADY)
        return errno;

    tinge_heap *heap = shares ? tinge_default_heap() : tinge_heap_create(&options);
    t = heap ? tinge_heap_attach_floating(heap) : NULL;
    if (!t)
        return errno;
    tinge_root_add(t, &root);
    tinge_leave(t);
    return 0;
}

static bool run(void)
{
    TINGE_ENTER(t);
    long expected = CELLS;

    tinge_store(t, &root, NULL);
    for (long i = 0; i < CELLS; i++) {
        tinge_alloc_bytes(t, 500);
        cell *front = tinge_alloc(t, &cell_type);

        front->value = i;
        tinge_store(t, &front->next, tinge_load(t, &root));
        tinge_store(t, &root, front);
    }
    tinge_finalizer_add(t, tinge_load(t, &root), count, NULL);
    tinge_collect(t);
    for (cell *at = tinge_load(t, &root); at && at->value == expected - 1;
         at = tinge_load(t, &at->next))
        expected--;
    return expected == 0;
}

static long stop(void)
{
    return tinge_heap_destroy(tinge_heap_of(t), TINGE_FINALIZE_ALL) == 0 ? finalized : -1;
}

static unsigned heaps_mode(void)
{
    tinge_codegen_layout layout;

    tinge_codegen_layout_for(tinge_heap_of(t), 2, &layout, sizeof layout);
    return layout.mode;
}

static void *handle(void)
{
    return t;
}

static void allocate_with(void *given)
{
    TINGE_ENTER(given);
    tinge_alloc(given, &cell_type);
}

#ifdef STOPS_AT_UNLOAD
__attribute__((destructor)) static void stop_at_unload(void)
{
    stop();
}
#endif

extern const plugin the_plugin;
__attribute__((visibility("default")))
const plugin the_plugin = { start, run, stop, heaps_mode, handle, allocate_with };
