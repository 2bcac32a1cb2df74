#include "libgc/lock.h"

#include "libgc/interface.h"
#include "os/futex.h"
#include "os/thread.h"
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

TINGE_GC_EXPORT void GC_alloc_lock(void)
{
    tinge_gc_lock();
}

TINGE_GC_EXPORT void GC_alloc_unlock(void)
{
    TINGE_CHECK(depth, "GC_alloc_unlock was called by a thread that does not hold the lock");
    tinge_gc_unlock();
}

TINGE_GC_EXPORT void *GC_call_with_alloc_lock(tinge_gc_call_fn *call, void *argument)
{
    tinge_gc_lock();
    void *result = call(argument);
    tinge_gc_unlock();
    return result;
}
