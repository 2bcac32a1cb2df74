/* value_stack.h: what a tinge_stack is in the heap.
 *
 * STACK-SHUT  The collector reads a stack's words as slots only under its lock, and while it is
 *             closed. Opening passes every word in use through the load barrier, so a scan that is
 *             cut short by that, or never made, misses nothing. */
#ifndef TINGE_LINKED_THREADS_VALUE_STACK_H
#define TINGE_LINKED_THREADS_VALUE_STACK_H

#include "linked/threads/ranges.h"

#include <tingegc/stack.h>

/* Always used at its neutral address. */
typedef struct tinge_value_stack {
    tinge_stack shown;
    const tinge_record *record;
    tinge_lock lock;  /* guards `slots_end`; never held across a safepoint */
    void **slots_end; /* NULL while it is open, and until it is first closed */
    void *self;       /* a local while it is open, which keeps it alive */
    tinge_range range;
    void *words[];
} tinge_value_stack;

extern const tinge_type tinge_stack_type;

/* The map of an open stack's range. */
tinge_stack_map_fn tinge_value_stack_map;

#endif
