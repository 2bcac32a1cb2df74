/* stack_switch.h for AArch64: calling a function on another stack. */
#ifndef TINGE_STACK_SWITCH_H
#define TINGE_STACK_SWITCH_H

/* The body of void f(void *argument, void (*run)(void *), void *top). The frame pointer leads an
 * unwinder back to the first stack. */
#define TINGE_STACK_SWITCH_CODE                                                                    \
    "stp x29, x30, [sp, -16]!\n\t.cfi_def_cfa_offset 16\n\t"                                       \
    ".cfi_offset 29, -16\n\t.cfi_offset 30, -8\n\t"                                                \
    "mov x29, sp\n\t.cfi_def_cfa_register 29\n\t"                                                  \
    "mov sp, x2\n\tblr x1\n\t"                                                                     \
    "mov sp, x29\n\tldp x29, x30, [sp], 16\n\t"                                                    \
    ".cfi_def_cfa 31, 0\n\t.cfi_restore 29\n\t.cfi_restore 30\n\tret"

#endif
