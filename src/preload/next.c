#include "preload/next.h"

#include <dlfcn.h>
#include <errno.h>

/* The linker gathers every TINGE_WRAPS between these. */
extern __attribute__((visibility("hidden")))
tinge_next tinge_first_next[] __asm__("__start_tinge_next");
extern __attribute__((visibility("hidden")))
tinge_next tinge_last_next[] __asm__("__stop_tinge_next");

static void *look_up(tinge_next *next)
{
    int saved_errno = errno;
    void *function = dlsym(RTLD_NEXT, next->name);

    atomic_store_explicit(&next->function, function, memory_order_relaxed);
    errno = saved_errno;
    return function;
}

void *tinge_next_find(tinge_next *next)
{
    void *function = look_up(next);

    TINGE_CHECK(function, "the program calls %s, which the C library lacks", next->name);
    return function;
}

__attribute__((constructor)) static void look_up_all(void)
{
    for (tinge_next *next = tinge_first_next; next < tinge_last_next; next++)
        if (!look_up(next))
            dlerror();
}
