#include "unaided/suspend_signal.h"

#include "base/sys.h"
#include "signal_context.h"
#include "unaided/suspend.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

/* The signal claims to come from a timer, under a number that no timer has. The kernel drops those
 * at exec, where one that was still pending would kill the new program. */
#define OUR_TIMER_ID (-0x7169)

typedef void handler_fn(int number, siginfo_t *details, void *context);

/* As the kernel takes it. The C library's sigaction refuses this signal. */
typedef struct kernel_action {
    handler_fn *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
} kernel_action;

TINGE_DEFINE_SIGNAL_RESTORER(tinge_signal_return);

/* Sequentially consistent: each is stored before the handler that reads it is installed. */
static handler_fn *_Atomic library_handler;
static tinge_ticket_fn *_Atomic receiver;

static uint64_t bit_of(int number)
{
    return UINT64_C(1) << (number - 1);
}

static uint64_t mask_in(const ucontext_t *context)
{
    return context->uc_sigmask.__val[0];
}

/* The program's signals that came during the stop, and will be taken once this handler returns. */
static uint64_t waiting_signals(const ucontext_t *context)
{
    uint64_t pending = 0;

    TINGE_SYS(SYS_rt_sigpending, &pending, sizeof pending);
    return pending & ~mask_in(context) & ~bit_of(TINGE_SUSPEND_SIGNAL);
}

/* Takes those now, and returns whether a handler of the program's ran on this thread. */
static bool take_waiting_signals(const ucontext_t *context)
{
    struct timespec no_time = { 0 };
    uint64_t mask = mask_in(context);

    tinge_suspend_self.interrupter = TINGE_INTERRUPTED_BY_NOBODY;
    return TINGE_SYS(SYS_ppoll, NULL, 0, &no_time, &mask, sizeof mask) == -EINTR &&
           tinge_suspend_self.interrupter != TINGE_INTERRUPTED_BY_COLLECTOR;
}

/* A call that only the collector cut short is made again by its wrapper. */
static void name_the_interrupter(const ucontext_t *context)
{
    bool by_program = tinge_suspend_self.interrupter == TINGE_INTERRUPTED_BY_PROGRAM;

    if (waiting_signals(context))
        by_program |= take_waiting_signals(context);
    tinge_suspend_self.interrupter =
        by_program ? TINGE_INTERRUPTED_BY_PROGRAM : TINGE_INTERRUPTED_BY_COLLECTOR;
}

static bool is_interruptible(long call)
{
    static const long calls[] = { SYS_read,    SYS_readv,  SYS_write,   SYS_writev, SYS_recvfrom,
                                  SYS_recvmsg, SYS_sendto, SYS_sendmsg, SYS_accept, SYS_accept4,
                                  SYS_wait4,   SYS_waitid, SYS_flock,   SYS_openat };

    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (calls[i] == call)
            return true;
    return false;
}

static bool any_interrupts_calls(uint64_t signals)
{
    for (; signals; signals &= signals - 1) {
        kernel_action action = { 0 };

        TINGE_SYS(SYS_rt_sigaction, __builtin_ctzll(signals) + 1, NULL, &action,
                  sizeof action.mask);
        if ((uintptr_t)action.handler > (uintptr_t)SIG_IGN && !(action.flags & SA_RESTART))
            return true;
    }
    return false;
}

/* The kernel has arranged to restart a call, but a signal that came since may be meant to end it.
 */
static void hide_the_stop(ucontext_t *context)
{
    if (tinge_context_left_call(context)) {
        name_the_interrupter(context);
    } else if (is_interruptible(tinge_context_restarting_call(context)) &&
               any_interrupts_calls(waiting_signals(context)) && take_waiting_signals(context)) {
        tinge_context_skip_call(context, -EINTR);
        tinge_suspend_self.interrupter = TINGE_INTERRUPTED_BY_PROGRAM;
    }
}

static void on_signal(int number, siginfo_t *details, void *untyped_context)
{
    ucontext_t *context = untyped_context;

    if (details->si_code != SI_TIMER || details->si_timerid != OUR_TIMER_ID) {
        handler_fn *handler = atomic_load(&library_handler);
        if ((uintptr_t)handler > (uintptr_t)SIG_IGN)
            handler(number, details, context);
        return;
    }

    uintptr_t stack_pointer = tinge_context_stack(context);
    tinge_signal_place place = {
        .frame = (uintptr_t)__builtin_frame_address(0),
        .stack_pointer = stack_pointer,
        .instruction = tinge_context_instruction(context),
        .on_alternate_stack =
            stack_pointer - (uintptr_t)context->uc_stack.ss_sp < context->uc_stack.ss_size,
    };
    if (place.frame - (uintptr_t)context->uc_stack.ss_sp < context->uc_stack.ss_size)
        place.alternate_end = (uintptr_t)context->uc_stack.ss_sp + context->uc_stack.ss_size;
    atomic_load (&receiver)((uintptr_t)details->si_value.sival_ptr, &place);
    hide_the_stop(context);
}

/* The C library installs its handler when the second thread starts, so before any signal is sent.
 */
static int install(tinge_ticket_fn *receive)
{
    kernel_action action = { 0 };
    long result =
        TINGE_SYS(SYS_rt_sigaction, TINGE_SUSPEND_SIGNAL, NULL, &action, sizeof action.mask);

    if (result < 0 || action.handler == on_signal)
        return (int)-result;
    atomic_store(&library_handler, action.handler);
    atomic_store(&receiver, receive);
    action = (kernel_action){ on_signal,
                              SA_SIGINFO | SA_RESTART | SA_ONSTACK | TINGE_SIGNAL_RESTORER_FLAG,
                              tinge_signal_return, UINT64_MAX };
    return (int)-TINGE_SYS(SYS_rt_sigaction, TINGE_SUSPEND_SIGNAL, &action, NULL,
                           sizeof action.mask);
}

int tinge_suspend_signal_send(pid_t thread, uint64_t ticket, tinge_ticket_fn *receive)
{
    siginfo_t details = { .si_signo = TINGE_SUSPEND_SIGNAL, .si_code = SI_TIMER };
    int error = install(receive);

    if (error)
        return error;
    details.si_timerid = OUR_TIMER_ID;
    details.si_value.sival_ptr = (void *)ticket;
    return (int)-TINGE_SYS(SYS_rt_tgsigqueueinfo, tinge_process_id(), thread, TINGE_SUSPEND_SIGNAL,
                           &details);
}
