/* policy.h: what TINGE_RECLAIM and TINGE_COLLECT_ONLY mean to free and to a cycle. */
#ifndef TINGE_UNAIDED_MALLOC_POLICY_H
#define TINGE_UNAIDED_MALLOC_POLICY_H

#include "unaided/malloc/leak_watch.h"

#include <stdatomic.h>

/* The flags are relaxed: a thread that acts on an old value does what was right a moment ago. */
typedef struct tinge_malloc_policy {
    _Alignas(TINGE_CACHE_LINE_BYTES) _Atomic bool retires; /* free leaves reuse to a cycle */
    _Atomic bool scrubs; /* blocks are zeroed, or stale pointers in them would keep garbage alive */
    _Atomic bool holds_stops; /* handlers on alternate stacks block them (small_stacks.c) */
    bool observes;            /* every allocation takes the slow path, and is zeroed */
    bool labels;              /* and is labelled with its origin */
    bool is_passive; /* no cycle can ever run: there is no thread, no signal and no retry */
    const tinge_leak_watcher *watcher;
} tinge_malloc_policy;

extern __attribute__((visibility("hidden"))) tinge_malloc_policy tinge_policy;

static inline bool tinge_policy_retires(void)
{
    return atomic_load_explicit(&tinge_policy.retires, memory_order_relaxed);
}

/* Reads the settings and starts the collector under them, or ends the process. It calls no malloc.
 */
void tinge_policy_start(void);

#endif
