/* cases.h: tests that each need a process of their own, under a library that replaces another.
 *
 * The program is linked with nothing of Tinge's. It starts itself again for each case, under the
 * case's settings, and reports in the Test Anything Protocol. */
#ifndef TINGE_TESTS_CASES_H
#define TINGE_TESTS_CASES_H

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define NOINLINE __attribute__((noinline))

typedef struct test_case {
    const char *name;
    const char *group; /* the file */
    void (*run)(void);
    const char *settings; /* NAME=VALUE, with spaces between; these override the suite's */
    const char *says;     /* what the output must hold; without it, there must be none */
    int status;
    bool dies;             /* it ends early with any status, and not by a failed check */
    unsigned least_cycles; /* in Tinge's statistics file */
    unsigned most_cycles;  /* 0 is any number */

    /* For the preloaded allocator. */
    const char *beside; /* a library to preload after Tinge's */
    bool once;          /* not again with write tracking off */

    /* For libgc. */
    bool tinge_only;
    bool races;         /* with write tracking, its cycles must have marked concurrently */
    bool uninitialized; /* the harness does not call GC_init() first */

    struct test_case *next;
} test_case;

/* For `says`: there is output, in each library's own words. */
#define SOMETHING "\n"

void test_register(test_case *added);

#define TEST(function, ...)                                                                        \
    static void function(void);                                                                    \
    __attribute__((constructor)) static void register_##function(void)                             \
    {                                                                                              \
        static test_case entry = {                                                                 \
            .name = #function, .group = __FILE__, .run = function, __VA_ARGS__                     \
        };                                                                                         \
        test_register(&entry);                                                                     \
    }                                                                                              \
    static void function(void)

_Noreturn void test_fail(const char *file, int line, const char *condition);
_Noreturn void test_skip(const char *reason);

#define CHECK_AT(file, line, condition) ((condition) ? (void)0 : test_fail(file, line, #condition))
#define CHECK(condition) CHECK_AT(__FILE__, __LINE__, condition)

/* Overwrites memory in a way that the compiler may not leave out. */
void fill(void *start, int byte, size_t bytes);
bool is_filled(const void *start, int byte, size_t bytes);

void *map_pages(size_t bytes, int flags);
size_t resident_pages_in(void *start, size_t bytes);
double now_seconds(void);

/* A number from /proc/self/status, such as "VmRSS:". */
size_t status_field(const char *name);

void await(sem_t *semaphore);

/* Waits for a child and checks that it ended with status 0. */
void check_child(pid_t child);

#endif
