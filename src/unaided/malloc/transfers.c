/* transfers.c: the wrappers of calls that read and write. */
#undef _FORTIFY_SOURCE

#include "unaided/malloc/remainder.h"

#include "base/sys.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* The result of `call`, which the rest describe as members of a tinge_transfer. */
#define TRANSFER(descriptor, direction, call, ...)                                                 \
    __extension__({                                                                                \
        ssize_t moved = TINGE_RETRY_ON(descriptor, direction, call);                               \
        tinge_may_be_cut(moved)                                                                    \
            ? tinge_transfer_finish(                                                               \
                  &(tinge_transfer){ .file = (descriptor), .event = (direction), __VA_ARGS__ },    \
                  moved)                                                                           \
            : moved;                                                                               \
    })

#define ONE_PART(start, bytes) .parts = &(struct iovec){ (void *)(start), bytes }, .part_count = 1
#define PARTS(vector, count) .parts = (vector), .part_count = (size_t)(count)
#define MESSAGE(with_flags) .is_message = true, .flags = (with_flags)

TINGE_WRAPPER(ssize_t, read, (int file, void *to, size_t bytes))
{
    TINGE_PASS_ON(read, file, to, bytes);
    return TRANSFER(file, POLLIN, TINGE_NEXT(read)(file, to, bytes), .offset = -1,
                    ONE_PART(to, bytes));
}

TINGE_WRAPPER(ssize_t, write, (int file, const void *from, size_t bytes))
{
    TINGE_PASS_ON(write, file, from, bytes);
    return TRANSFER(file, POLLOUT, TINGE_NEXT(write)(file, from, bytes), .offset = -1,
                    ONE_PART(from, bytes));
}

TINGE_WRAPPER(ssize_t, readv, (int file, const struct iovec *parts, int count))
{
    TINGE_PASS_ON(readv, file, parts, count);
    return TRANSFER(file, POLLIN, TINGE_NEXT(readv)(file, parts, count), .offset = -1,
                    PARTS(parts, count));
}

TINGE_WRAPPER(ssize_t, writev, (int file, const struct iovec *parts, int count))
{
    TINGE_PASS_ON(writev, file, parts, count);
    return TRANSFER(file, POLLOUT, TINGE_NEXT(writev)(file, parts, count), .offset = -1,
                    PARTS(parts, count));
}

#define POSITIONED(name, direction, pointer)                                                       \
    TINGE_WRAPPER(ssize_t, name, (int file, pointer start, size_t bytes, off_t at))                \
    {                                                                                              \
        TINGE_PASS_ON(name, file, start, bytes, at);                                               \
        return TRANSFER(file, direction, TINGE_NEXT(name)(file, start, bytes, at), .offset = at,   \
                        ONE_PART(start, bytes));                                                   \
    }

#define POSITIONED_PARTS(name, direction)                                                          \
    TINGE_WRAPPER(ssize_t, name, (int file, const struct iovec *parts, int count, off_t at))       \
    {                                                                                              \
        TINGE_PASS_ON(name, file, parts, count, at);                                               \
        return TRANSFER(file, direction, TINGE_NEXT(name)(file, parts, count, at), .offset = at,   \
                        PARTS(parts, count));                                                      \
    }

#define POSITIONED_WITH_FLAGS(name, direction)                                                     \
    TINGE_WRAPPER(ssize_t, name,                                                                   \
                  (int file, const struct iovec *parts, int count, off_t at, int flags))           \
    {                                                                                              \
        TINGE_PASS_ON(name, file, parts, count, at, flags);                                        \
        return TRANSFER(file, direction, TINGE_NEXT(name)(file, parts, count, at, flags),          \
                        .offset = at, .flags = flags, PARTS(parts, count));                        \
    }

POSITIONED(pread, POLLIN, void *)
POSITIONED(pread64, POLLIN, void *)
POSITIONED(pwrite, POLLOUT, const void *)
POSITIONED(pwrite64, POLLOUT, const void *)
POSITIONED_PARTS(preadv, POLLIN)
POSITIONED_PARTS(preadv64, POLLIN)
POSITIONED_PARTS(pwritev, POLLOUT)
POSITIONED_PARTS(pwritev64, POLLOUT)
POSITIONED_WITH_FLAGS(preadv2, POLLIN)
POSITIONED_WITH_FLAGS(preadv64v2, POLLIN)
POSITIONED_WITH_FLAGS(pwritev2, POLLOUT)
POSITIONED_WITH_FLAGS(pwritev64v2, POLLOUT)

