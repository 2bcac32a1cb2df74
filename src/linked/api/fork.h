/* fork.h: carrying heaps into a forked child, or telling the child why that cannot be done. */
#ifndef TINGE_LINKED_API_FORK_H
#define TINGE_LINKED_API_FORK_H

#include <stdbool.h>

/* Registers the handlers that a running heap needs, if that is yet to do. It warns of a failure. */
bool tinge_fork_arrange(void);

/* For a call that another library's fork handler may make: if the calling thread is in the middle
 * of a fork, it gets the heaps back as it had them before. */
void tinge_fork_step_aside(void);

#endif
