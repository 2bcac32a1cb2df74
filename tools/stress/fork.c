/* fork.c: threads fork while the others allocate, and all hold pins. A child audits its copy of the
 * heap, changes it and collects, and neither side may see the other's writes.
 *
 * A graph that another thread was changing at the fork does not match its model in the child. So
 * every few forks the crew stands still for one, and that child takes over every graph. */
#include "workloads.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* More than one, so that their calls sometimes overlap. */
#define FORKING_THREADS 2
#define RACING_FORKS 3

/* Steps count as progress, so without an end to them a child that hung would go unnoticed. */
#define MOST_BATCHES_BESIDE_FORKS 1000

/* By the thread's index. Written before a meeting, and read after it. */
static graph **graphs;

/* Relaxed: it only tells the threads that do not fork when to come to the meeting. */
static _Atomic uint64_t racing_forks;

static pid_t fork_child(actor *self, graph **inherited, size_t count);

static void await_child(actor *self, pid_t child)
{
    int status = 0;
    pid_t ended = 0;
    BLOCKING(self, ended = waitpid(child, &status, 0));
    EXPECT(ended == child, "cannot wait for a child: %s", strerror(errno));
    EXPECT(!WIFSIGNALED(status), "a child was killed: %s", strsignal(WTERMSIG(status)));
    EXPECT(WEXITSTATUS(status) == 0, "a child exited with status %d", WEXITSTATUS(status));
    run_count_event();
}

static void collect_in_child(actor *self, void (*collect)(tinge_thread *t))
{
    tinge_stats before;
    tinge_stats after;

    tinge_stats_get(&before, sizeof before);
    collect(self->t);
    tinge_stats_get(&after, sizeof after);
    EXPECT(after.cycles > before.cycles, "a child asked for a cycle, and none ran");
}

/* An audit also writes to every object, which a parent that shared the heap would see. */
static _Noreturn void live_as_child(actor *self, graph **inherited, size_t count)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    self->random = rng_stream(rng_next(&self->random), 1);

    for (size_t i = 0; i < count; i++) {
        graph_audit(self, inherited[i]);
        graph_run(self, inherited[i], BATCH_STEPS);
    }
    collect_in_child(self, tinge_collect_young);
    pid_t grandchild = rng_one_in(&self->random, 8) ? fork_child(self, inherited, 1) : 0;

    graph_run(self, inherited[0], BATCH_STEPS);
    collect_in_child(self, tinge_collect);
    if (rng_one_in(&self->random, 4))
        tinge_trim(self->t);
    for (size_t i = 0; i < count; i++) {
        graph_run(self, inherited[i], BATCH_STEPS);
        graph_audit(self, inherited[i]);
    }
    if (grandchild)
        await_child(self, grandchild);
    _exit(0);
}

static pid_t fork_child(actor *self, graph **inherited, size_t count)
{
    pid_t child = fork();
    EXPECT(child >= 0, "cannot fork: %s", strerror(errno));
    if (child == 0)
        live_as_child(self, inherited, count);
    return child;
}

static void fork_among_running_threads(actor *self, graph *g, uint64_t round)
{
    unsigned threads = this_run->plan.threads;
    unsigned forking = threads < FORKING_THREADS ? threads : FORKING_THREADS;

    for (int i = 0; self->index < forking && i < RACING_FORKS; i++) {
        pid_t child = fork_child(self, &g, 1);
        graph_run(self, g, 4 * BATCH_STEPS);
        await_child(self, child);
        atomic_fetch_add_explicit(&racing_forks, 1, memory_order_relaxed);
    }
    for (int i = 0; i < MOST_BATCHES_BESIDE_FORKS; i++) {
        if (atomic_load_explicit(&racing_forks, memory_order_relaxed) ==
            round * forking * RACING_FORKS)
            break;
        graph_run(self, g, BATCH_STEPS);
    }
}

static void fork_with_every_graph(actor *self, graph *g)
{
    crew_meet(self);
    pid_t child = self->index == 0 ? fork_child(self, graphs, this_run->plan.threads) : 0;
    crew_meet(self);
    graph_run(self, g, 4 * BATCH_STEPS);
    if (child)
        await_child(self, child);
}

static void fork_work(actor *self)
{
    graph_plan wanted = graph_plan_with_pins(share_bytes());
    graph *g = graphs[self->index] = graph_create(self, &wanted);
    uint64_t round = 0;
    do {
        fork_among_running_threads(self, g, ++round);
        fork_with_every_graph(self, g);
    } while (!crew_meet(self));
    graph_destroy(self, g);
}

void run_fork(void)
{
    graphs = must_calloc(this_run->plan.threads, sizeof(graph *));
    crew_run(fork_work);
    free(graphs);
}
