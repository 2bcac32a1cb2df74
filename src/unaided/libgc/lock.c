#include "unaided/libgc/lock.h"

#include "base/futex.h"
#include "os/thread.h"
#include "unaided/libgc/interface.h"
#include "unaided/suspend.h"

static tinge_lock lock;
static TINGE_THREAD_LOCAL unsigned depth;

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

bool tinge_gc_is_locked(void)
{
    return depth || tinge_thread_is_ours();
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
