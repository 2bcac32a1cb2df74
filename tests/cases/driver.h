/* driver.h: what a suite's main() runs its cases with. */
#ifndef TINGE_TESTS_DRIVER_H
#define TINGE_TESTS_DRIVER_H

#include "cases.h"

typedef struct trial trial;

/* A way of running a case. */
typedef struct test_way {
    const char *note; /* follows the case's name in the report; may be NULL */
    bool tracking;    /* whether Tinge may track writes */
    bool on_peer;     /* it runs on the library that Tinge replaces */

    /* In the child: executes the program again, with "--case" and the case's name. */
    void (*execute)(const test_case *of);

    /* What else is wrong with a finished trial, or NULL. It may be NULL itself. */
    const char *(*judge)(const trial *run);
} test_way;

struct trial {
    const test_case *of;
    const test_way *way;
    int status; /* as a shell gives it */
    bool hung;
    char output[65536], stats[8192];
};

/* The case of that name, which must exist. */
const test_case *test_find(const char *name);

/* Runs in each way the cases whose name or file holds `word`, or all if that is NULL. Returns the
 * status for main(). */
int test_run_all(const test_way *ways, size_t way_count, const char *word);

/* A counter of the statistics file, by its key with the quotes and colon. */
unsigned long trial_counter(const trial *run, const char *key);

#endif
