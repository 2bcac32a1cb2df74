/* mixes.c: the workloads in which each thread steps one graph, with different emphases. */
#include "commons.h"
#include "shape.h"
#include "workloads.h"

#define PAGE_BYTES (2 * MIB)
#define HEADER_BYTES 64 /* more than enough to keep a size on its side of a limit */

static size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static void step_until_time_is_up(actor *self, const graph_plan *wanted)
{
    graph *g = graph_create(self, wanted);
    do {
        graph_run(self, g, BATCH_STEPS);
    } while (!run_time_is_up());
    graph_destroy(self, g);
}

/* What the smallest large object takes, or 0 if the live data has no room for one. */
static size_t large_object_bytes(void)
{
    size_t bytes = (medium_limit_bytes() / PAGE_BYTES + 1) * PAGE_BYTES;
    return bytes <= this_run->plan.live_bytes / 3 ? bytes : 0;
}

/* Each thread has a medium object if its budget allows, and the first has a large one too. */
static void graphs_work(actor *self)
{
    size_t commons_bytes = this_run->plan.live_bytes / 16;
    size_t large_bytes = large_object_bytes();
    size_t own_bytes =
        (this_run->plan.live_bytes - commons_bytes - large_bytes) / this_run->plan.threads;
    size_t medium_bytes = min_size(own_bytes / 4, medium_limit_bytes());

    graph_plan wanted = graph_plan_default(own_bytes);
    if (medium_bytes > SMALL_LIMIT_BYTES + HEADER_BYTES)
        wanted.big[0] = (big_table_plan){ SMALL_LIMIT_BYTES, medium_bytes - HEADER_BYTES, 100000 };
    if (self->index == 0 && large_bytes) {
        wanted.budget_bytes += large_bytes;
        wanted.big[1] = (big_table_plan){ medium_limit_bytes() + HEADER_BYTES,
                                          large_bytes - HEADER_BYTES, 200000 };
    }

    visitor *own = commons_join(self, commons_bytes);
    graph *g = graph_create(self, &wanted);
    do {
        graph_run(self, g, BATCH_STEPS);
        commons_run(self, own, BATCH_STEPS / 4);
    } while (!run_time_is_up());
    graph_destroy(self, g);
    commons_leave(self, own);
}

void run_graphs(void)
{
    crew_run(graphs_work);
}

static void collect_young(actor *self)
{
    tinge_collect_young(self->t);
    run_count_event();
}

static void sometimes_collect_young(actor *self)
{
    if (rng_one_in(&self->random, 8UL * this_run->plan.threads))
        collect_young(self);
}

/* The graphs are promoted whole. After that, nearly every new object hangs from an old one. */
static void churn_work(actor *self)
{
    graph_plan wanted = graph_plan_default(share_bytes());
    wanted.weights[OP_GARBAGE] *= 3;
    wanted.weights[OP_COPY] *= 2;
    wanted.weights[OP_INTERLUDE] = 1;
    wanted.interlude = sometimes_collect_young;

    graph *g = graph_create(self, &wanted);
    crew_meet(self);
    if (self->index == 0)
        tinge_collect(self->t);
    crew_meet(self);
    do {
        graph_run(self, g, BATCH_STEPS);
    } while (!run_time_is_up());
    collect_young(self);
    graph_destroy(self, g);
}

void run_churn(void)
{
    crew_run(churn_work);
}

/* The first thread keeps an old cycle going; the others ask for young ones meanwhile. */
static void collect_by_role(actor *self)
{
    if (self->index == 0) {
        tinge_collect(self->t);
        run_count_event();
    } else if (rng_one_in(&self->random, 2UL * this_run->plan.threads)) {
        tinge_collect_young(self->t);
    }
}

/* With little garbage, young pages are dense and are promoted in place. Every other thread makes
 * the usual amount, so that its survivors are copied. */
static void promotion_work(actor *self)
{
    graph_plan wanted = graph_plan_default(share_bytes());
    if (self->index % 2)
        wanted.weights[OP_GARBAGE] = wanted.weights[OP_INTERIOR] = 0;
    wanted.weights[OP_SWAP] *= 3;

    graph *g = graph_create(self, &wanted);
    do {
        graph_run(self, g, BATCH_STEPS);
        collect_by_role(self);
    } while (!run_time_is_up());
    graph_destroy(self, g);
}

void run_promotion(void)
{
    crew_run(promotion_work);
}

/* The first two threads share two thirds of the live data as one array each. */
static void arrays_work(actor *self)
{
    unsigned owners = this_run->plan.threads < 2 ? 1 : 2;
    size_t live_bytes = this_run->plan.live_bytes;
    size_t array_bytes =
        min_size(live_bytes * 2 / 3 / owners, 1024 * MIB) / PAGE_BYTES * PAGE_BYTES;

    graph_plan wanted =
        graph_plan_default((live_bytes - owners * array_bytes) / this_run->plan.threads);
    wanted.weights[OP_COPY] *= 4;
    wanted.big_table_percent = 90;
    if (self->index < owners && array_bytes) {
        wanted.budget_bytes += array_bytes;
        wanted.big[0] =
            (big_table_plan){ array_bytes - PAGE_BYTES / 2, array_bytes - HEADER_BYTES, 1000000 };
    }
    step_until_time_is_up(self, &wanted);
}

void run_arrays(void)
{
    crew_run(arrays_work);
}

static void pins_work(actor *self)
{
    graph_plan wanted = graph_plan_with_pins(share_bytes());
    wanted.pins_are_events = true;
    step_until_time_is_up(self, &wanted);
}

void run_pins(void)
{
    crew_run(pins_work);
}
