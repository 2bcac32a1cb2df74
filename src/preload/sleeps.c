/* sleeps.c: the waits that the kernel never restarts after a signal handler. Each is made again,
 * for the time that is left, when it was the collector that woke it. */
#undef _FORTIFY_SOURCE

#include "preload/retry.h"

#include "base/clock.h"

#include <aio.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/msg.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#define SECOND_NS ((long)TINGE_SECOND)

/* A relative timeout, which may be NULL for none. */
typedef struct countdown {
    const struct timespec *current; /* at first the caller's own, which the kernel is to judge */
    clockid_t clock;
    struct timespec since, left;
} countdown;

static void start_countdown(countdown *timer, clockid_t clock, const struct timespec *timeout)
{
    *timer = (countdown){ .current = timeout, .clock = clock };
    if (timeout)
        clock_gettime(clock, &timer->since);
}

static bool count_down(countdown *timer)
{
    struct timespec now;

    if (!timer->current || clock_gettime(timer->clock, &now) != 0)
        return false;

    long nanoseconds = timer->current->tv_nsec - (now.tv_nsec - timer->since.tv_nsec) + SECOND_NS;
    time_t seconds = timer->current->tv_sec - (now.tv_sec - timer->since.tv_sec) - 1;
    timer->left = (struct timespec){ seconds + nanoseconds / SECOND_NS, nanoseconds % SECOND_NS };
    if (timer->left.tv_sec < 0)
        timer->left = (struct timespec){ 0 };
    timer->since = now;
    timer->current = &timer->left;
    return true;
}

/* `call` waits for `timer.current`. */
#define RETRY_WITHIN(timeout, call)                                                                \
    __extension__({                                                                                \
        countdown timer;                                                                           \
        start_countdown(&timer, CLOCK_MONOTONIC, timeout);                                         \
        TINGE_RETRY(call, count_down(&timer));                                                     \
    })

static int milliseconds_until(uint64_t deadline_ns)
{
    uint64_t now_ns = tinge_now_ns();
    return now_ns < deadline_ns ? (int)((deadline_ns - now_ns + TINGE_MS - 1) / TINGE_MS) : 0;
}

/* `call` waits for `milliseconds`, a variable that this lowers. */
#define RETRY_WITHIN_MS(milliseconds, call)                                                        \
    __extension__({                                                                                \
        uint64_t deadline_ns =                                                                     \
            (milliseconds) > 0 ? tinge_now_ns() + (uint64_t)(milliseconds)*TINGE_MS : 0;           \
        TINGE_RETRY(call, deadline_ns && ((milliseconds) = milliseconds_until(deadline_ns)));      \
    })

/* The C library keeps our signal out of the sets that it fills, but not out of one filled by hand.
 */
static const sigset_t *without_ours(const sigset_t *set, sigset_t *copy)
{
    const unsigned long ours = 1UL << (TINGE_SUSPEND_SIGNAL - 1);

    if (!set || !(set->__val[0] & ours))
        return set;
    *copy = *set;
    copy->__val[0] &= ~ours;
    return copy;
}

TINGE_WRAPS(clock_nanosleep);

/* Returns an error number, and leaves errno alone. */
static int sleep_on(clockid_t clock, int flags, const struct timespec *time, struct timespec *left)
{
    countdown timer;
    int first_errno = tinge_retry_begin();
    int error;

    start_countdown(&timer, clock == CLOCK_REALTIME ? CLOCK_MONOTONIC : clock, time);
    while ((error = TINGE_NEXT(clock_nanosleep)(clock, flags, timer.current, left)) == EINTR &&
           tinge_was_stopped()) {
        /* The kernel has written to `left`, which may be `time` itself. */
        if (flags & TIMER_ABSTIME)
            continue;
        if (left == timer.current)
            clock_gettime(timer.clock, &timer.since);
        count_down(&timer);
    }
    errno = first_errno;
    return error;
}

