#include "base/sys.h"

#include "system_call.h"

#include <errno.h>
#include <tingegc/base.h>

/* ThreadSanitizer must see mappings come and go, or it takes a reused address for a race. */
#ifdef TINGE_THREAD_SANITIZER_
#define MAP_THROUGH_LIBC 1
#endif

long tinge_sys_call(long number, tinge_sys_arguments arguments)
{
    return tinge_system_call(number, arguments.words);
}

#ifdef MAP_THROUGH_LIBC

long tinge_sys_map(uintptr_t at, size_t bytes, int protection, int flags, int descriptor)
{
    int saved_errno = errno;
    /* The sanitizer turns an address that it forbids into 0, which must stay a mere hint. */
    void *start = mmap((void *)at, bytes, protection, flags & ~MAP_FIXED_NOREPLACE, descriptor, 0);
    long result = start == MAP_FAILED ? -errno : (long)start;

    errno = saved_errno;
    return result;
}

void tinge_sys_unmap(uintptr_t at, size_t bytes)
{
    int saved_errno = errno;

    munmap((void *)at, bytes);
    errno = saved_errno;
}

#else

long tinge_sys_map(uintptr_t at, size_t bytes, int protection, int flags, int descriptor)
{
    return TINGE_SYS(SYS_mmap, at, bytes, protection, flags, descriptor);
}

void tinge_sys_unmap(uintptr_t at, size_t bytes)
{
    TINGE_SYS(SYS_munmap, at, bytes);
}

#endif
