#include "unaided/malloc/next.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <string.h>

/* The linker gathers every TINGE_WRAPS between these. */
extern __attribute__((visibility("hidden")))
tinge_next tinge_first_next[] __asm__("__start_tinge_next");
extern __attribute__((visibility("hidden")))
tinge_next tinge_last_next[] __asm__("__stop_tinge_next");

bool tinge_glibc_is_from(const char *version)
{
    return strverscmp(gnu_get_libc_version(), version) >= 0;
}

static void *module_of(void *function)
{
    struct dl_find_object module;

    return _dl_find_object(function, &module) == 0 ? module.dlfo_link_map : NULL;
}

/* Before glibc 2.36, RTLD_NEXT finds a function's oldest version, whose types may differ. Of those
 * that are wrapped here, each that has several got its present one in 2.34. */
static void *present_version(const char *name, void *oldest)
{
    void *present = dlvsym(RTLD_NEXT, name, "GLIBC_2.34");

    if (!present)
        dlerror();
    return present && module_of(present) == module_of(oldest) ? present : oldest;
}

static void *look_up(tinge_next *next)
{
    int saved_errno = errno;
    void *function = dlsym(RTLD_NEXT, next->name);

    if (!function)
        dlerror();
    else if (!tinge_glibc_is_from("2.36"))
        function = present_version(next->name, function);
    errno = saved_errno;

    /* A look-up that ends after deep_binding.c has been at work finds the wrapper itself. */
    void *earlier = NULL;
    return atomic_compare_exchange_strong_explicit(&next->function, &earlier, function,
                                                   memory_order_relaxed, memory_order_relaxed)
               ? function
               : earlier;
}

void *tinge_next_find(tinge_next *next)
{
    void *function = look_up(next);

    TINGE_CHECK(function, "the program calls %s, which the C library lacks", next->name);
    return function;
}

static void look_up_once(tinge_next *next)
{
    if (!atomic_load_explicit(&next->function, memory_order_relaxed))
        look_up(next);
}

const tinge_next *tinge_next_named(const char *name)
{
    for (tinge_next *next = tinge_first_next; next < tinge_last_next; next++) {
        if (strcmp(next->name, name) == 0) {
            look_up_once(next);
            return next;
        }
    }
    return NULL;
}

__attribute__((constructor)) static void look_up_all(void)
{
    for (tinge_next *next = tinge_first_next; next < tinge_last_next; next++)
        look_up_once(next);
}
