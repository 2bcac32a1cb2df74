/* fork.c: the child gets the heap between cycles, with every other thread at a safepoint.
 *
 * The C library runs the handlers that prepare for a fork from the newest to the oldest, and the
 * others in reverse. Ours stand among the program's like this, the oldest first:
 *
 *   at load         lock_heap; unlock_in_parent or unlock_in_child
 *   around each one stop_for_handler
 *   in tinge_init   begin_for_handler; finish
 *   after each one  begin_for_handler
 *
 * So the program is stopped before and after each of theirs (fork_stop.h), and the heap is locked
 * and copied after all of them. An allocator's handlers may lie between the first two rows, so the
 * first row never calls malloc or free. */
#include "linked/api/fork.h"

#include "base/log.h"
#include "base/owner.h"
#include "linked/api/caller.h"
#include "linked/api/fork_stop.h"
#include "linked/control/help.h"
#include "linked/control/staff.h"
#include "linked/control/supply.h"
#include "linked/references/finalizers.h"
#include "memory/backing.h"
#include "memory/granules.h"
#include "os/thread.h"
#include "telemetry/trace.h"
#include "work/crew.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#define YOUNG_BYTES_TO_COPY (2 * TINGE_GRANULE_BYTES)

#define COPY_IS_OFF                                                                                \
    "a forked child has no heap, since TINGE_COPY_ON_FORK or tinge_options.copy_on_fork is off"
#define COPY_CANNOT_WAIT                                                                           \
    "a forked child has no heap, since fork was called where it could not be a safepoint"
#define COPY_FAILED                                                                                \
    "a forked child has no heap, since the system refused the memory to copy it. With "            \
    "-DTINGE_MODE_PLAIN fork needs no copy"

typedef void fork_handler(void);
typedef int registrar(fork_handler *before, fork_handler *in_parent, fork_handler *in_child,
                      void *module);

/* What pthread_atfork calls, and what it passes as `module`. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
TINGE_API __attribute__((weak)) registrar __register_atfork;
extern void *__dso_handle __attribute__((visibility("hidden")));
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

/* How far the calling thread has come with a fork. */
static _Thread_local struct {
    enum { NOT_FORKING, PREPARING, LOCKED, IN_PARENT, IN_CHILD } stage;
    bool opened_region;
} forking;

/* Sequentially consistent: which of our handlers are registered. */
TINGE_OF_PROCESS static _Atomic bool has_oldest, has_newest;

/* Written only in a child, before it can have a second thread. */
TINGE_OF_PROCESS static const char *why_heap_is_lost;
TINGE_OF_PROCESS static struct sigaction earlier_action;

bool tinge_fork_lost_heap(void)
{
    return why_heap_is_lost != NULL;
}

void tinge_fork_require_heap(const char *call)
{
    TINGE_CHECK(!why_heap_is_lost, "%s: %s", call, why_heap_is_lost);
}

/* Any other fault happens again, and goes where it would have gone. */
static void explain_fault(int signal, siginfo_t *info, void *unused)
{
    (void)unused;
    if (tinge_heap_contains((uintptr_t)info->si_addr & ~tinge_layout.all_colors))
        tinge_fatal("%s", why_heap_is_lost);
    sigaction(signal, &earlier_action, NULL);
    if (info->si_code <= 0)
        raise(signal);
}

/* The views are not mapped here. Every fast path is made to fail, and since reading a field is no
 * call at all, a fault in the heap is explained too. A child that only calls exec notices nothing.
 */
static void lose_heap(const char *why)
{
    struct sigaction action = { .sa_sigaction = explain_fault,
                                .sa_flags = SA_SIGINFO | SA_ONSTACK };

    if (tinge_self) {
        tinge_thread *t = &tinge_mutator_context(tinge_self)->handle;

        t->buffer_top_ = t->buffer_end_ = 0;
        t->bad_mask_ = t->store_mask_ = UINTPTR_MAX;
        tinge_self = NULL;
    }
    sigaction(SIGSEGV, &action, &earlier_action);
    why_heap_is_lost = why;
}

/* Why this thread's fork leaves a colored heap behind, or NULL. Its child can still call exec. One
 * of the collector's threads, or one inside a step, forks only in a program's crash handler. */
static const char *why_not_copied(void)
{
    if (tinge_backing_is_inherited())
        return NULL;
    if (!tinge_config.copy_on_fork)
        return COPY_IS_OFF;
    if (tinge_thread_is_ours() ||
        (tinge_self && tinge_latch_is_disabled(tinge_mutator_context(tinge_self))))
        return COPY_CANNOT_WAIT;
    return NULL;
}

static bool child_gets_heap(void)
{
    return has_newest && tinge_is_running() && !why_heap_is_lost && !why_not_copied() &&
           !tinge_crew_is_stepping();
}

static void open_region(void)
{
    if (!tinge_self || tinge_self->in_blocking_region)
        return;
    tinge_waiting_caller(tinge_current(), "fork");
    tinge_blocking_begin(tinge_current());
    forking.opened_region = true;
}

