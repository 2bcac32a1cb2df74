/* kernel_held.c: the wrappers of calls that leave a word with the kernel.
 *
 * The copies lie in ordinary blocks, reachable from the variables here. Closing a descriptor does
 * not drop its copy, which stays until that number is registered again. */
#include "preload/kernel_held.h"

#include "preload/allocator.h"

#include <errno.h>
#include <mqueue.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <time.h>

#define BUCKETS 4096
#define RECENT_VALUES 1024

/* An epoll's descriptor, or one of these. */
enum { TIMER_OWNER = -1, QUEUE_OWNER = -2 };

typedef struct key {
    intptr_t owner, item;
} key;

typedef struct copy {
    struct copy *next;
    key key;
    uintptr_t value;
} copy;

/* A bucket is locked across the system call, so that it changes in the kernel's order. */
typedef struct bucket {
    tinge_lock lock;
    copy *copies;
} bucket;

static bucket buckets[BUCKETS];

/* Relaxed, as are the next: only a scan reads the values, and only a forked child the flag. */
static _Atomic bool any_bucket_was_used;

/* The values of signals that may still be queued. Nothing says when one has been taken. */
static _Atomic uintptr_t recent_values[RECENT_VALUES];
static _Atomic size_t recent_count;

static bool points_into_heap(uintptr_t value)
{
    return tinge_heap_contains(value << 16 >> 16);
}

static void keep_for_a_while(uintptr_t value)
{
    if (points_into_heap(value))
        atomic_store_explicit(
            &recent_values[atomic_fetch_add_explicit(&recent_count, 1, memory_order_relaxed) %
                           RECENT_VALUES],
            value, memory_order_relaxed);
}

/* A change to what the kernel holds. Allocating may wait for a cycle, so it is done before locking.
 */
typedef struct change {
    copy *fresh;
    bucket *bucket;
    key key;
} change;

static bool prepare(change *planned, uintptr_t value)
{
    *planned = (change){ 0 };
    if (!points_into_heap(value))
        return true;
    planned->fresh = tinge_allocate(sizeof(copy));
    if (planned->fresh)
        *planned->fresh = (copy){ .value = value };
    return planned->fresh != NULL;
}

static void lock(change *planned, key changed)
{
    atomic_store_explicit(&any_bucket_was_used, true, memory_order_relaxed);
    planned->key = changed;
    planned->bucket = &buckets[((size_t)changed.owner * 1237 + (size_t)changed.item) % BUCKETS];
    tinge_lock_acquire(&planned->bucket->lock);
}

/* Unlocks, after making the change if the call gave 0. Returns the value that it replaced. */
static uintptr_t finish(const change *planned, int result)
{
    copy **link = &planned->bucket->copies;
    copy *dropped = planned->fresh;
    uintptr_t replaced = 0;

    while (*link &&
           ((*link)->key.owner != planned->key.owner || (*link)->key.item != planned->key.item))
        link = &(*link)->next;
    if (result == 0) {
        dropped = *link;
        copy *rest = dropped ? dropped->next : NULL;
        if (planned->fresh)
            *planned->fresh = (copy){ rest, planned->key, planned->fresh->value };
        /* Release, for a forked child, which reads the list without this thread. */
        __atomic_store_n(link, planned->fresh ? planned->fresh : rest, __ATOMIC_RELEASE);
        replaced = dropped ? dropped->value : 0;
    }
    tinge_lock_release(&planned->bucket->lock);
    tinge_deallocate(dropped);
    return replaced;
}

static uintptr_t value_in(const struct sigevent *event)
{
    return event ? (uintptr_t)event->sigev_value.sival_ptr : 0;
}

TINGE_WRAPS(epoll_ctl);
TINGE_EXPORT int epoll_ctl(int epoll, int operation, int file, struct epoll_event *event)
{
    change planned;

    if (!prepare(&planned, event && operation != EPOLL_CTL_DEL ? event->data.u64 : 0))
        return -1;
    lock(&planned, (key){ epoll, file });

    int result = TINGE_NEXT(epoll_ctl)(epoll, operation, file, event);
    finish(&planned, result);
    return result;
}

TINGE_WRAPS(timer_create);
TINGE_EXPORT int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer)
{
    change planned;

    if (!prepare(&planned, value_in(event)))
        return -1;

    int result = TINGE_NEXT(timer_create)(clock, event, timer);
    lock(&planned, (key){ TIMER_OWNER, result == 0 ? (intptr_t)*timer : 0 });
    finish(&planned, result);
    return result;
}

TINGE_WRAPS(timer_delete);
TINGE_EXPORT int timer_delete(timer_t timer)
{
    change planned = { 0 };

    lock(&planned, (key){ TIMER_OWNER, (intptr_t)timer });

    int result = TINGE_NEXT(timer_delete)(timer);
    keep_for_a_while(finish(&planned, result));
    return result;
}

TINGE_WRAPS(mq_notify);
TINGE_EXPORT int mq_notify(mqd_t queue, const struct sigevent *event)
{
    change planned;

    if (!prepare(&planned, value_in(event)))
        return -1;

    int result = TINGE_NEXT(mq_notify)(queue, event);
    lock(&planned, (key){ QUEUE_OWNER, queue });
    keep_for_a_while(finish(&planned, result));
    return result;
}

TINGE_WRAPS(sigqueue);
TINGE_EXPORT int sigqueue(pid_t process, int number, const union sigval value)
{
    keep_for_a_while((uintptr_t)value.sival_ptr);
    return TINGE_NEXT(sigqueue)(process, number, value);
}

TINGE_WRAPS(pthread_sigqueue);
TINGE_EXPORT int pthread_sigqueue(pthread_t thread, int number, const union sigval value)
{
    keep_for_a_while((uintptr_t)value.sival_ptr);
    return TINGE_NEXT(pthread_sigqueue)(thread, number, value);
}

void tinge_kernel_held_after_fork(void)
{
    if (!atomic_load_explicit(&any_bucket_was_used, memory_order_relaxed))
        return;
    for (size_t i = 0; i < BUCKETS; i++)
        if (atomic_load_explicit(&buckets[i].lock.state, memory_order_relaxed))
            buckets[i].lock = (tinge_lock){ 0 };
}
