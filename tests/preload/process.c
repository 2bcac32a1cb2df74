/* process.c: fork, descriptors, and a process that has less than the usual rights. */
#include "harness.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <semaphore.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#define NOBODY 65534

static void *volatile root;

static void *allocate_for_ever(void *unused)
{
    for (size_t i = 0;; i++) {
        void *blocks[300];

        for (size_t j = 0; j < COUNT_OF(blocks); j++)
            blocks[j] = malloc(j ? 100 : i % 50 * 2 * KIB);
        for (size_t j = 0; j < COUNT_OF(blocks); j++)
            free(blocks[j]);
    }
    return unused;
}

static void allocate_in_handler(void)
{
    free(malloc(100 * KIB));
}

TEST(a_fork_at_any_moment_gives_a_child_that_collects, .least_cycles = 10)
{
    hidden probe = probe_create_at(&root, 0);
    char *shared = calloc(1, 1);

    pthread_atfork(allocate_in_handler, allocate_in_handler, allocate_in_handler);
    start_thread(allocate_for_ever, NULL);
    background_cycles_start();
    for (int i = 0; i < 25; i++) {
        pid_t child = fork();

        if (child == 0) {
            CHECK(*shared == i);
            *shared = -1;
            run_cycles();
            CHECK(probe_is_alive(probe));
            syscall(SYS_exit_group, 0);
        }
        ++*shared;
        check_child(child);
        CHECK(*shared == i + 1 && probe_is_alive(probe));
    }
    background_cycles_stop();
}

static sem_t stream_is_locked, fork_has_begun;

static void announce_fork(void)
{
    sem_post(&fork_has_begun);
}

/* As getline does. */
static void *allocate_with_a_stream_locked(void *stream)
{
    flockfile(stream);
    sem_post(&stream_is_locked);
    CHECK(sem_wait(&fork_has_begun) == 0);
    usleep(50000);
    free(malloc(100 * KIB));
    funlockfile(stream);
    return NULL;
}

static void *flush_every_stream(void *unused)
{
    fflush(NULL);
    return unused;
}

/* Fork waits for the list of streams, the flusher has that and waits for a stream, and the stream's
 * holder needs the heap. The sleeps only make that order likely. */
TEST(a_fork_lets_the_holder_of_a_stream_allocate, .settings = UNFORCED, .once = true)
{
    sem_init(&stream_is_locked, 0, 0);
    sem_init(&fork_has_begun, 0, 0);
    pthread_atfork(announce_fork, NULL, NULL);
    alarm(30);

    pthread_t holder = start_thread(allocate_with_a_stream_locked, tmpfile());
    CHECK(sem_wait(&stream_is_locked) == 0);
    pthread_t flusher = start_thread(flush_every_stream, NULL);
    usleep(50000);

    pid_t child = fork();
    CHECK(pthread_join(start_thread(flush_every_stream, NULL), NULL) == 0);
    if (child == 0)
        syscall(SYS_exit_group, 0);
    check_child(child);
    CHECK(pthread_join(holder, NULL) == 0 && pthread_join(flusher, NULL) == 0);
}

static NOINLINE pid_t vfork_and_exit(void)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

    if (child == 0)
        _exit(0);
    return child;
}

TEST(other_ways_to_start_a_process_work, .least_cycles = 4)
{
    static char name[] = "true";

    background_cycles_start();
    for (int i = 0; i < 20; i++) {
        pid_t child;

        check_child(vfork_and_exit());
        CHECK(posix_spawnp(&child, name, NULL, NULL, (char *[]){ name, NULL }, NULL) == 0);
        check_child(child);
        CHECK(system("unset LD_PRELOAD; exit 0") == 0);
    }
    background_cycles_stop();
    run_cycles();
}

/* Failures cannot be printed here, but show in the status. */
TEST(a_program_may_close_and_reuse_every_descriptor, .settings = "TINGE_LOG=1",
     .says = "cycle 1:", .least_cycles = 10)
{
    hidden probe = probe_create_at(&root, 0);

    background_cycles_start();
    for (int round = 0; round < 10; round++) {
        closefrom(0);
        for (int file = 0; file < 16; file++)
            CHECK(open("/tmp", O_TMPFILE | O_RDWR, 0600) == file);
        background_cycles_await();
        for (int file = 0; file < 16; file++)
            CHECK(lseek(file, 0, SEEK_END) == 0);
    }
    background_cycles_stop();
    CHECK(probe_is_alive(probe));
}

