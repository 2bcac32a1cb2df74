/* transfers.c: reading and writing, as if the collector had not stopped the thread.
 *
 * The kernel restarts these calls itself but for two cases. On a socket with a timeout they fail
 * with EINTR, and one that has moved some bytes returns early, though it would have moved all. */
#undef _FORTIFY_SOURCE

#include "preload/retry.h"

#include "base/clock.h"
#include "base/sys.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* Socket timeouts go by the kernel's ticks too, and this clock costs next to nothing. */
static uint64_t last_tick_ns(void)
{
    struct timespec now = { 0 };

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * TINGE_SECOND + (uint64_t)now.tv_nsec;
}

/* 0 if the descriptor has no timeout. */
static uint64_t deadline_of(int file, short event, uint64_t start_ns)
{
    struct timeval timeout = { 0 };
    socklen_t bytes = sizeof timeout;
    struct timespec tick = { 0 };

    TINGE_SYS(SYS_getsockopt, file, SOL_SOCKET, event == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO,
              &timeout, &bytes);
    if (!timeout.tv_sec && !timeout.tv_usec)
        return 0;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return start_ns + 2 * (uint64_t)tick.tv_nsec + (uint64_t)timeout.tv_sec * TINGE_SECOND +
           (uint64_t)timeout.tv_usec * TINGE_US;
}

/* Waits out the rest of the socket's timeout. False, with errno set, if the call is to fail. */
static bool await_ready(int file, short event, uint64_t start_ns)
{
    uint64_t deadline_ns = deadline_of(file, event, start_ns);
    uint64_t now_ns = tinge_now_ns();
    uint64_t left_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 0;
    struct timespec left = { (time_t)(left_ns / TINGE_SECOND), (long)(left_ns % TINGE_SECOND) };
    struct pollfd wanted = { file, event, 0 };

    if (!deadline_ns)
        return true;

    /* A socket that is still connecting reports only a hang-up. */
    int ready = ppoll(&wanted, 1, &left, NULL);
    if (ready == 0 || (ready > 0 && !left_ns && wanted.revents & POLLHUP && event == POLLOUT)) {
        errno = EAGAIN;
        return false;
    }
    return ready > 0;
}

#define RETRY_ON(file, event, call)                                                                \
    __extension__({                                                                                \
        uint64_t start_ns = last_tick_ns();                                                        \
        int first_errno = tinge_retry_begin();                                                     \
        __typeof__(call) outcome;                                                                  \
        do {                                                                                       \
            outcome = (call);                                                                      \
        } while (tinge_should_retry(outcome, first_errno) && await_ready(file, event, start_ns));  \
        outcome;                                                                                   \
    })

/* Whether a call that gave `moved` of `bytes` would have gone on but for the collector. */
static bool was_cut_short(ssize_t moved, size_t bytes)
{
    return moved > 0 && (size_t)moved < bytes && tinge_was_stopped();
}

/* `call` moves the bytes from `done` up to `bytes`. An error after some have moved is left for the
 * program's next call to meet. */
#define MOVE_ALL(file, event, bytes, call)                                                         \
    __extension__({                                                                                \
        size_t done = 0;                                                                           \
        ssize_t moved;                                                                             \
        while (moved = RETRY_ON(file, event, call), was_cut_short(moved, (bytes)-done))            \
            done += (size_t)moved;                                                                 \
        moved < 0 && !done ? moved : (ssize_t)done + (moved > 0 ? moved : 0);                      \
    })

