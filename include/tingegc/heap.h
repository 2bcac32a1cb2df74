/* heap.h: starting and ending heaps, and asking them for work.
 *
 * A call that is given neither a heap nor a thread's handle means the default heap. */
#ifndef TINGEGC_HEAP_H
#define TINGEGC_HEAP_H

#include <tingegc/base.h>

typedef enum tinge_switch { TINGE_DEFAULT = 0, TINGE_ON = 1, TINGE_OFF = 2 } tinge_switch;

/* Start from TINGE_OPTIONS_INIT. Zero in any member means its default, and the environment
 * variable named beside a member overrides it, but see tinge_heap_create(). */
typedef struct tinge_options {
    size_t size;                /* sizeof(tinge_options), so that the struct can grow */
    size_t max_heap_bytes;      /* TINGE_MAX_HEAP: never exceeded */
    size_t soft_max_heap_bytes; /* TINGE_SOFT_MAX_HEAP: exceeded only to avoid a stall */
    size_t collect_every_bytes; /* TINGE_COLLECT_EVERY: force cycles, for testing */
    const char *stats_path;     /* TINGE_STATS: written at exit; %p is the process id */
    unsigned workers;           /* TINGE_WORKERS: the most threads that a cycle uses */
    tinge_switch generational;  /* TINGE_GENERATIONAL: on */
    tinge_switch log;           /* TINGE_LOG: off */
    tinge_switch verify;        /* TINGE_VERIFY: off */
    /* Off. On, stacks and registers are scanned for anything that looks like a pointer into an
     * object, and no frames are needed. Plain and fixed modes only. */
    tinge_switch conservative_stacks;
    /* On: Tinge starts a thread to run finalizers when the first is registered. Off: the
     * embedder calls tinge_finalizers_run(). */
    tinge_switch finalizer_thread;
    tinge_mode mode; /* only for programs in which no file declares one: see base.h */
    /* TINGE_COPY_ON_FORK: on. Off spares fork the copy of a colored heap, and the child may then
     * not use Tinge or its objects. */
    tinge_switch copy_on_fork;
    double heap_factor; /* TINGE_HEAP_FACTOR: see tinge_set_heap_factor */
    /* TINGE_BACKGROUND: on. Off, the collector has no thread, and the program's do all its work. */
    tinge_switch background;
    tinge_encoding encoding; /* like `mode`, and as TINGE_ENCODING would give it */
    uint64_t torture;        /* TINGE_TORTURE: a cycle at every Nth safepoint, for testing */
} tinge_options;

#define TINGE_OPTIONS_INIT                                                                         \
    {                                                                                              \
        sizeof(tinge_options), 0, 0, 0, NULL, 0, TINGE_DEFAULT, TINGE_DEFAULT, TINGE_DEFAULT,      \
            TINGE_DEFAULT, TINGE_DEFAULT, 0, TINGE_DEFAULT, 0, TINGE_DEFAULT, { 0, 0, 0 }, 0       \
    }

/* Starts the default heap, in the calling module's mode and encoding. NULL means the defaults.
 *
 * Returns 0, or writes the reason to stderr, sets errno and returns -1: EINVAL for a bad option
 * or setting or for mixed modes, ENOMEM if the heap cannot be reserved. After a failure it may be
 * called again. If the default heap is running already, it returns -1 with EALREADY, in silence. */
TINGE_API int tinge_init(const tinge_options *options);

/* Starts another heap, which shares nothing with the rest: no slot of one may refer to an object
 * of another. It fails as tinge_init() does, but with NULL.
 *
 * The limits and the factor in `options` stand, whatever the environment says. A file that the
 * environment names gets the suffix .heap1 for the first such heap, and so on. */
TINGE_API tinge_heap *tinge_heap_create(const tinge_options *options);

TINGE_API int tinge_init_from(const struct tinge_module_ *caller, const tinge_options *options);
TINGE_API tinge_heap *tinge_heap_create_from(const struct tinge_module_ *caller,
                                             const tinge_options *options);
