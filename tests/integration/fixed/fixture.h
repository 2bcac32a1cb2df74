/* fixture.h: a fixed heap in which cycles run only when a test asks, and stop where it says.
 *
 * With precise frames an ordinary local is no root, so a test keeps addresses in those to ask what
 * became of their objects. */
#ifndef TINGE_TESTS_FIXED_FIXTURE_H
#define TINGE_TESTS_FIXED_FIXTURE_H

#include "../../holding.h"
#include "os/memory.h"
#include "sandbox.h"

#include <tingegc.h>

#define HEAP_BYTES (32 * TINGE_MIB)

typedef struct cell {
    tinge_ref left, right;
    long value;
} cell;

extern const tinge_type cell_type;

/* The test's own thread. */
extern tinge_thread *self;

void start_heap(void);
void start_verified_heap(void);
void start_conservative_heap(void);

cell *new_cell(tinge_thread *t, long value);

/* A cell that holds one of `value` in its left slot. */
cell *new_holder(long value);

/* A list through the left slots, with the values from 1 to `length`. */
cell *new_list(long length);
void assert_list(const cell *list, long length);

/* Whether no sweep has taken the object's block. Ask before allocating again. */
bool is_allocated(const void *object);

void run_to(tinge_hold_point point);
void finish_cycle(void);

tinge_stats stats_now(void);

/* Runs `body` on a new attached thread, and waits for it in a blocking region. */
void on_another_thread(void (*body)(tinge_thread *t, void *argument), void *argument);

#define assert_kept(object, expected)                                                              \
    do {                                                                                           \
        cr_assert(is_allocated(object), "%s was swept", #object);                                  \
        cr_assert_eq((object)->value, expected);                                                   \
    } while (0)

#define assert_swept(object) cr_assert(!is_allocated(object), "%s was not swept", #object)

#endif
