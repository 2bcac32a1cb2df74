/* child.c: a child process, watched through two pipes. */
#include "bench/driver/child.h"

#include <assert.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "common/cpus.h"
#include "common/progress.h"
#include "common/text.h"

/* Seldom, so that the driver takes next to nothing from what it measures. */
#define PROGRESS_INTERVAL_MS 1000

/* 0 would mean the default, of 50 microseconds. */
#define LEAST_TIMER_SLACK_NS 1UL

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./"

void child_command_add(child_command *command, char *word)
{
    assert(command->count < CHILD_MAX_WORDS);
    command->words[command->count++] = word;
}

void child_command_free(child_command *command)
{
    while (command->count > 0) {
        free(command->words[--command->count]);
        command->words[command->count] = NULL;
    }
}

static void print_quoted(const char *word)
{
    if (*word && !word[strspn(word, SHELL_SAFE)]) {
        fputs(word, stdout);
        return;
    }
    putchar('\'');
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*word);
    }
    putchar('\'');
}

void child_command_print(const child_command *command)
{
    if (command->exact_timers)
        printf("sh -c 'echo %lu >/proc/self/timerslack_ns && exec \"$@\"' sh ",
               LEAST_TIMER_SLACK_NS);
    if (command->cpus) {
        char *list = cpus_list(command->cpus);

        printf("taskset -c %s ", list);
        free(list);
    }
    for (size_t i = 0; i < command->count; i++) {
        print_quoted(command->words[i]);
        putchar(i + 1 < command->count ? ' ' : '\n');
    }
}

/* Before exec, so that a runtime sizes itself for them and all its threads inherit them. */
static bool set_conditions(const child_command *command)
{
    return (!command->cpus || cpus_confine(command->cpus)) &&
           (!command->exact_timers || prctl(PR_SET_TIMERSLACK, LEAST_TIMER_SLACK_NS) == 0);
}

static pid_t start(const child_command *command, int output, int errors)
{
    pid_t parent = getpid(), child = fork();

    if (child < 0)
        err(EXIT_FAILURE, "cannot start %s", command->words[0]);
    if (child > 0)
        return child;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (command->most_seconds > 0)
        setpgid(0, 0);
    if (getppid() == parent && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(errors, STDERR_FILENO) >= 0 && set_conditions(command))
        execv(command->words[0], command->words);
    warn("cannot run %s", command->words[0]);
    _exit(127);
}

/* Moves what is ready to `to`, and stops the polling of a pipe that has ended. */
static void drain(struct pollfd *from, FILE *to)
{
    char buffer[4096];

    if (from->fd < 0 || !from->revents)
        return;

    ssize_t length = read(from->fd, buffer, sizeof(buffer));
    if (length > 0) {
        progress_clear();
        fwrite(buffer, 1, (size_t)length, to);
    } else if (length == 0 || errno != EINTR) {
        close(from->fd);
        from->fd = -1;
    }
}

/* Sets `*is_late` if it had to kill the child. */
static char *gather(const child_command *command, pid_t child, int output, int errors,
                    const char *activity, bool *is_late)
{
    struct pollfd pipes[] = { { output, POLLIN, 0 }, { errors, POLLIN, 0 } };
    uint64_t start_ns = tinge_now_ns();
    char *text = NULL;
    size_t length;
    FILE *gathered = open_memstream(&text, &length);

    if (!gathered)
        err(EXIT_FAILURE, "cannot gather a run's output");
    while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
        double seconds = (double)(tinge_now_ns() - start_ns) / TINGE_SECOND;

        if (command->most_seconds > 0 && seconds > command->most_seconds)
            *is_late |= kill(-child, SIGKILL) == 0;
        progress_show("%s, %u s", activity, (unsigned)seconds);
        if (poll(pipes, 2, PROGRESS_INTERVAL_MS) > 0) {
            drain(&pipes[0], gathered);
            drain(&pipes[1], stderr);
        }
    }
    progress_clear();
    fclose(gathered);
    return text;
}

char *child_run(const child_command *command, const char *activity, char **failure,
                size_t *peak_rss_bytes)
{
    int output[2], errors[2], status;
    struct rusage usage;

    if (pipe2(output, O_CLOEXEC) != 0 || pipe2(errors, O_CLOEXEC) != 0)
        err(EXIT_FAILURE, "cannot make a pipe");

    /* If the caller ignores this signal, so do we, and the child's status would be lost. */
    signal(SIGCHLD, SIG_DFL);
    pid_t child = start(command, output[1], errors[1]);
    close(output[1]);
    close(errors[1]);

    bool is_late = false;
    char *text = gather(command, child, output[0], errors[0], activity, &is_late);
    if (wait4(child, &status, 0, &usage) < 0)
        err(EXIT_FAILURE, "cannot wait for %s", command->words[0]);
    if (peak_rss_bytes)
        *peak_rss_bytes = (size_t)usage.ru_maxrss * 1024;
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0)
        return text;

    free(text);
    if (WIFEXITED(status))
        *failure = text_printf("it ended with status %d", WEXITSTATUS(status));
    else if (is_late)
        *failure = text_printf("it took more than %g s", command->most_seconds);
    else
        *failure = text_printf("it was killed: %s", strsignal(WTERMSIG(status)));
    return NULL;
}
