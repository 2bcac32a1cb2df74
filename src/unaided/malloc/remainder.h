/* remainder.h: going on with a transfer as if the collector had not stopped the thread.
 *
 * The kernel restarts such calls itself but for two cases. On a socket with a timeout they fail
 * with EINTR, and one that has moved some bytes returns early, though it would have moved more. */
#ifndef TINGE_UNAIDED_MALLOC_REMAINDER_H
#define TINGE_UNAIDED_MALLOC_REMAINDER_H

#include "base/clock.h"
#include "unaided/malloc/retry.h"

#include <poll.h>
#include <sys/socket.h>

/* Whether a socket has a timeout for POLLIN or POLLOUT. */
bool tinge_has_timeout(int file, short event);

/* Waits out the rest of that. False, with errno set, if the call is to fail. */
bool tinge_await_ready(int file, short event, uint64_t start_ns);

/* Waits until a transfer that has begun can go on. False if it would have ended. A socket reports
 * an error only once, and a call that waited would take it from the program's next. */
bool tinge_await_more(int file, short event);

/* The result of the first `call` that is not interrupted by the collector before it moves any. */
#define TINGE_RETRY_ON(file, event, call)                                                          \
    __extension__({                                                                                \
        uint64_t start_ns = tinge_last_tick_ns();                                                  \
        int first_errno = tinge_retry_begin();                                                     \
        __typeof__(call) outcome;                                                                  \
        do {                                                                                       \
            outcome = (call);                                                                      \
        } while (tinge_should_retry(outcome, first_errno) &&                                       \
                 tinge_await_ready(file, event, start_ns));                                        \
        outcome;                                                                                   \
    })

/* Whether a call that has just given `moved` ended with a stop. */
static inline bool tinge_may_be_cut(ssize_t moved)
{
    return TINGE_UNLIKELY(tinge_suspend_self.interrupter == TINGE_INTERRUPTED_BY_COLLECTOR) &&
           moved > 0;
}

typedef struct tinge_transfer {
    int file;
    short event;     /* POLLIN for reading, or POLLOUT */
    bool is_message; /* made by a call for sockets, whose flags these are; or else preadv2's */
    int flags;
    off_t offset; /* or -1 */
    const struct iovec *parts;
    size_t part_count;
    struct msghdr *received; /* recvmsg's, if that was the call */
    size_t control_room;     /* and what its msg_controllen was */
} tinge_transfer;

/* After `moved` bytes: moves as many more as the call would have waited for, and returns the sum.
 * An error is left for the program's next call to meet. It keeps errno. */
ssize_t tinge_transfer_finish(const tinge_transfer *transfer, ssize_t moved);

#endif