static int sleep_for(const struct timespec *time, struct timespec *left)
{
    int error = sleep_on(CLOCK_REALTIME, 0, time, left);

    if (error)
        errno = error;
    return error ? -1 : 0;
}

TINGE_EXPORT int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                                 struct timespec *left)
{
    return sleep_on(clock, flags, time, left);
}

TINGE_EXPORT int nanosleep(const struct timespec *time, struct timespec *left)
{
    return sleep_for(time, left);
}

TINGE_EXPORT int usleep(useconds_t microseconds)
{
    return sleep_for(
        &(struct timespec){ microseconds / 1000000, (long)(microseconds % 1000000) * 1000 }, NULL);
}

TINGE_EXPORT unsigned sleep(unsigned seconds)
{
    struct timespec left = { 0 };
    return sleep_for(&(struct timespec){ seconds, 0 }, &left) ? (unsigned)left.tv_sec : 0;
}

TINGE_EXPORT int thrd_sleep(const struct timespec *time, struct timespec *left)
{
    int error = sleep_on(CLOCK_REALTIME, 0, time, left);
    return !error ? 0 : error == EINTR ? -1 : -2;
}

TINGE_WRAPS(poll);
TINGE_EXPORT int poll(struct pollfd *files, nfds_t count, int milliseconds)
{
    return RETRY_WITHIN_MS(milliseconds, TINGE_NEXT(poll)(files, count, milliseconds));
}

TINGE_WRAPS(ppoll);
TINGE_EXPORT int ppoll(struct pollfd *files, nfds_t count, const struct timespec *timeout,
                       const sigset_t *mask)
{
    sigset_t copy;

    mask = without_ours(mask, &copy);
    return RETRY_WITHIN(timeout, TINGE_NEXT(ppoll)(files, count, timer.current, mask));
}

/* The kernel lowers the timeout itself, but not by the length of the pause. */
static bool lower_timeval(struct timeval *timeout, countdown *timer)
{
    if (count_down(timer))
        *timeout = (struct timeval){ timer->left.tv_sec, (timer->left.tv_nsec + 999) / 1000 };
    return true;
}

TINGE_WRAPS(select);
TINGE_EXPORT int select(int count, fd_set *reading, fd_set *writing, fd_set *failing,
                        struct timeval *timeout)
{
    struct timespec whole = { 0 };
    countdown timer;

    if (timeout)
        whole = (struct timespec){ timeout->tv_sec + timeout->tv_usec / 1000000,
                                   timeout->tv_usec % 1000000 * 1000 };
    start_countdown(&timer, CLOCK_MONOTONIC, timeout ? &whole : NULL);
    return TINGE_RETRY(TINGE_NEXT(select)(count, reading, writing, failing, timeout),
                       lower_timeval(timeout, &timer));
}

TINGE_WRAPS(pselect);
TINGE_EXPORT int pselect(int count, fd_set *reading, fd_set *writing, fd_set *failing,
                         const struct timespec *timeout, const sigset_t *mask)
{
    sigset_t copy;

    mask = without_ours(mask, &copy);
    return RETRY_WITHIN(timeout,
                        TINGE_NEXT(pselect)(count, reading, writing, failing, timer.current, mask));
}

TINGE_WRAPS(epoll_wait);
TINGE_EXPORT int epoll_wait(int epoll, struct epoll_event *events, int most, int milliseconds)
{
    return RETRY_WITHIN_MS(milliseconds, TINGE_NEXT(epoll_wait)(epoll, events, most, milliseconds));
}

TINGE_WRAPS(epoll_pwait);
TINGE_EXPORT int epoll_pwait(int epoll, struct epoll_event *events, int most, int milliseconds,
                             const sigset_t *mask)
{
    sigset_t copy;

    mask = without_ours(mask, &copy);
    return RETRY_WITHIN_MS(milliseconds,
                           TINGE_NEXT(epoll_pwait)(epoll, events, most, milliseconds, mask));
}

