/* sleeps.c: the waits that the kernel never restarts after a signal handler. Each is made again,
 * for the time that is left, when it was the collector that woke it. */
#undef _FORTIFY_SOURCE

#include "unaided/malloc/retry.h"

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

/* The kernel's own time: a preloaded library may have stopped the C library's. */
static bool read_clock(clockid_t clock, struct timespec *now)
{
    if (clock != CLOCK_MONOTONIC)
        return TINGE_SYS(SYS_clock_gettime, clock, now) == 0;

    uint64_t now_ns = tinge_now_ns();
    *now = (struct timespec){ (time_t)(now_ns / TINGE_SECOND), (long)(now_ns % TINGE_SECOND) };
    return true;
}

static void start_countdown(countdown *timer, clockid_t clock, const struct timespec *timeout)
{
    *timer = (countdown){ .current = timeout, .clock = clock };
    if (timeout)
        read_clock(clock, &timer->since);
}

static bool count_down(countdown *timer)
{
    struct timespec now;

    if (!timer->current || !read_clock(timer->clock, &now))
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
            read_clock(timer.clock, &timer.since);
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
    TINGE_PASS_ON(clock_nanosleep, clock, flags, time, left);
    return sleep_on(clock, flags, time, left);
}

TINGE_WRAPPER(int, nanosleep, (const struct timespec *time, struct timespec *left))
{
    TINGE_PASS_ON(nanosleep, time, left);
    return sleep_for(time, left);
}

TINGE_WRAPPER(int, usleep, (useconds_t microseconds))
{
    TINGE_PASS_ON(usleep, microseconds);
    return sleep_for(
        &(struct timespec){ microseconds / 1000000, (long)(microseconds % 1000000) * 1000 }, NULL);
}

TINGE_WRAPPER(unsigned, sleep, (unsigned seconds))
{
    TINGE_PASS_ON(sleep, seconds);

    struct timespec left = { 0 };
    return sleep_for(&(struct timespec){ seconds, 0 }, &left) ? (unsigned)left.tv_sec : 0;
}

TINGE_WRAPPER(int, thrd_sleep, (const struct timespec *time, struct timespec *left))
{
    TINGE_PASS_ON(thrd_sleep, time, left);

    int error = sleep_on(CLOCK_REALTIME, 0, time, left);
    return !error ? 0 : error == EINTR ? -1 : -2;
}

TINGE_WRAPPER(int, poll, (struct pollfd * files, nfds_t count, int milliseconds))
{
    TINGE_PASS_ON(poll, files, count, milliseconds);
    return RETRY_WITHIN_MS(milliseconds, TINGE_NEXT(poll)(files, count, milliseconds));
}

