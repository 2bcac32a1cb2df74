/* fork.c: the child gets each heap between cycles, with every other thread at a safepoint.
 *
 * The C library runs the handlers that prepare for a fork from the newest to the oldest, and the
 * others in reverse. Ours stand among the program's like this, the oldest first:
 *
 *   at load         lock_heaps; unlock_in_parent or unlock_in_child
 *   around each one stop_for_handler
 *   at first start  begin_for_handler; finish
 *   after each one  begin_for_handler
 *
 * So the program is stopped before and after each of theirs (fork_stop.h), and the heaps are locked
 * and copied after all of them. An allocator's handlers may lie between the first two rows, so the
 * first row never calls malloc or free.
 *
 * Handlers from before a dlopen of Tinge are older still, and may wait for a thread that needs what
 * the first row has locked. So the watcher can unlock all of it, at the cost of the child's heaps.
 * tinge_process_lock is not among it: see PROCESS-LISTS. */
#include "linked/api/fork.h"

#include "base/log.h"
#include "base/owner.h"
#include "base/sys.h"
#include "linked/api/caller.h"
#include "linked/api/fork_stop.h"
#include "linked/api/init.h"
#include "linked/control/help.h"
#include "linked/control/staff.h"
#include "linked/control/supply.h"
#include "linked/references/finalizers.h"
#include "memory/backing.h"
#include "memory/granules.h"
#include "os/thread.h"
#include "telemetry/trace.h"
#include "work/crew.h"
#include "work/quota.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#define YOUNG_BYTES_TO_COPY (2 * TINGE_GRANULE_BYTES)

#define COPY_IS_OFF                                                                                \
    "a forked child has no heap, since TINGE_COPY_ON_FORK or tinge_options.copy_on_fork is off"
#define COPY_CANNOT_WAIT                                                                           \
    "a forked child has no heap, since fork was called where it could not be a safepoint"
#define STARTED_LATE "a forked child has no heap that was started while the fork was under way"
#define GIVEN_UP                                                                                   \
    "a forked child has no heap, since a fork handler that is older than Tinge's waited for a "    \
    "second while the program was stopped"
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
static _Thread_local enum { NOT_FORKING, PREPARING, LOCKED, IN_PARENT, IN_CHILD } stage;

/* Sequentially consistent: which of our handlers are registered. */
TINGE_OF_PROCESS static _Atomic bool has_oldest, has_newest;
TINGE_OF_PROCESS static _Atomic bool sees_every_handler; /* likewise */

/* Written only in a child, before it can have a second thread. */
TINGE_OF_PROCESS static bool explains_faults;
TINGE_OF_PROCESS static struct sigaction earlier_action;

/* Any other fault happens again, and goes where it would have gone. */
static void explain_fault(int signal, siginfo_t *info, void *unused)
{
    TINGE_PRESERVE_TURN;

    (void)unused;
    for (tinge_heap *heap = NULL; (heap = tinge_heaps_next(heap));) {
        tinge_turn_to(heap, NULL);
        if (heap->why_lost && tinge_lies_in_heap(info->si_addr))
            tinge_fatal("%s", heap->why_lost);
    }
    sigaction(signal, &earlier_action, NULL);
    if (info->si_code <= 0)
        raise(signal);
}

/* Its views are not mapped here. Since reading a field is no call at all, a fault in the heap is
 * explained too. A child that only calls exec notices nothing. */
static void lose_heap(const char *why)
{
    struct sigaction action = { .sa_sigaction = explain_fault,
                                .sa_flags = SA_SIGINFO | SA_ONSTACK };

    tinge_mutators_abandon();
    tinge_this.why_lost = why;
    if (!tinge_backing_is_inherited() && !explains_faults)
        explains_faults = sigaction(SIGSEGV, &action, &earlier_action) == 0;
}

/* Why this thread's fork leaves the heap behind, or NULL. Its child can still call exec. One of
 * the collector's threads, or one inside a step, forks only in a program's crash handler. */
static const char *why_not_copied(void)
{
    tinge_mutator *self = tinge_mutator_entered_in(&tinge_this);

    if (tinge_this.why_lost)
        return tinge_this.why_lost;
    if (tinge_crew_is_stepping())
        return COPY_CANNOT_WAIT;
    if (tinge_backing_is_inherited())
        return NULL;
    if (!tinge_config.copy_on_fork)
        return COPY_IS_OFF;
    if (tinge_thread_is_ours() || (self && tinge_latch_is_disabled(tinge_mutator_context(self))))
        return COPY_CANNOT_WAIT;
    return NULL;
}

static bool child_gets_heap(void)
{
    return !why_not_copied();
}

static void open_regions(void)
{
    for (tinge_mutator *mutator = tinge_me.entered; mutator; mutator = mutator->next_entered) {
        tinge_thread *t = &tinge_mutator_context(mutator)->handle;

        tinge_turn_to_mutator(mutator);
        if (mutator->in_blocking_region || !child_gets_heap())
            continue;
        tinge_waiting_caller(t, "fork");
        tinge_blocking_begin(t);
        mutator->in_fork_region = true;
    }
}

