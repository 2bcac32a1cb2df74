/* fork.c: the C library locks its own allocator last of all, but ours is locked in a handler, after
 * which fork takes more locks. A thread that calls malloc with one of those would never let go. So
 * the handler first takes the one that it can, and waits at a gate for the calls that hold the
 * rest.
 */
#include "unaided/malloc/fork.h"

#include "unaided/farewell.h"
#include "unaided/malloc/advice.h"
#include "unaided/malloc/allocator.h"
#include "unaided/malloc/cycles.h"
#include "unaided/malloc/wrapper.h"
#include "unaided/startup.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/single_threaded.h>

typedef void fork_handler(void);

/* What pthread_atfork calls. */
int __register_atfork(fork_handler *before, fork_handler *in_parent, fork_handler *in_child,
                      void *module);

/* The lock on the list of streams, which no header declares. It is recursive. */
void _IO_list_lock(void);
void _IO_list_unlock(void);
void _IO_list_resetlock(void);

static tinge_lock gate;
static TINGE_THREAD_LOCAL volatile unsigned gate_depth;
static TINGE_THREAD_LOCAL bool has_stream_list, has_heap;

static void enter_gate(void)
{
    if (gate_depth++ == 0)
        tinge_lock_acquire(&gate);
}

static void leave_gate(void)
{
    if (gate_depth == 1)
        tinge_lock_release(&gate);
    gate_depth--;
}

static void before_fork(void)
{
    enter_gate();
    has_stream_list = !__libc_single_threaded;
    if (has_stream_list)
        _IO_list_lock();

    /* A lone thread may fork in a handler that has interrupted malloc, which both processes will
     * then finish. */
    has_heap = has_stream_list || !tinge_suspend_self.busy;
    tinge_suspend_before_fork();
    if (has_heap)
        tinge_blocks_before_fork();
}

static void after_fork_in_parent(void)
{
    if (has_heap)
        tinge_blocks_after_fork(false);
    tinge_suspend_after_fork(false);
    if (has_stream_list)
        _IO_list_unlock();
    leave_gate();
}

static void after_fork_in_child(void)
{
    tinge_advice_after_fork();
    if (has_heap)
        tinge_blocks_after_fork(true);
    tinge_cycles_begin_process();
    tinge_startup_restart_statistics();
    tinge_scheduler_after_fork();
    tinge_suspend_after_fork(true);
    if (has_stream_list)
        _IO_list_resetlock();
    tinge_farewell_after_fork();
    leave_gate();
}

/* Ours must be registered first, so that the heap is locked only after every other handler has run,
 * and unlocked before any runs again: they may allocate. Before 2.36 the C library keeps the list
 * locked while they run, so a thread would wait for it inside the gate. */
TINGE_WRAPPER(int, __register_atfork,
              (fork_handler * before, fork_handler *in_parent, fork_handler *in_child,
               void *module))
{
    bool uses_gate = tinge_glibc_is_from("2.36");

    tinge_allocator_start();
    if (uses_gate)
        enter_gate();

    int error = TINGE_NEXT(__register_atfork)(before, in_parent, in_child, module);
    if (uses_gate)
        leave_gate();
    return error;
}

void tinge_fork_hook(void)
{
    TINGE_NEXT(__register_atfork)(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
}

TINGE_WRAPPER(FILE *, popen, (const char *command, const char *mode))
{
    __typeof__(popen) *next = TINGE_NEXT(popen);
    int cancellation;

    tinge_allocator_start();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    enter_gate();

    FILE *stream = next(command, mode);
    leave_gate();
    pthread_setcancelstate(cancellation, NULL);
    return stream;
}
