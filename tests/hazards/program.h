/* program.h: a small user of the collector, for tests that put it in hostile surroundings.
 *
 * The environment variable MODE names the mode, so one build serves all three. MUST aborts, which
 * fails the test from any thread or child. */
#ifndef TINGE_TESTS_HAZARDS_PROGRAM_H
#define TINGE_TESTS_HAZARDS_PROGRAM_H

#include "../unit/sandbox.h"
#include "base/check.h"
#include "os/memory.h"

#include <pthread.h>
#include <tingegc.h>

#define MUST(condition) TINGE_CHECK(condition, "%s:%d: %s", __FILE__, __LINE__, #condition)

typedef struct cell {
    tinge_ref next;
    size_t number;
} cell;

#define CELL_BYTES (sizeof(cell) + 8)

tinge_mode mode(void);

/* `usual`, or `full` if the environment has FULL_SIZE, for a run that may take minutes. */
size_t scaled(size_t usual, size_t full);

/* The result of tinge_init(); a limit of 0 is the default one. */
int try_start(size_t max_heap_bytes);
tinge_thread *start(size_t max_heap_bytes);
tinge_stats stats(void);

/* Puts a cell, numbered one more than `list`, before it. NULL if the heap is full. */
cell *push(tinge_thread *t, cell *list);

/* A list of that size, with `garbage` dead cells after each live one. */
cell *build_list(tinge_thread *t, size_t bytes, unsigned garbage);

/* Checks every cell, and returns the list's size. */
size_t check_list(tinge_thread *t, const cell *list);

void make_garbage(tinge_thread *t, size_t bytes);

/* Keeps a list through that much garbage and a whole cycle, and proves that they took place. */
void exercise(tinge_thread *t, size_t garbage_bytes);

/* Runs `body` in a process without Criterion's threads and descriptors. The result is that of
 * wait_for(). */
int in_child(void (*body)(void *argument), void *argument);

pthread_t start_thread(void *(*run)(void *), void *argument, size_t stack_bytes);

/* Joins inside a blocking region, if `t` is not NULL. */
void join_thread(tinge_thread *t, pthread_t thread);

#endif
