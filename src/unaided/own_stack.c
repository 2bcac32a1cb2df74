#include "unaided/own_stack.h"

#include "arch.h"
#include "base/sys.h"
#include "os/memory.h"
#include "os/thread.h"
#include "stack_switch.h"
#include "unaided/suspend.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>

/* As much as a cycle leaves written on the stack of a thread that runs it. */
#define SCRUBBED_BYTES (12 * TINGE_KIB)
#define SPARE_BYTES (256 * TINGE_KIB)

/* The kernel maps nothing else this near below the first stack, whatever its limit is. */
#define MAIN_STACK_GAP_BYTES (128 * TINGE_MIB)

extern void *__libc_stack_end;

/* Asking the C library about the first stack is slow, and needs /proc. A forked child's only thread
 * has the process's id, on whichever stack it had. */
static tinge_address_range find_own_stack(void)
{
    uintptr_t top = (uintptr_t)__libc_stack_end;
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    tinge_address_range stack;

    if (tinge_thread_id() == tinge_process_id()) {
        struct rlimit limit = { 0 };

        TINGE_SYS(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit);
        stack = (tinge_address_range){ top - tinge_min(limit.rlim_cur, MAIN_STACK_GAP_BYTES), top };
        if (here >= stack.start && here < top)
            return stack;
    }
    return tinge_thread_stack(&stack.start, &stack.end) ? stack : (tinge_address_range){ 0, 0 };
}

void tinge_own_stack_note(void)
{
    tinge_address_range stack = find_own_stack();

    tinge_busy_begin();
    tinge_suspend_self.stack = stack;
    tinge_busy_end();
}

static __attribute__((noinline)) void zero_below(void)
{
    char stale[SCRUBBED_BYTES];

    explicit_bzero(stale, sizeof stale);
}

void tinge_own_stack_scrub(void)
{
    stack_t alternate = { 0 };

    if (tinge_room_below((uintptr_t)__builtin_frame_address(0)) < 2 * SCRUBBED_BYTES)
        return;
    /* An alternate stack may lie within the thread's own. */
    TINGE_SYS(SYS_sigaltstack, NULL, &alternate);
    if (!(alternate.ss_flags & SS_ONSTACK))
        zero_below();
}

__attribute__((visibility("hidden"))) void tinge_stack_switch(void *argument, void (*run)(void *),
                                                              void *top);
__asm__(".pushsection .text\n.balign 16\n.globl tinge_stack_switch\n.hidden tinge_stack_switch\n"
        "tinge_stack_switch:\n\t.cfi_startproc\n\t" TINGE_STACK_SWITCH_CODE
        "\n\t.cfi_endproc\n.popsection");

typedef struct errand {
    void (*run)(void *);
    void *argument;
} errand;

/* A thread that has left its alternate stack is taken to have finished with it, and a stop would
 * overwrite the frames that are there. */
static void run_errand(void *untyped)
{
    const errand *job = untyped;
    const stack_t none = { .ss_flags = SS_DISABLE };
    stack_t alternate = none;

    TINGE_SYS(SYS_sigaltstack, &none, &alternate);
    tinge_signals_restore(~tinge_signal_bit(TINGE_SUSPEND_SIGNAL));
    job->run(job->argument);
    tinge_signals_block();
    if (!(alternate.ss_flags & SS_DISABLE))
        TINGE_SYS(SYS_sigaltstack, &alternate, NULL);
}

__attribute__((noinline)) void tinge_on_spare_stack(void (*run)(void *), void *argument)
{
    if (tinge_suspend_self.left_at || tinge_thread_is_ours()) {
        run(argument);
        return;
    }

    uint64_t mask = tinge_signals_block();
    char *spare = tinge_meta_map(SPARE_BYTES);
    tinge_registers registers;

    if (spare) {
        tinge_suspend_note_leaving(tinge_registers_capture(&registers));
        tinge_stack_switch(&(errand){ run, argument }, run_errand, spare + SPARE_BYTES);
        tinge_suspend_self.left_at = 0;
        tinge_meta_unmap(spare, SPARE_BYTES);
    }
    __asm__ volatile("" : : "r"(&registers) : "memory");
    tinge_signals_restore(mask);
    if (!spare)
        run(argument);
}
