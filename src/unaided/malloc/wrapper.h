/* wrapper.h: defining a function that stands in front of the C library's. */
#ifndef TINGE_UNAIDED_MALLOC_WRAPPER_H
#define TINGE_UNAIDED_MALLOC_WRAPPER_H

#include "unaided/malloc/next.h"
#include "unaided/malloc/policy.h"

#define TINGE_WRAPPER(result, function, parameters)                                                \
    TINGE_WRAPS(function);                                                                         \
    TINGE_EXPORT result function parameters

/* Where no cycle can ever run, the wrapper is only a jump to the next definition. */
#define TINGE_PASS_ON(function, ...)                                                               \
    do {                                                                                           \
        if (tinge_policy.is_passive)                                                               \
            return TINGE_NEXT(function)(__VA_ARGS__);                                              \
    } while (0)

#endif
