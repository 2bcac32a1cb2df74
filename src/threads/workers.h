/* workers.h: the pool that runs a cycle's parallel work.
 *
 * One thread at a time calls tinge_workers_run(), and is itself worker 0. The others join if they
 * wake before it has finished, so a task must be right for any number of workers, and a busy
 * machine never holds one up with a thread that has yet to start. */
#ifndef TINGE_THREADS_WORKERS_H
#define TINGE_THREADS_WORKERS_H

#include <stdint.h>

/* `worker` is below tinge_config.workers, and distinct among those running. */
typedef void tinge_task_fn(unsigned worker, void *context);

/* Starts the pool's threads, once. It may call malloc. Without them every task runs on its caller.
 */
void tinge_workers_start(void);

/* Runs `task` on up to `count` workers, and returns when all that joined have returned. */
void tinge_workers_run(unsigned count, tinge_task_fn *task, void *context);

/* Lets up to `count` workers join the task that is running, if one is. Any thread may call it. */
void tinge_workers_widen(unsigned count);

/* The processor time that the pool's own threads have spent on finished tasks. */
uint64_t tinge_workers_cpu_ns(void);

/* In a forked child, which has no pool until it is started again. */
void tinge_workers_after_fork(void);

#endif
