/* system_call.h for x86-64: entering the kernel, and the name of its clock in the vDSO. */
#ifndef TINGE_SYSTEM_CALL_H
#define TINGE_SYSTEM_CALL_H

#include <stdint.h>

#define TINGE_VDSO_CLOCK "__vdso_clock_gettime"

static inline long tinge_system_call(long number, const uintptr_t words[6])
{
    register uintptr_t fourth __asm__("r10") = words[3];
    register uintptr_t fifth __asm__("r8") = words[4];
    register uintptr_t sixth __asm__("r9") = words[5];

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(words[0]), "S"(words[1]), "d"(words[2]), "r"(fourth), "r"(fifth),
                       "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

#endif
