/* interface.h: the types, constants and variables of libgc's binary interface, as of version 8.2.
 *
 * Programs are compiled with that library's own headers, which are not needed here. Every name that
 * begins with GC_ is exported, and is listed in libgc.symbols. */
#ifndef TINGE_UNAIDED_LIBGC_INTERFACE_H
#define TINGE_UNAIDED_LIBGC_INTERFACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TINGE_GC_EXPORT __attribute__((visibility("default")))
#define TINGE_GC_HIDDEN __attribute__((visibility("hidden")))

/* The prototypes of the exported functions are in the programs' headers. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

typedef unsigned long tinge_gc_word;

enum tinge_gc_result {
    TINGE_GC_SUCCESS = 0,
    TINGE_GC_DUPLICATE = 1,
    TINGE_GC_NO_MEMORY = 2,
    TINGE_GC_UNIMPLEMENTED = 3,
    TINGE_GC_NOT_FOUND = 4
};

typedef enum tinge_gc_event {
    TINGE_GC_CYCLE_BEGINS,
    TINGE_GC_MARK_BEGINS,
    TINGE_GC_MARK_ENDS,
    TINGE_GC_SWEEP_BEGINS,
    TINGE_GC_SWEEP_ENDS,
    TINGE_GC_CYCLE_ENDS,
    TINGE_GC_STOPPING,
    TINGE_GC_STOPPED,
    TINGE_GC_RESUMING,
    TINGE_GC_RESUMED,
    TINGE_GC_THREAD_STOPPED,
    TINGE_GC_THREAD_RESUMED
} tinge_gc_event;

typedef struct tinge_gc_stack_base {
    void *address; /* the end that the stack grows away from */
} tinge_gc_stack_base;

typedef void tinge_gc_notify_fn(void);
typedef void *tinge_gc_call_fn(void *argument);
typedef void *tinge_gc_refusal_fn(size_t bytes);
typedef void tinge_gc_resize_fn(tinge_gc_word bytes);
typedef void tinge_gc_finalize_fn(void *object, void *data);
typedef void *tinge_gc_mark_fn(tinge_gc_word *object, void *stack, void *limit,
                               tinge_gc_word argument);

/* A program may read or assign these directly, perhaps in a copy of its own that the loader has
 * made, so the library keeps their values nowhere else. tunables.c defines them. */
extern TINGE_GC_EXPORT int GC_all_interior_pointers, GC_dont_gc, GC_finalize_on_demand, GC_no_dls,
    GC_parallel, GC_find_leak;
extern TINGE_GC_EXPORT tinge_gc_word GC_gc_no, GC_free_space_divisor, GC_max_retries,
    GC_non_gc_bytes;
extern TINGE_GC_EXPORT char *GC_stackbottom;
extern TINGE_GC_EXPORT void *GC_least_plausible_heap_addr, *GC_greatest_plausible_heap_addr;
extern TINGE_GC_EXPORT tinge_gc_refusal_fn *GC_oom_fn;
extern TINGE_GC_EXPORT tinge_gc_resize_fn *GC_on_heap_resize;
extern TINGE_GC_EXPORT tinge_gc_notify_fn *GC_finalizer_notifier, *GC_push_other_roots;

/* The exported calls that several files make. */
TINGE_GC_EXPORT void GC_gcollect(void);
TINGE_GC_EXPORT void *GC_do_blocking(tinge_gc_call_fn *call, void *argument);

/* Relaxed: a setting orders nothing. One that a pause depends on is changed under the lock. */
#define TINGE_GC_GET(setting) __atomic_load_n(&(setting), __ATOMIC_RELAXED)
#define TINGE_GC_SET(setting, value) __atomic_store_n(&(setting), value, __ATOMIC_RELAXED)

/* Exports a setter and a getter for a callback that GC-LOCKED guards (lock.h). */
#define TINGE_GC_LOCKED_ACCESSORS(type, name, setting)                                             \
    TINGE_GC_EXPORT void GC_set_##name(type value)                                                 \
    {                                                                                              \
        tinge_gc_lock();                                                                           \
        (setting) = value;                                                                         \
        tinge_gc_unlock();                                                                         \
    }                                                                                              \
    TINGE_GC_EXPORT type GC_get_##name(void)                                                       \
    {                                                                                              \
        tinge_gc_lock();                                                                           \
        type value = (setting);                                                                    \
        tinge_gc_unlock();                                                                         \
        return value;                                                                              \
    }

#endif
