/* driver.c: runs the cases, and reports in the Test Anything Protocol.
 *
 *     libgc_test boehm|tracked|paused TINGE [WORD]    those whose name or file holds WORD
 *     libgc_test --case NAME                          one, in this process, as for a debugger
 *
 * The last two ways go through `TINGE run --libgc`, with write tracking on and off. */
#include "harness.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#define CHECK_FAILED 99
#define CASE_SECONDS 120
#define LEAST_CONCURRENT_CYCLES 5

static test_case *cases, **last_case = &cases;

void test_register(test_case *added)
{
    *last_case = added;
    last_case = &added->next;
}

void test_fail(const char *file, int line, const char *condition)
{
    dprintf(STDERR_FILENO, "%s:%d: not true: %s\n", file, line, condition);
    _exit(CHECK_FAILED);
}

typedef struct trial {
    const test_case *of;
    const char *self, *tinge;
    bool on_boehm, tracking;
    int status;
    bool hung;
    char output[65536], stats[8192];
} trial;

static double now_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static _Noreturn void become_case(const trial *run, const char *stats_path, FILE *output)
{
    static char settings[256];

    snprintf(settings, sizeof settings, "%s", run->of->settings ? run->of->settings : "");
    unsetenv("LD_LIBRARY_PATH"); /* Meson puts the stand-in there */
    setenv("TINGE_STATS", stats_path, 1);
    setenv("TINGE_WRITE_TRACKING", run->tracking ? "on" : "off", 1);
    for (char *setting = strtok(settings, " "); setting; setting = strtok(NULL, " "))
        putenv(setting);
    dup2(fileno(output), STDERR_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
    if (run->on_boehm)
        execl(run->self, run->self, "--case", run->of->name, (char *)NULL);
    else
        execl(run->tinge, run->tinge, "run", "--libgc", "--", run->self, "--case", run->of->name,
              (char *)NULL);
    _exit(CHECK_FAILED);
}

static void await_case(trial *run, pid_t child)
{
    double deadline = now_seconds() + CASE_SECONDS;

    while (waitpid(child, &run->status, WNOHANG) == 0) {
        run->hung = now_seconds() > deadline;
        if (run->hung)
            kill(-child, SIGKILL);
        poll(NULL, 0, 1);
    }
}

static void read_text(FILE *file, char *text, size_t capacity)
{
    rewind(file);
    text[fread(text, 1, capacity - 1, file)] = '\0';
    fclose(file);
}

static void execute(trial *run)
{
    char stats_path[] = "/tmp/tinge-stats-XXXXXX";
    FILE *stats = fdopen(mkstemp(stats_path), "r"), *output = tmpfile();

    CHECK(stats && output);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0)
        become_case(run, stats_path, output);
    await_case(run, child);
    read_text(output, run->output, sizeof run->output);
    read_text(stats, run->stats, sizeof run->stats);
    unlink(stats_path);
}

static unsigned long counter(const trial *run, const char *key)
{
    const char *found = strstr(run->stats, key);

    return found ? strtoul(found + strlen(key), NULL, 10) : 0;
}

static bool died_on_purpose(int status)
{
    if (WIFSIGNALED(status))
        return WTERMSIG(status) == SIGABRT;
    return WEXITSTATUS(status) == 128 + SIGABRT ||
           (WEXITSTATUS(status) != 0 && WEXITSTATUS(status) < CHECK_FAILED);
}

static const char *judge(const trial *run)
{
    const test_case *of = run->of;

    if (run->hung)
        return "it hung";
    if (of->dies ? !died_on_purpose(run->status) : run->status != 0)
        return "the exit status is wrong";
    if (of->says ? !strstr(run->output, of->says) : run->output[0] != '\0')
        return "the output is wrong";
    if (!of->dies && run->on_boehm == (strstr(run->stats, "\"libgc\"") != NULL))
        return "it ran on the other library";
    /* A cycle that marks concurrently has two pauses or more. */
    if (of->races && run->tracking &&
        counter(run, "\"pauses\":") < counter(run, "\"cycles\":") + LEAST_CONCURRENT_CYCLES)
        return "too few cycles marked concurrently";
    return NULL;
}

static bool run_trial(trial *run, unsigned number)
{
    double start = now_seconds();

    execute(run);
    const char *fault = judge(run);
    printf("%s %u - %s (%.2f s)\n", fault ? "not ok" : "ok", number, run->of->name,
           now_seconds() - start);
    fflush(stdout);
    if (fault)
        fprintf(stderr, "%s: %s; wait status %#x\n%s", run->of->name, fault, run->status,
                run->output);
    return !fault;
}

/* Asks for asynchronous write protection, in user mode only. Older headers lack both names. */
static bool kernel_tracks_writes(void)
{
    struct uffdio_api api = { .api = UFFD_API, .features = 1U << 15 };
    int descriptor = (int)syscall(SYS_userfaultfd, O_CLOEXEC | 1);
    bool tracks = descriptor >= 0 && ioctl(descriptor, UFFDIO_API, &api) == 0;

    close(descriptor);
    return tracks;
}

static int run_here(const char *name)
{
    const test_case *each = cases;

    while (each && strcmp(each->name, name) != 0)
        each = each->next;
    CHECK(each);
    if (!each->uninitialized)
        GC_init();
    each->run();
    return 0;
}

int main(int argc, char **argv)
{
    static trial run;
    bool passed = true;
    unsigned count = 0;

    CHECK(argc >= 3);
    if (strcmp(argv[1], "--case") == 0)
        return run_here(argv[2]);

    run.self = argv[0];
    run.tinge = argv[2];
    run.on_boehm = strcmp(argv[1], "boehm") == 0;
    run.tracking = strcmp(argv[1], "tracked") == 0;
    CHECK(run.on_boehm || run.tracking || strcmp(argv[1], "paused") == 0);
    if (run.tracking && !kernel_tracks_writes()) {
        puts("1..0 # SKIP this kernel cannot track writes");
        return 0;
    }
    for (run.of = cases; run.of; run.of = run.of->next) {
        bool chosen = argc == 3 || strstr(run.of->name, argv[3]) || strstr(run.of->group, argv[3]);
        if (chosen && !(run.on_boehm && run.of->tinge_only))
            passed &= run_trial(&run, ++count);
    }
    printf("1..%u\n", count);
    return passed && count ? 0 : 1;
}