static void close_regions(void)
{
    for (tinge_mutator *mutator = tinge_me.entered; mutator; mutator = mutator->next_entered) {
        if (!mutator->in_fork_region)
            continue;
        mutator->in_fork_region = mutator->in_blocking_region = false;
        tinge_turn_to_mutator(mutator);
        tinge_unblock(mutator);
    }
}

static void stop_for_handler(void)
{
    TINGE_PRESERVE_TURN;

    if (stage != PREPARING)
        return;
    open_regions();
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

static void begin(void)
{
    bool has_any = false;

    open_regions();
    for (tinge_heap *heap = NULL; (heap = tinge_heaps_next(heap));) {
        tinge_turn_to(heap, NULL);
        if (child_gets_heap()) {
            lighten_copy();
            has_any = true;
        }
    }
    if (!has_any) {
        close_regions();
        return;
    }
    tinge_fork_stop_begin(child_gets_heap);
    stage = PREPARING;
}

static void begin_for_handler(void)
{
    TINGE_PRESERVE_ERRNO;
    TINGE_PRESERVE_TURN;

    if (stage == NOT_FORKING && has_newest)
        begin();
    stop_for_handler();
}

static void lock_heap(void)
{
    tinge_driver_before_fork();
    if (tinge_active_space->before_fork)
        tinge_active_space->before_fork();
    tinge_granules_before_fork();
}

/* False if the heap did not come along. */
static bool unlock_heap(bool in_child)
{
    bool has_heap = tinge_granules_after_fork(in_child);
    if (has_heap && tinge_active_space->after_fork)
        tinge_active_space->after_fork(in_child);
    tinge_driver_after_fork(in_child);
    return has_heap;
}

static void unlock_parents_heap(void)
{
    unlock_heap(false);
}

static void lock_heaps(void)
{
    TINGE_PRESERVE_TURN;

    if (stage != PREPARING)
        return;
    open_regions();
    stage = LOCKED;
    tinge_fork_stop_lock(lock_heap, unlock_parents_heap, !sees_every_handler);
}

static void unlock_in_parent(void)
{
    TINGE_PRESERVE_TURN;

    if (stage != LOCKED)
        return;
    tinge_fork_stop_end();
    stage = IN_PARENT;
}

static void unlock_childs_heap(void)
{
    if (!unlock_heap(true))
        lose_heap(COPY_FAILED);
}

static void unlock_in_child(void)
{
    bool was_given_up = stage == LOCKED && tinge_fork_stop_was_given_up();
    bool was_locked = stage == LOCKED && !was_given_up;
    const tinge_heap *earlier = tinge_self ? &tinge_this : NULL;

    tinge_os_thread_after_fork();
    tinge_heaps_after_fork();
    tinge_starts_after_fork();
    tinge_quota_after_fork();
    tinge_fork_stop_after_fork(was_locked);
    tinge_fork_stop_each(unlock_childs_heap);
    stage = was_locked ? IN_CHILD : NOT_FORKING;
    for (tinge_heap *heap = NULL; (heap = tinge_heaps_next(heap));) {
        tinge_turn_to(heap, NULL);
        if (!heap->why_lost && !tinge_fork_stop_has_heap())
            lose_heap(why_not_copied() ?: was_given_up ? GIVEN_UP : STARTED_LATE);
    }
    tinge_finalizers_closing_after_fork();
    if (earlier)
        tinge_turn_to(earlier, tinge_mutator_entered_in(earlier));
    else
        tinge_turn_away();
}

static void forget_other_threads(void)
{
    tinge_self = tinge_mutator_entered_in(&tinge_this);
    tinge_staff_after_fork();
    tinge_help_after_fork();
    tinge_supply_after_fork();
    tinge_finalizers_after_fork();
    tinge_mutators_after_fork();
    tinge_trace_after_fork();
}

static void finish(void)
{
    TINGE_PRESERVE_ERRNO;
    TINGE_PRESERVE_TURN;

    if (stage == IN_CHILD) {
        tinge_fork_stop_each(forget_other_threads);
        tinge_fork_stop_end();
    } else if (stage != IN_PARENT) {
        return;
    }
    stage = NOT_FORKING;
    close_regions();
    tinge_fork_stop_dismiss_idle_watcher();
}

void tinge_fork_step_aside(void)
{
    if (TINGE_LIKELY(stage == NOT_FORKING))
        return;

    TINGE_PRESERVE_TURN;
    if (stage == PREPARING)
        tinge_fork_stop_interrupt(close_regions);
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
        has_oldest = add_handlers(lock_heaps, unlock_in_parent, unlock_in_child);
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

/* Whether the process's calls of pthread_atfork come here, as they do not under dlopen. */
static bool is_the_registrar(void)
{
    void *found = dlsym(RTLD_DEFAULT, "__register_atfork");
    Dl_info ours, theirs;

    if (!found)
        dlerror();
    return found && dladdr(found, &theirs) && dladdr(&earlier_action, &ours) &&
           ours.dli_fbase == theirs.dli_fbase;
}

bool tinge_fork_arrange(void)
{
    if (has_newest)
        return true;
    add_oldest();
    sees_every_handler = is_the_registrar();
    has_newest = has_oldest && add_handlers(begin_for_handler, finish, finish);
    if (!has_newest)
        tinge_warn("there is no memory to register the fork handlers");
    return has_newest;
}
