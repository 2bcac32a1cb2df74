/* fixture.h: starting a heap for one test, and watching a process stop. */
#ifndef TINGE_TESTS_FIXTURE_H
#define TINGE_TESTS_FIXTURE_H

#include "../../holding.h"
#include "../../unit/sandbox.h"
#include "cells.h"

#include <signal.h>

#define IMMEDIATE(number) ((void *)((uintptr_t)(number) << 3 | 1))

/* The generation that new objects join. */
#define NURSERY TINGE_YOUNG

/* The generation whose cycle a whole collection begins with. */
#define FOREMOST (OBJECTS_MOVE ? TINGE_YOUNG : TINGE_OLD)

#define NOT_INLINED __attribute__((noinline))

/* Only the test, or a full heap, starts a cycle. */
static inline tinge_thread *start_with(tinge_options options)
{
    if (!options.max_heap_bytes)
        options.max_heap_bytes = 64 * MIB;
    if (tinge_init(&options) != 0)
        abort();
    set_cycles_automatic(false);
    return tinge_attach();
}

static inline tinge_thread *start(void)
{
    return start_with((tinge_options){ 0 });
}

static inline tinge_thread *start_conservative(void)
{
    return start_with((tinge_options){ .conservative_stacks = TINGE_ON });
}

/* A whole cycle, after which what it freed is overwritten. */
static inline void collect_and_reuse(tinge_thread *t)
{
    tinge_collect(t);
    litter(t, 4 * MIB);
}

/* Holds a cycle where slots have gone bad and nothing has healed them. */
static inline void hold_with_stale_slots(tinge_thread *t)
{
    tinge_hold_run_to(t, NURSERY,
                      OBJECTS_MOVE ? TINGE_HOLD_RELOCATE_STARTED : TINGE_HOLD_MARK_STARTED);
}

/* For use after one move: a second may take an object back to where it was. */
#define ASSERT_MOVED(object, before)                                                               \
    cr_assert_eq(place_of(object) != (before), OBJECTS_MOVE, "whether " #object " moved")

/* Forks, and in the child sends stderr to a file that `captured()` reads in the parent. */
static inline pid_t fork_captured(void)
{
    capture_stderr();

    pid_t child = fork();
    cr_assert_geq(child, 0);
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    }
    return child;
}

static inline void assert_stopped(pid_t child, const char *message)
{
    int status = wait_for(child);

    cr_assert_eq(status, -SIGABRT, "it ended with %d, saying: %s", status, captured());
    ASSERT_HAS(captured(), message);
}

#endif
