/* tasks.h: the process's threads, as the kernel lists them. Nothing here calls malloc. */
#ifndef TINGE_OS_TASKS_H
#define TINGE_OS_TASKS_H

#include <stdbool.h>
#include <sys/types.h>

typedef void tinge_task_id_fn(pid_t id, void *context);

/* Visits each thread. Returns 0; EAGAIN if threads came or went meanwhile, so that one may have
 * been missed; or another error number. */
int tinge_tasks_each(tinge_task_id_fn *visit, void *context);

/* Whether a thread will never again run the program's code: it has ended, or is the kernel's. */
bool tinge_task_is_inert(pid_t id);

/* Whether a thread is known to be doing anything but sleep until something wakes it. */
bool tinge_task_is_busy(pid_t id);

#define TINGE_TASK_NAME_BYTES 16

/* A thread's name, which is empty if the kernel will not say. */
void tinge_task_name(pid_t id, char name[TINGE_TASK_NAME_BYTES]);

typedef enum tinge_ring_use {
    TINGE_RINGS_NEVER_USED,
    TINGE_RINGS_USED,      /* any that it still has is among its descriptors */
    TINGE_RINGS_REGISTERED /* it has one, which needs neither a descriptor nor a mapping */
} tinge_ring_use;

/* What use the calling thread has made of io_uring. */
tinge_ring_use tinge_task_ring_use(void);

/* Gives the calling thread, and those that it then starts, descriptors of their own, which the
 * program can neither see nor close. None of the program's stays open there but message queues and,
 * if asked, stderr. On failure nothing has changed. */
bool tinge_task_own_descriptors(bool keep_stderr);

#endif
