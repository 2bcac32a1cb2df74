/* suspend.h: stopping threads that know nothing of the collector.
 *
 * The signal is the one that the C library keeps for changing every thread's user id. No program
 * can block it, wait for it or reset it through that library, and even the library's hidden threads
 * leave it open. Threads can be found in /proc, so none has to register.
 *
 * SUSPEND-UNLOCKED  A thread is never stopped in a busy region, and takes the heap's locks only in
 *                   one. So the collector may take any lock of its own during a pause. */
#ifndef TINGE_UNAIDED_SUSPEND_H
#define TINGE_UNAIDED_SUSPEND_H

#include "base/check.h"
#include "os/pagemap.h"
#include "os/signals.h"
#include "os/tasks.h"

#include <stdatomic.h>

#define TINGE_SUSPEND_SIGNAL 33

/* What cut a thread's last system call short. */
typedef enum tinge_interrupter {
    TINGE_INTERRUPTED_BY_NOBODY,
    TINGE_INTERRUPTED_BY_COLLECTOR, /* and by nothing else */
    TINGE_INTERRUPTED_BY_PROGRAM
} tinge_interrupter;

/* A thread's way out of a call, on which it would rather not be stopped. */
typedef struct tinge_grace {
    unsigned declines_left;
    bool is_inside;   /* the call has yet to reach `exit` */
    uintptr_t exit;   /* code at the call's end */
    uintptr_t caller; /* code that it returns to */
} tinge_grace;

/* Shared by a thread and its own signal handler, and by nobody else. */
typedef struct tinge_suspend_state {
    volatile unsigned busy;
    volatile uint64_t put_off; /* the ticket of a stop that came while busy, or 0 */
    volatile tinge_interrupter interrupter;
    volatile tinge_grace grace;
    tinge_address_range stack; /* empty unless the thread has filled it in */
    bool has_inner_stack;      /* some fiber's stack is known to lie within that */

    /* While it is on a spare stack (own_stack.h): where it left its own, and how. Otherwise 0. */
    volatile uintptr_t left_at;
    stack_t left_alternate;
} tinge_suspend_state;

extern __attribute__((visibility("hidden")))
TINGE_THREAD_LOCAL tinge_suspend_state tinge_suspend_self;

void tinge_suspend_catch_up(void);

/* With every signal blocked: sets `left_at`. */
void tinge_suspend_note_leaving(uintptr_t frame);

/* How much of the calling thread's stack is sure to be free below `frame`. */
static inline size_t tinge_room_below(uintptr_t frame)
{
    tinge_address_range own = tinge_suspend_self.stack;

    return frame > own.start && frame < own.end && !tinge_suspend_self.has_inner_stack
               ? frame - own.start
               : 0;
}

/* Busy regions nest. They must be short, and must not wait for a cycle. */
TINGE_ALWAYS_INLINE void tinge_busy_begin(void)
{
    tinge_suspend_self.busy++;
    atomic_signal_fence(memory_order_seq_cst);
}

TINGE_ALWAYS_INLINE void tinge_busy_end(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (--tinge_suspend_self.busy == 0 && TINGE_UNLIKELY(tinge_suspend_self.put_off))
        tinge_suspend_catch_up();
}

/* From the first of these, through the second, and until the thread has left the code around `exit`
 * and `caller`, it declines a stop and is asked again a little later. It does so only a few times,
 * since it may be in a loop there. */
#define TINGE_GRACE_DECLINES 3

TINGE_ALWAYS_INLINE void tinge_grace_begin(uintptr_t exit, uintptr_t caller)
{
    tinge_suspend_self.grace.exit = exit;
    tinge_suspend_self.grace.caller = caller;
    tinge_suspend_self.grace.is_inside = true;
    tinge_suspend_self.grace.declines_left = TINGE_GRACE_DECLINES;
    atomic_signal_fence(memory_order_seq_cst);
}

TINGE_ALWAYS_INLINE void tinge_grace_exit(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    tinge_suspend_self.grace.is_inside = false;
}

typedef struct tinge_stopped_thread {
    pid_t id;
    uintptr_t frame;         /* its registers lie above this address, and nothing live below */
    uintptr_t stack_pointer; /* on another stack than `frame` if it has an alternate one */
    uintptr_t thread_pointer;
    uintptr_t alternate_stack; /* its start, unless it has none or `frame` lies there */
    uintptr_t alternate_end;   /* its end if `frame` lies there; otherwise 0 */
    tinge_address_range stack; /* if known */
    bool on_alternate_stack;   /* was already running there */
    tinge_ring_use rings;      /* if they are looked for */
    _Atomic uint32_t is_detained;
} tinge_stopped_thread;

/* Call as the library is loaded, if there may be stops. */
void tinge_suspend_prepare(void);

/* Has each thread say, as it stops, what use it makes of io_uring. Call it before any stop. */
void tinge_suspend_look_for_rings(void);

/* Stops every thread of the program but the caller. A caller that is one of them gives `own_frame`,
 * above which it has saved its registers. Returns 0, or an error number with nothing stopped:
 * ETIMEDOUT if some thread does not answer. One thread at a time may call it. */
int tinge_suspend_all(uintptr_t own_frame);

/* The same for only the threads that `list` visits, which it does as tinge_tasks_each() would. The
 * caller is not among them. */
typedef int tinge_thread_lister(tinge_task_id_fn *visit, void *context);
int tinge_suspend_listed(tinge_thread_lister *list);

void tinge_resume_all(void);

/* While they are stopped. */
typedef void tinge_stopped_fn(const tinge_stopped_thread *thread, void *context);
void tinge_suspend_each(tinge_stopped_fn *visit, void *context);
const tinge_stopped_thread *tinge_suspend_find(pid_t id); /* NULL if it is not among them */

/* The same, and the thread stays stopped after the others, until it is released. Meanwhile no stop
 * may list it. */
tinge_stopped_thread *tinge_suspend_detain(pid_t id);
void tinge_suspend_release(tinge_stopped_thread *detained);

/* Has the calling thread, one of the collector's, left alone from now on. Nothing on its stack
 * below `frame` is a root. It may be called again, to no effect. */
void tinge_suspend_exempt(uintptr_t frame);

/* Visits the frames that were given to that. */
void tinge_suspend_each_exempt(void (*visit)(uintptr_t frame, void *context), void *context);

/* Between these no thread is stopped. */
void tinge_suspend_before_fork(void);
void tinge_suspend_after_fork(bool in_child);

#endif