static void close_region(void)
{
    if (!forking.opened_region)
        return;
    forking.opened_region = tinge_self->in_blocking_region = false;
    tinge_unblock(tinge_self);
}

static void stop_for_handler(void)
{
    if (forking.stage != PREPARING)
        return;
    open_region();
    tinge_fork_stop_for_handler();
}

/* A nursery is mostly garbage, which a young cycle frees much faster than it could be copied. */
static void lighten_copy(void)
{
    size_t used_bytes, young_bytes;

    tinge_active_space->usage(&used_bytes, &young_bytes);
    if (!tinge_backing_is_inherited() && young_bytes > YOUNG_BYTES_TO_COPY)
        tinge_help_collect(TINGE_CYCLE_YOUNG, "fork");
}

static void begin_for_handler(void)
{
    TINGE_PRESERVE_ERRNO;

    if (forking.stage == NOT_FORKING && child_gets_heap()) {
        open_region();
        lighten_copy();
        tinge_fork_stop_begin();
        forking.stage = PREPARING;
    }
    stop_for_handler();
}

static void lock_heap(void)
{
    if (forking.stage != PREPARING)
        return;
    open_region();
    tinge_fork_stop_for_good();
    forking.stage = LOCKED;
    tinge_driver_before_fork();
    if (tinge_active_space->before_fork)
        tinge_active_space->before_fork();
    tinge_granules_before_fork();
}

/* False if the heap did not come along. */
static bool unlock_heap(bool in_child)
{
    bool has_heap = tinge_granules_after_fork(in_child);
    if (tinge_active_space->after_fork)
        tinge_active_space->after_fork(in_child);
    tinge_driver_after_fork(in_child);
    return has_heap;
}

static void unlock_in_parent(void)
{
    if (forking.stage != LOCKED)
        return;
    unlock_heap(false);
    tinge_fork_stop_end();
    forking.stage = IN_PARENT;
}

static void unlock_in_child(void)
{
    bool was_locked = forking.stage == LOCKED;

    if (was_locked && unlock_heap(true)) {
        forking.stage = IN_CHILD;
    } else if (tinge_is_running() && !tinge_backing_is_inherited() && !why_heap_is_lost) {
        const char *why = was_locked ? COPY_FAILED : why_not_copied();

        forking.stage = NOT_FORKING;
        lose_heap(why ? why : COPY_CANNOT_WAIT);
    }
}

static void finish(void)
{
    TINGE_PRESERVE_ERRNO;

    if (forking.stage == IN_CHILD) {
        tinge_staff_after_fork();
        tinge_help_after_fork();
        tinge_supply_after_fork();
        tinge_finalizers_after_fork();
        tinge_mutators_after_fork();
        tinge_trace_after_fork();
        tinge_fork_stop_forget_watcher();
        tinge_fork_stop_end();
    } else if (forking.stage != IN_PARENT) {
        return;
    }
    forking.stage = NOT_FORKING;
    close_region();
}

void tinge_fork_step_aside(void)
{
    if (forking.stage == PREPARING)
        tinge_fork_stop_interrupt(close_region);
    else
        finish();
}

/* NULL if the C library comes before this one or is linked statically, and so is called directly.
 */
static registrar *next_registrar(void)
{
    void *found = dlsym(RTLD_NEXT, "__register_atfork");

    if (!found)
        dlerror();
    return __extension__(registrar *) found;
}

static bool add_handlers(fork_handler *before, fork_handler *in_parent, fork_handler *in_child)
{
    registrar *next = next_registrar();

    return (next ? next(before, in_parent, in_child, __dso_handle)
                 : pthread_atfork(before, in_parent, in_child)) == 0;
}

__attribute__((constructor(101))) static void add_oldest(void)
{
    if (!atomic_exchange(&has_oldest, true))
        has_oldest = add_handlers(lock_heap, unlock_in_parent, unlock_in_child);
}

/* The C library is about to drop this library's handlers, but not those that go with others'. */
__attribute__((destructor)) static void retire_newest(void)
{
    has_newest = false;
}

/* ThreadSanitizer registers its handlers before it can run code that it has instrumented. */
#ifndef TINGE_THREAD_SANITIZER_
int __register_atfork(fork_handler *before, fork_handler *in_parent, fork_handler *in_child,
                      void *module)
{
    registrar *next = next_registrar();

    if (!next) /* a static program that has no fork */
        return 0;
    add_oldest();

    if (before)
        next(stop_for_handler, NULL, NULL, module);

    int error = next(before, in_parent, in_child, module);
    if (!error && before) {
        next(has_newest ? begin_for_handler : stop_for_handler, NULL, NULL, module);
        tinge_fork_stop_forget_handlers();
    }
    return error;
}
#endif

bool tinge_fork_arrange(void)
{
    add_oldest();
    has_newest = has_oldest && add_handlers(begin_for_handler, finish, finish);
    if (!has_newest)
        tinge_warn("there is no memory to register the fork handlers");
    return has_newest;
}
