/* fortified.c: what _FORTIFY_SOURCE calls in place of the wrapped functions. The C library's own
 * versions would go round the wrappers. */
#undef _FORTIFY_SOURCE

#include "preload/next.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define CHECKED(result, name, parameters)                                                          \
    TINGE_EXPORT result checked_##name parameters __asm__("__" #name "_chk");                      \
    result checked_##name parameters

extern __attribute__((noreturn)) void report_overflow(void) __asm__("__chk_fail");

static void check_room(size_t wanted, size_t room)
{
    if (wanted > room)
        report_overflow();
}

CHECKED(ssize_t, read, (int file, void *to, size_t bytes, size_t room))
{
    check_room(bytes, room);
    return read(file, to, bytes);
}

CHECKED(ssize_t, recv, (int file, void *to, size_t bytes, size_t room, int flags))
{
    check_room(bytes, room);
    return recv(file, to, bytes, flags);
}

CHECKED(ssize_t, recvfrom,
        (int file, void *to, size_t bytes, size_t room, int flags, struct sockaddr *sender,
         socklen_t *sender_bytes))
{
    check_room(bytes, room);
    return recvfrom(file, to, bytes, flags, sender, sender_bytes);
}

CHECKED(int, poll, (struct pollfd * files, nfds_t count, int milliseconds, size_t room))
{
    check_room(count, room / sizeof *files);
    return poll(files, count, milliseconds);
}

CHECKED(int, ppoll,
        (struct pollfd * files, nfds_t count, const struct timespec *timeout, const sigset_t *mask,
         size_t room))
{
    check_room(count, room / sizeof *files);
    return ppoll(files, count, timeout, mask);
}
