/* measure.c: `measure LOG COMMAND...` runs the command, and adds a line to LOG with its seconds,
 * its peak RSS in KiB and its CPU seconds. It is small, since a child's peak starts from its
 * parent's size. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double seconds_of(struct timeval span)
{
    return (double)span.tv_sec + (double)span.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
    struct timespec start, end;
    struct rusage usage;
    int status;

    if (argc < 3)
        return 2;
    clock_gettime(CLOCK_MONOTONIC, &start);

    pid_t child = fork();
    if (child == 0) {
        char **command = argv + 2;

        /* As env does, but without the time that starting it would take. */
        for (; command[1] && strchr(*command, '='); command++)
            putenv(*command);
        execvp(*command, command);
        perror(*command);
        _exit(127);
    }
    if (child < 0 || wait4(child, &status, 0, &usage) != child)
        return 1;
    clock_gettime(CLOCK_MONOTONIC, &end);

    dprintf(open(argv[1], O_WRONLY | O_APPEND | O_CREAT, 0600), "%.6f %ld %.6f\n",
            (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9,
            usage.ru_maxrss, seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime));
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
