/* harness.h: tests that each run in a preloaded process of their own.
 *
 * The program is linked with nothing of Tinge's. It starts itself again for each case, under the
 * case's settings, and reports in the Test Anything Protocol. */
#ifndef TINGE_TESTS_PRELOAD_HARNESS_H
#define TINGE_TESTS_PRELOAD_HARNESS_H

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define PATIENCE_SECONDS 90
#define NOINLINE __attribute__((noinline))

typedef struct test_case {
    const char *name;
    const char *group; /* the file */
    void (*run)(void);
    const char *settings; /* NAME=VALUE, with spaces between; these override the defaults */
    const char *says;     /* what stderr must hold; without it, stderr must be empty */
    const char *beside;   /* a library to preload after Tinge's */
    int status;
    unsigned least_cycles; /* in the statistics file */
    unsigned most_cycles;  /* 0 is any number */
    bool once;             /* not again with write tracking off */
    struct test_case *next;
} test_case;

void test_register(test_case *added);

/* Unless a case says otherwise, the policy is `either` and a cycle is forced after each MiB. */
#define UNFORCED "TINGE_COLLECT_EVERY=off"
#define NO_SETTINGS "TINGE_RECLAIM= TINGE_COLLECT_EVERY= TINGE_WRITE_TRACKING="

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

#define CHECK(condition) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, #condition))

/* An address in a form that no collector can recognise. */
typedef struct hidden {
    uintptr_t scrambled;
    uint64_t serial; /* of a probe, to tell it from a later one in its place */
} hidden;

static inline hidden hide(const void *pointer)
{
    return (hidden){ ~(uintptr_t)pointer, 0 };
}

static inline void *reveal(hidden address)
{
    return (void *)~address.scrambled;
}

/* A block with known contents. */
#define PROBE_BYTES ((size_t)2304)
hidden probe_create(void);

/* Stores the only pointer to a new probe, plus `offset`. */
hidden probe_create_at(void *volatile *slot, uintptr_t offset);

/* Whether a probe is allocated and intact. */
bool probe_is_alive(hidden probe);

/* Zeroes the dead part of the stack, and the registers that a call may leave pointers in. */
void scrub(void);

/* Allocates and frees about that much. */
void churn(size_t bytes);

/* Returns once whole cycles have run, as shown by unreferenced probes having been reclaimed. */
void run_cycles(void);

/* The same, until this probe is no longer allocated. */
void await_reclaimed(hidden probe);

/* Runs cycles, and checks that the probes outlive them. */
void check_all_live(const hidden *probes, size_t count);

/* The same, until most of them are gone: a stale word may keep any one. */
void await_most_reclaimed(const hidden *probes, size_t count);

/* A thread that runs cycles one after another. Stopping it checks that some ran. */
void background_cycles_start(void);
void background_cycles_stop(void);

/* Returns once that thread has seen more cycles finish. */
void background_cycles_await(void);

/* The library that is built from plugin.c. */
void *load_plugin(int flags);

pthread_t start_thread(void *(*run)(void *), void *argument);
void *map_pages(size_t bytes, int flags);
size_t resident_pages_in(void *start, size_t bytes);
double now_seconds(void);

/* A number from /proc/self/status, such as "VmRSS:". */
size_t status_field(const char *name);

/* Waits for a child and checks that it ended with status 0. */
void check_child(pid_t child);

#endif
