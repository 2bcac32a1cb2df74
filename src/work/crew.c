/* crew.c: the atomics are sequentially consistent. A change of `leased` carries the contexts, and
 * whatever else a step has written, from one taker to the next. */
#include "work/crew.h"

#include "arch.h"
#include "base/check.h"
#include "base/owner.h"
#include "testing/chaos.h"

#define ALL UINT64_MAX

TINGE_OF_HEAP static struct {
    _Alignas(TINGE_CACHE_LINE_BYTES) _Atomic uint64_t leased; /* a bit for each context */
    _Atomic uint64_t unfinished_steps;                        /* that ever said MORE */
    uint64_t contexts;
    const tinge_crew_work *work;
    _Alignas(TINGE_CACHE_LINE_BYTES) tinge_event offers;
    tinge_event news;
} crew_;
#define crew TINGE_IN_HEAP(crew_)

static TINGE_THREAD_LOCAL bool is_stepping;

void tinge_crew_init(const tinge_crew_work *work, unsigned contexts)
{
    crew.work = work;
    crew.contexts = ALL >> (64 - contexts);
}

/* Returns the context's bit, or 0 if all are out. */
static uint64_t lease(unsigned liked)
{
    uint64_t leased = crew.leased, mine;

    do {
        uint64_t free = crew.contexts & ~leased;

        mine = free & UINT64_C(1) << liked ?: free & -free;
    } while (mine && !atomic_compare_exchange_weak(&crew.leased, &leased, leased | mine));
    return mine;
}

/* Gives up the lease, or takes every context if no other is out. */
static bool leave_or_be_alone(uint64_t mine)
{
    uint64_t leased = crew.leased;

    while (
        !atomic_compare_exchange_weak(&crew.leased, &leased, leased == mine ? ALL : leased & ~mine))
        continue;
    TINGE_ASSERT(leased & mine, "CREW-LEASE: a lease lasts through its step");
    return leased == mine;
}

static tinge_crew_result step_on(uint64_t mine, tinge_step *step)
{
    uint64_t unfinished = crew.unfinished_steps;

    step->context = (unsigned)__builtin_ctzll(mine);
    if (crew.work->share(step) == TINGE_STEP_MORE) {
        crew.unfinished_steps++;
        crew.leased &= ~mine;
        return TINGE_CREW_WORKED;
    }
    if (!leave_or_be_alone(mine))
        return TINGE_CREW_TAKEN;

    step->context = 0;
    tinge_outcome outcome =
        unfinished == crew.unfinished_steps ? crew.work->alone(step) : TINGE_STEP_MORE;
    TINGE_ASSERT(crew.leased == ALL, "CREW-ALONE: nobody leases or leaves meanwhile");
    crew.leased = 0;
    return outcome == TINGE_STEP_MORE   ? TINGE_CREW_WORKED
           : outcome == TINGE_STEP_WAIT ? TINGE_CREW_WAITING
                                        : TINGE_CREW_IDLE;
}

tinge_crew_result tinge_crew_step(tinge_step *step)
{
    TINGE_ASSERT(!is_stepping, "CREW-LEASE: steps do not nest");

    uint64_t mine = lease(step->context);
    if (!mine)
        return TINGE_CREW_TAKEN;

    if (tinge_chaos(TINGE_CHAOS_LEAST_STEPS))
        *step = (tinge_step){ .taker = step->taker };
    is_stepping = true;
    tinge_crew_result result = step_on(mine, step);
    is_stepping = false;
    return result;
}

bool tinge_crew_is_stepping(void)
{
    return is_stepping;
}

void tinge_crew_announce(void)
{
    tinge_event_signal(&crew.offers);
    tinge_event_signal(&crew.news);
}

tinge_event *tinge_crew_offers(void)
{
    return &crew.offers;
}

tinge_event *tinge_crew_news(void)
{
    return &crew.news;
}

void tinge_crew_after_fork(void)
{
    crew.leased = 0;
    crew.offers.waiters = crew.news.waiters = 0;
}
