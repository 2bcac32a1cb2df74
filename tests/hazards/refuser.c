/* refuser.c: `refuser LIBRARY [CALL]` makes each system call of the preloaded library fail under a
 * whole program: from before the library starts, and from after its first cycles.
 *
 * The program leaks many times the heap's limit, on two threads, and keeps a list. Whatever is
 * refused, the list must stay whole, nothing may hang or crash, and a failure must be explained. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define BLOCK_BYTES 1000
#define KEPT_BLOCKS 500
#define PATIENCE_SECONDS 120

enum { BAD_START = 2, NO_MEMORY = 10, NO_SECCOMP = 11, LEAKED = 23 };

typedef enum need {
    SPARE,   /* collection goes on without it */
    NEEDED,  /* the library may refuse to start, or stop collecting, and says so */
    REPORTS, /* only a report is lost */
} need;

typedef struct refusal {
    const char *name;
    long call;
    int error;
    need need;
} refusal;

#define REFUSE(call, error, need)                                                                  \
    {                                                                                              \
#call, SYS_##call, error, need                                                             \
    }

static const refusal refusals[] = {
    REFUSE(clock_nanosleep, EPERM, SPARE),
    REFUSE(clone, EAGAIN, SPARE),
    REFUSE(close, EIO, NEEDED),
    REFUSE(close_range, ENOSYS, SPARE),
    REFUSE(dup3, EMFILE, REPORTS),
    REFUSE(execve, EACCES, REPORTS),
    REFUSE(fcntl, EMFILE, SPARE),
    REFUSE(flock, ENOLCK, SPARE),
    REFUSE(ftruncate, ENOSPC, SPARE),
    REFUSE(getcwd, ENOENT, SPARE),
    REFUSE(getdents64, EIO, NEEDED),
    REFUSE(ioctl, ENOTTY, SPARE),
    REFUSE(kcmp, EPERM, SPARE),
    REFUSE(io_uring_enter, EPERM, SPARE),
    REFUSE(lseek, EINVAL, REPORTS),
    REFUSE(madvise, EINVAL, SPARE),
    REFUSE(membarrier, ENOSYS, SPARE),
    REFUSE(memfd_create, ENOSYS, REPORTS),
    REFUSE(mincore, EPERM, SPARE),
    REFUSE(mmap, ENOMEM, NEEDED),
    REFUSE(mprotect, ENOMEM, NEEDED),
    REFUSE(munmap, ENOMEM, SPARE),
    REFUSE(nanosleep, EPERM, SPARE),
    REFUSE(openat, EMFILE, NEEDED),
    REFUSE(prctl, EPERM, SPARE),
    REFUSE(pread64, EIO, SPARE),
    REFUSE(prlimit64, EPERM, SPARE),
    REFUSE(process_vm_readv, EPERM, SPARE),
    REFUSE(read, EIO, NEEDED),
    REFUSE(readlinkat, EACCES, NEEDED),
    REFUSE(rt_sigaction, EPERM, NEEDED),
    REFUSE(rt_sigpending, EPERM, SPARE),
    REFUSE(rt_sigprocmask, EPERM, SPARE),
    REFUSE(rt_sigtimedwait, EPERM, SPARE),
    REFUSE(rt_tgsigqueueinfo, EPERM, NEEDED),
    REFUSE(sched_getaffinity, EPERM, SPARE),
    REFUSE(sched_setaffinity, EPERM, SPARE),
    REFUSE(sched_yield, EPERM, SPARE),
    REFUSE(sigaltstack, EPERM, SPARE),
    REFUSE(sysinfo, EPERM, SPARE),
    REFUSE(userfaultfd, EPERM, SPARE),
    REFUSE(wait4, ECHILD, REPORTS),
    REFUSE(write, ENOSPC, SPARE),
};

/* For every thread, the collector's too. */
static void apply(const refusal *refused)
{
    unsigned other = (unsigned)(refused->call == SYS_clone ? SYS_clone3 : refused->call);
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)refused->call, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, other, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (unsigned)refused->error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = { sizeof code / sizeof *code, code };

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) != 0)
        _exit(NO_SECCOMP);
}

static const refusal *named(const char *name)
{
    for (size_t i = 0; i < sizeof refusals / sizeof *refusals; i++)
        if (strcmp(refusals[i].name, name) == 0)
            return &refusals[i];
    abort();
}

