#include "preload/process.h"

#include "base/sys.h"
#include "os/memory.h"
#include "os/settings.h"
#include "os/thread.h"
#include "preload/allocator.h"
#include "preload/collector.h"
#include "preload/kernel_held.h"
#include "unaided/farewell.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A stack this big has room to be scrubbed. */
#define ROOMY_STACK_BYTES (64 * TINGE_KIB)

typedef void fork_handler(void);

/* What pthread_atfork calls. */
int __register_atfork(fork_handler *before, fork_handler *in_parent, fork_handler *in_child,
                      void *module);

static void after_fork_in_parent(void)
{
    tinge_collector_after_fork(false);
}

static void after_fork_in_child(void)
{
    tinge_collector_after_fork(true);
    tinge_kernel_held_after_fork();
    tinge_farewell_after_fork();
}

TINGE_WRAPS(__register_atfork);

void tinge_process_hook_fork(void)
{
    TINGE_NEXT(__register_atfork)
    (tinge_collector_before_fork, after_fork_in_parent, after_fork_in_child, NULL);
}

/* Ours must be registered first, so that the heap is locked only after every other handler has run,
 * and unlocked before any runs again: they may allocate. */
TINGE_EXPORT int __register_atfork(fork_handler *before, fork_handler *in_parent,
                                   fork_handler *in_child, void *module)
{
    tinge_allocator_start();
    return TINGE_NEXT(__register_atfork)(before, in_parent, in_child, module);
}

typedef struct thread_start {
    void *(*run)(void *);
    void *argument;
} thread_start;

/* A thread whose stack is known has a dead part that need not be scanned. The C library keeps the
 * stack of one that has ended, and that is scanned whole. */
static void *run_thread(void *start)
{
    tinge_address_range stack;
    thread_start own = *(thread_start *)start;

    tinge_deallocate(start);
    if (tinge_thread_stack(&stack.start, &stack.end)) {
        tinge_busy_begin();
        tinge_suspend_self.stack = stack;
        tinge_busy_end();
    }

    void *result = own.run(own.argument);
    if ((uintptr_t)__builtin_frame_address(0) - stack.start >= ROOMY_STACK_BYTES)
        tinge_stack_scrub();
    return result;
}

TINGE_WRAPS(pthread_create);
TINGE_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                                void *(*run)(void *), void *argument)
{
    if (tinge_collector_is_calling())
        return TINGE_NEXT(pthread_create)(thread, attributes, run, argument);

    thread_start *start = tinge_allocate(sizeof *start);
    if (!start)
        return EAGAIN;
    *start = (thread_start){ run, argument };

    int error = TINGE_NEXT(pthread_create)(thread, attributes, run_thread, start);
    if (error)
        tinge_deallocate(start);
    return error;
}

static int let_watcher_judge(int status)
{
    static _Atomic bool has_judged; /* it only picks one thread, and orders nothing */

    if (!tinge_policy.watcher || !tinge_collector_is_at_home() ||
        atomic_exchange(&has_judged, true))
        return status;
    tinge_stack_scrub();
    return tinge_policy.watcher->exiting(status);
}

__attribute__((noreturn)) static void end_at_once(int status)
{
    if (tinge_collector_is_at_home()) {
        tinge_allocator_settle();
        tinge_farewell_account();
    }
    for (;;)
        TINGE_SYS(SYS_exit_group, status);
}

TINGE_EXPORT void _exit(int status)
{
    end_at_once(let_watcher_judge(status));
}

TINGE_EXPORT void _Exit(int status)
{
    end_at_once(let_watcher_judge(status));
}

/* Registered before the loader's own handler, so it runs after every destructor. */
static void at_exit(int status, void *unused)
{
    int verdict = let_watcher_judge(status);

    (void)unused;
    if (verdict != status) {
        fflush(NULL);
        end_at_once(verdict);
    }
    tinge_farewell_account();
}

__attribute__((constructor)) static void begin_process(void)
{
    tinge_allocator_start();
    tinge_threads_let_process_end(tinge_collector_end_process);
    if (tinge_policy.watcher || tinge_config.summary) {
        tinge_farewell_prepare();
        on_exit(at_exit, NULL);
    }
}

__attribute__((destructor)) static void end_process(void)
{
    tinge_allocator_settle();
}
