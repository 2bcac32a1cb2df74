/* recipe.h: what the recipes check themselves with. Each includes it after the part that the guide
 * shows. */
#ifndef TINGE_TESTS_RECIPE_H
#define TINGE_TESTS_RECIPE_H

#include <stdio.h>
#include <stdlib.h>
#include <tingegc.h>

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)

#define CHECK_MOVED(t, object, before)                                                             \
    CHECK((place_of(t, object) != (before)) == (TINGE_MODE != TINGE_FIXED))

typedef struct number {
    long value;
} number;

static inline void check(bool holds, const char *condition, const char *path, int line)
{
    if (!holds) {
        fprintf(stderr, "%s:%d: this is false: %s\n", path, line, condition);
        abort();
    }
}

static inline tinge_thread *start_with(tinge_options options)
{
    options.size = sizeof options;
    CHECK(tinge_init(&options) == 0);

    tinge_thread *t = tinge_attach();
    CHECK(t);
    return t;
}

static inline tinge_thread *start(void)
{
    return start_with((tinge_options){ 0 });
}

static inline number *new_number(tinge_thread *t, long value)
{
    static const tinge_type number_type = TINGE_TYPE(number);
    number *made = tinge_alloc(t, &number_type);

    CHECK(made);
    made->value = value;
    return made;
}

/* Where the object is now, without the color that a pointer to it may have. */
static inline uintptr_t place_of(tinge_thread *t, void *object)
{
    void *address = tinge_pin(t, object);

    tinge_unpin(t, address);
    return (uintptr_t)address;
}

/* A handle that reads as NULL once the object has died. A safepoint. */
static inline tinge_handle *watch(tinge_thread *t, void *object)
{
    tinge_handle *handle = tinge_handle_create_weak(t, object);

    CHECK(handle);
    return handle;
}

/* A full collection moves a new object twice, perhaps back to where it was. Under torture the
 * object is old already, and no address is reused soon. */
static inline void move_once(tinge_thread *t)
{
    if (getenv("TINGE_TORTURE"))
        tinge_collect(t);
    else
        tinge_collect_young(t);
}

/* Runs a cycle, and checks that the watched object lives and is the one that `now` evaluates to. */
#define CHECK_SURVIVES(t, handle, now)                                                             \
    do {                                                                                           \
        uintptr_t before_ = place_of(t, tinge_handle_get(t, handle));                              \
                                                                                                   \
        move_once(t);                                                                              \
        CHECK(tinge_handle_get(t, handle) == (now));                                               \
        CHECK_MOVED(t, tinge_handle_get(t, handle), before_);                                      \
    } while (0)

static inline bool dies(tinge_thread *t, tinge_handle *handle)
{
    tinge_collect(t);
    return !tinge_handle_get(t, handle);
}

#endif
