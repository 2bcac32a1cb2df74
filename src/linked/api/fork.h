/* fork.h: carrying the heap into a forked child, or telling the child why that cannot be done. */
#ifndef TINGE_LINKED_API_FORK_H
#define TINGE_LINKED_API_FORK_H

#include <stdbool.h>

/* Registers the handlers that a running collector needs. It warns of a failure. */
bool tinge_fork_arrange(void);

/* For a call that another library's fork handler may make: if the calling thread is in the middle
 * of a fork, it gets the heap back as it had it before. */
void tinge_fork_step_aside(void);

/* Whether this is a child that was left without the heap. */
bool tinge_fork_lost_heap(void);

/* Stops the program if it is. */
void tinge_fork_require_heap(const char *call);

#endif
