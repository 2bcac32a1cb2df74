/* runtime_malloc.h: runtime.h on malloc and free, whichever library supplies them. */
#ifndef TINGE_BENCH_RUNTIME_MALLOC_H
#define TINGE_BENCH_RUNTIME_MALLOC_H

#include <stdlib.h>

#include "bench/runner/runtime_direct.h"

#define RT_FREES 1

/* Only the references are cleared, and the compiler drops even that where a store follows. */
static inline void *rt_new(rt_thread *t, const rt_type *type)
{
    rt_ref *object = rt_checked(malloc(type->bytes));

    (void)t;
    for (size_t i = 0; i < type->refs; i++)
        object[i] = NULL;
    return object;
}

#define rt_new_bytes(t, size) ((void)(t), rt_checked(malloc(size)))
#define rt_new_refs(t, count) ((void)(t), (rt_ref *)rt_checked(calloc(count, sizeof(rt_ref))))
#define rt_free free

#endif