TINGE_WRAPPER(ssize_t, recv, (int file, void *to, size_t bytes, int flags))
{
    TINGE_PASS_ON(recv, file, to, bytes, flags);
    return TRANSFER(file, POLLIN, TINGE_NEXT(recv)(file, to, bytes, flags), MESSAGE(flags),
                    ONE_PART(to, bytes));
}

TINGE_WRAPPER(ssize_t, recvfrom,
              (int file, void *to, size_t bytes, int flags, __SOCKADDR_ARG sender,
               socklen_t *sender_bytes))
{
    TINGE_PASS_ON(recvfrom, file, to, bytes, flags, sender, sender_bytes);
    return TRANSFER(file, POLLIN,
                    TINGE_NEXT(recvfrom)(file, to, bytes, flags, sender, sender_bytes),
                    MESSAGE(flags), ONE_PART(to, bytes));
}

TINGE_WRAPPER(ssize_t, recvmsg, (int file, struct msghdr *message, int flags))
{
    TINGE_PASS_ON(recvmsg, file, message, flags);
    if (!message)
        return TINGE_NEXT(recvmsg)(file, message, flags);

    size_t control_room = message->msg_controllen;
    return TRANSFER(file, POLLIN, TINGE_NEXT(recvmsg)(file, message, flags), MESSAGE(flags),
                    PARTS(message->msg_iov, message->msg_iovlen), .received = message,
                    .control_room = control_room);
}

TINGE_WRAPPER(ssize_t, send, (int file, const void *from, size_t bytes, int flags))
{
    TINGE_PASS_ON(send, file, from, bytes, flags);
    return TRANSFER(file, POLLOUT, TINGE_NEXT(send)(file, from, bytes, flags), MESSAGE(flags),
                    ONE_PART(from, bytes));
}

TINGE_WRAPPER(ssize_t, sendto,
              (int file, const void *from, size_t bytes, int flags, __CONST_SOCKADDR_ARG peer,
               socklen_t peer_bytes))
{
    TINGE_PASS_ON(sendto, file, from, bytes, flags, peer, peer_bytes);
    return TRANSFER(file, POLLOUT, TINGE_NEXT(sendto)(file, from, bytes, flags, peer, peer_bytes),
                    MESSAGE(flags), ONE_PART(from, bytes));
}

TINGE_WRAPPER(ssize_t, sendmsg, (int file, const struct msghdr *message, int flags))
{
    TINGE_PASS_ON(sendmsg, file, message, flags);
    return TRANSFER(file, POLLOUT, TINGE_NEXT(sendmsg)(file, message, flags), MESSAGE(flags),
                    PARTS(message->msg_iov, message->msg_iovlen));
}

/* The result of `call`, which moves the items from `done` up to `count`, and is made again for the
 * rest after each stop at which `goes_on`. */
#define MOVE_ALL(file, event, count, call, goes_on)                                                \
    __extension__({                                                                                \
        int errno_before = errno;                                                                  \
        size_t done = 0;                                                                           \
        ssize_t moved;                                                                             \
        do {                                                                                       \
            moved = TINGE_RETRY_ON(file, event, call);                                             \
            done += moved > 0 ? (size_t)moved : 0;                                                 \
        } while (tinge_may_be_cut(moved) && (goes_on) && done < (count) &&                         \
                 ((file) < 0 || tinge_await_more(file, event)));                                   \
        if (done)                                                                                  \
            errno = errno_before;                                                                  \
        done ? (ssize_t)done : moved;                                                              \
    })

TINGE_WRAPPER(ssize_t, getrandom, (void *to, size_t bytes, unsigned flags))
{
    TINGE_PASS_ON(getrandom, to, bytes, flags);
    return MOVE_ALL(-1, POLLIN, bytes,
                    TINGE_NEXT(getrandom)((char *)to + done, bytes - done, flags), true);
}

/* A call that fills a pipe returns when it is full. */
static bool is_pipe(int file)
{
    struct stat status;

    return tinge_sys_status(file, &status) != 0 || S_ISFIFO(status.st_mode);
}

#define SENDS_FILE(name)                                                                           \
    TINGE_WRAPPER(ssize_t, name, (int to, int from, off_t *at, size_t bytes))                      \
    {                                                                                              \
        TINGE_PASS_ON(name, to, from, at, bytes);                                                  \
        return MOVE_ALL(to, POLLOUT, bytes, TINGE_NEXT(name)(to, from, at, bytes - done),          \
                        !is_pipe(to));                                                             \
    }

SENDS_FILE(sendfile)
SENDS_FILE(sendfile64)

