/* futex.h: waiting on a word, and a lock built on that. All of it preserves errno. */
#ifndef TINGE_BASE_FUTEX_H
#define TINGE_BASE_FUTEX_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define TINGE_FOREVER UINT64_MAX

/* Sleeps while `*word` is `expected`, for at most `timeout_ns`. It may return early. */
void tinge_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns);
void tinge_futex_wake_all(_Atomic uint32_t *word);

/* Wakes whoever waits for something to change. Zero is a fresh one. A waiter reads the event, then
 * checks its condition, then waits with what it read, so no signal in between is missed. What was
 * written before a signal is visible to a thread that reads the signalled event. A signal with no
 * waiter makes no system call. */
typedef struct tinge_event {
    _Atomic uint32_t sequence;
    _Atomic uint32_t waiters;
} tinge_event;

uint32_t tinge_event_read(tinge_event *event);
void tinge_event_wait(tinge_event *event, uint32_t seen, uint64_t timeout_ns);
void tinge_event_signal(tinge_event *event);

/* Zero is unlocked, which is also how a forked child resets one. It spins briefly, then sleeps. */
typedef struct tinge_lock {
    _Atomic uint32_t state;
} tinge_lock;

void tinge_lock_acquire(tinge_lock *lock);
bool tinge_lock_try(tinge_lock *lock);
void tinge_lock_release(tinge_lock *lock);

#endif
