/* stack_roots.h: finding the locals of one context. The caller must own it (MUT-OWNED). */
#ifndef TINGE_LINKED_THREADS_STACK_ROOTS_H
#define TINGE_LINKED_THREADS_STACK_ROOTS_H

#include "linked/threads/local.h"
#include "linked/threads/mutator.h"

typedef void tinge_local_fn(tinge_local *local, void *argument);

/* Visits each frame variable and range word that may refer to an object. One that
 * was registered twice is visited twice. */
void tinge_context_each_local(tinge_context *context, tinge_local_fn *visit, void *argument);

/* The same, innermost first, but it may stop once `*left` is 0. */
void tinge_context_each_local_while(tinge_context *context, const size_t *left,
                                    tinge_local_fn *visit, void *argument);

typedef void tinge_word_fn(uintptr_t word, void *argument);

/* Visits each word of a conservative stack and its registers that lies inside the heap. */
void tinge_context_each_stack_word(tinge_context *context, tinge_word_fn *visit, void *argument);

/* What those two read when they last visited each context, as bytes of live data that would cost a
 * cycle as much. Any thread may ask. */
size_t tinge_stack_roots_bytes(void);
void tinge_stack_roots_forget(tinge_context *context);

/* False if out of memory. The image starts out empty. */
bool tinge_stack_image_init(tinge_stack_image *image, uintptr_t low, uintptr_t high);

/* Records the calling thread's registers and stack, which must be the image's.
 *
 * A blocked thread goes on running: it returns from Tinge, which puts registers back and frees the
 * stack where they were saved, and it moves values about in the function that blocked. So the
 * innermost part of the stack is copied, and only the callers' frames are read in place. */
void tinge_stack_image_take(tinge_stack_image *image);

#endif
