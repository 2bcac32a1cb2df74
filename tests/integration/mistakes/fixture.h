/* fixture.h: making a mistake in a child process, and reading what it was stopped with. */
#ifndef TINGE_TESTS_MISTAKES_FIXTURE_H
#define TINGE_TESTS_MISTAKES_FIXTURE_H

#include "../api/fixture.h"

#include <sys/mman.h>

static inline tinge_thread *start_tortured(void)
{
    return start_with((tinge_options){ .torture = 1 });
}

static inline tinge_thread *start_verified(void)
{
    return start_with((tinge_options){ .verify = TINGE_ON });
}

/* Shared with the child. */
static int *blamed_line;

/* A statement, on one line, that the child's stack must show. Nothing in it is a tail call. */
#define HERE(...)                                                                                  \
    do {                                                                                           \
        *(volatile int *)blamed_line = __LINE__;                                                   \
        __VA_ARGS__;                                                                               \
        __asm__ volatile("" ::: "memory");                                                         \
    } while (0)

static inline long read_value(const cell *object)
{
    return *(const volatile long *)&object->value;
}

/* Returns what the child said. Without the reporter there are no lines to look for. */
static inline const char *assert_stops(void (*mistake)(void), const char *message)
{
    const char *reporter = getenv("TINGE_LEAK_REPORTER") ?: getenv("MISTAKES_REPORTER");

    blamed_line =
        mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (reporter)
        setenv("TINGE_LEAK_REPORTER", reporter, 1);

    pid_t child = fork_captured();
    if (child == 0) {
        mistake();
        _exit(0);
    }
    assert_stopped(child, message);

    const char *said = captured();
    char place[64];
    snprintf(place, sizeof place, "_test.c:%d", *blamed_line);
    if (*blamed_line && reporter && access(reporter, X_OK) == 0)
        ASSERT_HAS(said, place);
    return said;
}

/* Defines a test whose body runs in a child, and must be stopped with `message`. */
#define MISTAKE(suite, name, message)                                                              \
    static void name(void);                                                                        \
    Test(suite, name)                                                                              \
    {                                                                                              \
        assert_stops(name, message);                                                               \
    }                                                                                              \
    static void name(void)

#endif
