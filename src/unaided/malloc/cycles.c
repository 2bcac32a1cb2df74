#include "unaided/malloc/cycles.h"

#include "base/sys.h"
#include "os/thread.h"
#include "telemetry/counters.h"
#include "unaided/keeper.h"
#include "unaided/malloc/policy.h"
#include "unaided/own_stack.h"
#include "unaided/suspend.h"

#include <errno.h>

static pid_t home;
static _Atomic bool may_have_threads;

/* Relaxed: it only counts. */
static _Atomic uint64_t allocated_bytes;

/* From before a claim until its launch, or a signal's handler could wait for that cycle. */
static TINGE_THREAD_LOCAL volatile bool is_collecting;

void tinge_cycles_begin_process(void)
{
    home = tinge_process_id();
    atomic_store_explicit(&allocated_bytes, 0, memory_order_relaxed);
}

void tinge_cycles_allow_threads(void)
{
    tinge_threads_let_process_end(tinge_keeper_end_process);
    may_have_threads = true;
}

bool tinge_cycles_are_at_home(void)
{
    return tinge_process_id() == home;
}

bool tinge_cycles_are_forbidden(void)
{
    return !tinge_cycles_are_at_home();
}

bool tinge_cycles_are_calling(void)
{
    return is_collecting || tinge_thread_is_ours();
}

static void launch(void *unused)
{
    (void)unused;
    tinge_scheduler_launch(!may_have_threads);
}

void tinge_cycles_begin(uint64_t number)
{
    bool was_collecting = is_collecting;

    is_collecting = true;
    if (tinge_cycles_are_at_home() && tinge_scheduler_claim(number)) {
        if (tinge_keeper_exists())
            launch(NULL);
        else
            tinge_on_spare_stack(launch, NULL);
    }
    is_collecting = was_collecting;
}

/* A handler that was left by longjmp has left its mask behind. */
static void stop_holding_stops(void)
{
    uint64_t stops = tinge_signal_bit(TINGE_SUSPEND_SIGNAL);
    stack_t alternate = { 0 };

    TINGE_SYS(SYS_sigaltstack, NULL, &alternate);
    if (!(alternate.ss_flags & SS_ONSTACK))
        TINGE_SYS(SYS_rt_sigprocmask, SIG_UNBLOCK, &stops, NULL, sizeof stops);
}

static bool may_wait(void)
{
    return !tinge_cycles_are_calling() && !tinge_suspend_self.busy;
}

void tinge_cycles_report(size_t bytes)
{
    uint64_t total_bytes =
        atomic_fetch_add_explicit(&allocated_bytes, bytes, memory_order_relaxed) + bytes;

    tinge_count(&tinge_counts.total.allocated_bytes, bytes);
    if (!may_wait())
        return;
    if (atomic_load_explicit(&tinge_policy.holds_stops, memory_order_relaxed))
        stop_holding_stops();
    tinge_scheduler_keep_up(total_bytes, bytes, 0);
}

bool tinge_cycles_make_room(tinge_room_search *search)
{
    if (may_wait() && tinge_scheduler_trigger_bytes() != SIZE_MAX)
        return tinge_scheduler_make_room(search);
    return tinge_scheduler_scrape_room(search);
}

int tinge_cycles_inspect(void)
{
    if (!may_wait())
        return EDEADLK;
    is_collecting = true;

    int error = tinge_scheduler_inspect();
    is_collecting = false;
    return error;
}
