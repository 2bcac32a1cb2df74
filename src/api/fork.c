#include "api/fork.h"

#include "api/caller.h"
#include "collect/driver.h"
#include "collect/references/finalizers.h"
#include "collect/references/readers.h"
#include "collect/supply.h"
#include "heap/committer.h"
#include "heap/page_alloc.h"
#include "telemetry/log.h"
#include "telemetry/trace.h"
#include "threads/workers.h"

#include <pthread.h>
#include <signal.h>

#define NO_HEAP_IN_CHILD                                                                           \
    "a forked child cannot use a colored heap, which fork does not copy. Compile with "            \
    "-DTINGE_MODE_PLAIN for a heap that survives fork"

/* Written only in a child, before it can have a second thread. */
static bool heap_is_lost;
static struct sigaction earlier_action;

bool tinge_fork_lost_heap(void)
{
    return heap_is_lost;
}

void tinge_fork_require_heap(const char *call)
{
    TINGE_CHECK(!heap_is_lost, "%s: " NO_HEAP_IN_CHILD, call);
}

/* Any other fault happens again, and goes where it would have gone. */
static void explain_fault(int signal, siginfo_t *info, void *unused)
{
    (void)unused;
    if (tinge_heap_contains((uintptr_t)info->si_addr & ~tinge_heap.all_colors))
        tinge_fatal(NO_HEAP_IN_CHILD);
    sigaction(signal, &earlier_action, NULL);
    if (info->si_code <= 0)
        raise(signal);
}

/* The views are not mapped here. Every fast path is made to fail, and since reading a field is no
 * call at all, a fault in the heap is explained too. A child that only calls exec notices nothing.
 */
static void lose_heap(void)
{
    struct sigaction action = { .sa_sigaction = explain_fault,
                                .sa_flags = SA_SIGINFO | SA_ONSTACK };

    if (tinge_self) {
        tinge_thread *t = &tinge_mutator_context(tinge_self)->handle;

        t->buffer_top_ = t->buffer_end_ = 0;
        t->bad_mask_ = t->store_mask_ = UINTPTR_MAX;
        tinge_self = NULL;
    }
    if (!heap_is_lost)
        sigaction(SIGSEGV, &action, &earlier_action);
    heap_is_lost = true;
}

static bool caller_is_running(void)
{
    return tinge_self && !tinge_self->in_blocking_region;
}

/* The child gets the heap between cycles, with every other thread at a safepoint. */
static void stop_for_fork(void)
{
    if (caller_is_running())
        tinge_block(tinge_waiting_caller(&tinge_mutator_context(tinge_self)->handle, "fork"));
    tinge_driver_suspend();
    tinge_world_stop();
    tinge_driver_before_fork();
    if (tinge_active_space->before_fork)
        tinge_active_space->before_fork();
    tinge_pages_before_fork();
    tinge_readers_before_fork();
}

static void resume_after_fork(bool in_child)
{
    tinge_readers_after_fork(in_child);
    tinge_pages_after_fork(in_child);
    if (tinge_active_space->after_fork)
        tinge_active_space->after_fork(in_child);
    tinge_driver_after_fork(in_child);
    if (in_child) {
        tinge_committer_after_fork();
        tinge_workers_after_fork();
        tinge_supply_after_fork();
        tinge_finalizers_after_fork();
        tinge_mutators_after_fork();
        tinge_trace_after_fork();
    }
    tinge_world_resume();
    tinge_driver_resume();
    if (caller_is_running())
        tinge_unblock(tinge_self);
}

static void resume_parent(void)
{
    resume_after_fork(false);
}

static void resume_child(void)
{
    resume_after_fork(true);
}

bool tinge_fork_arrange(void)
{
    int error = tinge_heap.has_views ? pthread_atfork(NULL, NULL, lose_heap)
                                     : pthread_atfork(stop_for_fork, resume_parent, resume_child);

    if (error)
        tinge_warn("there is no memory to register the fork handlers");
    return !error;
}
