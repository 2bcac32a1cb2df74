/* threads.c: graphs that pass through a stream of short-lived threads.
 *
 * A thread leaves behind a partly used allocation buffer, unflushed marking work and dirty cards,
 * at any moment of a cycle. Some attach several times, and some end without detaching. */
#include "workloads.h"

typedef struct shift {
    graph *graph;
    actor *employer; /* blocked until the shift is over */
} shift;

static void *work_one_shift(void *argument)
{
    const shift *job = argument;
    rng *random = &job->employer->random;

    for (size_t left = rng_between(random, 1, 3); left > 0; left--) {
        EXPECT(!tinge_current(), "a thread that is not attached has a handle");
        actor self;
        actor_init(&self, must_attach(), job->employer->index, rng_stream(rng_next(random), 0));
        EXPECT(tinge_current() == self.t, "tinge_current() is not the thread's handle");

        graph_run(&self, job->graph, 1U << rng_below(random, 13));
        if (left > 1 || !rng_one_in(random, 4))
            tinge_detach(self.t);
    }
    return NULL;
}

static void employ_threads(actor *self)
{
    graph_plan wanted = graph_plan_default(share_bytes());
    shift job = { graph_create(self, &wanted), self };
    do {
        BLOCKING(self, pthread_join(must_start_thread(work_one_shift, &job), NULL));
        run_count_event();
    } while (!run_time_is_up());
    graph_destroy(self, job.graph);
}

void run_threads(void)
{
    crew_run(employ_threads);
}
