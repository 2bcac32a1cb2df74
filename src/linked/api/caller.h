/* caller.h: the checks that every call makes of its caller. */
#ifndef TINGE_LINKED_API_CALLER_H
#define TINGE_LINKED_API_CALLER_H

#include "linked/cycle/space.h"
#include "linked/threads/safepoint.h"
#include "settings/settings.h"

#include <errno.h>

/* Turns to the heap of `t`, or stops the program, saying why `t` cannot be used. */
__attribute__((cold)) void tinge_caller_examine(tinge_thread *t, const char *call);

/* The context of `t`, which must be the handle that the calling thread is running on. It turns to
 * that heap (HEAP-TURN), so it comes before any use of a heap's variable, and not beside one. */
static inline tinge_context *tinge_caller(tinge_thread *t, const char *call)
{
    tinge_mutator *self = tinge_self;

    if (TINGE_UNLIKELY(!self || &tinge_mutator_context(self)->handle != t ||
                       self->in_blocking_region))
        tinge_caller_examine(t, call);
    return tinge_context_of(t);
}

/* The mutator of `t`, for a call that always waits. */
static inline tinge_mutator *tinge_waiting_caller(tinge_thread *t, const char *call)
{
    tinge_context *context = tinge_caller(t, call);

    TINGE_CHECK(!tinge_latch_is_disabled(context), "%s: safepoints are disabled", call);
    return context->carrier;
}

/* The neutral address of an argument that must be an object. */
static inline tinge_addr tinge_object_argument(const void *object, const char *call)
{
    tinge_addr addr = tinge_colored_strip((tinge_colored){ (uintptr_t)object });

    TINGE_CHECK(tinge_is_pointer((uintptr_t)object) && tinge_heap_contains(addr.at),
                "%s: %p is not an object", call, object);
    if (TINGE_UNLIKELY(tinge_config.verify))
        tinge_active_space->check(object, call);
    return addr;
}

/* For a call that has no handle: turns to a heap, with the mutator that the thread has entered. */
void tinge_turn_to_heap(const tinge_heap *heap, const char *call);

/* Stops the program if the calling thread is running on a handle of the heap. With two, a pause at
 * one would wait for the other. */
static inline void tinge_require_no_other_handle(const tinge_heap *heap, const char *call)
{
    const tinge_mutator *other = tinge_mutator_entered_in(heap);

    TINGE_CHECK(!other || other->in_blocking_region,
                "%s: the thread is running on another handle of this heap: use that, or begin a "
                "blocking region on it",
                call);
}

/* The next three are of the heap that the thread is turned to. */
static inline bool tinge_is_running(void)
{
    return tinge_heap_is_running(&tinge_this);
}

/* Stops the program unless it has been started and can be used in this process. */
void tinge_require_running(const char *call);

tinge_mode tinge_running_mode(void);

static inline void tinge_errno_restore(const int *saved)
{
    errno = *saved;
}

/* Puts errno back as the scope ends. Even a malloc that succeeds may change it. */
#define TINGE_PRESERVE_ERRNO                                                                       \
    __attribute__((cleanup(tinge_errno_restore), unused)) const int preserved_errno = errno

/* In any view. An address with several color bits lies in none. */
static inline bool tinge_lies_in_heap(const void *address)
{
    uintptr_t color = (uintptr_t)address & tinge_layout.all_colors;

    return !(color & (color - 1)) && tinge_heap_contains((uintptr_t)address & ~color);
}

#endif
