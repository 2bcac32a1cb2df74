/* pacer.c: everything is relaxed, since an error of one step either way does no harm. */
#include "linked/control/pacer.h"

#include "base/owner.h"
#include "linked/threads/safepoint.h"
#include "os/placement.h"
#include "telemetry/counters.h"
#include "testing/chaos.h"
#include "work/crew.h"

#include <math.h>

#define MOST_NS_PER_BYTE 100.0
#define CHAOS_NS_PER_BYTE 10.0

/* Spending credit lets the price rise, so only a part of the work can be saved up. */
#define WORK_PER_CREDIT 8
#define LEAST_MOST_CREDIT_NS (500 * TINGE_US)

/* With nothing to take, a shorter sleep would be mostly timer slack, and a longer one be felt as a
 * stall. */
#define SLEEPS_FROM_NS (100 * TINGE_US)
#define LONGEST_SLEEP_NS (400 * TINGE_US)

TINGE_OF_HEAP static struct {
    _Alignas(TINGE_CACHE_LINE_BYTES) _Atomic double ns_per_byte;
    _Atomic bool is_pressing;
    _Alignas(TINGE_CACHE_LINE_BYTES) _Atomic uint64_t credit_ns;
    _Atomic uint64_t most_credit_ns;
} pacer_;
#define pacer TINGE_IN_HEAP(pacer_)

#define READ(member) atomic_load_explicit(&pacer.member, memory_order_relaxed)
#define SET(member, value) atomic_store_explicit(&pacer.member, value, memory_order_relaxed)

void tinge_pacer_set(tinge_price price)
{
    bool is_eager = tinge_chaos(TINGE_CHAOS_EAGER_HELP);

    SET(ns_per_byte, price.ns_per_byte > 0 && is_eager ? CHAOS_NS_PER_BYTE
                                                       : fmin(price.ns_per_byte, MOST_NS_PER_BYTE));
    SET(is_pressing, price.is_pressing);
    SET(most_credit_ns,
        is_eager ? 0 : tinge_max((uint64_t)price.left_ns / WORK_PER_CREDIT, LEAST_MOST_CREDIT_NS));
}

void tinge_pacer_open(bool expected)
{
    SET(credit_ns, expected ? READ(most_credit_ns) : 0);
}

/* Adds the first, and then takes as much of the second as there is. Returns what it took. */
static uint64_t change_credit(uint64_t added_ns, uint64_t wanted_ns)
{
    uint64_t before_ns = READ(credit_ns), sum_ns;

    do
        sum_ns = tinge_min(before_ns + added_ns, READ(most_credit_ns));
    while (!atomic_compare_exchange_weak_explicit(&pacer.credit_ns, &before_ns,
                                                  tinge_less(sum_ns, wanted_ns),
                                                  memory_order_relaxed, memory_order_relaxed));
    return tinge_min(sum_ns, wanted_ns);
}

void tinge_pacer_credit(uint64_t work_ns)
{
    change_credit(work_ns, 0);
}

/* Takes steps until `until_ns` or there is none to take, and returns when the last ended. */
static uint64_t help(uint64_t start_ns, uint64_t until_ns, tinge_crew_result *result)
{
    uint64_t end_ns = start_ns;

    do {
        tinge_step step = tinge_step_from_now(TINGE_BY_DEBTOR);

        *result = tinge_crew_step(&step);
        if (step.has_worked)
            end_ns = tinge_now_ns();
    } while (*result == TINGE_CREW_WORKED && end_ns + TINGE_STEP_NS / 2 < until_ns);
    if (end_ns != start_ns)
        tinge_count_delay(TINGE_DELAY_HELP, start_ns, end_ns);
    return end_ns;
}

/* Many threads that each sleep a little still add up to a flood. */
static void sleep_off(uint64_t debt_ns, uint32_t seen)
{
    uint64_t start_ns = tinge_now_ns();
    unsigned threads = atomic_load_explicit(&tinge_threads.count, memory_order_relaxed);

    tinge_placement_vacate();
    tinge_event_wait(tinge_crew_news(), seen,
                     tinge_min(debt_ns, LONGEST_SLEEP_NS) * tinge_max(threads / 4, 1));
    tinge_count_delay(TINGE_DELAY_PACE, start_ns, tinge_now_ns());
}

/* What cannot be paid is forgiven, unless the room is running out. The price then rises. */
static void pay(tinge_mutator *mutator)
{
    uint64_t start_ns = tinge_now_ns();
    tinge_crew_result result;

    tinge_block(mutator);

    uint32_t seen = tinge_event_read(tinge_crew_news());
    uint64_t paid_ns = help(start_ns, start_ns + mutator->debt_ns, &result) - start_ns;
    bool carries = result != TINGE_CREW_IDLE && (result == TINGE_CREW_WORKED || READ(is_pressing));

    mutator->debt_ns = carries ? tinge_less(mutator->debt_ns, paid_ns) : 0;
    if (mutator->debt_ns >= SLEEPS_FROM_NS) {
        sleep_off(mutator->debt_ns, seen);
        mutator->debt_ns = 0;
    }
    tinge_unblock(mutator);
}

void tinge_pacer_charge(tinge_mutator *mutator, size_t bytes)
{
    double ns_per_byte = READ(ns_per_byte);

    if (TINGE_LIKELY(ns_per_byte <= 0))
        return;
    mutator->debt_ns += (uint64_t)(ns_per_byte * (double)bytes);
    if (mutator->debt_ns < TINGE_STEP_NS)
        return;
    tinge_placement_note();
    mutator->debt_ns -= change_credit(0, mutator->debt_ns);
    if (mutator->debt_ns >= TINGE_STEP_NS &&
        !tinge_latch_is_disabled(tinge_mutator_context(mutator)))
        pay(mutator);
}
