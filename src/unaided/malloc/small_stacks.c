/* small_stacks.c: the wrappers of calls that give a thread other stacks than its own.
 *
 * A stop puts a signal frame on the thread's alternate stack if it has one: Go and others count on
 * that, as their own stacks are small. But the kernel accepts an alternate stack that is smaller
 * than a frame, and many have room for only one. */
#include "unaided/malloc/wrapper.h"

#include "unaided/malloc/allocator.h"
#include "unaided/malloc/program_roots.h"
#include "unaided/suspend_signal.h"

#include <string.h>
#include <ucontext.h>

/* What the handler of a stop needs below the kernel's frame. */
#define STOP_BYTES ((size_t)1536)

#define STOP_BIT tinge_signal_bit(TINGE_SUSPEND_SIGNAL)

/* Has stops wait while the signal's handler runs there. Should another thread have set the action
 * between the two calls, that one is put back. */
static void hold_stops_in(int number)
{
    tinge_kernel_action present = { 0 }, wanted, earlier = { 0 };

    if (tinge_signal_act(number, NULL, &present) != 0 || !(present.flags & SA_ONSTACK) ||
        (uintptr_t)present.handler <= (uintptr_t)SIG_IGN || present.mask & STOP_BIT)
        return;
    for (wanted = present;; present = wanted, wanted = earlier) {
        wanted.mask |= wanted.flags & SA_ONSTACK ? STOP_BIT : 0;
        if (tinge_signal_act(number, &wanted, &earlier) != 0 ||
            memcmp(&earlier, &present, sizeof earlier) == 0)
            return;
    }
}

/* `holds_stops` is used with sequential consistency here, so an action that is set meanwhile is
 * amended by one side or the other. */
TINGE_WRAPPER(int, sigaltstack, (const stack_t *stack, stack_t *earlier))
{
    tinge_allocator_start();
    TINGE_PASS_ON(sigaltstack, stack, earlier);

    size_t bytes = stack && !(stack->ss_flags & SS_DISABLE) ? stack->ss_size : SIZE_MAX;
    size_t frame_bytes = tinge_signal_frame_bytes();
    if (bytes < frame_bytes + STOP_BYTES)
        tinge_suspend_signal_use_alternate_stacks(false);
    if (bytes < 2 * frame_bytes + TINGE_HANDLER_ROOM_BYTES &&
        !atomic_exchange(&tinge_policy.holds_stops, true))
        for (int number = 1; number < NSIG; number++)
            hold_stops_in(number);
    return TINGE_NEXT(sigaltstack)(stack, earlier);
}

TINGE_WRAPPER(int, sigaction,
              (int number, const struct sigaction *action, struct sigaction *earlier))
{
    TINGE_PASS_ON(sigaction, number, action, earlier);

    int result = TINGE_NEXT(sigaction)(number, action, earlier);
    if (result == 0 && atomic_load(&tinge_policy.holds_stops)) {
        if (action)
            hold_stops_in(number);
        if (earlier)
            earlier->sa_mask.__val[0] &= ~STOP_BIT;
    }
    return result;
}

static void note_switch(const ucontext_t *resumed)
{
    tinge_address_range own = tinge_suspend_self.stack;
    uintptr_t start = (uintptr_t)resumed->uc_stack.ss_sp;

    tinge_program_switches_stacks();
    tinge_suspend_self.has_inner_stack |= start >= own.start && start < own.end;
}

TINGE_WRAPPER(int, swapcontext, (ucontext_t * saved, const ucontext_t *resumed))
{
    note_switch(resumed);
    return TINGE_NEXT(swapcontext)(saved, resumed);
}

TINGE_WRAPPER(int, setcontext, (const ucontext_t *resumed))
{
    note_switch(resumed);
    return TINGE_NEXT(setcontext)(resumed);
}
