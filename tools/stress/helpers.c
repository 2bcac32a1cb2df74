/* helpers.c: calls of tinge_work_until() and tinge_collect_soon() at random moments.
 *
 * Nothing here counts as progress, so a run whose other threads hang is still seen to. */
#include "helpers.h"

#define MOST_SHORT_OFFER_BITS 18 /* in nanoseconds: from no time to several steps */
#define LONG_OFFER_NS 6000000    /* enough for the work that a short one is spared */
#define MOST_REST_US 2000
#define MOST_US_BETWEEN_REQUESTS 100000

static pthread_t offerer, requester;
static atomic_bool stopping; /* relaxed: it carries no data */

static bool is_stopping(void)
{
    return atomic_load_explicit(&stopping, memory_order_relaxed);
}

static bool offer(actor *self, uint64_t length_ns)
{
    if (tinge_work_until(self->t, 0))
        atomic_fetch_add_explicit(&this_run->offers, 1, memory_order_relaxed);
    return tinge_work_until(self->t, now_ns() + length_ns);
}

bool helpers_offer(actor *self)
{
    return offer(self, UINT64_C(1) << rng_below(&self->random, MOST_SHORT_OFFER_BITS + 1));
}

/* It often leaves a cycle half done, for the others to carry on. */
static void *keep_offering(void *unused)
{
    unsigned index = this_run->plan.threads;
    actor self;
    actor_init(&self, must_attach(), index, rng_stream(this_run->plan.seed, index));

    while (!is_stopping()) {
        bool work_is_left =
            rng_one_in(&self.random, 64) ? offer(&self, LONG_OFFER_NS) : helpers_offer(&self);
        if (!work_is_left || rng_one_in(&self.random, 8))
            BLOCKING(&self, sleep_us((unsigned)rng_below(&self.random, MOST_REST_US)));
    }
    tinge_detach(self.t);
    return unused;
}

static void *keep_requesting(void *unused)
{
    rng random = rng_stream(this_run->plan.seed, this_run->plan.threads + 1);

    do {
        tinge_collect_soon();
        atomic_fetch_add_explicit(&this_run->cycle_requests, 1, memory_order_relaxed);
        sleep_us((unsigned)rng_below(&random, MOST_US_BETWEEN_REQUESTS));
    } while (!is_stopping());
    return unused;
}

void helpers_start(void)
{
    atomic_store_explicit(&stopping, false, memory_order_relaxed);
    offerer = must_start_thread(keep_offering, NULL);
    requester = must_start_thread(keep_requesting, NULL);
}

void helpers_stop(void)
{
    atomic_store_explicit(&stopping, true, memory_order_relaxed);
    pthread_join(offerer, NULL);
    pthread_join(requester, NULL);
}
