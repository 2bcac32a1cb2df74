/* fortified.c: what _FORTIFY_SOURCE calls in place of the wrapped functions. The C library's own
 * versions would go round the wrappers. They are left to report an overflow. */
#undef _FORTIFY_SOURCE

#include "unaided/malloc/wrapper.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define CHECKED(result, name, parameters)                                                          \
    result __##name##_chk parameters;                                                              \
    TINGE_WRAPPER(result, __##name##_chk, parameters)

static bool is_left_alone(size_t wanted, size_t room)
{
    return tinge_policy.is_passive || wanted > room;
}

CHECKED(ssize_t, read, (int file, void *to, size_t bytes, size_t room))
{
    return is_left_alone(bytes, room) ? TINGE_NEXT(__read_chk)(file, to, bytes, room)
                                      : read(file, to, bytes);
}

CHECKED(ssize_t, pread, (int file, void *to, size_t bytes, off_t offset, size_t room))
{
    return is_left_alone(bytes, room) ? TINGE_NEXT(__pread_chk)(file, to, bytes, offset, room)
                                      : pread(file, to, bytes, offset);
}

CHECKED(ssize_t, pread64, (int file, void *to, size_t bytes, off_t offset, size_t room))
{
    return is_left_alone(bytes, room) ? TINGE_NEXT(__pread64_chk)(file, to, bytes, offset, room)
                                      : pread64(file, to, bytes, offset);
}

CHECKED(ssize_t, recv, (int file, void *to, size_t bytes, size_t room, int flags))
{
    return is_left_alone(bytes, room) ? TINGE_NEXT(__recv_chk)(file, to, bytes, room, flags)
                                      : recv(file, to, bytes, flags);
}

CHECKED(ssize_t, recvfrom,
        (int file, void *to, size_t bytes, size_t room, int flags, struct sockaddr *sender,
         socklen_t *sender_bytes))
{
    if (is_left_alone(bytes, room))
        return TINGE_NEXT(__recvfrom_chk)(file, to, bytes, room, flags, sender, sender_bytes);
    return recvfrom(file, to, bytes, flags, sender, sender_bytes);
}

CHECKED(int, poll, (struct pollfd * files, nfds_t count, int milliseconds, size_t room))
{
    if (is_left_alone(count, room / sizeof *files))
        return TINGE_NEXT(__poll_chk)(files, count, milliseconds, room);
    return poll(files, count, milliseconds);
}

CHECKED(int, ppoll,
        (struct pollfd * files, nfds_t count, const struct timespec *timeout, const sigset_t *mask,
         size_t room))
{
    if (is_left_alone(count, room / sizeof *files))
        return TINGE_NEXT(__ppoll_chk)(files, count, timeout, mask, room);
    return ppoll(files, count, timeout, mask);
}
