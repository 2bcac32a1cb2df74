/* workers.h: the collector's threads, which take steps (crew.h) in time that the program leaves. */
#ifndef TINGE_WORK_WORKERS_H
#define TINGE_WORK_WORKERS_H

#include "work/step.h"

typedef struct tinge_worker_habits {
    uint64_t tick_ns; /* the first asks for a step this often, though none was announced */
    /* Called by each before its first step, with an address above all its frames. May be NULL. */
    void (*starting)(uintptr_t frame);
} tinge_worker_habits;

/* Starts threads until there are `count` or the system refuses, and returns how many there are.
 * `habits` must last. One thread at a time calls it, and it may call malloc. */
unsigned tinge_workers_start(unsigned count, const tinge_worker_habits *habits);

/* Has that many of them take steps from now on. It takes no lock. */
void tinge_workers_want(unsigned count);

/* While they doze, none asks for a step unless one is announced. One thread at a time calls it. */
void tinge_workers_doze(bool dozes);

/* While the count that these change is above 0, the program is waiting for the work at hand, and
 * workers do not give way. */
void tinge_workers_hurry(int change);

/* For any thread of the collector's, between two pieces of work. The first counts its processor
 * time, and keeps within the process's quota. The second also lets a thread that is waiting for
 * this processor have it. */
void tinge_workers_account(void);
void tinge_workers_give_way(void);

/* Sleeps, unless or until the program is waiting for the work at hand. */
void tinge_workers_rest(uint64_t duration_ns);

/* Ends them all, and waits for that. None may be started from the call on. */
void tinge_workers_dismiss(void);

/* In a forked child, which has none until they are started again. */
void tinge_workers_after_fork(void);

#endif
