/* jobs.c: the atomics are sequentially consistent. */
#include "unaided/jobs.h"

#include "os/placement.h"
#include "settings/settings.h"
#include "unaided/own_stack.h"
#include "unaided/suspend.h"
#include "work/crew.h"
#include "work/workers.h"

#include <string.h>

/* The poster finds the last steps taken by others. */
#define SPIN_NS (2 * TINGE_STEP_NS)
#define NAP_NS (100 * TINGE_US)

static struct {
    _Atomic(tinge_job *) posted; /* until it has ended */
    tinge_job *current;          /* changed by a step that is alone */
    bool is_done;                /* the last to end; carried by `posted` */
    _Atomic bool admits_program;
    _Atomic tinge_turnout turnout;
    _Atomic int sleepers;
    _Atomic unsigned ready_workers;
    void (*starting)(uintptr_t frame);
} jobs;

static bool is_late(const tinge_job *job)
{
    return job->deadline_ns != TINGE_NO_DEADLINE && tinge_now_ns() > job->deadline_ns;
}

static bool may_take(const tinge_step *step)
{
    return step->taker == TINGE_BY_WORKER || jobs.admits_program;
}

static tinge_outcome share(tinge_step *step)
{
    tinge_job *job = jobs.current;

    if (!job || !may_take(step) || is_late(job))
        return TINGE_STEP_DONE;
    step->has_worked = true;
    return job->share(job, step);
}

static tinge_outcome alone(tinge_step *step)
{
    tinge_job *job = jobs.current;

    if (!job) {
        job = jobs.current = jobs.posted;
        jobs.admits_program = job && job->admits_program && jobs.turnout == TINGE_SPARE_HANDS;
        if (job)
            tinge_crew_announce();
        return job ? TINGE_STEP_MORE : TINGE_STEP_DONE;
    }
    jobs.is_done = !job->has_work(job);
    if (!jobs.is_done && !is_late(job))
        return step->taker == TINGE_BY_WORKER ? TINGE_STEP_MORE : TINGE_STEP_WAIT;
    jobs.current = NULL;
    jobs.admits_program = false;
    jobs.posted = NULL;
    tinge_crew_announce();
    return TINGE_STEP_DONE;
}

void tinge_jobs_init(unsigned contexts)
{
    static const tinge_crew_work work = { share, alone };

    tinge_crew_init(&work, contexts);
}

static void report_ready(uintptr_t frame)
{
    jobs.starting(frame);
    jobs.ready_workers++;
    tinge_crew_announce();
}

/* SUSPEND-UNLOCKED: one that a pause took for the program's could be stopped with a lease. */
void tinge_jobs_start_workers(void (*starting)(uintptr_t frame))
{
    static const tinge_worker_habits habits = { .tick_ns = TINGE_FOREVER,
                                                .starting = report_ready };

    jobs.starting = starting;

    unsigned count = tinge_workers_start(tinge_config.workers - 1, &habits);
    for (uint32_t seen = tinge_event_read(tinge_crew_news()); jobs.ready_workers < count;
         seen = tinge_event_read(tinge_crew_news()))
        tinge_event_wait(tinge_crew_news(), seen, TINGE_FOREVER);
}

/* Half of the processors are left to a program that is running. */
static void call_workers(void)
{
    bool wants_all = jobs.turnout == TINGE_ALL_WORKERS || jobs.sleepers;

    tinge_workers_want(jobs.turnout == TINGE_POSTER_ALONE
                           ? 0
                           : (wants_all ? tinge_config.workers : (tinge_config.workers + 1) / 2) -
                                 1);
}

tinge_turnout tinge_jobs_call(tinge_turnout turnout)
{
    tinge_turnout before = atomic_exchange(&jobs.turnout, turnout);

    tinge_workers_hurry((turnout == TINGE_ALL_WORKERS) - (before == TINGE_ALL_WORKERS));
    return before;
}

void tinge_jobs_hurry(int change)
{
    jobs.sleepers += change;
    tinge_workers_hurry(change);
    call_workers();
}

static bool run_alone(tinge_job *job)
{
    while (job->has_work(job) && !is_late(job))
        job->share(job, &(tinge_step){ .until_ns = job->deadline_ns });
    return !job->has_work(job);
}

bool tinge_job_run(tinge_job *job)
{
    if (jobs.turnout == TINGE_POSTER_ALONE || !job->has_work(job))
        return run_alone(job);
    call_workers();
    jobs.posted = job;
    for (uint64_t worked_ns = tinge_now_ns();;) {
        uint32_t seen = tinge_event_read(tinge_crew_offers());
        tinge_step step = tinge_step_from_now(TINGE_BY_WORKER);

        if (!jobs.posted)
            return jobs.is_done;
        if (tinge_crew_step(&step) == TINGE_CREW_WORKED) {
            tinge_workers_give_way();
            worked_ns = tinge_now_ns();
        } else if (tinge_now_ns() - worked_ns < SPIN_NS) {
            tinge_placement_yield();
        } else {
            tinge_event_wait(tinge_crew_offers(), seen, NAP_NS);
        }
    }
}

bool tinge_jobs_are_running(void)
{
    return jobs.posted != NULL;
}

/* No handler may leave it with the lease, and nothing that it marked may pass for a root later. */
bool tinge_jobs_help(void)
{
    if (!jobs.admits_program)
        return false;

    tinge_step step = tinge_step_from_now(TINGE_BY_DEBTOR);
    uint64_t mask = tinge_signals_block();

    tinge_placement_note();
    tinge_busy_begin();
    tinge_crew_result result = tinge_crew_step(&step);
    tinge_busy_end();
    tinge_signals_restore(mask);
    tinge_own_stack_scrub();
    return result == TINGE_CREW_WORKED;
}

void tinge_jobs_after_fork(void)
{
    memset(&jobs, 0, sizeof jobs);
    tinge_workers_after_fork();
}
