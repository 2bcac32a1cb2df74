#include "base/futex.h"

#include "arch.h"
#include "base/clock.h"
#include "base/sys.h"

#include <limits.h>
#include <linux/futex.h>
#include <time.h>

/* A few microseconds: longer than most holders need, and shorter than a sleep and a wake. */
#define LOCK_SPINS 100

enum { UNLOCKED, LOCKED, CONTENDED };

void tinge_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns)
{
    struct timespec timeout = { (time_t)(timeout_ns / TINGE_SECOND),
                                (long)(timeout_ns % TINGE_SECOND) };

    TINGE_SYS(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected,
              timeout_ns == TINGE_FOREVER ? NULL : &timeout);
}

void tinge_futex_wake_all(_Atomic uint32_t *word)
{
    TINGE_SYS(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

uint32_t tinge_event_read(tinge_event *event)
{
    /* Acquire pairs with the increment in tinge_event_signal(). */
    return atomic_load_explicit(&event->sequence, memory_order_acquire);
}

void tinge_event_wait(tinge_event *event, uint32_t seen, uint64_t timeout_ns)
{
    /* Sequentially consistent, with the two accesses in tinge_event_signal(): either the signaller
     * sees this waiter, or the waiter sees the new sequence. */
    atomic_fetch_add(&event->waiters, 1);
    if (atomic_load(&event->sequence) == seen)
        tinge_futex_wait(&event->sequence, seen, timeout_ns);
    /* Relaxed: a stale count costs only a needless wake. */
    atomic_fetch_sub_explicit(&event->waiters, 1, memory_order_relaxed);
}

void tinge_event_signal(tinge_event *event)
{
    /* Sequentially consistent: see tinge_event_wait(). Also the release for tinge_event_read(). */
    atomic_fetch_add(&event->sequence, 1);
    if (atomic_load(&event->waiters))
        tinge_futex_wake_all(&event->sequence);
}

bool tinge_lock_try(tinge_lock *lock)
{
    uint32_t expected = UNLOCKED;

    /* Acquire pairs with the release in tinge_lock_release(). A failure guards nothing. */
    return atomic_compare_exchange_strong_explicit(&lock->state, &expected, LOCKED,
                                                   memory_order_acquire, memory_order_relaxed);
}

void tinge_lock_acquire(tinge_lock *lock)
{
    if (tinge_lock_try(lock))
        return;
    for (unsigned spin = 0; spin < LOCK_SPINS; spin++) {
        tinge_cpu_relax();
        /* Relaxed: only a hint that trying is worthwhile. */
        if (atomic_load_explicit(&lock->state, memory_order_relaxed) == UNLOCKED &&
            tinge_lock_try(lock))
            return;
    }
    /* Acquire pairs with the release in tinge_lock_release(). */
    while (atomic_exchange_explicit(&lock->state, CONTENDED, memory_order_acquire) != UNLOCKED)
        tinge_futex_wait(&lock->state, CONTENDED, TINGE_FOREVER);
}

void tinge_lock_release(tinge_lock *lock)
{
    /* Release pairs with the acquires above, handing over what the lock guards. */
    if (atomic_exchange_explicit(&lock->state, UNLOCKED, memory_order_release) == CONTENDED)
        TINGE_SYS(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
}
