/* scheduling.h: the processors and the priority of the process as a whole.
 *
 * A new thread inherits those of its starter. The collector's threads are started by whichever
 * thread first needs them, which may have pinned itself or lowered its own priority. */
#ifndef TINGE_OS_SCHEDULING_H
#define TINGE_OS_SCHEDULING_H

#include <sched.h>
#include <stdbool.h>

/* Call as the collector starts. The process's priority is then that of its first thread, and its
 * processors are that thread's and the caller's together. */
void tinge_scheduling_note(void);

/* How many those processors are. */
unsigned tinge_scheduling_cpus(void);

typedef struct tinge_priority {
    int policy;
    struct sched_param parameters;
    int nice;
} tinge_priority;

/* The priority for a thread that the caller is about to start. False if the caller's own is lower
 * and the system would not let the new thread rise: another should start it. */
bool tinge_scheduling_choose(tinge_priority *chosen);

/* Gives the calling thread that priority, and the process's processors. */
void tinge_scheduling_adopt(const tinge_priority *chosen);

#endif
