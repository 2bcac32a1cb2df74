/* call_frame.h for AArch64: what walking a call stack needs to know. */
#ifndef TINGE_CALL_FRAME_H
#define TINGE_CALL_FRAME_H

#include <stdint.h>

/* DWARF's numbers for the registers. */
#define TINGE_DWARF_FRAME_POINTER 29
#define TINGE_DWARF_STACK_POINTER 31

/* Gives an instruction's address, and the stack pointer as it is there. */
#define TINGE_CAPTURE_POSITION(pc, sp)                                                             \
    __asm__ volatile("mov %1, sp\n\tadr %0, ." : "=r"(pc), "=r"(sp) : : "memory")

/* The address in a word that was saved on the stack, where a return address may be signed. The hint
 * is XPACLRI, which a processor without pointer authentication ignores. */
static inline uintptr_t tinge_saved_address(uintptr_t word)
{
    register uintptr_t link __asm__("x30") = word;

    __asm__("hint #7" : "+r"(link));
    return link;
}

#endif
