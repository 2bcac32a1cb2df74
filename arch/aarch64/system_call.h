/* system_call.h for AArch64: entering the kernel, and the name of its clock in the vDSO. */
#ifndef TINGE_SYSTEM_CALL_H
#define TINGE_SYSTEM_CALL_H

#include <stdint.h>

#define TINGE_VDSO_CLOCK "__kernel_clock_gettime"

static inline long tinge_system_call(long number, const uintptr_t words[6])
{
    register long call __asm__("x8") = number;
    register uintptr_t first __asm__("x0") = words[0];
    register uintptr_t second __asm__("x1") = words[1];
    register uintptr_t third __asm__("x2") = words[2];
    register uintptr_t fourth __asm__("x3") = words[3];
    register uintptr_t fifth __asm__("x4") = words[4];
    register uintptr_t sixth __asm__("x5") = words[5];

    __asm__ volatile("svc 0"
                     : "+r"(first)
                     : "r"(call), "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "memory");
    return (long)first;
}

#endif