TEST(closing_a_pipe_is_seen_at_its_other_end, .once = true)
{
    int ends[2];
    char byte;

    CHECK(pipe2(ends, O_NONBLOCK) == 0);
    run_cycles();
    close(ends[1]);
    CHECK(read(ends[0], &byte, 1) == 0);
}

TEST(a_program_may_start_without_standard_descriptors, .least_cycles = 2, .once = true)
{
    if (fcntl(STDERR_FILENO, F_GETFD) != -1) {
        closefrom(0);
        setenv("TINGE_LOG", "1", 1);
        execl("/proc/self/exe", "preload_test", "--case", __func__, (char *)NULL);
    }
    for (int file = 0; file < 3; file++)
        CHECK(open("/tmp", O_TMPFILE | O_RDWR, 0600) == file);
    run_cycles();
    run_cycles();
    for (int file = 0; file < 3; file++)
        CHECK(lseek(file, 0, SEEK_END) == 0);
}

static void check_collection_works(void)
{
    void **mapped = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void **large = calloc(1, MIB);
    hidden probes[] = { probe_create_at(&root, 0), probe_create_at(mapped + 9999, 0),
                        probe_create_at(large + 9999, 0) };

    run_cycles();
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        CHECK(probe_is_alive(probes[i]));
    free(large);
}

static void check_free_works(void)
{
    hidden probe = probe_create();

    churn(5 * MIB);
    for (int i = 0; i < 500; i++)
        free(memset(malloc(MIB), 1, MIB));
    CHECK(probe_is_alive(probe));

    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0 && usage.ru_maxrss < 100 * (long)KIB);
}

/* Has a call fail for this process, in all of its threads. */
static void refuse(long call, int error)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (uint32_t)error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = { COUNT_OF(rules), rules };

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) != 0)
        test_skip("system calls cannot be filtered here");
}

TEST(without_userfaultfd_marking_moves_into_the_pause, .settings = "TINGE_LOG=1",
     .says = "does not track writes", .once = true)
{
    refuse(SYS_userfaultfd, EPERM);
    check_collection_works();
}

TEST(tracking_may_be_lost_in_the_middle_of_a_cycle, .settings = "TINGE_VERIFY=1", .once = true)
{
    hidden probe = probe_create_at(&root, 0);

    background_cycles_start();
    refuse(SYS_ioctl, ENOTTY);
    background_cycles_stop();
    CHECK(probe_is_alive(probe));
    check_collection_works();
}

TEST(an_old_kernel_is_enough, .once = true)
{
    refuse(SYS_close_range, ENOSYS);
    refuse(SYS_ioctl, ENOTTY);
    refuse(SYS_process_vm_readv, ENOSYS);
    check_collection_works();
}

TEST(without_threads_the_program_collects_for_itself, .least_cycles = 2, .once = true)
{
    refuse(SYS_clone3, ENOSYS);
    refuse(SYS_clone, EAGAIN);
    check_collection_works();
    CHECK(status_field("Threads:") == 1);
}

TEST(without_proc_free_goes_on_working,
     .settings = "TINGE_RECLAIM=both TINGE_STATS=", .says = "collection has stopped")
{
    churn(3 * MIB);
    refuse(SYS_openat, ENOENT);
    check_free_works();
}

TEST(without_signals_free_goes_on_working, .says = "collection has stopped")
{
    refuse(SYS_rt_tgsigqueueinfo, EPERM);
    check_free_works();
}

/* Changing the user takes the signal that the collector has borrowed. With swap, a process that may
 * not read its page map cannot be collected. */
TEST(a_program_may_drop_its_privileges, .settings = "TINGE_STATS=")
{
    struct sysinfo system;

    if (sysinfo(&system) != 0 || system.totalswap)
        test_skip("the machine has swap");
    background_cycles_start();
    if (setuid(NOBODY) != 0)
        CHECK(setuid(getuid()) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0);
    background_cycles_stop();
    check_collection_works();
}

TEST(a_small_address_space_is_enough, .least_cycles = 2, .once = true)
{
    struct rlimit limit;

    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    if (limit.rlim_cur > 256 * MIB) {
        CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){ 256 * MIB, 256 * MIB }) == 0);
        execl("/proc/self/exe", "preload_test", "--case", __func__, (char *)NULL);
    }
    check_collection_works();
}
