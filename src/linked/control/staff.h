/* staff.h: which of its own threads a linked heap has, and how many of them are at work.
 *
 * A thread costs a small program more than it saves, so none is started until there has been work
 * enough, or there is work that allocation cannot be relied on to carry. Any thread may call these.
 */
#ifndef TINGE_LINKED_CONTROL_STAFF_H
#define TINGE_LINKED_CONTROL_STAFF_H

#include "base/clock.h"
#include "linked/control/goal.h"

/* A worker takes a step at least this often, to notice a program that has gone quiet. */
#define TINGE_STAFF_TICK_NS TINGE_SECOND

typedef struct tinge_workload {
    const tinge_heap_view *heap;
    bool has_work;
    bool is_unattended; /* a cycle has been demanded, and nobody waits for it */
    bool may_start;
    uint64_t done_ns; /* on cycles, ever */
    unsigned workers; /* that it could use */
} tinge_workload;

/* It may call malloc. */
void tinge_staff_adjust(const tinge_workload *load);

/* Whether there is any worker; and whether it has a processor that the program is not using. */
bool tinge_staff_exists(void);
bool tinge_staff_is_free(void);

/* Ends them all, for good. Cycles are suspended, and no other of the program's is in the heap. */
void tinge_staff_dismiss(void);

/* In a forked child, which has none of the threads. */
void tinge_staff_after_fork(void);

#endif