static bool wants_all(int file, int flags)
{
    int type = 0;
    socklen_t bytes = sizeof type;

    return (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
           TINGE_SYS(SYS_getsockopt, file, SOL_SOCKET, SO_TYPE, &type, &bytes) == 0 &&
           type == SOCK_STREAM;
}

TINGE_WRAPS(read);
TINGE_EXPORT ssize_t read(int file, void *to, size_t bytes)
{
    return RETRY_ON(file, POLLIN, TINGE_NEXT(read)(file, to, bytes));
}

TINGE_WRAPS(readv);
TINGE_EXPORT ssize_t readv(int file, const struct iovec *parts, int count)
{
    return RETRY_ON(file, POLLIN, TINGE_NEXT(readv)(file, parts, count));
}

TINGE_WRAPS(recvfrom);
TINGE_EXPORT ssize_t recvfrom(int file, void *to, size_t bytes, int flags, __SOCKADDR_ARG sender,
                              socklen_t *sender_bytes)
{
    return MOVE_ALL(
        file, POLLIN, wants_all(file, flags) ? bytes : done,
        TINGE_NEXT(recvfrom)(file, (char *)to + done, bytes - done, flags, sender, sender_bytes));
}

TINGE_EXPORT ssize_t recv(int file, void *to, size_t bytes, int flags)
{
    return recvfrom(file, to, bytes, flags, (struct sockaddr *)NULL, NULL);
}

TINGE_WRAPS(recvmsg);
TINGE_EXPORT ssize_t recvmsg(int file, struct msghdr *message, int flags)
{
    return RETRY_ON(file, POLLIN, TINGE_NEXT(recvmsg)(file, message, flags));
}

TINGE_WRAPS(recvmmsg);
TINGE_EXPORT int recvmmsg(int file, struct mmsghdr *messages, unsigned count, int flags,
                          struct timespec *timeout)
{
    return RETRY_ON(file, POLLIN, TINGE_NEXT(recvmmsg)(file, messages, count, flags, timeout));
}

TINGE_WRAPS(accept);
TINGE_EXPORT int accept(int file, __SOCKADDR_ARG peer, socklen_t *peer_bytes)
{
    return RETRY_ON(file, POLLIN, TINGE_NEXT(accept)(file, peer, peer_bytes));
}

TINGE_WRAPS(accept4);
TINGE_EXPORT int accept4(int file, __SOCKADDR_ARG peer, socklen_t *peer_bytes, int flags)
{
    return RETRY_ON(file, POLLIN, TINGE_NEXT(accept4)(file, peer, peer_bytes, flags));
}

TINGE_WRAPS(connect);
TINGE_EXPORT int connect(int file, __CONST_SOCKADDR_ARG peer, socklen_t peer_bytes)
{
    int result = RETRY_ON(file, POLLOUT, TINGE_NEXT(connect)(file, peer, peer_bytes));

    /* What a network socket says when its time runs out. */
    if (result < 0 && errno == EAGAIN && peer.__sockaddr__->sa_family != AF_UNIX &&
        deadline_of(file, POLLOUT, 0))
        errno = EINPROGRESS;
    return result;
}

TINGE_WRAPS(write);
TINGE_EXPORT ssize_t write(int file, const void *from, size_t bytes)
{
    return MOVE_ALL(file, POLLOUT, bytes,
                    TINGE_NEXT(write)(file, (const char *)from + done, bytes - done));
}

TINGE_WRAPS(sendto);
TINGE_EXPORT ssize_t sendto(int file, const void *from, size_t bytes, int flags,
                            __CONST_SOCKADDR_ARG peer, socklen_t peer_bytes)
{
    return MOVE_ALL(
        file, POLLOUT, bytes,
        TINGE_NEXT(sendto)(file, (const char *)from + done, bytes - done, flags, peer, peer_bytes));
}

TINGE_EXPORT ssize_t send(int file, const void *from, size_t bytes, int flags)
{
    return sendto(file, from, bytes, flags, (const struct sockaddr *)NULL, 0);
}

/* Sends what lies after the first `done` bytes of the parts. `flags` is negative for a plain write.
 */
static ssize_t finish_parts(int file, const struct iovec *parts, size_t count, ssize_t done,
                            int flags)
{
    size_t skipped = (size_t)done;

    for (size_t i = 0; i < count; i++) {
        if (skipped >= parts[i].iov_len) {
            skipped -= parts[i].iov_len;
            continue;
        }
        const char *from = (const char *)parts[i].iov_base + skipped;
        size_t bytes = parts[i].iov_len - skipped;
        ssize_t moved = flags < 0 ? write(file, from, bytes) : send(file, from, bytes, flags);

        done += moved > 0 ? moved : 0;
        if (moved != (ssize_t)bytes)
            break;
        skipped = 0;
    }
    return done;
}

TINGE_WRAPS(writev);
TINGE_EXPORT ssize_t writev(int file, const struct iovec *parts, int count)
{
    ssize_t moved = RETRY_ON(file, POLLOUT, TINGE_NEXT(writev)(file, parts, count));
    return was_cut_short(moved, SIZE_MAX) ? finish_parts(file, parts, (size_t)count, moved, -1)
                                          : moved;
}

TINGE_WRAPS(sendmsg);
TINGE_EXPORT ssize_t sendmsg(int file, const struct msghdr *message, int flags)
{
    ssize_t moved = RETRY_ON(file, POLLOUT, TINGE_NEXT(sendmsg)(file, message, flags));

    if (!was_cut_short(moved, SIZE_MAX))
        return moved;
    return finish_parts(file, message->msg_iov, message->msg_iovlen, moved, flags);
}

TINGE_WRAPS(sendmmsg);
TINGE_EXPORT int sendmmsg(int file, struct mmsghdr *messages, unsigned count, int flags)
{
    return RETRY_ON(file, POLLOUT, TINGE_NEXT(sendmmsg)(file, messages, count, flags));
}
