/* address_space.c: the wrappers of calls that change what memory means. */
#include "unaided/malloc/wrapper.h"

#include "unaided/collection.h"
#include "unaided/conservative.h"
#include "unaided/malloc/advice.h"
#include "unaided/malloc/program_roots.h"

#include <errno.h>
#include <linux/userfaultfd.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#define MOST_CYCLES_WAITED 4

static tinge_address_range range_of(const void *start, size_t bytes)
{
    return (tinge_address_range){ (uintptr_t)start,
                                  (uintptr_t)start + tinge_min(bytes, ~(uintptr_t)start) };
}

static void guard_heap_part(tinge_address_range range)
{
    if (!tinge_blocks.bytes)
        return;
    range = tinge_blocks_clip(range);
    if (range.start < range.end)
        tinge_conservative_guard((tinge_address_range){
            range.start, tinge_round_up(range.end, tinge_kernel_page_bytes()) });
}

TINGE_WRAPPER(int, mprotect, (void *start, size_t bytes, int protection))
{
    if (protection != (PROT_READ | PROT_WRITE))
        tinge_advice_note(range_of(start, bytes), TINGE_ADVICE_PROTECT);
    if (!(protection & PROT_READ))
        guard_heap_part(range_of(start, bytes));
    return TINGE_NEXT(mprotect)(start, bytes, protection);
}

TINGE_WRAPPER(int, pkey_mprotect, (void *start, size_t bytes, int protection, int key))
{
    tinge_advice_note(range_of(start, bytes), TINGE_ADVICE_PROTECT);
    guard_heap_part(range_of(start, bytes));
    return TINGE_NEXT(pkey_mprotect)(start, bytes, protection, key);
}

TINGE_WRAPPER(int, mlock, (const void *start, size_t bytes))
{
    tinge_advice_note(range_of(start, bytes), TINGE_ADVICE_LOCK);
    return TINGE_NEXT(mlock)(start, bytes);
}

TINGE_WRAPPER(int, mlock2, (const void *start, size_t bytes, unsigned flags))
{
    tinge_advice_note(range_of(start, bytes), TINGE_ADVICE_LOCK);
    return TINGE_NEXT(mlock2)(start, bytes, flags);
}

TINGE_WRAPPER(int, madvise, (void *start, size_t bytes, int advice))
{
    tinge_advice_note(range_of(start, bytes), advice);
    return TINGE_NEXT(madvise)(start, bytes, advice);
}

TINGE_WRAPPER(int, posix_madvise, (void *start, size_t bytes, int advice))
{
    tinge_advice_note(range_of(start, bytes), advice);
    return TINGE_NEXT(posix_madvise)(start, bytes, advice);
}

#if __GLIBC_PREREQ(2, 36)
/* The kernel takes advice that lasts only for the caller's own process. */
TINGE_WRAPPER(ssize_t, process_madvise,
              (int process, const struct iovec *parts, size_t count, int advice, unsigned flags))
{
    for (size_t i = 0; parts && count <= UIO_MAXIOV && i < count; i++)
        tinge_advice_note(range_of(parts[i].iov_base, parts[i].iov_len), advice);
    return TINGE_NEXT(process_madvise)(process, parts, count, advice, flags);
}
#endif

/* Watching a part of a mapping splits it until the cycle ends, and the kernel remaps only within
 * one piece. */
TINGE_WRAPPER(void *, mremap, (void *start, size_t bytes, size_t new_bytes, int flags, ...))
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
        tinge_collection_await_unwatched();
    }
}

/* A range has one userfaultfd at a time, so the collector's gives way for good. */
static void yield_to_userfaultfd(const struct uffdio_register *request)
{
    tinge_address_range range = range_of((void *)request->range.start, request->range.len);

    tinge_program_watches_itself();
    tinge_pagemap_spare_faults();
    if (range.start < tinge_blocks.base + tinge_blocks.bytes && range.end > tinge_blocks.base) {
        tinge_collection_never_watch();
        guard_heap_part(range);
    }
    tinge_collection_await_unwatched();
}

TINGE_WRAPPER(int, ioctl, (int file, unsigned long request, ...))
{
    va_list rest;

    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);

    if ((unsigned)request == (unsigned)UFFDIO_REGISTER && argument && !tinge_policy.is_passive)
        yield_to_userfaultfd(argument);
    return TINGE_NEXT(ioctl)(file, request, argument);
}