/* One that empties a pipe does not wait for more to come. */
TINGE_WRAPPER(ssize_t, splice,
              (int from, off_t *from_at, int to, off_t *to_at, size_t bytes, unsigned flags))
{
    TINGE_PASS_ON(splice, from, from_at, to, to_at, bytes, flags);
    return MOVE_ALL(is_pipe(to) ? from : to, is_pipe(to) ? POLLIN : POLLOUT, bytes,
                    TINGE_NEXT(splice)(from, from_at, to, to_at, bytes - done,
                                       done ? flags | SPLICE_F_NONBLOCK : flags),
                    !is_pipe(to));
}

TINGE_WRAPPER(ssize_t, copy_file_range,
              (int from, off_t *from_at, int to, off_t *to_at, size_t bytes, unsigned flags))
{
    TINGE_PASS_ON(copy_file_range, from, from_at, to, to_at, bytes, flags);
    return MOVE_ALL(to, POLLOUT, bytes,
                    TINGE_NEXT(copy_file_range)(from, from_at, to, to_at, bytes - done, flags),
                    true);
}

/* Whether it would have waited for more. Some kernels leave the interruption on the socket, as an
 * error for the next call. */
static bool awaits_more(int file, int flags, const struct timespec *time_left)
{
    int error = 0;
    socklen_t bytes = sizeof error;

    if (flags & (MSG_WAITFORONE | MSG_DONTWAIT) ||
        (time_left && !time_left->tv_sec && !time_left->tv_nsec))
        return false;
    TINGE_SYS(SYS_getsockopt, file, SOL_SOCKET, SO_ERROR, &error, &bytes);
    return true;
}

TINGE_WRAPPER(int, recvmmsg,
              (int file, struct mmsghdr *messages, unsigned count, int flags,
               struct timespec *timeout))
{
    TINGE_PASS_ON(recvmmsg, file, messages, count, flags, timeout);
    return (int)MOVE_ALL(
        file, POLLIN, count,
        TINGE_NEXT(recvmmsg)(file, messages + done, count - (unsigned)done, flags, timeout),
        done < count && awaits_more(file, flags, timeout));
}

/* On a stream, the last message of a batch may have gone in part. */
static bool finish_message(int file, struct mmsghdr *last, int flags)
{
    const struct msghdr *message = &last->msg_hdr;
    tinge_transfer rest = { file, POLLOUT, MESSAGE(flags),
                            PARTS(message->msg_iov, message->msg_iovlen) };
    size_t bytes = 0;

    for (size_t i = 0; i < message->msg_iovlen; i++)
        bytes += message->msg_iov[i].iov_len;
    last->msg_len = (unsigned)tinge_transfer_finish(&rest, last->msg_len);
    return last->msg_len == bytes;
}

TINGE_WRAPPER(int, sendmmsg, (int file, struct mmsghdr *messages, unsigned count, int flags))
{
    TINGE_PASS_ON(sendmmsg, file, messages, count, flags);
    return (int)MOVE_ALL(file, POLLOUT, count,
                         TINGE_NEXT(sendmmsg)(file, messages + done, count - (unsigned)done, flags),
                         finish_message(file, &messages[done - 1], flags));
}

TINGE_WRAPPER(int, accept, (int file, __SOCKADDR_ARG peer, socklen_t *peer_bytes))
{
    TINGE_PASS_ON(accept, file, peer, peer_bytes);
    return TINGE_RETRY_ON(file, POLLIN, TINGE_NEXT(accept)(file, peer, peer_bytes));
}

TINGE_WRAPPER(int, accept4, (int file, __SOCKADDR_ARG peer, socklen_t *peer_bytes, int flags))
{
    TINGE_PASS_ON(accept4, file, peer, peer_bytes, flags);
    return TINGE_RETRY_ON(file, POLLIN, TINGE_NEXT(accept4)(file, peer, peer_bytes, flags));
}

TINGE_WRAPPER(int, connect, (int file, __CONST_SOCKADDR_ARG peer, socklen_t peer_bytes))
{
    TINGE_PASS_ON(connect, file, peer, peer_bytes);

    /* What a network socket says when its time runs out. */
    int result = TINGE_RETRY_ON(file, POLLOUT, TINGE_NEXT(connect)(file, peer, peer_bytes));
    if (result < 0 && errno == EAGAIN && peer.__sockaddr__->sa_family != AF_UNIX &&
        tinge_has_timeout(file, POLLOUT))
        errno = EINPROGRESS;
    return result;
}
