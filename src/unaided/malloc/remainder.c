#include "unaided/malloc/remainder.h"

#include "base/sys.h"
#include "os/memory.h"

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <linux/major.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#define KERNEL_LOG_MINOR 11
#define TERMINAL_MASTERS makedev(TTYAUX_MAJOR, 2)

/* Timeouts go by the kernel's ticks, as does the time at which a call began. */
#define LONGEST_TICK_NS (10 * TINGE_MS)

TINGE_WRAPS(readv);
TINGE_WRAPS(writev);
TINGE_WRAPS(preadv2);
TINGE_WRAPS(pwritev2);
TINGE_WRAPS(recvmsg);
TINGE_WRAPS(sendmsg);

static uint64_t timeout_of(int file, short event)
{
    struct timeval timeout = { 0 };
    socklen_t bytes = sizeof timeout;

    TINGE_SYS(SYS_getsockopt, file, SOL_SOCKET, event == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO,
              &timeout, &bytes);
    return (uint64_t)timeout.tv_sec * TINGE_SECOND + (uint64_t)timeout.tv_usec * TINGE_US;
}

bool tinge_has_timeout(int file, short event)
{
    return timeout_of(file, event) != 0;
}

bool tinge_await_ready(int file, short event, uint64_t start_ns)
{
    uint64_t timeout_ns = timeout_of(file, event);
    uint64_t deadline_ns = start_ns + 2 * LONGEST_TICK_NS + timeout_ns;
    uint64_t left_ns = deadline_ns - tinge_min(tinge_now_ns(), deadline_ns);
    struct timespec left = { (time_t)(left_ns / TINGE_SECOND), (long)(left_ns % TINGE_SECOND) };
    struct pollfd wanted = { file, event, 0 };

    if (!timeout_ns)
        return true;

    /* A socket that is still connecting reports only a hang-up. */
    int ready = ppoll(&wanted, 1, &left, NULL);
    if (ready == 0 || (ready > 0 && !left_ns && wanted.revents & POLLHUP && event == POLLOUT)) {
        errno = EAGAIN;
        return false;
    }
    return ready > 0;
}

bool tinge_await_more(int file, short event)
{
    uint64_t timeout_ns = timeout_of(file, event);
    struct timespec timeout = { (time_t)(timeout_ns / TINGE_SECOND),
                                (long)(timeout_ns % TINGE_SECOND) };
    struct pollfd wanted = { file, event, 0 };

    return !(TINGE_SYS(SYS_fcntl, file, F_GETFL) & O_NONBLOCK) &&
           ppoll(&wanted, 1, timeout_ns ? &timeout : NULL, NULL) > 0 &&
           !(wanted.revents & (event == POLLIN ? POLLERR : POLLERR | POLLHUP));
}

static int socket_option(int file, int name)
{
    int value = 0;
    socklen_t bytes = sizeof value;

    TINGE_SYS(SYS_getsockopt, file, SOL_SOCKET, name, &value, &bytes);
    return value;
}

/* The bytes that a read waits for if it has room for them. Most return with whatever has come. */
static size_t awaited_bytes(const tinge_transfer *job)
{
    int flags = job->is_message ? job->flags : 0;
    struct stat status = { 0 };
    struct termios terminal = { 0 };

    tinge_sys_status(job->file, &status);
    if (S_ISSOCK(status.st_mode)) {
        if (socket_option(job->file, SO_TYPE) != SOCK_STREAM || flags & (MSG_OOB | MSG_ERRQUEUE))
            return 0;
        return flags & MSG_WAITALL ? SIZE_MAX : (size_t)socket_option(job->file, SO_RCVLOWAT);
    }
    if (!S_ISCHR(status.st_mode) || status.st_rdev == TERMINAL_MASTERS)
        return 0;
    if (major(status.st_rdev) == MEM_MAJOR)
        return minor(status.st_rdev) == KERNEL_LOG_MINOR ? 0 : SIZE_MAX;
    return TINGE_SYS(SYS_ioctl, job->file, TCGETS, &terminal) == 0 &&
                   !(terminal.c_lflag & ICANON) && !terminal.c_cc[VTIME]
               ? terminal.c_cc[VMIN]
               : 0;
}

