/* suspend_signal.h: borrowing the C library's signal, and hiding its effects from the program. */
#ifndef TINGE_UNAIDED_SUSPEND_SIGNAL_H
#define TINGE_UNAIDED_SUSPEND_SIGNAL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Where the signal found a thread. */
typedef struct tinge_signal_place {
    uintptr_t frame; /* the handler's, below the saved registers */
    uintptr_t stack_pointer;
    uintptr_t instruction;
    uintptr_t alternate_end; /* if `frame` lies on an alternate stack; otherwise 0 */
    bool on_alternate_stack;
} tinge_signal_place;

/* Runs in the signal handler, with every signal blocked. The ticket of a bare signal is 0. */
typedef void tinge_ticket_fn(uint64_t ticket, const tinge_signal_place *place);

/* Has a thread call `receive`, which is the same every time. Returns 0 or an error number. One
 * thread at a time may call it. */
int tinge_suspend_signal_send(pid_t thread, uint64_t ticket, tinge_ticket_fn *receive);

/* After that has failed with EAGAIN, since the queue of real-time signals is full: sends one that
 * carries nothing. It goes to the process, so another thread may take it. */
int tinge_suspend_signal_send_bare(pid_t thread);

/* Takes back those that are still pending, which would kill the program that an exec starts. */
void tinge_suspend_signal_take_back_bare(void);

/* Whether the handler runs on a thread's alternate stack, if it has one. At first it does not. */
void tinge_suspend_signal_use_alternate_stacks(bool uses);

#endif
