/* supervise.c: the two sides of a run's process. The supervisor never starts a collector. */
#include "supervise.h"

#include "common/progress.h"
#include "common/units.h"
#include "preloaded.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOK_EVERY_US 10000
#define LOOKS_PER_PROGRESS_LINE 25

static _Noreturn void run_linked(const workload *chosen, outcome *shared)
{
    tinge_options options = TINGE_OPTIONS_INIT;
    options.conservative_stacks = shared->plan.conservative ? TINGE_ON : TINGE_OFF;
    default_dialect = dialect_for(TINGE_MODE, chosen->encoding);
    options.mode = TINGE_MODE;
    options.encoding = default_dialect->encoding;
    /* Not the macro, which would insist on this file's encoding. */
    if ((tinge_init)(&options) != 0) {
        (void)snprintf(shared->fault, sizeof shared->fault, "the collector did not start");
        _exit(EXIT_NOT_RUN);
    }

    if (shared->plan.no_limit) {
        tinge_stats stats;
        tinge_stats_get(&stats, sizeof stats);
        shared->plan.max_heap_bytes = stats.max_heap_bytes;
    }

    run_begin(shared);
    chosen->run();
    crew_publish_figures();
    exit(0);
}

/* Through the environment, since that is all that a preloaded library sees. */
static void export_settings(const plan *wanted)
{
    if (wanted->no_limit)
        unsetenv("TINGE_MAX_HEAP");
    else
        setenv("TINGE_MAX_HEAP", short_printf("%zu", wanted->max_heap_bytes).text, 1);
    if (wanted->chaos) /* to the collector, 0 means off */
        setenv("TINGE_CHAOS", short_printf("%" PRIu64, wanted->seed ? wanted->seed : 1).text, 1);
}

static uint64_t work_done(outcome *shared)
{
    return atomic_load_explicit(&shared->operations, memory_order_relaxed) +
           atomic_load_explicit(&shared->checked_objects, memory_order_relaxed);
}

/* Returns false if the child hung and had to be ended. Silence is measured in looks rather than by
 * the clock, so that time during which everything was suspended does not count. */
static bool watch(pid_t child, const workload *chosen, outcome *shared, double hang_seconds,
                  int *status)
{
    uint64_t start_ns = now_ns();
    uint64_t last_work = 0;
    uint64_t silent_looks = 0;

    for (uint64_t look = 0; waitpid(child, status, WNOHANG) == 0; look++) {
        uint64_t work = work_done(shared);
        silent_looks = work == last_work ? silent_looks + 1 : 0;
        last_work = work;
        if (hang_seconds > 0 && (double)silent_looks * LOOK_EVERY_US > hang_seconds * 1e6) {
            kill(child, SIGKILL);
            waitpid(child, status, 0);
            return false;
        }
        if (look % LOOKS_PER_PROGRESS_LINE == 0) {
            progress_show("%s: %.0f of %.0f s, %" PRIu64 " cycles, %s objects moved", chosen->name,
                          (double)(now_ns() - start_ns) / 1e9, shared->plan.seconds,
                          shared->figures.cycles,
                          format_count((double)shared->figures.moved_objects).text);
        }
        sleep_us(LOOK_EVERY_US);
    }
    return true;
}

static verdict judge(outcome *ended, bool finished, int status, double hang_seconds)
{
    if (ended->failed)
        return VERDICT_DIFFERED;
    if (!finished) {
        (void)snprintf(ended->fault, sizeof ended->fault, "no progress for %g s", hang_seconds);
        return VERDICT_HUNG;
    }
    if (WIFSIGNALED(status)) {
        (void)snprintf(ended->fault, sizeof ended->fault, "killed by signal %d (%s)",
                       WTERMSIG(status), strsignal(WTERMSIG(status)));
        return VERDICT_CRASHED;
    }
    if (WEXITSTATUS(status) == 0)
        return VERDICT_PASSED;
    if (ended->fault[0])
        return VERDICT_NOT_RUN;
    (void)snprintf(ended->fault, sizeof ended->fault, "exited with status %d", WEXITSTATUS(status));
    return VERDICT_CRASHED;
}

static _Noreturn void give_up(const char *action)
{
    (void)fprintf(stderr, "tinge stress: cannot %s: %s\n", action, strerror(errno));
    exit(EXIT_NOT_RUN);
}

/* A file in memory, which unlike an anonymous mapping can be passed through exec. */
static int memory_file(size_t bytes)
{
    int file = memfd_create("tinge-stress", 0);
    if (file < 0 || ftruncate(file, (off_t)bytes) != 0)
        give_up("create a file in memory");
    return file;
}

void supervise(const workload *chosen, const plan *wanted, double hang_seconds, result *end)
{
    int outcome_file = memory_file(sizeof(outcome));
    int stats_file = memory_file(0);
    outcome *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, outcome_file, 0);
    if (shared == MAP_FAILED)
        give_up("map a run's outcome");
    shared->plan = *wanted;

    (void)fflush(NULL);
    (void)signal(SIGCHLD, SIG_DFL);
    uint64_t start_ns = now_ns();
    pid_t child = fork();
    if (child < 0)
        give_up("fork");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        export_settings(wanted);
        if (chosen->run)
            run_linked(chosen, shared);
        preloaded_exec(shared, outcome_file, stats_file);
    }

    int status = 0;
    bool finished = watch(child, chosen, shared, hang_seconds, &status);
    progress_clear();
    *end = (result){ .workload = chosen, .elapsed_seconds = (double)(now_ns() - start_ns) / 1e9 };
    memcpy(&end->outcome, shared, sizeof *shared);
    end->verdict = judge(&end->outcome, finished, status, hang_seconds);
    if (!chosen->run && end->verdict == VERDICT_PASSED &&
        !preloaded_read_figures(stats_file, &end->outcome))
        end->verdict = VERDICT_NOT_RUN;

    munmap(shared, sizeof *shared);
    close(outcome_file);
    close(stats_file);
}
