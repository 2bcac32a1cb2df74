/* driver.c: runs each case in a child, judges how it ended, and reports. */
#include "driver.h"

#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define SKIPPED 77
#define CHECK_FAILED 99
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
    _exit(CHECK_FAILED);
}

void test_skip(const char *reason)
{
    dprintf(STDERR_FILENO, "%s", reason);
    _exit(SKIPPED);
}

const test_case *test_find(const char *name)
{
    const test_case *each = cases;

    while (each && strcmp(each->name, name) != 0)
        each = each->next;
    CHECK(each);
    return each;
}

static _Noreturn void become_case(const trial *run, const char *stats_path, FILE *output)
{
    static char *settings;

    settings = strdup(run->of->settings ? run->of->settings : "");
    setenv("TINGE_STATS", stats_path, 1);
    setenv("TINGE_WRITE_TRACKING", run->way->tracking ? "on" : "off", 1);
    for (char *setting = strtok(settings, " "); setting; setting = strtok(NULL, " "))
        putenv(setting);
    dup2(fileno(output), STDERR_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
    run->way->execute(run->of);
    _exit(CHECK_FAILED);
}

/* The case may be deaf to every signal but the one that kills. */
static void await_case(trial *run, pid_t child)
{
    double deadline = now_seconds() + CASE_SECONDS;
    int status;

    while (waitpid(child, &status, WNOHANG) == 0) {
        run->hung = now_seconds() > deadline;
        if (run->hung)
            kill(-child, SIGKILL);
        poll(NULL, 0, 1);
    }
    run->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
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

unsigned long trial_counter(const trial *run, const char *key)
{
    const char *found = strstr(run->stats, key);

    return found ? strtoul(found + strlen(key), NULL, 10) : 0;
}

static bool died_on_purpose(int status)
{
    return status == 128 + SIGABRT || (status != 0 && status < CHECK_FAILED);
}

static const char *judge(const trial *run)
{
    const test_case *of = run->of;
    unsigned long cycles = trial_counter(run, "\"cycles\":");

    if (run->hung)
        return "it hung";
    if (of->dies ? !died_on_purpose(run->status) : run->status != of->status)
        return "the exit status is wrong";
    if (of->says ? !strstr(run->output, of->says) : run->output[0] != '\0')
        return "the output is wrong";
    if (!run->way->on_peer && cycles < of->least_cycles)
        return "too few cycles ran";
    if (of->most_cycles && cycles > of->most_cycles)
        return "too many cycles ran";
    return run->way->judge ? run->way->judge(run) : NULL;
}

static bool run_trial(const test_case *of, const test_way *way, unsigned number)
{
    trial run = { .of = of, .way = way };
    double start = now_seconds();

    execute(&run);
    bool skipped = run.status == SKIPPED;
    const char *fault = skipped ? NULL : judge(&run);
    printf("%s %u - %s%s (%.2f s)%s%s\n", fault ? "not ok" : "ok", number, of->name,
           way->note ? way->note : "", now_seconds() - start, skipped ? " # SKIP " : "",
           skipped ? run.output : "");
    fflush(stdout);
    if (fault)
        fprintf(stderr, "%s: %s; status %d\n%s", of->name, fault, run.status, run.output);
    return !fault;
}

static bool suits(const test_case *of, const test_way *way)
{
    return way->on_peer ? !of->tinge_only : way->tracking || !of->once;
}

int test_run_all(const test_way *ways, size_t way_count, const char *word)
{
    bool passed = true;
    unsigned count = 0;

    for (const test_case *each = cases; each; each = each->next) {
        if (word && !strstr(each->name, word) && !strstr(each->group, word))
            continue;
        for (size_t i = 0; i < way_count; i++) {
            if (suits(each, &ways[i]))
                passed &= run_trial(each, &ways[i], ++count);
        }
    }
    printf("1..%u\n", count);
    return passed && count ? 0 : 1;
}
