/* trap.c: a program may put a handler of its own in front of ours, which may pass faults on to ours
 * and may later put ours back. So each handler that we displace gets a function of its own, and no
 * chain can run in a circle. */
#include "linked/control/trap.h"

#include "base/owner.h"
#include "linked/cycle/mistakes.h"
#include "linked/threads/heaps.h"
#include "memory/granule_guards.h"
#include "os/library.h"
#include "os/signals.h"
#include "testing/backtrace.h"

#define LEVELS 4

/* Guarded by tinge_process_lock. An action is written before its function is installed. */
TINGE_OF_PROCESS static struct {
    struct sigaction displaced[LEVELS];
    unsigned levels;
    size_t heaps;
} traps;

TINGE_OF_HEAP static _Atomic bool has_asked_; /* relaxed: the lock settles who counts it */
#define has_asked TINGE_IN_HEAP(has_asked_)

static bool is_guarded(uintptr_t address)
{
    uintptr_t color = tinge_layout.has_views ? address & tinge_layout.all_colors : 0;

    return !(color & (color - 1)) && tinge_heap_contains(address & ~color) &&
           tinge_guards_cover((tinge_addr){ address & ~color });
}

static bool is_ours(uintptr_t address)
{
    TINGE_PRESERVE_TURN;
    int saved_errno = errno;
    bool found = false;

    for (tinge_heap *heap = NULL; (heap = tinge_heaps_next(heap));) {
        tinge_turn_to(heap, NULL);
        found |= !heap->why_lost && is_guarded(address);
    }
    errno = saved_errno;
    return found;
}

/* Ours has that action's mask and flags, so the kernel has done the rest. */
static void pass_on(const struct sigaction *action, siginfo_t *details, void *context)
{
    bool is_fault = details->si_code > 0;
    bool ends = action->sa_handler == SIG_DFL || (action->sa_handler == SIG_IGN && is_fault);

    if (ends || ((unsigned)action->sa_flags & SA_RESETHAND))
        sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
    if (ends && !is_fault)
        (void)raise(SIGSEGV);
    if (ends || action->sa_handler == SIG_IGN)
        return;
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(SIGSEGV, details, context);
    else
        action->sa_handler(SIGSEGV);
}

static void handle(unsigned level, siginfo_t *details, void *context, const void *handler_return)
{
    if (details->si_code == SEGV_ACCERR && is_ours((uintptr_t)details->si_addr))
        tinge_fatal_interrupted(handler_return, "%p is reached through a stale pointer: %s",
                                details->si_addr, tinge_why_stale());
    pass_on(&traps.displaced[level], details, context);
}

#define HANDLER(level)                                                                             \
    static void handle_##level(int number, siginfo_t *details, void *context)                      \
    {                                                                                              \
        (void)number;                                                                              \
        handle(level, details, context, __builtin_return_address(0));                              \
    }

HANDLER(0)
HANDLER(1)
HANDLER(2)
HANDLER(3)

static tinge_handler_fn *const handlers[LEVELS] = { handle_0, handle_1, handle_2, handle_3 };

/* Reads the present action. Returns its level, or LEVELS if it is not ours. */
static unsigned present_level(struct sigaction *present)
{
    unsigned level = 0;

    sigaction(SIGSEGV, NULL, present);
    while (level < LEVELS && present->sa_sigaction != handlers[level])
        level++;
    return level;
}

/* With the lock. */
static void displace(const struct sigaction *present)
{
    struct sigaction ours = *present;
    unsigned level = 0;

    while (level < traps.levels && (traps.displaced[level].sa_handler != present->sa_handler ||
                                    traps.displaced[level].sa_flags != present->sa_flags))
        level++;
    if (level == LEVELS)
        return;
    if (level == traps.levels)
        traps.displaced[traps.levels++] = *present;
    ours.sa_sigaction = handlers[level];
    ours.sa_flags = (int)(((unsigned)present->sa_flags | SA_SIGINFO) & ~(unsigned)SA_RESETHAND);
    sigaction(SIGSEGV, &ours, NULL);
}

/* If the program may have one of our functions, the library must stay for it to call. */
static void leave(void)
{
    struct sigaction present;
    bool must_stay = false;

    tinge_lock_acquire(&tinge_process_lock);
    if (--traps.heaps == 0) {
        unsigned level = present_level(&present);

        if (level < LEVELS)
            sigaction(SIGSEGV, &traps.displaced[level], NULL);
        must_stay = level != 0;
        traps.levels = must_stay ? traps.levels : 0;
    }
    tinge_lock_release(&tinge_process_lock);
    if (must_stay)
        tinge_library_keep();
}

void tinge_trap_set(void)
{
    struct sigaction present;

    if (atomic_load_explicit(&has_asked, memory_order_relaxed) && present_level(&present) < LEVELS)
        return;

    tinge_at_heap_end(leave);
    tinge_lock_acquire(&tinge_process_lock);
    traps.heaps += !atomic_exchange_explicit(&has_asked, true, memory_order_relaxed);
    if (present_level(&present) == LEVELS)
        displace(&present);
    tinge_lock_release(&tinge_process_lock);
}
