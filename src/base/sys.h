/* sys.h: system calls made directly, so that none is a cancellation point, reaches a function that
 * some preloaded library replaces, or touches errno. Failure is a negative error number. */
#ifndef TINGE_BASE_SYS_H
#define TINGE_BASE_SYS_H

#include "base/kernel_abi.h"

#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/types.h>

typedef struct tinge_sys_arguments {
    uintptr_t words[6];
} tinge_sys_arguments;

long tinge_sys_call(long number, tinge_sys_arguments arguments);

/* TINGE_SYS(SYS_close, descriptor). Arguments are converted to words; those left out are 0. */
#define TINGE_SYS(...) TINGE_SYS_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define TINGE_SYS_PADDED(number, a, b, c, d, e, f, ...)                                            \
    tinge_sys_call(number,                                                                         \
                   (tinge_sys_arguments){ { (uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c),        \
                                            (uintptr_t)(d), (uintptr_t)(e), (uintptr_t)(f) } })

static inline pid_t tinge_process_id(void)
{
    return (pid_t)TINGE_SYS(SYS_getpid, 0);
}

static inline pid_t tinge_thread_id(void)
{
    return (pid_t)TINGE_SYS(SYS_gettid, 0);
}

/* As fstat, by the call that every C library makes, and so every system call filter allows. */
static inline long tinge_sys_status(long descriptor, struct stat *status)
{
    return TINGE_SYS(SYS_newfstatat, descriptor, "", status, AT_EMPTY_PATH);
}

/* Returns the address. */
long tinge_sys_map(uintptr_t at, size_t bytes, int protection, int flags, int descriptor);
void tinge_sys_unmap(uintptr_t at, size_t bytes);

static inline int tinge_sys_advise(uintptr_t at, size_t bytes, int advice)
{
    return (int)TINGE_SYS(SYS_madvise, at, bytes, advice);
}

static inline int tinge_sys_protect(uintptr_t at, size_t bytes, int protection)
{
    return (int)TINGE_SYS(SYS_mprotect, at, bytes, protection);
}

#endif
