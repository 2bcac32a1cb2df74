/* fork.c: threads fork while the others allocate. The child changes its copy of the forking
 * thread's graph and collects, and neither side may see the other's writes. */
#include "workloads.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void live_as_child(actor *self, graph *g)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    self->random = rng_stream(rng_next(&self->random), 1);

    tinge_stats before;
    tinge_stats after;
    graph_run(self, g, BATCH_STEPS);
    tinge_stats_get(&before, sizeof before);
    tinge_collect(self->t);
    tinge_stats_get(&after, sizeof after);
    EXPECT(after.cycles > before.cycles, "tinge_collect() ran no cycle in a child");

    graph_run(self, g, BATCH_STEPS);
    graph_audit(self, g);
    _exit(0);
}

static void await_child(actor *self, pid_t child)
{
    int status = 0;
    pid_t ended = 0;
    BLOCKING(self, ended = waitpid(child, &status, 0));
    EXPECT(ended == child, "cannot wait for a child: %s", strerror(errno));
    EXPECT(!WIFSIGNALED(status), "a child was killed: %s", strsignal(WTERMSIG(status)));
    EXPECT(WEXITSTATUS(status) == 0, "a child exited with status %d", WEXITSTATUS(status));
}

/* Two threads fork, so that their calls sometimes overlap. */
static void fork_work(actor *self)
{
    graph_plan wanted = graph_plan_default(share_bytes());
    graph *g = graph_create(self, &wanted);
    do {
        graph_run(self, g, BATCH_STEPS);
        if (self->index >= 2)
            continue;

        pid_t child = fork();
        EXPECT(child >= 0, "cannot fork: %s", strerror(errno));
        if (child == 0)
            live_as_child(self, g);
        graph_run(self, g, 4 * BATCH_STEPS);
        await_child(self, child);
        run_count_event();
    } while (!run_time_is_up());
    graph_destroy(self, g);
}

void run_fork(void)
{
    crew_run(fork_work);
}
