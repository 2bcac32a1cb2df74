/* runtime_direct.h: the part of runtime.h for runtimes with no barriers, frames or polls. */
#ifndef TINGE_BENCH_RUNTIME_DIRECT_H
#define TINGE_BENCH_RUNTIME_DIRECT_H

#include <stddef.h>

#define RT_IS_TINGE 0

typedef struct rt_thread rt_thread;
typedef void *rt_ref;

typedef struct rt_type {
    size_t bytes;
    size_t refs;
} rt_type;

#define RT_TYPE(...) RT_TYPE_OF(__VA_ARGS__, 3, 2, 1, 0, _)
#define RT_TYPE_OF(T, first, second, third, refs, ...)                                             \
    {                                                                                              \
        sizeof(T), refs                                                                            \
    }

#define RT_FRAME(t, ...) ((void)(t))
#define rt_load(t, slot) ((void)(t), *(slot))
#define rt_store(t, slot, object) ((void)(t), (void)(*(slot) = (object)))
#define rt_poll(t) ((void)(t))
#define rt_wait_begin(t) ((void)(t))
#define rt_wait_end(t) ((void)(t))

#endif
