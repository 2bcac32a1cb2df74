/* defaults.c: a program that is preloaded with no settings, and what it asks of the C library. */
#include "harness.h"

#include <gnu/libc-version.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <semaphore.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#define STOP_SIGNAL 33

static bool catches_stop_signal(void)
{
    uintptr_t action[4] = { 0 };

    CHECK(syscall(SYS_rt_sigaction, STOP_SIGNAL, NULL, action, 8) == 0);
    return action[0] > (uintptr_t)SIG_IGN;
}

TEST(by_default_nothing_is_taken_that_was_not_freed, .settings = NO_SETTINGS, .once = true)
{
    static hidden probes[60000];

    for (size_t i = 0; i < COUNT_OF(probes); i++)
        probes[i] = probe_create();
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        CHECK(probe_is_alive(probes[i]));
    CHECK(status_field("Threads:") == 1 && !catches_stop_signal());
}

/* With a collector, the set is copied without its signal, and the status is found by asking who the
 * process is. */
TEST(by_default_a_call_makes_only_its_own_system_call,
     .settings = NO_SETTINGS " TINGE_STATS=", .once = true)
{
    static const unsigned allowed[] = { SYS_clock_nanosleep, SYS_ppoll,       SYS_read,
                                        SYS_write,           SYS_sigaltstack, SYS_exit_group };
    struct sock_filter rules[COUNT_OF(allowed) + 3] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        [COUNT_OF(allowed) + 1] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    static char stack[8 * KIB];
    int ends[2];

    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        rules[i + 1] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed[i],
                                                    (uint8_t)(COUNT_OF(allowed) - i), 0);
    CHECK(pipe(ends) == 0);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ COUNT_OF(rules), rules }))
        test_skip("system calls cannot be filtered here");
    CHECK(clock_nanosleep(CLOCK_BOOTTIME, 0, &(struct timespec){ 0, 1 }, NULL) == 0);
    CHECK(ppoll(NULL, 0, &(struct timespec){ 0 }, NULL) == 0);
    CHECK(write(ends[1], "x", 1) == 1 && read(ends[0], stack, 1) == 1);
    CHECK(sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL) == 0);
    _exit(0);
}

TEST(aligned_alloc_follows_the_running_library, .settings = NO_SETTINGS, .once = true)
{
    volatile size_t odd = 48;
    void *block = aligned_alloc(odd, 96);

    if (strverscmp(gnu_get_libc_version(), "2.38") >= 0)
        CHECK(!block && errno == EINVAL);
    else
        CHECK(block && (uintptr_t)block % 64 == 0);
}

static void post(union sigval semaphore)
{
    sem_post(semaphore.sival_ptr);
}

static void check_a_timer_fires(void)
{
    static sem_t fired;
    struct sigevent event = { .sigev_notify = SIGEV_THREAD,
                              .sigev_notify_function = post,
                              .sigev_value.sival_ptr = &fired };
    timer_t timer;

    sem_init(&fired, 0, 0);
    memset(&timer, 0x5a, sizeof timer);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){ .it_value = { 0, 1000 } }, NULL) == 0);
    CHECK(sem_wait(&fired) == 0 && timer_delete(timer) == 0);
}

TEST(a_timer_is_made_by_the_present_version_of_its_call, .settings = NO_SETTINGS, .once = true)
{
    check_a_timer_fires();
}

TEST(and_so_with_a_collector, .once = true)
{
    check_a_timer_fires();
}

static _Atomic bool is_done;

static void fork_beside(void *(*run)(void *))
{
    pthread_t thread = start_thread(run, NULL);

    while (!is_done) {
        pid_t child = fork();

        if (child == 0)
            _exit(0);
        check_child(child);
    }
    pthread_join(thread, NULL);
}

/* A new thread's first allocation takes the heap's locks. */
static void *open_a_pipe(void *unused)
{
    FILE *stream = popen("exit", "r");

    CHECK(stream && pclose(stream) == 0);
    return unused;
}

static void *open_pipes(void *unused)
{
    for (int i = 0; i < 10; i++)
        CHECK(popen("exit", "r"));
    for (int i = 0; i < 200; i++)
        pthread_join(start_thread(open_a_pipe, NULL), NULL);
    is_done = true;
    return unused;
}

TEST(fork_and_popen_may_meet, .settings = NO_SETTINGS " TINGE_STATS=", .once = true)
{
    fork_beside(open_pipes);
}

/* The list of handlers is grown with its lock held. */
static void *register_handlers(void *unused)
{
    for (int i = 0; i < 100000; i++)
        CHECK(pthread_atfork(NULL, NULL, NULL) == 0);
    is_done = true;
    return unused;
}

TEST(fork_and_pthread_atfork_may_meet, .settings = NO_SETTINGS " TINGE_STATS=", .once = true)
{
    fork_beside(register_handlers);
}

static volatile sig_atomic_t forks;

static void fork_and_rearm(int number)
{
    pid_t child = fork();

    (void)number;
    if (child == 0)
        _exit(0);
    check_child(child);
    forks++;
    ualarm(200, 0);
}

TEST(a_lone_thread_may_fork_in_a_handler, .settings = NO_SETTINGS " TINGE_STATS=", .once = true)
{
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = fork_and_rearm, .sa_flags = SA_RESTART },
              NULL);
    ualarm(200, 0);
    for (size_t i = 0; forks < 200; i++)
        free(malloc(40000 + i % 7 * 30000));
    signal(SIGALRM, SIG_IGN);
}
