/* transfers.c: calls that move all that was asked for unless a signal comes, amid pauses. */
#include "harness.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <termios.h>

#define BYTES MIB

static char sent[BYTES], received[BYTES];
static int ends[2];

static void begin(int type)
{
    for (size_t i = 0; i < BYTES; i++)
        sent[i] = (char)(i % 251);
    CHECK(socketpair(AF_UNIX, type, 0, ends) == 0);
    background_cycles_start();
}

TEST(the_kernels_own_sources_give_all, .least_cycles = 10)
{
    struct iovec parts[] = { { received, 1000 }, { received + 1000, BYTES - 1000 } };
    int zero = open("/dev/zero", O_RDONLY), random = open("/dev/urandom", O_RDONLY);

    background_cycles_start();
    for (int i = 0; i < 20; i++) {
        CHECK(getrandom(received, BYTES, 0) == BYTES && read(random, received, BYTES) == BYTES);
        CHECK(pread(random, received, BYTES, 0) == BYTES && readv(random, parts, 2) == BYTES);
        CHECK(preadv2(random, parts, 2, -1, 0) == BYTES && read(zero, received, BYTES) == BYTES);
    }
    background_cycles_stop();
}

/* The sender has filled the buffer, and is stopped while it waits. */
static void *receive_late(void *unused)
{
    background_cycles_await();
    memset(received, 0, BYTES);
    for (size_t done = 0; done < BYTES;) {
        ssize_t got = read(ends[1], received + done, BYTES - done);

        CHECK(got > 0);
        done += (size_t)got;
    }
    CHECK(memcmp(received, sent, BYTES) == 0);
    return unused;
}

#define CHECK_SENDS_ALL(condition)                                                                 \
    do {                                                                                           \
        pthread_t receiver = start_thread(receive_late, NULL);                                     \
        CHECK(condition);                                                                          \
        pthread_join(receiver, NULL);                                                              \
    } while (0)

TEST(every_way_of_sending_sends_all, .least_cycles = 10)
{
    struct iovec parts[] = { { sent, BYTES / 2 }, { sent + BYTES / 2, BYTES / 2 } };
    struct mmsghdr batch[] = { { { .msg_iov = &parts[0], .msg_iovlen = 1 }, 0 },
                               { { .msg_iov = &parts[1], .msg_iovlen = 1 }, 0 } };
    int file = memfd_create("sent", 0), pipe_ends[2];

    begin(SOCK_STREAM);
    CHECK(write(file, sent, BYTES) == BYTES && pipe(pipe_ends) == 0);
    CHECK_SENDS_ALL(pwritev2(ends[0], parts, 2, -1, 0) == BYTES);
    CHECK_SENDS_ALL(sendmsg(ends[0], &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, 0) ==
                    BYTES);
    CHECK_SENDS_ALL(sendmmsg(ends[0], batch, 2, 0) == 2 && batch[0].msg_len == BYTES / 2);
    CHECK_SENDS_ALL(sendfile(ends[0], file, &(off_t){ 0 }, BYTES) == BYTES);
    if (fcntl(pipe_ends[1], F_SETPIPE_SZ, BYTES) == BYTES &&
        write(pipe_ends[1], sent, BYTES) == BYTES)
        CHECK_SENDS_ALL(splice(pipe_ends[0], NULL, ends[0], NULL, 2 * BYTES, 0) == BYTES);
    background_cycles_stop();
}

/* The receiver has the first half, and is stopped while it waits for the second. */
static void *send_in_halves(void *unused)
{
    CHECK(write(ends[0], sent, 10) == 10);
    background_cycles_await();
    CHECK(write(ends[0], sent + 10, 10) == 10);
    return unused;
}

#define CHECK_RECEIVES_ALL(condition)                                                              \
    do {                                                                                           \
        pthread_t sender = start_thread(send_in_halves, NULL);                                     \
        memset(received, 0xff, 20);                                                                \
        CHECK((condition) && memcmp(received, sent, 20) == 0);                                     \
        pthread_join(sender, NULL);                                                                \
    } while (0)

TEST(a_read_waits_for_as_much_as_it_would_have, .least_cycles = 8)
{
    struct iovec parts[] = { { received, 15 }, { received + 15, 5 } };
    struct termios raw;

    begin(SOCK_STREAM);
    CHECK_RECEIVES_ALL(
        recvmsg(ends[1], &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, MSG_WAITALL) == 20);
    CHECK(setsockopt(ends[1], SOL_SOCKET, SO_RCVLOWAT, &(int){ 20 }, sizeof(int)) == 0);
    CHECK_RECEIVES_ALL(read(ends[1], received, 100) == 20);

    ends[0] = posix_openpt(O_RDWR | O_NOCTTY);
    if (ends[0] >= 0 && unlockpt(ends[0]) == 0) {
        ends[1] = open(ptsname(ends[0]), O_RDWR | O_NOCTTY);
        CHECK(tcgetattr(ends[1], &raw) == 0);
        cfmakeraw(&raw);
        raw.c_cc[VMIN] = 20;
        CHECK(tcsetattr(ends[1], TCSANOW, &raw) == 0);
        CHECK_RECEIVES_ALL(read(ends[1], received, 100) == 20);
    }
    background_cycles_stop();
}

TEST(a_batch_of_datagrams_is_filled_and_leaves_no_error, .least_cycles = 4)
{
    struct iovec parts[] = { { received, 10 }, { received + 10, 10 } };
    struct mmsghdr batch[] = { { { .msg_iov = &parts[0], .msg_iovlen = 1 }, 0 },
                               { { .msg_iov = &parts[1], .msg_iovlen = 1 }, 0 } };

    begin(SOCK_DGRAM);
    CHECK_RECEIVES_ALL(recvmmsg(ends[1], batch, 2, 0, NULL) == 2);
    CHECK(recv(ends[1], received, 1, MSG_DONTWAIT) == -1 && errno == EAGAIN);
    background_cycles_stop();
}

TEST(a_read_that_is_short_by_nature_does_not_wait, .least_cycles = 4)
{
    int pipe_ends[2];

    begin(SOCK_STREAM);
    CHECK(pipe(pipe_ends) == 0);
    for (int i = 0; i < 30000; i++) {
        CHECK(write(pipe_ends[1], sent, 5) == 5 && read(pipe_ends[0], received, 100) == 5);
        CHECK(write(ends[0], sent, 5) == 5 && read(ends[1], received, 100) == 5);
    }
    background_cycles_stop();
}

static void *reset_late(void *unused)
{
    background_cycles_await();
    CHECK(close(ends[0]) == 0);
    return unused;
}

/* Closing a socket with unread data resets its peer, which is told once. */
TEST(an_error_after_a_stop_is_left_for_the_next_call, .least_cycles = 4)
{
    begin(SOCK_STREAM);
    CHECK(write(ends[1], sent, 1) == 1 && write(ends[0], sent, 5) == 5);

    pthread_t closer = start_thread(reset_late, NULL);
    ssize_t got = recv(ends[1], received, 100, MSG_WAITALL);
    CHECK(got == 5 && recv(ends[1], received, 100, 0) == -1 && errno == ECONNRESET);
    pthread_join(closer, NULL);
    background_cycles_stop();
}
