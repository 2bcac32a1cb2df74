/* runner.c: `PROGRAM [--filter PATTERN]` runs each test in a child, two at a time. */
#include "criterion/criterion.h"

#include <fnmatch.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define JOBS 2
#define TEST_SECONDS 300

enum { FAILED = 99, SKIPPED = 77 };

typedef struct job {
    const runner_entry *test;
    pid_t child;
} job;

static runner_entry *entries;
static unsigned passed, failed;

void runner_add(runner_entry *entry)
{
    entry->next = entries;
    entries = entry;
}

void runner_skip(void)
{
    _exit(SKIPPED);
}

/* To stdout, since a test may have taken stderr for itself. */
void runner_fail(const char *file, int line, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    dprintf(STDOUT_FILENO, "%s:%d: ", file, line);
    vdprintf(STDOUT_FILENO, format, arguments);
    dprintf(STDOUT_FILENO, "\n");
    va_end(arguments);
    _exit(FAILED);
}

static const runner_entry *suite_of(const runner_entry *test)
{
    static const runner_entry plain;

    for (const runner_entry *entry = entries; entry; entry = entry->next)
        if (!entry->name && strcmp(entry->suite, test->suite) == 0)
            return entry;
    return &plain;
}

static bool is_chosen(const runner_entry *test, const char *pattern)
{
    char name[256];

    if (!test->name || test->disabled || suite_of(test)->disabled)
        return false;
    (void)snprintf(name, sizeof name, "%s/%s", test->suite, test->name);
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static job begin(const runner_entry *test)
{
    const runner_entry *suite = suite_of(test);
    void (*steps[])(void) = { suite->init, test->init, test->run, test->fini, suite->fini };
    pid_t child = fork();

    if (child < 0)
        abort();
    if (child > 0)
        return (job){ test, child };
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(TEST_SECONDS);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        if (steps[i])
            steps[i]();
    _exit(test->exit_code ? FAILED : 0);
}

static void judge(const runner_entry *test, int status)
{
    const runner_entry *suite = suite_of(test);
    int signal = test->signal ? test->signal : suite->signal;
    int expected = signal ? -signal : test->exit_code ? test->exit_code : suite->exit_code;
    int outcome = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);

    if (outcome == expected) {
        passed++;
    } else if (outcome != SKIPPED) {
        failed++;
        dprintf(STDOUT_FILENO, "FAILED: %s/%s, with status %d\n", test->suite, test->name, outcome);
    }
}

/* Waits for any of the jobs, and moves the last one to its place. */
static void finish_one(job *jobs, size_t count)
{
    int status;
    pid_t child = wait(&status);

    for (size_t i = 0; i < count; i++) {
        if (jobs[i].child == child) {
            judge(jobs[i].test, status);
            jobs[i] = jobs[count - 1];
            return;
        }
    }
    abort();
}

int main(int argc, char **argv)
{
    const char *pattern = argc == 3 && strcmp(argv[1], "--filter") == 0 ? argv[2] : "*";
    job jobs[JOBS];
    size_t running = 0;

    for (const runner_entry *test = entries; test; test = test->next) {
        if (!is_chosen(test, pattern))
            continue;
        if (running == JOBS)
            finish_one(jobs, running--);
        jobs[running++] = begin(test);
    }
    while (running)
        finish_one(jobs, running--);
    printf("%u passed, %u failed\n", passed, failed);
    return failed || !passed;
}
