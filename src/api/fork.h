/* fork.h: carrying the heap into a forked child, or telling the child why that cannot be done. */
#ifndef TINGE_API_FORK_H
#define TINGE_API_FORK_H

#include <stdbool.h>

/* Registers the handlers that suit the heap. It warns of a failure. */
bool tinge_fork_arrange(void);

/* Whether this is a child that was left without the heap. */
bool tinge_fork_lost_heap(void);

/* Stops the program if it is. */
void tinge_fork_require_heap(const char *call);

#endif
