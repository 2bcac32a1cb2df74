#include "unaided/suspend_signal.h"

#include "base/sys.h"
#include "os/signals.h"
#include "signal_context.h"
#include "unaided/suspend.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

/* The signal claims to come from a timer, under a number that no timer has. The kernel drops those
 * at exec, where one that was still pending would kill the new program. */
#define OUR_TIMER_ID (-0x7169)

TINGE_DEFINE_SIGNAL_RESTORER(tinge_signal_return);

/* Sequentially consistent: each is stored before the handler that reads it is installed. */
static tinge_handler_fn *_Atomic library_handler;
static tinge_ticket_fn *_Atomic receiver;
static _Atomic bool uses_alternate_stacks;

static uint64_t mask_in(const ucontext_t *context)
{
    return context->uc_sigmask.__val[0];
}

/* The program's signals that came during the stop, and will be taken once this handler returns. */
static uint64_t waiting_signals(const ucontext_t *context)
{
    uint64_t pending = 0;

    TINGE_SYS(SYS_rt_sigpending, &pending, sizeof pending);
    return pending & ~mask_in(context) & ~tinge_signal_bit(TINGE_SUSPEND_SIGNAL);
}

static bool has_any_action(uint64_t signals, unsigned long without_flags)
{
    for (; signals; signals &= signals - 1) {
        tinge_kernel_action action = { 0 };

        tinge_signal_act(__builtin_ctzll(signals) + 1, NULL, &action);
        if ((uintptr_t)action.handler > (uintptr_t)SIG_IGN && !(action.flags & without_flags))
            return true;
    }
    return false;
}

static bool has_room_for_a_handler(const ucontext_t *context)
{
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    size_t below = frame - (uintptr_t)context->uc_stack.ss_sp;

    if (below >= context->uc_stack.ss_size)
        below = tinge_room_below(frame);
    return below >= tinge_signal_frame_bytes() + TINGE_HANDLER_ROOM_BYTES;
}

/* Takes those now, and returns whether a handler of the program's ran on this thread. On a small
 * stack they are left until this frame is gone, and taken to be this thread's. */
static bool take_waiting_signals(const ucontext_t *context)
{
    struct timespec no_time = { 0 };
    uint64_t mask = mask_in(context);

    if (!has_room_for_a_handler(context))
        return has_any_action(waiting_signals(context), 0);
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

/* The kernel has arranged to restart a call, but a signal that came since may be meant to end it.
 */
static void hide_the_stop(ucontext_t *context)
{
    if (tinge_context_left_call(context)) {
        name_the_interrupter(context);
    } else if (is_interruptible(tinge_context_restarting_call(context)) &&
               has_any_action(waiting_signals(context), SA_RESTART) &&
               take_waiting_signals(context)) {
        tinge_context_skip_call(context, -EINTR);
        tinge_suspend_self.interrupter = TINGE_INTERRUPTED_BY_PROGRAM;
    }
}

static void pass_to_library(siginfo_t *details, void *context)
{
    tinge_handler_fn *handler = atomic_load(&library_handler);

    if ((uintptr_t)handler > (uintptr_t)SIG_IGN)
        handler(TINGE_SUSPEND_SIGNAL, details, context);
}

static void on_signal(int number, siginfo_t *details, void *untyped_context)
{
    ucontext_t *context = untyped_context;
    bool has_ticket = details->si_code == SI_TIMER && details->si_timerid == OUR_TIMER_ID;

    (void)number;
    if (!has_ticket && details->si_code != SI_USER) {
        pass_to_library(details, context);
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
    atomic_load (&receiver)(has_ticket ? (uintptr_t)details->si_value.sival_ptr : 0, &place);
    hide_the_stop(context);
}

static int set_action(bool on_alternate_stack)
{
    tinge_kernel_action action = { on_signal, SA_SIGINFO | SA_RESTART | TINGE_SIGNAL_RESTORER_FLAG,
                                   tinge_signal_return, UINT64_MAX };

    if (on_alternate_stack)
        action.flags |= SA_ONSTACK;
    return tinge_signal_act(TINGE_SUSPEND_SIGNAL, &action, NULL);
}

/* The C library installs its handler when the second thread starts, so before any signal is sent.
 */
static int install(tinge_ticket_fn *receive)
{
    tinge_kernel_action action = { 0 };
    int error = tinge_signal_act(TINGE_SUSPEND_SIGNAL, NULL, &action);

    if (error || action.handler == on_signal)
        return error;
    atomic_store(&library_handler, action.handler);
    atomic_store(&receiver, receive);
    error = set_action(atomic_load(&uses_alternate_stacks));
    /* Whoever has cleared that since may have looked before there was an action to change. */
    return error || atomic_load(&uses_alternate_stacks) ? error : set_action(false);
}

void tinge_suspend_signal_use_alternate_stacks(bool uses)
{
    tinge_kernel_action action = { 0 };

    atomic_store(&uses_alternate_stacks, uses);
    if (tinge_signal_act(TINGE_SUSPEND_SIGNAL, NULL, &action) == 0 && action.handler == on_signal)
        set_action(uses);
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

/* Only kill() needs no room in the queue. Given a thread's id, it wakes that thread. */
int tinge_suspend_signal_send_bare(pid_t thread)
{
    int error = (int)-TINGE_SYS(SYS_tgkill, tinge_process_id(), thread, 0);

    return error ? error : (int)-TINGE_SYS(SYS_kill, thread, TINGE_SUSPEND_SIGNAL);
}

void tinge_suspend_signal_take_back_bare(void)
{
    uint64_t ours = tinge_signal_bit(TINGE_SUSPEND_SIGNAL);
    siginfo_t details = { 0 };

    while (TINGE_SYS(SYS_rt_sigtimedwait, &ours, &details, &(struct timespec){ 0 }, sizeof ours) >
           0)
        if (details.si_code != SI_USER)
            pass_to_library(&details, NULL);
}
