/* jobs.h: sharing one piece of a cycle's work among the crew (crew.h).
 *
 * The thread that runs a cycle posts one job at a time, and takes its steps too until it is done.
 * Workers join it, and for some jobs so do threads of the program that would otherwise sleep.
 *
 * JOB-QUIET  Between jobs no step touches a context, so the poster has them all. */
#ifndef TINGE_UNAIDED_JOBS_H
#define TINGE_UNAIDED_JOBS_H

#include "work/step.h"

typedef struct tinge_job {
    /* Says MORE or DONE. A thread of the program's may say DONE of work that it leaves to others.
     */
    tinge_outcome (*share)(struct tinge_job *job, tinge_step *step);
    bool (*has_work)(struct tinge_job *job); /* asked while no step is being taken */
    uint64_t deadline_ns;
    bool admits_program;
} tinge_job;

/* Call once. The second starts the workers, of which the caller is to be one, and returns once each
 * has called `starting` (workers.h). It calls malloc. */
void tinge_jobs_init(unsigned contexts);
void tinge_jobs_start_workers(void (*starting)(uintptr_t frame));

/* Who takes the steps of the jobs that are posted from now on. */
typedef enum tinge_turnout {
    TINGE_POSTER_ALONE, /* with the program stopped */
    TINGE_ALL_WORKERS,  /* likewise */
    TINGE_SPARE_HANDS   /* beside the program, whose threads may help */
} tinge_turnout;

/* Returns the turnout that it replaces. */
tinge_turnout tinge_jobs_call(tinge_turnout turnout);

/* Returns true once the job is done, or false soon after its deadline. */
bool tinge_job_run(tinge_job *job);

bool tinge_jobs_are_running(void);

/* Adds 1 or -1 to the count of threads that are asleep until the cycle ends. While any is, every
 * worker takes steps, and none gives way. */
void tinge_jobs_hurry(int change);

/* For a thread of the program's, outside a busy region: takes one step, if there is one for it. */
bool tinge_jobs_help(void);

void tinge_jobs_after_fork(void);

#endif
