/* signal_context.h for AArch64: what a signal handler can learn of the code that it interrupted. */
#ifndef TINGE_SIGNAL_CONTEXT_H
#define TINGE_SIGNAL_CONTEXT_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#define TINGE_SYSCALL_INSTRUCTION_BYTES 4
#define TINGE_SYSCALL_INSTRUCTION 0xd4000001U /* svc 0 */

/* The kernel supplies the code that a handler returns through, so this is never called. */
#define TINGE_SIGNAL_RESTORER_FLAG 0UL
#define TINGE_DEFINE_SIGNAL_RESTORER(name) static void (*const name)(void) = 0

static inline uintptr_t tinge_context_stack(const ucontext_t *context)
{
    return context->uc_mcontext.sp;
}

static inline uintptr_t tinge_context_instruction(const ucontext_t *context)
{
    return context->uc_mcontext.pc;
}

/* Whether a system call has just returned. The page before the program counter's may be absent. */
static inline bool tinge_context_left_call(const ucontext_t *context)
{
    uintptr_t next = context->uc_mcontext.pc;

    if (next % 4096 == 0)
        return (long)context->uc_mcontext.regs[0] == -EINTR;
    return ((const uint32_t *)next)[-1] == TINGE_SYSCALL_INSTRUCTION;
}

/* The number of the system call that is about to be made again, or -1. */
static inline long tinge_context_restarting_call(const ucontext_t *context)
{
    if (*(const uint32_t *)context->uc_mcontext.pc != TINGE_SYSCALL_INSTRUCTION)
        return -1;
    return (long)context->uc_mcontext.regs[8];
}

/* Has that call return `result` instead. */
static inline void tinge_context_skip_call(ucontext_t *context, long result)
{
    context->uc_mcontext.regs[0] = (unsigned long)result;
    context->uc_mcontext.pc += TINGE_SYSCALL_INSTRUCTION_BYTES;
}

#endif
