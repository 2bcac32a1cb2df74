/* fork_stop.h: keeping the program stopped for a fork, while other libraries' handlers take locks.
 *
 * Threads use such a lock in one of two ways. They may wait for it outside a blocking region, as
 * they do for an allocator's: then they must be stopped before the handler takes it. Or they may
 * hold it across a safepoint: then they must run until the handler has it. So the program is
 * stopped before each handler, and a watcher lets it go again if the handler falls asleep.
 *
 * Only the forking thread calls these, and it must not be a running mutator. */
#ifndef TINGE_LINKED_API_FORK_STOP_H
#define TINGE_LINKED_API_FORK_STOP_H

/* Waits for any other fork to end. It may call malloc. */
void tinge_fork_stop_begin(void);

/* Stops the program between cycles, unless it is stopped, for as long as the caller gets on. */
void tinge_fork_stop_for_handler(void);

/* The same, until tinge_fork_stop_end(). */
void tinge_fork_stop_for_good(void);

/* Lets the program go, until the next stop. `meanwhile` is called before any cycle can begin. */
void tinge_fork_stop_interrupt(void (*meanwhile)(void));

void tinge_fork_stop_end(void);

/* In the child, which has no watcher. */
void tinge_fork_stop_forget_watcher(void);

/* For any thread: the list of handlers has changed. */
void tinge_fork_stop_forget_handlers(void);

#endif
