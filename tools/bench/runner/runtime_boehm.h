/* runtime_boehm.h: runtime.h on Boehm's collector, which also takes over pthread_create. */
#ifndef TINGE_BENCH_RUNTIME_BOEHM_H
#define TINGE_BENCH_RUNTIME_BOEHM_H

#define GC_THREADS
#include <gc.h>

#include "bench/runner/runtime_direct.h"

#define RT_FREES 0

#define rt_new(t, type)                                                                            \
    ((void)(t),                                                                                    \
     rt_checked((type)->refs ? GC_MALLOC((type)->bytes) : GC_MALLOC_ATOMIC((type)->bytes)))
#define rt_new_bytes(t, size) ((void)(t), rt_checked(GC_MALLOC_ATOMIC(size)))
#define rt_new_refs(t, count) ((void)(t), (rt_ref *)rt_checked(GC_MALLOC((count) * sizeof(rt_ref))))
#define rt_free(object) ((void)(object))

#endif
