/* mutator.h: the program's attached threads, and the handles that they run on.
 *
 * A context is what a tinge_thread handle points to: one stack's frames and ranges. A mutator is an
 * operating-system thread in one heap, or floats from thread to thread. It has a context of its
 * own, and runs on that or on a fiber's; every other context is parked. One that has been left is
 * blocked.
 *
 * MUT-OWNED  A mutator's data and its current context belong to its thread while that runs, and to
 *            whoever answers for it or has paused the program while it is blocked (safepoint.h).
 * MUT-EPOCH  A pause that changes what threads must do advances the epoch. Each mutator and context
 *            catches up once with each epoch: before it runs on, and before the next. */
#ifndef TINGE_LINKED_THREADS_MUTATOR_H
#define TINGE_LINKED_THREADS_MUTATOR_H

#include "arch.h"
#include "base/check.h"
#include "base/futex.h"
#include "base/owner.h"
#include "linked/threads/heaps.h"
#include "os/memory.h"
#include "work/step.h"

#include <sys/types.h>
#include <tingegc/roots.h>

/* One of the program's threads, in all heaps. */
typedef struct tinge_os_thread {
    tinge_mutator *entered; /* the latest first; no other thread reads the list */
    tinge_mutator *bound;   /* entered or left; guarded by tinge_process_lock */
    bool is_watched;        /* for its end */
    pid_t id;               /* 0 until it is needed, as is the next */
    tinge_address_range stack;
    tinge_address_range frames; /* where its own lie; zero until ranges.c needs it */
} tinge_os_thread;

/* For conservative scanning: the stack as it was when its context last stopped running. */
typedef struct tinge_stack_image {
    uintptr_t low; /* the stack's bounds; equal if it is not scanned */
    uintptr_t high;
    uintptr_t rest; /* from here up to `high`, the stack itself is read */
    tinge_registers registers;
    uintptr_t *copy; /* of the part below `rest` */
    size_t copy_words;
} tinge_stack_image;

/* What ranges.c keeps beside a context's list. */
typedef struct tinge_range_links {
    tinge_range **to_stacked; /* the link to the first range that lies on the thread's stack */
    tinge_range **last;       /* the null link at the end */
    uint64_t serial;          /* no other use of any context has had it */
} tinge_range_links;

/* A blocking region that an entry has suspended. */
typedef struct tinge_region {
    unsigned entries; /* with that one */
    tinge_stack_image stack;
    struct tinge_region *outer;
} tinge_region;

typedef struct tinge_context {
    _Alignas(TINGE_CACHE_LINE_BYTES) tinge_thread handle;
    tinge_mutator *carrier; /* NULL while parked */
    tinge_mutator *home;    /* the only thread that may run it; NULL for a fiber */
    tinge_heap *heap;
    unsigned entries;
    unsigned finalizers_running;
    tinge_region *regions, *spare_regions;
    tinge_range *ranges;
    tinge_range_links range_links;
    uint64_t epoch;
    tinge_stack_image stack;
    size_t local_bytes, word_bytes; /* its parts of tinge_stack_roots_bytes() */
    tinge_lock lock; /* guards `in_use`, changes of `carrier`, and all of it while parked */
    bool in_use;
    struct tinge_context *next; /* constant: contexts are reused until the heap ends */
    struct tinge_context *next_unused;
} tinge_context;

struct tinge_mutator {
    _Atomic uint32_t status; /* see safepoint.c */
    _Atomic(tinge_context *) current;
    tinge_context *own;
    uint64_t epoch;
    uint64_t debt_ns;    /* of work: see pacer.h */
    uint64_t safepoints; /* passed, under torture */
    bool in_blocking_region;
    bool in_fork_region; /* a fork opened that for it */
    bool floats;
    bool has_run_finalizers;
    unsigned attachments;
    _Atomic pid_t thread_id; /* relaxed: only for messages */
    void *space_data;
    tinge_mutator *next; /* guarded by the registry's lock */

    /* NULL while it is left. Relaxed: any other thread reads it beside the status. */
    _Atomic(tinge_os_thread *) entrant;
    tinge_mutator *next_entered;
    tinge_os_thread *owner; /* unless it floats; guarded by tinge_process_lock, with the links */
    tinge_mutator *next_bound, **bound_link;
    _Atomic uint64_t excused_from; /* see tinge_world_ask_to_stop() */
};

/* The calls that go up, from threads to the space that the heap is. */
typedef struct tinge_thread_hooks {
    /* Sets up `space_data`; false if out of memory. */
    bool (*attach)(tinge_mutator *mutator);
    /* Hands over whatever the mutator holds, and frees `space_data`. No pause is in progress,
     * but the mutator may be behind the epoch, and this stands for any handshake. */
    void (*detach)(tinge_mutator *mutator);
    /* Brings the fields of the current handle up to the epoch. A new mutator's epoch is 0. */
    void (*refresh)(tinge_mutator *mutator);
    /* Brings a context's roots up to the epoch, on behalf of `mutator`, or of the cycle if NULL. */
    void (*heal)(tinge_context *context, tinge_mutator *mutator);
    /* A context with a conservative stack is being parked, under its lock. May be NULL. */
    void (*parked)(tinge_context *context);
} tinge_thread_hooks;

