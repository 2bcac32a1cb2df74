/* signals.h: signal masks and actions as the kernel has them. The C library's calls leave out the
 * two signals that it keeps for itself. */
#ifndef TINGE_OS_SIGNALS_H
#define TINGE_OS_SIGNALS_H

#include "base/sys.h"

#include <errno.h>
#include <signal.h>
#include <sys/auxv.h>

/* What a handler of the program's is assumed to need, beyond the kernel's frame. */
#define TINGE_HANDLER_ROOM_BYTES ((size_t)16 << 10)

typedef void tinge_handler_fn(int number, siginfo_t *details, void *context);

typedef struct tinge_kernel_action {
    tinge_handler_fn *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
} tinge_kernel_action;

static inline uint64_t tinge_signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

/* As sigaction. Returns 0 or an error number. */
static inline int tinge_signal_act(int number, const tinge_kernel_action *action,
                                   tinge_kernel_action *earlier)
{
    return (int)-TINGE_SYS(SYS_rt_sigaction, number, action, earlier, sizeof action->mask);
}

/* Blocks every signal of the calling thread, and returns the mask that it had. */
static inline uint64_t tinge_signals_block(void)
{
    uint64_t all = UINT64_MAX, mask = 0;

    TINGE_SYS(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    return mask;
}

static inline void tinge_signals_restore(uint64_t mask)
{
    TINGE_SYS(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

/* The most that the kernel puts on a stack to deliver a signal. Old kernels do not say. */
static inline size_t tinge_signal_frame_bytes(void)
{
    int saved_errno = errno;
    size_t bytes = getauxval(AT_MINSIGSTKSZ);

    errno = saved_errno;
    return bytes ? bytes : (size_t)5 << 10;
}

#endif
