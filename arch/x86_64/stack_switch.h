/* stack_switch.h for x86-64: calling a function on another stack. */
#ifndef TINGE_STACK_SWITCH_H
#define TINGE_STACK_SWITCH_H

/* The body of void f(void *argument, void (*run)(void *), void *top). The frame pointer leads an
 * unwinder back to the first stack. */
#define TINGE_STACK_SWITCH_CODE                                                                    \
    "push %rbp\n\t.cfi_def_cfa_offset 16\n\t.cfi_offset 6, -16\n\t"                                \
    "mov %rsp, %rbp\n\t.cfi_def_cfa_register 6\n\t"                                                \
    "mov %rdx, %rsp\n\tcall *%rsi\n\t"                                                             \
    "leave\n\t.cfi_def_cfa 7, 8\n\tret"

#endif
