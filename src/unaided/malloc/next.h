/* next.h: the functions that this library's wrappers stand in front of. */
#ifndef TINGE_UNAIDED_MALLOC_NEXT_H
#define TINGE_UNAIDED_MALLOC_NEXT_H

#include "base/check.h"

#include <stdatomic.h>
#include <stdbool.h>

/* What is defined with this replaces the C library's function of the same name. */
#define TINGE_EXPORT __attribute__((visibility("default")))

typedef struct tinge_next {
    const char *name;
    void *_Atomic function; /* relaxed: it is set once */
} tinge_next;

/* Declares that a wrapper needs the next definition of `function`. All are looked up when the
 * library is loaded, since a wrapper may first be called where dlsym is not safe. */
#define TINGE_WRAPS(function)                                                                      \
    static tinge_next next_##function                                                              \
        __attribute__((used, section("tinge_next"), aligned(sizeof(tinge_next)))) = { #function,   \
                                                                                      NULL }

#define TINGE_NEXT(function) ((__typeof__(function) *)tinge_next_get(&next_##function))

void *tinge_next_find(tinge_next *next);

/* The entry of the function of that name, looked up; or NULL if no wrapper needs it. */
const tinge_next *tinge_next_named(const char *name);

/* Whether the C library that is running is at least that version, such as "2.38". */
bool tinge_glibc_is_from(const char *version);

static inline void *tinge_next_get(tinge_next *next)
{
    void *function = atomic_load_explicit(&next->function, memory_order_relaxed);
    return TINGE_LIKELY(function) ? function : tinge_next_find(next);
}

#endif
