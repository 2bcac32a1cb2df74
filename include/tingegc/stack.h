/* stack.h: a coroutine's stack of values, which dies with the coroutine.
 *
 * A stack is an object that never moves: keep it in frames and slots like any other. While it is
 * open, it is a root range of the handle that opened it, and its words are locals, which are read
 * and written directly. While it is closed they are slots, and cost a young cycle nothing unless
 * they were written. */
#ifndef TINGEGC_STACK_H
#define TINGEGC_STACK_H

#include <tingegc/roots.h>

/* Only the library makes one. The addresses hold for its life, in every mode. */
typedef struct tinge_stack {
    void **begin;
    /* The words below this are in use, and the rest may hold anything. It starts at `begin`, and
     * the program moves it while the stack is open. */
    void **end;
    void **limit;
    /* While this is false, reach a word in use only as a tinge_ref, through the barriers. */
    bool is_open;
} tinge_stack;

/* A closed stack with room for `count` records, or with NULL for `count` values. The record must
 * last as a type does. A safepoint; it returns NULL with errno set to ENOMEM on failure. */
TINGE_API tinge_stack *tinge_stack_create(tinge_thread *t, const tinge_record *record,
                                          size_t count);

/* Each passes the words in use through a barrier, so a pause waits for it. Neither is a safepoint.
 * Any number of stacks may be open, each on one handle. A word in use must not point inside an
 * object when its stack is closed. A stack whose handle ends first can never be opened again. */
TINGE_API void tinge_stack_open(tinge_thread *t, tinge_stack *stack);
TINGE_API void tinge_stack_close(tinge_thread *t, tinge_stack *stack);

#endif
