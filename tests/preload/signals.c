/* signals.c: a program's waits and signals, which must not notice that it is stopped. */
#include "harness.h"

#include <ctype.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>

#define WAIT_MS 400
#define WAIT_TIME (&(struct timespec){ 0, WAIT_MS * 1000000L })
#define WAIT_TIMEVAL (&(struct timeval){ 0, WAIT_MS * 1000L })

/* Each waits WAIT_MS for something that never comes, and returns whether it timed out. */

static bool in_nanosleep(void)
{
    struct timespec time = *WAIT_TIME;
    return nanosleep(&time, &time) == 0;
}

static bool in_usleep(void)
{
    return usleep(WAIT_MS * 1000) == 0;
}

static bool in_poll(void)
{
    return poll(NULL, 0, WAIT_MS) == 0;
}

static bool in_ppoll(void)
{
    sigset_t all;
    return ppoll(NULL, 0, WAIT_TIME, memset(&all, 0xff, sizeof all)) == 0;
}

static bool in_select(void)
{
    return select(0, NULL, NULL, NULL, WAIT_TIMEVAL) == 0;
}

static bool in_pselect(void)
{
    return pselect(0, NULL, NULL, NULL, WAIT_TIME, NULL) == 0;
}

static bool in_epoll_wait(void)
{
    struct epoll_event event;
    return epoll_wait(epoll_create1(0), &event, 1, WAIT_MS) == 0;
}

static bool in_sem_timedwait(void)
{
    struct timespec deadline;
    sem_t semaphore;

    sem_init(&semaphore, 0, 0);
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += WAIT_TIME->tv_nsec;
    deadline = (struct timespec){ deadline.tv_sec + deadline.tv_nsec / 1000000000,
                                  deadline.tv_nsec % 1000000000 };
    return sem_timedwait(&semaphore, &deadline) == -1 && errno == ETIMEDOUT;
}

static int timed_socket(void)
{
    int ends[2];

    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, WAIT_TIMEVAL, sizeof(struct timeval)) == 0);
    return ends[0];
}

static bool in_recv(void)
{
    char byte;
    return recv(timed_socket(), &byte, 1, 0) == -1 && errno == EAGAIN;
}

static bool in_read(void)
{
    char byte;
    return read(timed_socket(), &byte, 1) == -1 && errno == EAGAIN;
}

static bool in_sigtimedwait(void)
{
    sigset_t all;
    return sigtimedwait(memset(&all, 0xff, sizeof all), NULL, WAIT_TIME) == -1 && errno == EAGAIN;
}

static bool (*const waits[])(void) = { in_nanosleep, in_usleep,  in_poll,        in_ppoll,
                                       in_select,    in_pselect, in_epoll_wait,  in_sem_timedwait,
                                       in_recv,      in_read,    in_sigtimedwait };

/* A wait that began anew at each stop would never end, since cycles go on until all have. */
static void *time_wait(void *index)
{
    struct timespec tick; /* which socket timeouts count from, though it may be late */

    clock_gettime(CLOCK_MONOTONIC_COARSE, &tick);
    double start = (double)tick.tv_sec + (double)tick.tv_nsec / 1e9;
    CHECK(waits[(uintptr_t)index]());
    CHECK(now_seconds() - start >= WAIT_MS / 1000.0 - 0.005);
    return NULL;
}

TEST(waits_time_out_as_if_nothing_had_happened, .least_cycles = 10)
{
    pthread_t threads[COUNT_OF(waits)];

    background_cycles_start();
    for (uintptr_t i = 0; i < COUNT_OF(waits); i++)
        threads[i] = start_thread(time_wait, (void *)i);
    for (int i = 0; i < 3; i++)
        background_cycles_await();
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        pthread_join(threads[i], NULL);
    background_cycles_stop();
}

static int stream[2];
static char sent[MIB], received[3 * MIB];

static void *send_three_ways(void *unused)
{
    struct iovec parts[] = { { sent, 1000 }, { sent + 1000, MIB - 1000 } };

    CHECK(write(stream[0], sent, MIB) == MIB);
    CHECK(writev(stream[0], parts, 2) == MIB);
    background_cycles_await();
    CHECK(send(stream[0], sent, MIB, 0) == MIB);
    return unused;
}

