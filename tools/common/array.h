/* array.h: arrays that grow. Running out of memory ends the process. */
#ifndef TINGE_TOOLS_ARRAY_H
#define TINGE_TOOLS_ARRAY_H

#include <err.h>
#include <stdlib.h>

static inline void *array_resize(void *items, size_t count, size_t item_bytes)
{
    void *resized = reallocarray(items, count, item_bytes);

    if (!resized)
        errx(EXIT_FAILURE, "out of memory");
    return resized;
}

static inline void *array_zeroed(size_t count, size_t item_bytes)
{
    void *items = calloc(count ? count : 1, item_bytes);

    if (!items)
        errx(EXIT_FAILURE, "out of memory");
    return items;
}

/* `items` starts as NULL. It is full whenever `count` is 0 or a power of two. */
#define ARRAY_APPEND(items, count, ...)                                                            \
    do {                                                                                           \
        if (((count) & ((count)-1)) == 0)                                                          \
            (items) = array_resize(items, (count) ? 2 * (count) : 1, sizeof *(items));             \
        (items)[(count)++] = __VA_ARGS__;                                                          \
    } while (0)

#endif