typedef struct tinge_registry {
    tinge_lock lock; /* held through each pause; taken only when not running */
    tinge_mutator *mutators;
    _Atomic unsigned count;
    _Atomic unsigned waiting; /* threads of the program that may be waiting for a request to end */
    uint64_t epoch;           /* changes only in a pause */
    _Atomic uint64_t heal_ns; /* that threads have ever spent on their locals; relaxed */
    const tinge_thread_hooks *hooks;
    bool conservative;
} tinge_registry;

extern tinge_registry tinge_threads_;
#define tinge_threads TINGE_IN_HEAP(tinge_threads_)
extern _Thread_local tinge_os_thread tinge_me __attribute__((tls_model("initial-exec")));

/* Only a debugger reads it from outside context.c. */
extern _Atomic(tinge_context *) tinge_all_contexts_;

static inline tinge_context *tinge_context_of(tinge_thread *t)
{
    return (tinge_context *)(void *)t;
}

/* Relaxed: only for its owner (MUT-OWNED), who wrote it or was ordered after the write. */
static inline tinge_context *tinge_mutator_context(tinge_mutator *mutator)
{
    return atomic_load_explicit(&mutator->current, memory_order_relaxed);
}

static inline tinge_os_thread *tinge_mutator_entrant(tinge_mutator *mutator)
{
    return atomic_load_explicit(&mutator->entrant, memory_order_relaxed);
}

static inline void tinge_turn_to_mutator(tinge_mutator *entered)
{
    tinge_turn_to(entered->own->heap, entered);
}

/* These add to and take from the calling thread's entered mutators, and change no status. */
static inline void tinge_mutator_note_entered(tinge_mutator *mutator)
{
    atomic_store_explicit(&mutator->entrant, &tinge_me, memory_order_relaxed);
    mutator->next_entered = tinge_me.entered;
    tinge_me.entered = mutator;
}

static inline void tinge_mutator_note_left(tinge_mutator *mutator)
{
    tinge_mutator **link = &tinge_me.entered;

    while (*link != mutator)
        link = &(*link)->next_entered;
    *link = mutator->next_entered;
    atomic_store_explicit(&mutator->entrant, NULL, memory_order_relaxed);
}

/* The one that the calling thread is running on in a heap, or else the latest that it has entered
 * there, or NULL. */
static inline tinge_mutator *tinge_mutator_entered_in(const tinge_heap *heap)
{
    tinge_mutator *latest = NULL;

    for (tinge_mutator *mutator = tinge_me.entered; mutator; mutator = mutator->next_entered) {
        if (mutator->own->heap != heap)
            continue;
        if (!mutator->in_blocking_region)
            return mutator;
        latest = latest ?: mutator;
    }
    return latest;
}

/* A parked context for the stack [low, high), or NULL if out of memory. The caller must be running
 * or hold the registry's lock. */
tinge_context *tinge_context_create(uintptr_t low, uintptr_t high);
void tinge_context_destroy(tinge_context *context);

/* Drops the regions that are suspended, which will never be resumed. */
void tinge_context_forget_regions(tinge_context *context);

/* Frees them all, as the heap ends. */
void tinge_contexts_release(void);

typedef void tinge_context_fn(tinge_context *context, void *argument);

/* Calls `visit` on each parked context, under its lock. The second does so in steps, and keeps its
 * place in `*last`, which starts as NULL. */
void tinge_contexts_each_parked(tinge_context_fn *visit, void *argument);
tinge_outcome tinge_contexts_step_parked(tinge_context **last, tinge_step *step,
                                         tinge_context_fn *visit, void *argument);

/* Heals the context if it is behind the epoch. */
void tinge_context_catch_up(tinge_context *context, tinge_mutator *mutator);

/* Parks the running mutator's context, and runs it on `to`. */
void tinge_context_switch(tinge_mutator *mutator, tinge_context *to);

/* Fills in tinge_me's id, and with conservative stacks its stack. False if that cannot be found. */
bool tinge_os_thread_describe(void);

/* In a forked child: renews the id, and mends the list of bound mutators (PROCESS-LISTS). */
void tinge_os_thread_after_fork(void);

/* Registers the calling thread, and returns it entered and running; NULL if out of memory. */
tinge_mutator *tinge_mutator_attach(bool floats);

/* The calling thread, which is running, leaves for good, and turns away. */
void tinge_mutator_detach(tinge_mutator *mutator);

/* The calling thread's own mutator in a heap, entered or left, or NULL; and whether it has any. */
tinge_mutator *tinge_mutator_bound_in(const tinge_heap *heap);
bool tinge_mutators_are_bound(void);

/* For a thread that is ending: detaches those that it has left, in heaps that may be ending too. */
void tinge_mutators_detach_left(void);

/* For a blocked thread that is to end the heap: whether any has entered it but itself and the one
 * that `other` gives, which is known before it attaches. */
bool tinge_mutators_are_entered(const tinge_os_thread *(*other)(void));

/* As the heap ends: the first takes them from their threads. The second frees them, once no other
 * thread is in the heap. */
void tinge_mutators_unbind(void);
void tinge_mutators_release(void);

/* In a forked child that has lost the heap: the calling thread forgets those that it has there. */
void tinge_mutators_abandon(void);

/* In a forked child, with the world still stopped: forgets the threads that were left behind. */
void tinge_mutators_after_fork(void);

#endif
