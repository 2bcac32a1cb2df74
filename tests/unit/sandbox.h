/* sandbox.h: shaping and watching the test's own process. Criterion gives each test a fresh one,
 * so nothing here needs undoing. */
#ifndef TINGE_TESTS_SANDBOX_H
#define TINGE_TESTS_SANDBOX_H

#include "base/clock.h"
#include "base/sys.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Waits for another thread, for far longer than it can need. */
#define EVENTUALLY(condition)                                                                      \
    do {                                                                                           \
        uint64_t deadline_ns = tinge_now_ns() + 90 * TINGE_SECOND;                                 \
        bool came_true;                                                                            \
        while (!(came_true = (condition)) && tinge_now_ns() < deadline_ns)                         \
            tinge_sleep_ns(TINGE_MS);                                                              \
        cr_assert(came_true, "never true: %s", #condition);                                        \
    } while (0)

/* Makes a system call fail, for this thread and those that it starts, when a 32-bit word of its
 * arguments compares so with `value`. With an error of 0 it does nothing and reports success. */
static inline void refuse_when(unsigned call, unsigned word, unsigned comparison, unsigned value,
                               int error)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                 (unsigned)offsetof(struct seccomp_data, args) + 4 * word),
        BPF_JUMP(BPF_JMP | comparison | BPF_K, value, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (unsigned)error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = { sizeof code / sizeof *code, code };

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        cr_skip_test("seccomp filters are not available");
}

static inline void refuse(unsigned call, int error)
{
    refuse_when(call, 0, BPF_JGE, 0, error);
}

static inline void refuse_advice(unsigned advice, int error)
{
    refuse_when(SYS_madvise, 4, BPF_JEQ, advice, error);
}

/* Sets the soft limit, and returns the one before. */
static inline rlim_t set_limit(int resource, rlim_t value)
{
    struct rlimit limit;

    getrlimit(resource, &limit);
    rlim_t before = limit.rlim_cur;
    limit.rlim_cur = value;
    if (setrlimit(resource, &limit) != 0)
        abort();
    return before;
}

/* The start of a file, good until the next call; "" if there is no such file. */
static inline const char *file_text(const char *path)
{
    static char text[1 << 18];
    FILE *file = fopen(path, "r");

    text[file ? fread(text, 1, sizeof text - 1, file) : 0] = '\0';
    if (file)
        (void)fclose(file);
    return text;
}

static inline void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");

    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0, "cannot write %s", path);
}

static inline size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;

    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

#define ASSERT_HAS(text, part) cr_assert(strstr(text, part), "no \"%s\" in: %s", part, text)

/* It appends, since the kernel does not lock the offset of such a file: two threads that wrote at
 * once would write to the same place. */
static inline void capture_stderr(void)
{
    int file = memfd_create("stderr", 0);

    cr_assert_eq(fcntl(file, F_SETFL, O_APPEND), 0);
    cr_assert_eq(dup2(file, STDERR_FILENO), STDERR_FILENO);
    close(file);
}

static inline const char *captured(void)
{
    return file_text("/proc/self/fd/2");
}

/* A line of /proc/self/status, such as "VmSize:". */
static inline size_t status_number(const char *name)
{
    return strtoul(strstr(file_text("/proc/self/status"), name) + strlen(name), NULL, 10);
}

static inline size_t status_bytes(const char *name)
{
    return status_number(name) * 1024;
}

static inline size_t mapping_count(void)
{
    return occurrences(file_text("/proc/self/maps"), "\n");
}

/* Whether the mapping at `address` has one of the two-letter VmFlags of /proc/self/smaps. */
static inline bool mapping_has_flag(uintptr_t address, const char *flag)
{
    FILE *file = fopen("/proc/self/smaps", "r");
    char line[512];
    bool inside = false, has = false;

    cr_assert_not_null(file);
    while (fgets(line, sizeof line, file)) {
        char *rest;
        uintptr_t start = strtoul(line, &rest, 16);

        if (*rest == '-')
            inside = start <= address && address < strtoul(rest + 1, NULL, 16);
        else if (inside && strncmp(line, "VmFlags:", 8) == 0)
            has = strstr(line + 8, flag) != NULL;
    }
    (void)fclose(file);
    return has;
}

/* Asks the kernel to read it, which cannot fault. */
static inline bool is_readable(uintptr_t address)
{
    int ends[2];

    cr_assert_eq(pipe(ends), 0);
    bool readable = TINGE_SYS(SYS_write, ends[1], address, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return readable;
}

/* The exit status, or minus the signal. */
static inline int wait_for(pid_t child)
{
    int status = 0;

    cr_assert_eq(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static inline char *scratch_directory(void)
{
    static char path[] = "/tmp/tinge-test-XXXXXX";

    return path;
}

/* A fixture: the test runs in an empty directory of its own. */
static inline void enter_scratch(void)
{
    cr_assert(mkdtemp(scratch_directory()) && chdir(scratch_directory()) == 0);
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static inline void leave_scratch(void)
{
    nftw(scratch_directory(), remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* SplitMix64. */
static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (bits ^ bits >> 31) % bound;
}

#endif