#ifndef TINGE_NO_MODE_CHECK
#define tinge_init(...) tinge_init_from(&tinge_this_module_, __VA_ARGS__)
#define tinge_heap_create(...) tinge_heap_create_from(&tinge_this_module_, __VA_ARGS__)
#endif

/* The heap that tinge_init() started, or NULL if it is not running; and the heap of a handle. Any
 * thread may ask. */
TINGE_API tinge_heap *tinge_default_heap(void);
TINGE_API tinge_heap *tinge_heap_of(tinge_thread *t);

typedef enum tinge_finalize { TINGE_FINALIZE_NONE = 0, TINGE_FINALIZE_ALL = 1 } tinge_finalize;

/* Ends a heap, which may be the default one, and gives back all that it has: objects, threads, the
 * handles of threads and fibers, and every tinge_handle. Its roots, ranges and types must be valid
 * until this returns, and nothing may use the heap from the call on. It waits for a finalizer or a
 * cycle that has begun. Destroying NULL does nothing.
 *
 * TINGE_FINALIZE_ALL first runs the finalizers that are due, and then all the others, the newest
 * first. They run on the calling thread, with the handle that it has entered if there is one.
 *
 * Returns 0, or -1 with errno set and nothing changed. EBUSY says that another thread has entered
 * the heap and not left it, or that the caller is inside one of its finalizers, frames, fibers or
 * regions. ENOMEM says that no handle could be made for the finalizers. */
TINGE_API int tinge_heap_destroy(tinge_heap *heap, tinge_finalize which);

/* Runs a whole cycle of every generation and waits for it. Whatever was unreachable at the call
 * has then been reclaimed, or queued for its finalizer. A safepoint. */
TINGE_API void tinge_collect(tinge_thread *t);

/* Runs a young cycle and waits for it; with one generation, a whole cycle. A safepoint. */
TINGE_API void tinge_collect_young(tinge_thread *t);

/* Has a cycle like that of tinge_collect() begin, and returns at once. Any thread may call it,
 * attached or not. With the background off, allocation and tinge_work_until() carry it out. */
TINGE_API void tinge_collect_soon(void);
TINGE_API void tinge_heap_collect_soon(tinge_heap *heap);

/* Offers idle time: does the collector's work until none is left, or until `deadline_ns` on
 * CLOCK_MONOTONIC, which it may pass by one step of some 50 microseconds. It starts a cycle that
 * would otherwise fall due before the next offer. Returns whether work is left; with a deadline
 * that has passed, it only asks. A safepoint. */
TINGE_API bool tinge_work_until(tinge_thread *t, uint64_t deadline_ns);

/* Gives unused memory back to the system now. It does not collect. A safepoint. */
TINGE_API void tinge_trim(tinge_thread *t);

/* Changes the heap's goal: `factor` times the live data, plus 16 MiB. It is from 1.25 to 100, or 0
 * for the default: 3 unless a limit was chosen, and otherwise no goal. Returns 0, or writes the
 * reason to stderr and returns -1 with errno EINVAL. A safepoint. */
TINGE_API int tinge_set_heap_factor(tinge_thread *t, double factor);

/* Changes both limits, as in tinge_options, where 0 is a default. It collects if the heap holds
 * more than `max_bytes`. Returns 0, or writes the reason to stderr, changes nothing and returns -1:
 * EINVAL for a bad size, ENOMEM if the heap still holds more, or if that is more address space than
 * was reserved at the start. A safepoint. */
TINGE_API int tinge_set_heap_limits(tinge_thread *t, size_t max_bytes, size_t soft_max_bytes);

/* Account for memory outside the heap that objects keep alive, so that it follows the same goal.
 * It does not count against the heap's limit. Any thread may call these, attached or not. Removing
 * more than was added is misuse. */
TINGE_API void tinge_external_add(size_t bytes);
TINGE_API void tinge_external_remove(size_t bytes);
TINGE_API void tinge_heap_external_add(tinge_heap *heap, size_t bytes);
TINGE_API void tinge_heap_external_remove(tinge_heap *heap, size_t bytes);

#endif
