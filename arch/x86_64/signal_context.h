/* signal_context.h for x86-64: what a signal handler can learn of the code that it interrupted. */
#ifndef TINGE_SIGNAL_CONTEXT_H
#define TINGE_SIGNAL_CONTEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#define TINGE_SYSCALL_INSTRUCTION_BYTES 2

/* A handler installed without the C library needs code to return through. Unwinders recognise
 * these very instructions, and look one byte before them. */
#define TINGE_SIGNAL_RESTORER_FLAG 0x04000000UL
#define TINGE_DEFINE_SIGNAL_RESTORER(name)                                                         \
    __attribute__((visibility("hidden"))) void name(void);                                         \
    __asm__(".pushsection .text\n\tnop\n.globl " #name "\n.hidden " #name "\n" #name               \
            ":\n\tmovq $15, %rax\n\tsyscall\n.popsection")

static inline uintptr_t tinge_context_stack(const ucontext_t *context)
{
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
}

static inline uintptr_t tinge_context_instruction(const ucontext_t *context)
{
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
}

/* Whether a system call has just returned. The instruction leaves its own end in rcx. */
static inline bool tinge_context_left_call(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RCX] == context->uc_mcontext.gregs[REG_RIP];
}

/* The number of the system call that is about to be made again, or -1. */
static inline long tinge_context_restarting_call(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;

    if (registers[REG_RCX] != registers[REG_RIP] + TINGE_SYSCALL_INSTRUCTION_BYTES)
        return -1;
    return registers[REG_RAX];
}

/* Has that call return `result` instead. */
static inline void tinge_context_skip_call(ucontext_t *context, long result)
{
    context->uc_mcontext.gregs[REG_RAX] = result;
    context->uc_mcontext.gregs[REG_RIP] += TINGE_SYSCALL_INSTRUCTION_BYTES;
}

#endif
