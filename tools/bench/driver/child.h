/* child.h: running another program and collecting what it prints. */
#ifndef TINGE_BENCH_CHILD_H
#define TINGE_BENCH_CHILD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CHILD_MAX_WORDS 48

/* Start from { 0 }. */
typedef struct child_command {
    char *words[CHILD_MAX_WORDS + 1];
    size_t count;
    uint64_t cpus;       /* if not 0, it is confined to this many processors */
    bool exact_timers;   /* its threads have the least timer slack */
    double most_seconds; /* if not 0, it and all that it started are killed after this long */
} child_command;

/* Takes over `word`, which is from malloc. */
void child_command_add(child_command *command, char *word);
void child_command_free(child_command *command);

/* Prints it on one line, quoted for a shell, behind whatever gives it those conditions. */
void child_command_print(const child_command *command);

/* Runs the command with `activity` and the time so far on the progress line. Its stderr is passed
 * on, and it dies if this process does. Returns its output; or NULL, having set `*failure` to how
 * it ended. The caller frees either. `peak_rss_bytes` may be NULL. */
char *child_run(const child_command *command, const char *activity, char **failure,
                size_t *peak_rss_bytes);

#endif
