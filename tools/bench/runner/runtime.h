/* runtime.h: the memory manager that a runner is built on. The workloads are written once, against
 * these names, and each runtime's header makes them cost no more than its own idiom would:
 *
 *   rt_thread, rt_ref        a mutator's handle; a field that refers to an object
 *   rt_type, RT_TYPE(T, ...) a struct whose first members are the references named
 *   RT_FRAME(t, ...)         locals that are needed after an allocation or a poll
 *   rt_new(t, type)          an object whose references are null
 *   rt_new_bytes(t, size)    pointer-free bytes, with any contents
 *   rt_new_refs(t, count)    an array of null references
 *   rt_load, rt_store        the barriers
 *   rt_free(object)          said of each object as it dies; RT_FREES is whether that matters
 *   rt_poll, rt_wait_begin, rt_wait_end
 *
 * An allocation that fails ends the process. */
#ifndef TINGE_BENCH_RUNTIME_H
#define TINGE_BENCH_RUNTIME_H

#include <stdbool.h>

#include "bench/plan.h"
#include "common/json.h"

_Noreturn void rt_out_of_memory(void) __attribute__((cold));

static inline void *rt_checked(void *object)
{
    if (__builtin_expect(!object, 0))
        rt_out_of_memory();
    return object;
}

#if defined(BENCH_BOEHM)
#include "bench/runner/runtime_boehm.h"
#elif defined(BENCH_MALLOC)
#include "bench/runner/runtime_malloc.h"
#else
#include "bench/runner/runtime_tinge.h"
#endif

typedef enum rt_variant { RT_DEFAULT, RT_TUNED, RT_ONE_GENERATION, RT_UNTHREADED } rt_variant;

/* Totals since the start. */
typedef struct rt_counters {
    uint64_t cycles;
    uint64_t full_cycles;
    uint64_t full_mark_ns;
} rt_counters;

/* Starts the runtime with the plan's heap limit, if any, and has it tell delays.h of each delay. */
void rt_start(const plan *p, rt_variant variant);

rt_thread *rt_attach(void);
void rt_detach(rt_thread *t);
void rt_collect(rt_thread *t);
void rt_give_back(rt_thread *t);
rt_counters rt_counters_read(void);

/* Adds the live data, the heap limit and whatever else only the runtime knows. */
void rt_report(const plan *p, json_t *result);

#endif