TINGE_WRAPPER(int, ppoll,
              (struct pollfd * files, nfds_t count, const struct timespec *timeout,
               const sigset_t *mask))
{
    TINGE_PASS_ON(ppoll, files, count, timeout, mask);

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

TINGE_WRAPPER(int, select,
              (int count, fd_set *reading, fd_set *writing, fd_set *failing,
               struct timeval *timeout))
{
    TINGE_PASS_ON(select, count, reading, writing, failing, timeout);

    struct timespec whole = { 0 };
    countdown timer;

    if (timeout)
        whole = (struct timespec){ timeout->tv_sec + timeout->tv_usec / 1000000,
                                   timeout->tv_usec % 1000000 * 1000 };
    start_countdown(&timer, CLOCK_MONOTONIC, timeout ? &whole : NULL);
    return TINGE_RETRY(TINGE_NEXT(select)(count, reading, writing, failing, timeout),
                       lower_timeval(timeout, &timer));
}

TINGE_WRAPPER(int, pselect,
              (int count, fd_set *reading, fd_set *writing, fd_set *failing,
               const struct timespec *timeout, const sigset_t *mask))
{
    TINGE_PASS_ON(pselect, count, reading, writing, failing, timeout, mask);

    sigset_t copy;

    mask = without_ours(mask, &copy);
    return RETRY_WITHIN(timeout,
                        TINGE_NEXT(pselect)(count, reading, writing, failing, timer.current, mask));
}

TINGE_WRAPPER(int, epoll_wait, (int epoll, struct epoll_event *events, int most, int milliseconds))
{
    TINGE_PASS_ON(epoll_wait, epoll, events, most, milliseconds);
    return RETRY_WITHIN_MS(milliseconds, TINGE_NEXT(epoll_wait)(epoll, events, most, milliseconds));
}

TINGE_WRAPPER(int, epoll_pwait,
              (int epoll, struct epoll_event *events, int most, int milliseconds,
               const sigset_t *mask))
{
    TINGE_PASS_ON(epoll_pwait, epoll, events, most, milliseconds, mask);

    sigset_t copy;

    mask = without_ours(mask, &copy);
    return RETRY_WITHIN_MS(milliseconds,
                           TINGE_NEXT(epoll_pwait)(epoll, events, most, milliseconds, mask));
}

#if __GLIBC_PREREQ(2, 35)
TINGE_WRAPPER(int, epoll_pwait2,
              (int epoll, struct epoll_event *events, int most, const struct timespec *timeout,
               const sigset_t *mask))
{
    TINGE_PASS_ON(epoll_pwait2, epoll, events, most, timeout, mask);

    sigset_t copy;

    mask = without_ours(mask, &copy);
    return RETRY_WITHIN(timeout,
                        TINGE_NEXT(epoll_pwait2)(epoll, events, most, timer.current, mask));
}
#endif

TINGE_WRAPPER(int, pause, (void))
{
    TINGE_PASS_ON(pause, );
    return TINGE_RETRY(TINGE_NEXT(pause)(), 0);
}

TINGE_WRAPPER(int, sigsuspend, (const sigset_t *mask))
{
    TINGE_PASS_ON(sigsuspend, mask);

    sigset_t copy;

    mask = without_ours(mask, &copy);
    return TINGE_RETRY(TINGE_NEXT(sigsuspend)(mask), 0);
}

TINGE_WRAPPER(int, sigtimedwait,
              (const sigset_t *set, siginfo_t *details, const struct timespec *timeout))
{
    TINGE_PASS_ON(sigtimedwait, set, details, timeout);

    sigset_t copy;

    set = without_ours(set, &copy);
    return RETRY_WITHIN(timeout, TINGE_NEXT(sigtimedwait)(set, details, timer.current));
}

TINGE_WRAPPER(int, sigwaitinfo, (const sigset_t *set, siginfo_t *details))
{
    TINGE_PASS_ON(sigwaitinfo, set, details);
    return sigtimedwait(set, details, NULL);
}

TINGE_WRAPPER(int, sigwait, (const sigset_t *set, int *number))
{
    TINGE_PASS_ON(sigwait, set, number);

    sigset_t copy;
    return TINGE_NEXT(sigwait)(without_ours(set, &copy), number);
}

TINGE_WRAPPER(int, signalfd, (int file, const sigset_t *set, int flags))
{
    TINGE_PASS_ON(signalfd, file, set, flags);

    sigset_t copy;
    return TINGE_NEXT(signalfd)(file, without_ours(set, &copy), flags);
}

TINGE_WRAPPER(int, sem_timedwait, (sem_t * semaphore, const struct timespec *deadline))
{
    TINGE_PASS_ON(sem_timedwait, semaphore, deadline);
    return TINGE_RETRY(TINGE_NEXT(sem_timedwait)(semaphore, deadline), 0);
}

TINGE_WRAPPER(int, sem_clockwait,
              (sem_t * semaphore, clockid_t clock, const struct timespec *deadline))
{
    TINGE_PASS_ON(sem_clockwait, semaphore, clock, deadline);
    return TINGE_RETRY(TINGE_NEXT(sem_clockwait)(semaphore, clock, deadline), 0);
}

TINGE_WRAPPER(int, semtimedop,
              (int id, struct sembuf *operations, size_t count, const struct timespec *timeout))
{
    TINGE_PASS_ON(semtimedop, id, operations, count, timeout);
    return RETRY_WITHIN(timeout, TINGE_NEXT(semtimedop)(id, operations, count, timer.current));
}

TINGE_WRAPPER(int, semop, (int id, struct sembuf *operations, size_t count))
{
    TINGE_PASS_ON(semop, id, operations, count);
    return semtimedop(id, operations, count, NULL);
}

TINGE_WRAPPER(ssize_t, msgrcv, (int id, void *message, size_t bytes, long type, int flags))
{
    TINGE_PASS_ON(msgrcv, id, message, bytes, type, flags);
    return TINGE_RETRY(TINGE_NEXT(msgrcv)(id, message, bytes, type, flags), 0);
}

TINGE_WRAPPER(int, msgsnd, (int id, const void *message, size_t bytes, int flags))
{
    TINGE_PASS_ON(msgsnd, id, message, bytes, flags);
    return TINGE_RETRY(TINGE_NEXT(msgsnd)(id, message, bytes, flags), 0);
}

TINGE_WRAPPER(int, aio_suspend,
              (const struct aiocb *const requests[], int count, const struct timespec *timeout))
{
    TINGE_PASS_ON(aio_suspend, requests, count, timeout);
    return RETRY_WITHIN(timeout, TINGE_NEXT(aio_suspend)(requests, count, timer.current));
}

TINGE_WRAPPER(int, aio_suspend64,
              (const struct aiocb64 *const requests[], int count, const struct timespec *timeout))
{
    TINGE_PASS_ON(aio_suspend64, requests, count, timeout);
    return aio_suspend((const struct aiocb *const *)requests, count, timeout);
}

TINGE_WRAPPER(int, tcdrain, (int terminal))
{
    TINGE_PASS_ON(tcdrain, terminal);
    return TINGE_RETRY(TINGE_NEXT(tcdrain)(terminal), 0);
}
