#include "linked/control/help.h"

#include "base/owner.h"
#include "linked/threads/mutator.h"
#include "os/placement.h"
#include "work/committer.h"
#include "work/crew.h"

/* Nobody says when taken work is left again. */
#define TAKEN_LOOK_NS (100 * TINGE_US)

/* A cycle that waits looks this often at whether it has waited for too long. */
#define WAITING_LOOK_NS (250 * TINGE_MS)

/* An offer must have this much time left for a long system call, and for a sleep. */
#define AMPLE_NS (4 * TINGE_MS)
#define SLEEPS_FROM_NS (3 * TAKEN_LOOK_NS)

TINGE_OF_HEAP static struct {
    _Atomic unsigned onlookers; /* relaxed: it only spaces their looks */
    tinge_lock suspension;      /* held by one suspender at a time */
} help_;
#define help TINGE_IN_HEAP(help_)

static void await_news(tinge_crew_result result, uint32_t seen, uint64_t most_ns)
{
    uint64_t onlookers = atomic_fetch_add_explicit(&help.onlookers, 1, memory_order_relaxed) + 1;

    if (result != TINGE_CREW_IDLE)
        most_ns = tinge_min(most_ns, result == TINGE_CREW_TAKEN ? onlookers * TAKEN_LOOK_NS
                                                                : WAITING_LOOK_NS);
    tinge_placement_vacate();
    tinge_threads.waiting++;
    tinge_event_wait(tinge_crew_news(), seen, most_ns);
    tinge_threads.waiting--;
    atomic_fetch_sub_explicit(&help.onlookers, 1, memory_order_relaxed);
}

void tinge_help_once(uint32_t seen, uint64_t most_ns)
{
    tinge_step step = tinge_step_from_now(TINGE_BY_WAITER);

    tinge_placement_note();

    tinge_crew_result result = tinge_crew_step(&step);
    if (result != TINGE_CREW_WORKED)
        await_news(result, seen, most_ns);
}

void tinge_help_until_finished(tinge_cycle_kind kind, tinge_ticket ticket)
{
    for (uint32_t seen = tinge_event_read(tinge_crew_news());
         !tinge_driver_has_finished(kind, ticket); seen = tinge_event_read(tinge_crew_news()))
        tinge_help_once(seen, TINGE_FOREVER);
}

void tinge_help_collect(tinge_cycle_kind kind, const char *cause)
{
    tinge_placement_note();
    tinge_driver_count_waiter(1);
    tinge_help_until_finished(kind, tinge_driver_demand(kind, cause));
    tinge_driver_count_waiter(-1);
}

/* False if there is no use for more of the time. */
static bool use_offer(uint64_t now_ns, uint64_t deadline_ns)
{
    uint32_t seen = tinge_event_read(tinge_crew_news());
    tinge_step step = { .taker = TINGE_BY_OFFER,
                        .until_ns = tinge_min(now_ns + TINGE_STEP_NS, deadline_ns),
                        .may_linger = deadline_ns - now_ns >= AMPLE_NS };

    tinge_placement_note();

    tinge_crew_result result = tinge_crew_step(&step);
    if (result == TINGE_CREW_WORKED)
        return true;
    if (result == TINGE_CREW_IDLE)
        return deadline_ns - now_ns >= AMPLE_NS && tinge_committer_stand_in(true);
    if (deadline_ns - now_ns < SLEEPS_FROM_NS || !tinge_driver_has_work())
        return false;
    await_news(result, seen, TAKEN_LOOK_NS);
    return true;
}

bool tinge_help_offer(uint64_t deadline_ns)
{
    uint64_t now_ns = tinge_now_ns();

    if (now_ns >= deadline_ns)
        return tinge_driver_has_work();
    tinge_driver_count_waiter(1);
    tinge_driver_anticipate();
    while (now_ns < deadline_ns && use_offer(now_ns, deadline_ns))
        now_ns = tinge_now_ns();
    tinge_driver_count_waiter(-1);
    return tinge_driver_has_work();
}

static void see_through(void)
{
    for (uint32_t seen = tinge_event_read(tinge_crew_news()); !tinge_driver_has_halted();
         seen = tinge_event_read(tinge_crew_news()))
        tinge_help_once(seen, TINGE_FOREVER);
}

void tinge_cycles_suspend(void)
{
    tinge_driver_halt();
    tinge_cycles_finish_suspending(TINGE_FOREVER);
}

void tinge_cycles_wind_down(uint64_t patience_ns)
{
    uint64_t deadline_ns = tinge_now_ns() + patience_ns;

    tinge_driver_wind_down();
    for (uint32_t seen = tinge_event_read(tinge_crew_news());
         !tinge_driver_has_halted() && tinge_now_ns() < deadline_ns;
         seen = tinge_event_read(tinge_crew_news()))
        tinge_help_once(seen, TAKEN_LOOK_NS);
}

bool tinge_cycles_finish_suspending(uint64_t deadline_ns)
{
    if (deadline_ns == TINGE_FOREVER) {
        see_through();
        tinge_lock_acquire(&help.suspension);
        return true;
    }
    while (!tinge_driver_has_halted() || !tinge_lock_try(&help.suspension)) {
        if (tinge_now_ns() >= deadline_ns)
            return false;
        tinge_sleep_ns(TAKEN_LOOK_NS);
    }
    return true;
}

void tinge_cycles_resume(void)
{
    tinge_lock_release(&help.suspension);
    tinge_driver_go_on();
}

void tinge_help_after_fork(void)
{
    help.onlookers = 0;
}
