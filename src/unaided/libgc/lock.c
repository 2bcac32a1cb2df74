#include "unaided/libgc/lock.h"

#include "base/clock.h"
#include "base/futex.h"
#include "base/sys.h"
#include "os/thread.h"
#include "unaided/libgc/interface.h"
#include "unaided/suspend.h"

#include <link.h>

#define MOST_TRIES 64

/* After this the loader's list is held by the program, and no waiting would spare the child. */
#define FORK_PATIENCE_NS TINGE_SECOND

static tinge_lock lock;
static TINGE_THREAD_LOCAL unsigned depth;

/* Sequentially consistent, so a suitor sees the fork or the fork sees the suitor. */
static _Atomic unsigned suitors; /* threads that may hold the loader's list without the lock */
static _Atomic bool is_forking;

/* The collector's threads come here only from a mark procedure, and so in a pause. */
void tinge_gc_lock(void)
{
    if (depth++ == 0 && !tinge_thread_is_ours())
        tinge_lock_acquire(&lock);
}

void tinge_gc_unlock(void)
{
    if (--depth == 0 && !tinge_thread_is_ours())
        tinge_lock_release(&lock);
}

void tinge_gc_lock_rouse_waiters(void)
{
    tinge_futex_wake_all(&lock.state);
}

bool tinge_gc_is_locked(void)
{
    return depth || tinge_thread_is_ours();
}

typedef struct errand {
    void (*run)(void *);
    void *argument;
    bool has_run;
} errand;

static int run_if_lock_is_free(struct dl_phdr_info *module, size_t size, void *context)
{
    errand *job = context;

    (void)module;
    (void)size;
    for (unsigned tries = 0; !tinge_lock_try(&lock); tries++) {
        if (tries == MOST_TRIES || is_forking)
            return 1;
        TINGE_SYS(SYS_sched_yield, 0);
    }
    depth++;
    suitors--;
    job->run(job->argument);
    job->has_run = true;
    return 1;
}

void tinge_gc_call_with_both_locks(void (*run)(void *), void *argument)
{
    errand job = { run, argument, false };

    TINGE_ASSERT(!tinge_gc_is_locked(), "GC-UNTANGLED: the loader's list is taken first");
    while (!job.has_run) {
        suitors++;
        if (!is_forking)
            dl_iterate_phdr(run_if_lock_is_free, &job);
        if (!job.has_run) {
            suitors--;
            tinge_gc_lock();
            tinge_gc_unlock();
        }
    }
}

bool tinge_gc_lock_has_suitors(void)
{
    return suitors != 0;
}

void tinge_gc_lock_before_fork(void)
{
    is_forking = true;
    for (uint64_t start_ns = tinge_now_ns();
         suitors && tinge_now_ns() - start_ns < FORK_PATIENCE_NS;)
        tinge_sleep_ns(20 * TINGE_US);
}

void tinge_gc_lock_after_fork(bool in_child)
{
    if (in_child)
        suitors = 0;
    is_forking = false;
}

/* A pause that has waited for the lock would stop this thread just as it lets go. But a program may
 * finish its change in the next few instructions: Guile moves a thread's stack under the lock, and
 * then stores the new stack pointer, which its mark procedure follows. */
static __attribute__((noinline)) void unlock_with_grace(const void *caller)
{
    tinge_grace_begin((uintptr_t)__builtin_return_address(0), (uintptr_t)caller);
    tinge_gc_unlock();
}

TINGE_GC_EXPORT void GC_alloc_lock(void)
{
    tinge_gc_lock();
}

TINGE_GC_EXPORT void GC_alloc_unlock(void)
{
    TINGE_CHECK(depth, "GC_alloc_unlock was called by a thread that does not hold the lock");
    unlock_with_grace(__builtin_return_address(0));
    tinge_grace_exit();
}

TINGE_GC_EXPORT void *GC_call_with_alloc_lock(tinge_gc_call_fn *call, void *argument)
{
    tinge_gc_lock();
    void *result = call(argument);
    unlock_with_grace(__builtin_return_address(0));
    tinge_grace_exit();
    return result;
}
