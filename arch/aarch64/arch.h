/* arch.h for AArch64: the facts about the processor that the collector depends on. */
#ifndef TINGE_ARCH_H
#define TINGE_ARCH_H

#include <stdint.h>

/* Most cores have 64; some have 128, and padding for those suits both. */
#define TINGE_CACHE_LINE_BYTES 128

/* The widest address space that the kernel gives unasked. Some kernels have 39 or 42 bits. */
#define TINGE_ADDRESS_BITS 48

#define TINGE_RED_ZONE_BYTES 0

/* The registers that a call preserves: x19 to x29, and d8 to d15, where compilers also park
 * pointers. */
typedef struct tinge_registers {
    uintptr_t words[19];
} tinge_registers;

/* Copies them, and returns the stack pointer. Whatever a caller kept in one is then in `registers`
 * or on the stack above the result. */
static inline __attribute__((always_inline)) uintptr_t tinge_registers_capture(tinge_registers *to)
{
    uintptr_t stack;

    __asm__ volatile("stp x19, x20, [%1, 0]\n\tstp x21, x22, [%1, 16]\n\t"
                     "stp x23, x24, [%1, 32]\n\tstp x25, x26, [%1, 48]\n\t"
                     "stp x27, x28, [%1, 64]\n\tstp d8, d9, [%1, 80]\n\t"
                     "stp d10, d11, [%1, 96]\n\tstp d12, d13, [%1, 112]\n\t"
                     "stp d14, d15, [%1, 128]\n\tstr x29, [%1, 144]\n\t"
                     "mov %0, sp"
                     : "=r"(stack)
                     : "r"(to->words)
                     : "memory");
    return stack;
}

static inline __attribute__((always_inline)) void tinge_prefetch_to_write(const void *address)
{
    __builtin_prefetch(address, 1);
}

/* One turn of a spin loop. */
static inline void tinge_cpu_relax(void)
{
    __asm__ volatile("isb" ::: "memory");
}

#endif