/* This runs once the loader has mapped everything, and before any library's constructor. */
static void apply_early(int argc, char **argv, char **environment)
{
    (void)environment;
    if (argc == 3 && strcmp(argv[1], "--early") == 0)
        apply(named(argv[2]));
}

__attribute__((section(".preinit_array"), used)) static void (*const early)(int, char **,
                                                                            char **) = apply_early;

typedef struct block {
    struct block *next;
    size_t number;
} block;

static _Atomic bool ran_out;

static block *new_block(block *next, size_t number)
{
    block *fresh = malloc(BLOCK_BYTES);

    if (fresh)
        *fresh = (block){ next, number };
    else if (errno == ENOMEM)
        ran_out = true;
    else
        abort();
    return fresh;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): leaking is its job */
static void *keep_and_leak(void *bytes)
{
    block *list = NULL;
    size_t length = 0;

    for (block *longer; length < KEPT_BLOCKS && (longer = new_block(list, length + 1)); length++)
        list = longer;
    for (size_t done = 0; done < (size_t)bytes && new_block(NULL, 0);)
        done += BLOCK_BYTES;
    for (; length; length--, list = list->next)
        if (!list || list->number != length)
            abort();
    return NULL;
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */

/* The program's own thread may be what is refused. */
static void work(size_t bytes)
{
    pthread_t other;
    bool started = pthread_create(&other, NULL, keep_and_leak, (void *)bytes) == 0;

    keep_and_leak((void *)bytes);
    if (started)
        pthread_join(other, NULL);
}

static int run_subject(bool late, const refusal *refused)
{
    if (late) {
        work(6 * MIB);
        apply(refused);
    }
    work(12 * MIB);
    return ran_out ? NO_MEMORY : 0;
}

typedef struct trial {
    const char *library;
    const refusal *refused;
    bool late, leaks;
} trial;

static _Noreturn void become_subject(trial run, FILE *errors)
{
    setenv("LD_PRELOAD", run.library, 1);
    setenv("TINGE_RECLAIM", "either", 1);
    setenv("TINGE_MAX_HEAP", "12M", 1);
    setenv("TINGE_COLLECT_EVERY", "8M", 1);
    setenv("TINGE_WORKERS", "2", 1);
    setenv("TINGE_STATS", "/dev/null", 1);
    setenv("TINGE_LEAKS", run.leaks ? "on" : "off", 1);
    dup2(fileno(errors), STDERR_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(PATIENCE_SECONDS);
    execl("/proc/self/exe", "refuser", run.late ? "--late" : "--early", run.refused->name,
          (char *)NULL);
    _exit(127);
}

static bool is_acceptable(trial run, int status, const char *errors)
{
    bool explained = strstr(errors, "tinge") != NULL;

    if (status == NO_MEMORY && run.refused->error == ENOMEM)
        return run.refused->need == NEEDED;
    if (status == BAD_START || status == NO_MEMORY)
        return run.refused->need == NEEDED && explained;
    return run.leaks ? explained && (status == 0 || status == LEAKED) : status == 0;
}

static bool run_trial(trial run, unsigned number)
{
    char text[512];
    FILE *errors = tmpfile();
    pid_t child = errors ? fork() : -1;
    int status;

    if (child == 0)
        become_subject(run, errors);
    if (child < 0 || waitpid(child, &status, 0) != child)
        abort();
    status = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    rewind(errors);
    text[fread(text, 1, sizeof text - 1, errors)] = 0;
    (void)fclose(errors);

    bool passed = status == NO_SECCOMP || is_acceptable(run, status, text);
    printf("%s %u - without %s %s the start: status %d%s\n", passed ? "ok" : "not ok", number,
           run.refused->name, run.late ? "after" : "before", status,
           status == NO_SECCOMP ? " # SKIP no seccomp" : "");
    (void)fflush(stdout);
    if (!passed || getenv("VERBOSE"))
        (void)fputs(text, stderr);
    return passed;
}

int main(int argc, char **argv)
{
    bool passed = true;
    unsigned count = 0;

    if (argc == 3 && argv[1][0] == '-')
        return run_subject(strcmp(argv[1], "--late") == 0, named(argv[2]));
    for (size_t i = 0; argc > 1 && i < sizeof refusals / sizeof *refusals; i++) {
        const refusal *refused = &refusals[i];

        for (int late = 0; late < 2 && (argc < 3 || refused == named(argv[2])); late++)
            passed &=
                run_trial((trial){ argv[1], refused, late, refused->need == REPORTS }, ++count);
    }
    printf("1..%u\n", count);
    return passed && count ? 0 : 1;
}
