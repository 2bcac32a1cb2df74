/* heaps.h: the process's heaps, and which of them a thread is turned to (base/owner.h).
 *
 * HEAP-TURN  tinge_self is NULL, or a mutator that the thread has entered, of the heap that it is
 *            turned to. Between calls that may be any heap, so each call turns to its own. One that
 *            runs the program's code turns again afterwards.
 * HEAP-HELD  A heap that is found in the list is held, and does not end until it is let go. */
#ifndef TINGE_LINKED_THREADS_HEAPS_H
#define TINGE_LINKED_THREADS_HEAPS_H

#include "base/futex.h"
#include "base/owner.h"

#include <tingegc/base.h>

typedef struct tinge_mutator tinge_mutator;

/* It is one of its heap's variables, and so tells where the others are. */
struct tinge_heap {
    uint64_t build;       /* as TINGE_BUILD_ */
    void *block;          /* the mapping that its variables lie in; NULL for the default heap */
    void *library;        /* the reference that keeps Tinge loaded */
    const char *why_lost; /* in a forked child that did not get it; written before other threads */

    /* Release pairs with the acquire in tinge_heap_is_running(), and publishes all of the start. */
    _Atomic bool is_running;

    /* Guarded by tinge_process_lock. */
    tinge_heap *next, **link;
    unsigned holds;
    bool is_ending;
};

/* The variable itself is the default heap. */
extern tinge_heap tinge_this_;
#define tinge_this TINGE_IN_HEAP(tinge_this_)

extern _Thread_local tinge_mutator *tinge_self __attribute__((tls_model("initial-exec")));

/* Guards the process's short lists. Its holder calls no malloc, and takes no other lock.
 *
 * PROCESS-LISTS  A fork does not take it. So one store changes a list as it is read forwards, after
 *                any new item is complete, and the child mends the backward links. */
extern tinge_lock tinge_process_lock;

/* The list, which only a debugger reads from outside heaps.c. */
extern tinge_heap *tinge_first_heap;

static inline bool tinge_heap_is_running(const tinge_heap *heap)
{
    return atomic_load_explicit(&heap->is_running, memory_order_acquire);
}

/* `self` is the mutator that the calling thread has entered there, or NULL if none is needed. */
static inline void tinge_turn_to(const tinge_heap *heap, tinge_mutator *self)
{
    tinge_this_heap = (tinge_heap_shift)((uintptr_t)heap - (uintptr_t)&tinge_this_);
    tinge_self = self;
}

static inline void tinge_turn_away(void)
{
    tinge_turn_to(&tinge_this_, NULL);
}

typedef struct tinge_turn {
    tinge_heap_shift heap;
    tinge_mutator *self;
} tinge_turn;

static inline void tinge_turn_back(const tinge_turn *earlier)
{
    tinge_this_heap = earlier->heap;
    tinge_self = earlier->self;
}

/* Turns back as the scope ends. */
#define TINGE_PRESERVE_TURN                                                                        \
    __attribute__((cleanup(tinge_turn_back), unused))                                              \
    const tinge_turn preserved_turn = { tinge_this_heap, tinge_self }

/* A heap whose variables are all zero, or NULL. The second frees it, or zeroes the default heap. */
tinge_heap *tinge_heap_allocate(void);
void tinge_heap_free(tinge_heap *heap);

/* Lists a heap that has started. */
void tinge_heaps_add(tinge_heap *heap);

/* Waits until nobody holds it. */
void tinge_heaps_remove(tinge_heap *heap);

bool tinge_heaps_exist(void);

/* Lets `after` go, and holds and returns the next heap, or with NULL the first. */
tinge_heap *tinge_heaps_next(tinge_heap *after);

/* The first is called with tinge_process_lock, for a heap that is listed or held. */
void tinge_heap_hold(tinge_heap *heap);
void tinge_heap_let_go(tinge_heap *heap);

/* In a forked child: mends the list, and forgets every hold, and that other threads were waiting to
 * end heaps. */
void tinge_heaps_after_fork(void);

#endif
