/* flags.h: command-line flags, described by tables. `--flag value` and `--flag=value` both work.
 *
 * A mistake ends the process with status 2 and a message that gives the flag's name, its value and
 * what is accepted. `--help` prints the tables and ends it with status 0. */
#ifndef TINGE_TOOLS_FLAGS_H
#define TINGE_TOOLS_FLAGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define EXIT_USAGE 2

/* Exactly one destination is set, and its type is the flag's. A table ends with a zeroed row. */
typedef struct flag {
    const char *name;        /* "--threads" */
    const char *placeholder; /* "N" in the help; NULL for a switch */
    const char *help;

    bool *on;          /* alone, or with =on, =off and their synonyms */
    uint64_t *count;   /* a whole number */
    size_t *bytes;     /* 512M, 0.5G, 50% */
    double *number;    /* 1.5 */
    double *seconds;   /* 90, 90s, 1.5m, 1h, 200ms */
    int *choice;       /* an index into `choices`, matched in any case */
    const char **text; /* anything but the empty string */

    double least, most;         /* bounds of the numeric kinds; a `most` of 0 is no bound */
    const char *const *choices; /* ends with NULL */
    bool *given;                /* if not NULL, set when the flag appears */
} flag;

typedef struct command_line {
    const char *command;     /* "tinge bench", which starts every message */
    const char *synopsis;    /* "[OPTIONS] [WORKLOAD]" */
    const char *description; /* a paragraph, without the last newline */
    const flag *tables[3];   /* the unused ones are NULL */
    void (*print_more_help)(FILE *out);
    bool operand_ends_flags; /* for a command that runs another, whose flags follow */
} command_line;

/* Stores each flag in argv[1...]. Moves the operands to argv[0...], ends them with NULL and
 * returns their number. Everything after `--` is an operand. */
int flags_parse(const command_line *line, int argc, char **argv);

/* Reports a mistake that the tables cannot express, and exits with EXIT_USAGE. */
_Noreturn void flags_fail(const command_line *line, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
