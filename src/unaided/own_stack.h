/* own_stack.h: the stack that a thread of the program is on, which may be a fiber's or a signal
 * handler's of a few KiB, and a spare one for the collector's longer errands. */
#ifndef TINGE_UNAIDED_OWN_STACK_H
#define TINGE_UNAIDED_OWN_STACK_H

#include <stddef.h>
#include <stdint.h>

/* Notes the bounds of the calling thread's own stack in tinge_suspend_self. It may call malloc. */
void tinge_own_stack_note(void);

/* Zeroes a few KiB below the caller's frame, where stale pointers would pass for roots. On any
 * stack but the thread's own it does nothing. */
void tinge_own_stack_scrub(void);

/* Calls `run` on a large stack, with every signal blocked but the one that stops threads. That
 * stack is not scanned: the caller's frames and registers are the thread's roots meanwhile. Calls
 * nest. It calls no malloc, and is safe in a signal handler. */
void tinge_on_spare_stack(void (*run)(void *), void *argument);

#endif
