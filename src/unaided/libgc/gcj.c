/* gcj.c: objects whose first word points to their type, whose second word is their descriptor. */
#include "unaided/libgc/allocate.h"
#include "unaided/libgc/debug.h"
#include "unaided/libgc/descriptor.h"
#include "unaided/libgc/lock.h"
#include "unaided/libgc/messages.h"
#include "unaided/libgc/start.h"

#define THROUGH_TYPE ((0 - sizeof(void *) - TINGE_GC_INDIRECT_BIAS) | TINGE_GC_INDIRECT)

/* The argument that tells the program's procedure of a debugging header. */
#define HAS_HEADER 1

TINGE_GC_EXPORT int GC_gcj_kind, GC_gcj_debug_kind;

/* Without a procedure, every word of a debugging object is scanned. */
TINGE_GC_EXPORT void GC_init_gcj_malloc(int procedure, tinge_gc_mark_fn *mark)
{
    if ((unsigned)procedure >= TINGE_GC_PROCEDURES)
        tinge_gc_abort("%s was given procedure %d, and accepts 0 to %d", __func__, procedure,
                       TINGE_GC_PROCEDURES - 1);
    tinge_gc_start();
    tinge_gc_lock();
    if (!GC_gcj_kind) {
        tinge_gc_word with_header = tinge_gc_procedure_descriptor((unsigned)procedure, HAS_HEADER);

        if (mark)
            tinge_gc_kinds_set_procedure((unsigned)procedure, mark);
        GC_gcj_debug_kind = (int)GC_new_kind(NULL, mark ? with_header : 0, !mark, true);
        GC_gcj_kind = (int)GC_new_kind(NULL, THROUGH_TYPE, false, true);
    }
    tinge_gc_unlock();
}

static tinge_block_kind made(int kind, const char *caller)
{
    if (!kind)
        tinge_gc_abort("%s was called before GC_init_gcj_malloc", caller);
    return (tinge_block_kind)kind;
}

static void *give_type(void **object, void *type)
{
    if (object)
        *object = type;
    return object;
}

TINGE_GC_EXPORT void *GC_gcj_malloc(size_t bytes, void *type)
{
    return give_type(
        tinge_gc_allocate_any(tinge_max(bytes, sizeof type), made(GC_gcj_kind, __func__)), type);
}

TINGE_GC_EXPORT void *GC_gcj_malloc_ignore_off_page(size_t bytes, void *type)
{
    return GC_gcj_malloc(bytes, type);
}

TINGE_GC_EXPORT void *GC_debug_gcj_malloc(size_t bytes, void *type, const char *file, int line)
{
    return give_type(tinge_gc_debug_allocate(tinge_max(bytes, sizeof type),
                                             made(GC_gcj_debug_kind, __func__), file, line),
                     type);
}
