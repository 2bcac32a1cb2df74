/* harness.h: cases that are written once, and run on Boehm's library and on Tinge's.
 *
 * The program is compiled against Boehm's headers and linked with Boehm's library, as any client
 * is. It starts itself again for each case, so a case begins with an untouched collector. */
#ifndef TINGE_TESTS_LIBGC_HARNESS_H
#define TINGE_TESTS_LIBGC_HARNESS_H

#define GC_THREADS
#define GC_NO_THREAD_REDIRECTS /* so that a case says which pthread_create it means */
#define GC_ATTR_MALLOC         /* or the compiler drops stores that only the collector reads */

#include <errno.h>
#include <gc/gc.h>
#include <gc/gc_inline.h>
#include <gc/gc_mark.h>
#include <gc/gc_pthread_redirects.h>
#include <gc/gc_typed.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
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
    const char *settings; /* NAME=VALUE, with spaces between */
    const char *says;     /* what the output must hold; without it, there must be none */
    bool dies;            /* it ends early, and not by a failed check */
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

#define CHECK_AT(file, line, condition) ((condition) ? (void)0 : test_fail(file, line, #condition))
#define CHECK(condition) CHECK_AT(__FILE__, __LINE__, condition)

/* An object whose contents show whether it has been given to someone else. */
typedef struct probe {
    void *next; /* for the case to use */
    size_t index;
    uint64_t seal[4];
} probe;

probe *probe_create(size_t index);
probe *probe_seal(void *memory, size_t index);
bool probe_is_intact(const probe *object);

/* Enough probes that a few kept by stale words do not matter, each behind a disappearing link. */
#define HERD ((size_t)400)
#define MOST (HERD * 9 / 10)

typedef struct herd {
    GC_hidden_pointer links[HERD];
} herd;

/* A herd of what `make` returns for each index. */
herd *herd_make(probe *(*make)(size_t index));

/* A herd whose only pointers, plus `offset`, are every `stride` words from `slots`. */
herd *herd_spread(void **slots, size_t stride, size_t offset);
herd *herd_in(void **slots);
size_t herd_count_alive(const herd *watched);

/* Both collect. The first also shows that an unreferenced herd was reclaimed meanwhile. */
#define CHECK_KEPT(watched) check_kept(__FILE__, __LINE__, watched)
#define CHECK_RECLAIMED(watched) check_reclaimed(__FILE__, __LINE__, watched)
void check_kept(const char *file, int line, const herd *watched);
void check_reclaimed(const char *file, int line, const herd *watched);

/* Zeroes the dead part of the stack, and collects. */
void collect(void);

/* Allocates that much garbage of a probe's size, and overwrites it. */
void churn(size_t bytes);

/* Zeroed words that neither library scans unless told to. */
void **unscanned_words(size_t count);

/* Overwrites memory in a way that the compiler may not leave out. */
void fill(void *start, int byte, size_t bytes);
bool is_filled(const void *start, int byte, size_t bytes);

pthread_t start_thread(void *(*run)(void *), void *argument);
void *join_thread(pthread_t thread);
void await(sem_t *semaphore);

/* Waits for a child and checks that it ended with status 0. */
void check_child(pid_t child);

#endif