/* The kernel ends a message where descriptors come. */
static bool has_descriptors(struct msghdr *message)
{
    for (struct cmsghdr *each = message ? CMSG_FIRSTHDR(message) : NULL; each;
         each = CMSG_NXTHDR(message, each))
        if (each->cmsg_level == SOL_SOCKET && each->cmsg_type == SCM_RIGHTS)
            return true;
    return false;
}

static ssize_t receive_part(const tinge_transfer *job, struct iovec *part, size_t part_count)
{
    struct msghdr *whole = job->received;
    struct msghdr message = { .msg_iov = part,
                              .msg_iovlen = part_count,
                              .msg_control = whole ? whole->msg_control : NULL,
                              .msg_controllen = job->control_room };
    ssize_t moved = TINGE_NEXT(recvmsg)(job->file, &message, job->flags);

    if (whole && moved > 0) {
        whole->msg_flags |= message.msg_flags;
        if (message.msg_controllen)
            whole->msg_controllen = message.msg_controllen;
    }
    return moved;
}

static ssize_t move_part(const tinge_transfer *job, struct iovec part, size_t done)
{
    bool reads = job->event == POLLIN;

    if (job->is_message && reads)
        return receive_part(job, &part, 1);
    if (job->is_message)
        return TINGE_NEXT(sendmsg)(job->file, &(struct msghdr){ .msg_iov = &part, .msg_iovlen = 1 },
                                   job->flags & ~MSG_FASTOPEN);
    if (job->offset < 0 && !job->flags)
        return (reads ? TINGE_NEXT(readv) : TINGE_NEXT(writev))(job->file, &part, 1);
    return (reads ? TINGE_NEXT(preadv2) : TINGE_NEXT(pwritev2))(
        job->file, &part, 1, job->offset < 0 ? -1 : job->offset + (off_t)done, job->flags);
}

/* With `polls`, the job's own calls do not wait. */
static size_t move_up_to(const tinge_transfer *job, size_t done, size_t goal, bool polls)
{
    size_t part_start = 0;

    for (size_t i = 0; i < job->part_count && done < goal && !has_descriptors(job->received);) {
        size_t part_end = part_start + job->parts[i].iov_len;

        if (done >= part_end) {
            part_start = part_end;
            i++;
            continue;
        }
        if (polls && !tinge_await_more(job->file, job->event))
            break;

        struct iovec rest = { (char *)job->parts[i].iov_base + (done - part_start),
                              tinge_min(part_end, goal) - done };
        ssize_t moved = TINGE_RETRY_ON(job->file, job->event, move_part(job, rest, done));
        done += moved > 0 ? (size_t)moved : 0;
        if (polls ? moved == 0 || (moved < 0 && errno != EAGAIN)
                  : moved != (ssize_t)rest.iov_len && !tinge_may_be_cut(moved))
            break;
    }
    return done;
}

/* A peek leaves what it has read, so it starts over. */
static size_t peek_up_to(const tinge_transfer *job, size_t done, size_t goal)
{
    size_t room = 0;

    for (size_t i = 0; i < job->part_count; i++)
        room += job->parts[i].iov_len;
    while (done < tinge_min(goal, room)) {
        ssize_t moved = TINGE_RETRY_ON(
            job->file, POLLIN, receive_part(job, (struct iovec *)job->parts, job->part_count));

        done = moved > 0 ? (size_t)moved : done;
        if (!tinge_may_be_cut(moved))
            break;
    }
    return done;
}

static size_t finish(tinge_transfer job, size_t done)
{
    bool reads = job.event == POLLIN;
    size_t goal = reads ? awaited_bytes(&job) : SIZE_MAX;

    if (job.flags & (job.is_message ? MSG_DONTWAIT : RWF_NOWAIT))
        return done;
    if (reads && job.is_message && job.flags & MSG_PEEK)
        return peek_up_to(&job, done, goal);

    /* A poll would wait for the whole of a low-water mark. */
    bool polls = socket_option(job.file, SO_TYPE) == SOCK_STREAM &&
                 !(reads && socket_option(job.file, SO_RCVLOWAT) > 1);
    if (polls) {
        job.flags = (job.is_message ? job.flags : 0) | MSG_DONTWAIT | MSG_NOSIGNAL;
        job.is_message = true;
    }
    return move_up_to(&job, done, goal, polls);
}

ssize_t tinge_transfer_finish(const tinge_transfer *transfer, ssize_t moved)
{
    int saved_errno = errno;
    size_t done = finish(*transfer, (size_t)moved);

    errno = saved_errno;
    return (ssize_t)done;
}