#if __GLIBC_PREREQ(2, 35)
TINGE_WRAPS(epoll_pwait2);
TINGE_EXPORT int epoll_pwait2(int epoll, struct epoll_event *events, int most,
                              const struct timespec *timeout, const sigset_t *mask)
{
    sigset_t copy;

    mask = without_ours(mask, &copy);
    return RETRY_WITHIN(timeout,
                        TINGE_NEXT(epoll_pwait2)(epoll, events, most, timer.current, mask));
}
#endif

TINGE_WRAPS(pause);
TINGE_EXPORT int pause(void)
{
    return TINGE_RETRY(TINGE_NEXT(pause)(), 0);
}

TINGE_WRAPS(sigsuspend);
TINGE_EXPORT int sigsuspend(const sigset_t *mask)
{
    sigset_t copy;

    mask = without_ours(mask, &copy);
    return TINGE_RETRY(TINGE_NEXT(sigsuspend)(mask), 0);
}

TINGE_WRAPS(sigtimedwait);
TINGE_EXPORT int sigtimedwait(const sigset_t *set, siginfo_t *details,
                              const struct timespec *timeout)
{
    sigset_t copy;

    set = without_ours(set, &copy);
    return RETRY_WITHIN(timeout, TINGE_NEXT(sigtimedwait)(set, details, timer.current));
}

TINGE_EXPORT int sigwaitinfo(const sigset_t *set, siginfo_t *details)
{
    return sigtimedwait(set, details, NULL);
}

TINGE_WRAPS(sigwait);
TINGE_EXPORT int sigwait(const sigset_t *set, int *number)
{
    sigset_t copy;
    return TINGE_NEXT(sigwait)(without_ours(set, &copy), number);
}

TINGE_WRAPS(signalfd);
TINGE_EXPORT int signalfd(int file, const sigset_t *set, int flags)
{
    sigset_t copy;
    return TINGE_NEXT(signalfd)(file, without_ours(set, &copy), flags);
}

TINGE_WRAPS(sem_timedwait);
TINGE_EXPORT int sem_timedwait(sem_t *semaphore, const struct timespec *deadline)
{
    return TINGE_RETRY(TINGE_NEXT(sem_timedwait)(semaphore, deadline), 0);
}

TINGE_WRAPS(sem_clockwait);
TINGE_EXPORT int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline)
{
    return TINGE_RETRY(TINGE_NEXT(sem_clockwait)(semaphore, clock, deadline), 0);
}

TINGE_WRAPS(semtimedop);
TINGE_EXPORT int semtimedop(int id, struct sembuf *operations, size_t count,
                            const struct timespec *timeout)
{
    return RETRY_WITHIN(timeout, TINGE_NEXT(semtimedop)(id, operations, count, timer.current));
}

TINGE_EXPORT int semop(int id, struct sembuf *operations, size_t count)
{
    return semtimedop(id, operations, count, NULL);
}

TINGE_WRAPS(msgrcv);
TINGE_EXPORT ssize_t msgrcv(int id, void *message, size_t bytes, long type, int flags)
{
    return TINGE_RETRY(TINGE_NEXT(msgrcv)(id, message, bytes, type, flags), 0);
}

TINGE_WRAPS(msgsnd);
TINGE_EXPORT int msgsnd(int id, const void *message, size_t bytes, int flags)
{
    return TINGE_RETRY(TINGE_NEXT(msgsnd)(id, message, bytes, flags), 0);
}

TINGE_WRAPS(aio_suspend);
TINGE_EXPORT int aio_suspend(const struct aiocb *const requests[], int count,
                             const struct timespec *timeout)
{
    return RETRY_WITHIN(timeout, TINGE_NEXT(aio_suspend)(requests, count, timer.current));
}

TINGE_EXPORT int aio_suspend64(const struct aiocb64 *const requests[], int count,
                               const struct timespec *timeout)
{
    return aio_suspend((const struct aiocb *const *)requests, count, timeout);
}

TINGE_WRAPS(tcdrain);
TINGE_EXPORT int tcdrain(int terminal)
{
    return TINGE_RETRY(TINGE_NEXT(tcdrain)(terminal), 0);
}
