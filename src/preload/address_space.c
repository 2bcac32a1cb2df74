/* address_space.c: the wrappers of calls that change what memory means. */
#include "preload/next.h"

#include "base/clock.h"
#include "collect/conservative.h"
#include "os/memory.h"
#include "preload/program_roots.h"
#include "unaided/collection.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <ucontext.h>

#define MOST_CYCLES_WAITED 4

static void guard_heap_part(void *start, size_t bytes)
{
    uintptr_t at = (uintptr_t)start;
    uintptr_t heap_end = tinge_fixed.base + tinge_fixed.bytes;

    if (bytes && at >= tinge_fixed.base && at < heap_end)
        tinge_conservative_guard((tinge_address_range){
            at, at + tinge_round_up(tinge_min(bytes, heap_end - at), tinge_kernel_page_bytes()) });
}

TINGE_WRAPS(mprotect);
TINGE_EXPORT int mprotect(void *start, size_t bytes, int protection)
{
    if (!(protection & PROT_READ) && (uintptr_t)start % tinge_kernel_page_bytes() == 0)
        guard_heap_part(start, bytes);
    return TINGE_NEXT(mprotect)(start, bytes, protection);
}

TINGE_WRAPS(pkey_mprotect);
TINGE_EXPORT int pkey_mprotect(void *start, size_t bytes, int protection, int key)
{
    if ((uintptr_t)start % tinge_kernel_page_bytes() == 0)
        guard_heap_part(start, bytes);
    return TINGE_NEXT(pkey_mprotect)(start, bytes, protection, key);
}

/* Watching a part of a mapping splits it until the cycle ends, and the kernel remaps only within
 * one piece. */
TINGE_WRAPS(mremap);
TINGE_EXPORT void *mremap(void *start, size_t bytes, size_t new_bytes, int flags, ...)
{
    int first_errno = errno;
    va_list rest;

    va_start(rest, flags);
    void *target = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);

    for (unsigned cycles = 0;; cycles++) {
        unsigned epoch = tinge_collection_watch_epoch();
        void *result = TINGE_NEXT(mremap)(start, bytes, new_bytes, flags, target);

        if (result != MAP_FAILED || errno != EFAULT || cycles == MOST_CYCLES_WAITED ||
            (epoch % 2 == 0 && epoch == tinge_collection_watch_epoch()))
            return result;
        errno = first_errno;
        for (epoch = tinge_collection_watch_epoch();
             epoch % 2 && epoch == tinge_collection_watch_epoch();)
            tinge_sleep_ns(100 * TINGE_US);
    }
}

TINGE_WRAPS(swapcontext);
TINGE_EXPORT int swapcontext(ucontext_t *saved, const ucontext_t *resumed)
{
    tinge_program_switches_stacks();
    return TINGE_NEXT(swapcontext)(saved, resumed);
}

TINGE_WRAPS(setcontext);
TINGE_EXPORT int setcontext(const ucontext_t *resumed)
{
    tinge_program_switches_stacks();
    return TINGE_NEXT(setcontext)(resumed);
}