TEST(long_transfers_are_not_cut_short, .least_cycles = 4)
{
    for (size_t i = 0; i < MIB; i++)
        sent[i] = (char)(i % 251);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, stream) == 0);
    background_cycles_start();

    pthread_t sender = start_thread(send_three_ways, NULL);
    background_cycles_await();
    CHECK(recv(stream[1], received, MIB + 1, MSG_WAITALL) == MIB + 1);
    background_cycles_await();
    CHECK(recv(stream[1], received + MIB + 1, 2 * MIB - 1, MSG_WAITALL) == 2 * MIB - 1);
    pthread_join(sender, NULL);
    background_cycles_stop();
    for (size_t i = 0; i < 3; i++)
        CHECK(memcmp(received + i * MIB, sent, MIB) == 0);
}

static _Atomic unsigned signals_taken;

static void count_signal(int number)
{
    (void)number;
    signals_taken++;
}

#define ALARMED_CALLS 45

static _Atomic unsigned calls_ended;

/* Whether the main thread sleeps in a call of its own, and not in a stop. */
static bool main_is_in_call(void)
{
    char text[16] = "";
    int file = open("/proc/self/syscall", O_RDONLY);

    if (file < 0 || read(file, text, sizeof text - 1) <= 0)
        test_skip("the kernel does not show a thread's system call");
    close(file);
    return isdigit(*text) && strtol(text, NULL, 10) != SYS_futex;
}

/* Sends an alarm to each call once it has begun, and starts a cycle for the alarm to come in. */
static void *raise_alarms(void *unused)
{
    for (unsigned alarms = 0, call; (call = calls_ended) < ALARMED_CALLS; usleep(100)) {
        if (signals_taken != alarms || !main_is_in_call() || calls_ended != call)
            continue;
        setitimer(ITIMER_REAL, &(struct itimerval){ .it_value = { 0, 3000 } }, NULL);
        alarms++;
        churn(MIB);
    }
    return unused;
}

/* The heap is big enough for most alarms to come while the thread is stopped. An alarm that comes
 * just before a call is made again is missed in any program, so a few may be. */
TEST(the_programs_own_signals_still_interrupt, .settings = "TINGE_WRITE_TRACKING=off", .once = true,
     .least_cycles = ALARMED_CALLS / 2)
{
    static void *volatile ballast;
    sigset_t all, mask;
    int ends[2];
    char byte;

    ballast = memset(malloc(64 * MIB), 1, 64 * MIB);
    CHECK(pipe(ends) == 0);
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = count_signal }, NULL);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pthread_t alarmer = start_thread(raise_alarms, NULL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);

    for (; calls_ended < ALARMED_CALLS; calls_ended++) {
        if (calls_ended % 3 == 0)
            CHECK(pause() == -1 && errno == EINTR);
        else if (calls_ended % 3 == 1)
            CHECK(sleep(1000) > 500);
        else
            CHECK(read(ends[0], &byte, 1) == -1 && errno == EINTR);
    }
    pthread_join(alarmer, NULL);
    CHECK(signals_taken >= ALARMED_CALLS && signals_taken < ALARMED_CALLS / 3 * 4 && ballast);
}

static void check_own_stack_is_scanned(void)
{
    void *volatile local;
    hidden probe = probe_create_at(&local, 0);

    scrub();
    background_cycles_await();
    CHECK(probe_is_alive(probe));
}

TEST(a_program_may_block_and_reset_every_signal, .least_cycles = 4)
{
    sigset_t all;

    background_cycles_start();
    for (int number = 1; number < NSIG; number++)
        signal(number, count_signal);
    check_own_stack_is_scanned();
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, memset(&all, 0xff, sizeof all), NULL);
    check_own_stack_is_scanned();

    struct pollfd any = { signalfd(-1, &all, 0), POLLIN, 0 };
    CHECK(poll(&any, 1, 100) == 0 && signals_taken == 0);
}

static void *wait_for_any_signal(void *unused)
{
    sigset_t all;
    int number = 0;

    CHECK(sigwait(memset(&all, 0xff, sizeof all), &number) == 0 && number == SIGTERM);
    return unused;
}

