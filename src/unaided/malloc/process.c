/* process.c: following the process as it begins, starts threads and ends. */
#include "unaided/malloc/wrapper.h"

#include "base/sys.h"
#include "unaided/farewell.h"
#include "unaided/malloc/allocator.h"
#include "unaided/malloc/cycles.h"
#include "unaided/origins/verdicts.h"
#include "unaided/own_stack.h"
#include "unaided/startup.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct thread_start {
    void *(*run)(void *);
    void *argument;
} thread_start;

/* A thread whose stack is known has a dead part that need not be scanned. The C library keeps the
 * stack of one that has ended, and that is scanned whole. */
static void *run_thread(void *start)
{
    thread_start own = *(thread_start *)start;

    tinge_deallocate(start);
    tinge_own_stack_note();

    void *result = own.run(own.argument);
    tinge_own_stack_scrub();
    return result;
}

TINGE_WRAPPER(int, pthread_create,
              (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *),
               void *argument))
{
    tinge_allocator_start();
    if (tinge_policy.is_passive || tinge_cycles_are_calling())
        return TINGE_NEXT(pthread_create)(thread, attributes, run, argument);

    thread_start *start = tinge_allocate(sizeof *start, TINGE_BY_MALLOC);
    if (!start)
        return EAGAIN;
    *start = (thread_start){ run, argument };

    int error = TINGE_NEXT(pthread_create)(thread, attributes, run_thread, start);
    if (error)
        tinge_deallocate(start);
    return error;
}

static bool has_last_words(void)
{
    return tinge_policy.watcher || tinge_farewell_has_account();
}

/* Returns the status that the process is to have. */
static int say_last_words(int status)
{
    if (!has_last_words() || !tinge_cycles_are_at_home())
        return status;
    if (tinge_policy.watcher)
        status = tinge_policy.watcher->exiting(status);
    tinge_allocator_settle();
    tinge_farewell_account();
    return status;
}

TINGE_WRAPPER(void, _exit, (int status))
{
    TINGE_NEXT(_exit)(say_last_words(status));
    __builtin_unreachable();
}

TINGE_WRAPPER(void, _Exit, (int status))
{
    TINGE_NEXT(_Exit)(say_last_words(status));
    __builtin_unreachable();
}

/* Registered before the loader's own handler, so it runs after every destructor. The C library lets
 * a handler call exit, and then goes on as it would have, with the new status. */
static void at_exit(int status, void *unused)
{
    int verdict = say_last_words(status);

    (void)unused;
    if (verdict != status)
        exit(verdict);
}

__attribute__((constructor)) static void begin_process(void)
{
    tinge_allocator_start();
    if (has_last_words() || tinge_policy.labels) {
        tinge_farewell_prepare(tinge_policy.watcher != NULL);
        on_exit(at_exit, NULL);
    }
    if (tinge_policy.is_passive)
        return;
    tinge_suspend_prepare();
    tinge_own_stack_note();
    tinge_cycles_allow_threads();
    if (tinge_policy.labels && !tinge_verdicts_prepare())
        TINGE_SYS(SYS_exit_group, TINGE_BAD_SETTING_STATUS);
}
