/* call_frame.h for x86-64: what walking a call stack needs to know. */
#ifndef TINGE_CALL_FRAME_H
#define TINGE_CALL_FRAME_H

#include <stdint.h>

/* DWARF's numbers for the registers. */
#define TINGE_DWARF_FRAME_POINTER 6
#define TINGE_DWARF_STACK_POINTER 7

/* Gives an instruction's address, and the stack pointer as it is there. */
#define TINGE_CAPTURE_POSITION(pc, sp)                                                             \
    __asm__ volatile("lea 0(%%rip), %0\n\tmov %%rsp, %1" : "=r"(pc), "=r"(sp) : : "memory")

/* The address in a word that was saved on the stack. */
static inline uintptr_t tinge_saved_address(uintptr_t word)
{
    return word;
}

#endif
