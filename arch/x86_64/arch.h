/* arch.h for x86-64: the facts about the processor that the collector depends on. */
#ifndef TINGE_ARCH_H
#define TINGE_ARCH_H

#include <stdint.h>

#define TINGE_CACHE_LINE_BYTES 64

/* The widest address space that the kernel gives unasked. */
#define TINGE_ADDRESS_BITS 47

/* The bytes below the stack pointer that a function may use without moving it. */
#define TINGE_RED_ZONE_BYTES 128

/* The registers that a call preserves. */
typedef struct tinge_registers {
    uintptr_t words[6];
} tinge_registers;

/* Copies them, and returns the stack pointer. Whatever a caller kept in one is then in `registers`
 * or on the stack above the result. */
static inline __attribute__((always_inline)) uintptr_t tinge_registers_capture(tinge_registers *to)
{
    uintptr_t stack;

    __asm__ volatile("mov %%rbx, 0(%1)\n\tmov %%rbp, 8(%1)\n\tmov %%r12, 16(%1)\n\t"
                     "mov %%r13, 24(%1)\n\tmov %%r14, 32(%1)\n\tmov %%r15, 40(%1)\n\t"
                     "mov %%rsp, %0"
                     : "=a"(stack)
                     : "D"(to->words)
                     : "memory");
    return stack;
}

/* Compilers emit this only for a chosen processor. Those without it take it for a no-op. */
static inline __attribute__((always_inline)) void tinge_prefetch_to_write(const void *address)
{
    __asm__ volatile("prefetchw (%0)" : : "r"(address));
}

/* One turn of a spin loop. */
static inline void tinge_cpu_relax(void)
{
    __builtin_ia32_pause();
}

#endif
