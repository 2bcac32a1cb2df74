/* lending.c: the wrappers of calls that leave a word with the kernel, now or when they complete. */
#include "unaided/malloc/allocator.h"
#include "unaided/malloc/lent.h"
#include "unaided/malloc/wrapper.h"

#include <aio.h>
#include <mqueue.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <time.h>

/* The result of `call`, by whose end the kernel has `word`. */
#define HOLDING(word, call)                                                                        \
    __extension__({                                                                                \
        int outcome = (call);                                                                      \
        tinge_keep_reachable((const void *)(word));                                                \
        outcome;                                                                                   \
    })

/* For a notification by thread, the C library keeps the value in a block that it can reach. */
static uintptr_t lend_value_of(const struct sigevent *event)
{
    uintptr_t word = event ? (uintptr_t)event->sigev_value.sival_ptr : 0;

    if (event && event->sigev_notify != SIGEV_THREAD && event->sigev_notify != SIGEV_NONE)
        tinge_lend_to_signal(event->sigev_signo, word);
    return word;
}

TINGE_WRAPPER(int, epoll_ctl, (int epoll, int operation, int file, struct epoll_event *event))
{
    TINGE_PASS_ON(epoll_ctl, epoll, operation, file, event);

    uintptr_t word = event && operation != EPOLL_CTL_DEL ? event->data.u64 : 0;
    tinge_lend(TINGE_LENT_TO_EPOLL, word);
    return HOLDING(word, TINGE_NEXT(epoll_ctl)(epoll, operation, file, event));
}

TINGE_WRAPPER(int, timer_create, (clockid_t clock, struct sigevent *event, timer_t *timer))
{
    TINGE_PASS_ON(timer_create, clock, event, timer);

    uintptr_t word = lend_value_of(event);
    return HOLDING(word, TINGE_NEXT(timer_create)(clock, event, timer));
}

TINGE_WRAPPER(int, sigqueue, (pid_t process, int number, const union sigval value))
{
    TINGE_PASS_ON(sigqueue, process, number, value);
    tinge_lend_to_signal(number, (uintptr_t)value.sival_ptr);
    return HOLDING(value.sival_ptr, TINGE_NEXT(sigqueue)(process, number, value));
}

TINGE_WRAPPER(int, pthread_sigqueue, (pthread_t thread, int number, const union sigval value))
{
    TINGE_PASS_ON(pthread_sigqueue, thread, number, value);
    tinge_lend_to_signal(number, (uintptr_t)value.sival_ptr);
    return HOLDING(value.sival_ptr, TINGE_NEXT(pthread_sigqueue)(thread, number, value));
}

/* The kernel never shows what it holds for a queue. That includes the C library's copy of the
 * attributes of the thread that is to be started. */
TINGE_WRAPPER(int, mq_notify, (mqd_t queue, const struct sigevent *event))
{
    TINGE_PASS_ON(mq_notify, queue, event);
    if (event && event->sigev_notify != SIGEV_NONE)
        tinge_lend_for_good(event->sigev_value.sival_ptr);
    tinge_allocator_keep_new(1);

    int result = TINGE_NEXT(mq_notify)(queue, event);
    tinge_allocator_keep_new(-1);
    return result;
}

TINGE_WRAPPER(int, getaddrinfo_a,
              (int mode, struct gaicb *requests[], int count, struct sigevent *event))
{
    TINGE_PASS_ON(getaddrinfo_a, mode, requests, count, event);

    uintptr_t word = lend_value_of(mode == GAI_NOWAIT ? event : NULL);
    return HOLDING(word, TINGE_NEXT(getaddrinfo_a)(mode, requests, count, event));
}

/* Until a request completes, the C library points to it, and so to its value. */
#define AIO_WRAPPERS(suffix)                                                                       \
    TINGE_WRAPPER(int, aio_read##suffix, (struct aiocb##suffix * request))                         \
    {                                                                                              \
        lend_value_of(&request->aio_sigevent);                                                     \
        return TINGE_NEXT(aio_read##suffix)(request);                                              \
    }                                                                                              \
                                                                                                   \
    TINGE_WRAPPER(int, aio_write##suffix, (struct aiocb##suffix * request))                        \
    {                                                                                              \
        lend_value_of(&request->aio_sigevent);                                                     \
        return TINGE_NEXT(aio_write##suffix)(request);                                             \
    }                                                                                              \
                                                                                                   \
    TINGE_WRAPPER(int, aio_fsync##suffix, (int operation, struct aiocb##suffix *request))          \
    {                                                                                              \
        lend_value_of(&request->aio_sigevent);                                                     \
        return TINGE_NEXT(aio_fsync##suffix)(operation, request);                                  \
    }                                                                                              \
                                                                                                   \
    TINGE_WRAPPER(                                                                                 \
        int, lio_listio##suffix,                                                                   \
        (int mode, struct aiocb##suffix *const requests[], int count, struct sigevent *event))     \
    {                                                                                              \
        uintptr_t word = lend_value_of(mode == LIO_NOWAIT ? event : NULL);                         \
                                                                                                   \
        for (int i = 0; i < count; i++)                                                            \
            lend_value_of(requests[i] ? &requests[i]->aio_sigevent : NULL);                        \
        return HOLDING(word, TINGE_NEXT(lio_listio##suffix)(mode, requests, count, event));        \
    }

AIO_WRAPPERS()
AIO_WRAPPERS(64)