/* A collector thread that left one open would be killed by it, and the process too. */
TEST(signals_wait_for_the_program, .least_cycles = 4)
{
    sigset_t all;
    int number = 0;

    background_cycles_start();
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    kill(getpid(), SIGUSR1);
    background_cycles_await();
    CHECK(sigwait(&all, &number) == 0 && number == SIGUSR1);

    pthread_t waiter = start_thread(wait_for_any_signal, NULL);
    background_cycles_await();
    kill(getpid(), SIGTERM);
    pthread_join(waiter, NULL);
}

static void sit_on_alternate_stack(int number)
{
    (void)number;
    check_own_stack_is_scanned();
}

static NOINLINE void raise_from_below(void)
{
    void *volatile local;
    hidden probe = probe_create_at(&local, 0);

    scrub();
    check_own_stack_is_scanned();
    raise(SIGUSR1);
    CHECK(probe_is_alive(probe));
}

TEST(a_thread_may_sit_on_an_alternate_stack, .least_cycles = 4)
{
    char carved[128 * KIB];
    void *stacks[] = { malloc(sizeof carved), carved };

    background_cycles_start();
    sigaction(SIGUSR1,
              &(struct sigaction){ .sa_handler = sit_on_alternate_stack, .sa_flags = SA_ONSTACK },
              NULL);
    for (size_t i = 0; i < COUNT_OF(stacks); i++) {
        CHECK(sigaltstack(&(stack_t){ .ss_sp = stacks[i], .ss_size = sizeof carved }, NULL) == 0);
        raise_from_below();
    }
    sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
}

#define ALTERNATE_BYTES (100 * KIB)

static NOINLINE hidden leave_a_stack_with_the_kernel(void)
{
    stack_t stack = { .ss_sp = malloc(ALTERNATE_BYTES), .ss_size = ALTERNATE_BYTES };

    CHECK(sigaltstack(&stack, NULL) == 0);
    return hide(stack.ss_sp);
}

/* A stop that finds the thread in the allocator is answered later, outside the signal's handler.
 * Trimming keeps it there nearly all the time. */
static void *trim_until_told(void *should_end)
{
    hidden stack = leave_a_stack_with_the_kernel();

    scrub();
    while (!atomic_load((_Atomic bool *)should_end))
        malloc_trim(0);
    CHECK(malloc_usable_size(reveal(stack)) >= ALTERNATE_BYTES);
    return NULL;
}

TEST(an_alternate_stack_that_only_the_kernel_knows_is_kept, .least_cycles = 4)
{
    _Atomic bool should_end = false;
    pthread_t trimmer = start_thread(trim_until_told, (void *)&should_end);

    for (int round = 0; round < 4; round++)
        run_cycles();
    should_end = true;
    CHECK(pthread_join(trimmer, NULL) == 0);
}

static void set_mask_behind_glibc(uint64_t mask)
{
    CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask) == 0);
}

/* Returns with the collector's signal pending. */
static void ignore_a_stop(void)
{
    background_cycles_start();
    set_mask_behind_glibc(UINT64_MAX);
    for (uint64_t pending = 0; !pending; usleep(1000))
        syscall(SYS_rt_sigpending, &pending, sizeof pending);
}

TEST(a_thread_that_never_stops_costs_a_cycle_and_no_block, .says = "did not stop", .once = true)
{
    void *volatile local;
    hidden probe = probe_create_at(&local, 0);

    ignore_a_stop();
    while (lseek(STDERR_FILENO, 0, SEEK_END) == 0)
        usleep(10000);
    set_mask_behind_glibc(0);
    background_cycles_stop();
    CHECK(probe_is_alive(probe));
}

TEST(a_stop_that_is_pending_at_exec_does_not_kill, .once = true)
{
    ignore_a_stop();
    execl("/proc/self/exe", "preload_test", "--case", "unblocking_every_signal_is_harmless",
          (char *)NULL);
    CHECK(false);
}

TEST(unblocking_every_signal_is_harmless, .once = true)
{
    set_mask_behind_glibc(0);
    run_cycles();
}
