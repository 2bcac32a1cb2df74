/* driver.c: `preload_test LIBRARY [WORD]` runs the cases whose name or file holds WORD. */
#include "harness.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define SKIPPED 77
#define CASE_SECONDS 120

static test_case *cases, **last_case = &cases;

void test_register(test_case *added)
{
    *last_case = added;
    last_case = &added->next;
}

void test_fail(const char *file, int line, const char *condition)
{
    dprintf(STDERR_FILENO, "%s:%d: not true: %s (errno %d)\n", file, line, condition, errno);
    _exit(1);
}

void test_skip(const char *reason)
{
    dprintf(STDERR_FILENO, "%s", reason);
    _exit(SKIPPED);
}

typedef struct trial {
    const test_case *of;
    const char *library;
    bool tracking;
    char stats_path[32];
    FILE *errors;
} trial;

static _Noreturn void become_case(const trial *run)
{
    char *settings = strdup(run->of->settings ? run->of->settings : "");
    char *libraries;

    CHECK(asprintf(&libraries, "%s:%s", run->library, run->of->beside ? run->of->beside : "") > 0);
    setenv("LD_PRELOAD", libraries, 1);
    setenv("TINGE_RECLAIM", "either", 1);
    setenv("TINGE_COLLECT_EVERY", "1M", 1);
    setenv("TINGE_STATS", run->stats_path, 1);
    setenv("TINGE_WRITE_TRACKING", run->tracking ? "on" : "off", 1);
    for (char *setting = strtok(settings, " "); setting; setting = strtok(NULL, " "))
        putenv(setting);
    dup2(fileno(run->errors), STDERR_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execl("/proc/self/exe", "preload_test", "--case", run->of->name, (char *)NULL);
    _exit(127);
}

/* The case may be deaf to every signal but the one that kills. */
static int await_case(pid_t child)
{
    double deadline = now_seconds() + CASE_SECONDS;
    int status;

    while (waitpid(child, &status, WNOHANG) == 0) {
        if (now_seconds() > deadline)
            kill(-child, SIGKILL);
        usleep(2000);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void read_text(FILE *file, char *text, size_t capacity)
{
    rewind(file);
    text[fread(text, 1, capacity - 1, file)] = '\0';
    fclose(file);
}

static const char *judge(const test_case *of, int status, const char *errors, const char *stats)
{
    static const char key[] = "\"cycles\":";
    const char *count = strstr(stats, key);
    unsigned long cycles = count ? strtoul(count + strlen(key), NULL, 10) : 0;

    if (status != of->status)
        return "the exit status is wrong";
    if (of->says ? !strstr(errors, of->says) : *errors != '\0')
        return "stderr is wrong";
    if (cycles < of->least_cycles)
        return "too few cycles ran";
    if (of->most_cycles && cycles > of->most_cycles)
        return "too many cycles ran";
    return NULL;
}

static bool run_trial(trial run, unsigned number)
{
    char errors[16384], stats[8192];
    double start = now_seconds();

    strcpy(run.stats_path, "/tmp/tinge-stats-XXXXXX");
    FILE *stats_file = fdopen(mkstemp(run.stats_path), "r");
    run.errors = tmpfile();
    CHECK(stats_file && run.errors);

    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0)
        become_case(&run);
    int status = await_case(child);
    read_text(run.errors, errors, sizeof errors);
    read_text(stats_file, stats, sizeof stats);
    unlink(run.stats_path);

    const char *fault = status == SKIPPED ? NULL : judge(run.of, status, errors, stats);
    printf("%s %u - %s%s (%.1f s)%s%s\n", fault ? "not ok" : "ok", number, run.of->name,
           run.tracking ? "" : ", in the pause", now_seconds() - start,
           status == SKIPPED ? " # SKIP " : "", status == SKIPPED ? errors : "");
    fflush(stdout);
    if (fault)
        fprintf(stderr, "%s: %s; status %d\n%s", run.of->name, fault, status, errors);
    return !fault;
}

int main(int argc, char **argv)
{
    bool passed = true;
    unsigned count = 0;

    CHECK(argc >= 2);
    for (const test_case *each = cases; each; each = each->next) {
        if (argc > 2 && strcmp(argv[1], "--case") == 0) {
            if (strcmp(each->name, argv[2]) != 0)
                continue;
            each->run();
            return 0;
        }
        if (argc > 2 && !strstr(each->name, argv[2]) && !strstr(each->group, argv[2]))
            continue;
        passed &= run_trial((trial){ .of = each, .library = argv[1], .tracking = true }, ++count);
        if (!each->once)
            passed &= run_trial((trial){ .of = each, .library = argv[1] }, ++count);
    }
    printf("1..%u\n", count);
    return passed && count ? 0 : 1;
}
