/* fork_stop.h: keeping the program stopped for a fork, while other libraries' handlers take locks.
 *
 * Threads use such a lock in one of two ways. They may wait for it outside a blocking region, as
 * they do for an allocator's: then they must be stopped before the handler takes it. Or they may
 * hold it across a safepoint: then they must run until the handler has it. So the program is
 * stopped before each handler, and a watcher lets it go again if the handler falls asleep.
 *
 * Only the forking thread calls these, and it must not be a running mutator of a heap that they
 * stop. They leave it turned to any heap. */
#ifndef TINGE_LINKED_API_FORK_STOP_H
#define TINGE_LINKED_API_FORK_STOP_H

#include <stdbool.h>

/* Waits for any other fork to end. It may call malloc. The heaps to stop are those of which
 * `wants`, turned to each, says so. */
void tinge_fork_stop_begin(bool (*wants)(void));

/* Stops the program between cycles, unless it is stopped, for as long as the caller gets on. */
void tinge_fork_stop_for_handler(void);

/* The same, and calls `lock` in each heap. The parent calls `unlock` there as the stop ends: in
 * tinge_fork_stop_end(), or on the watcher, which gives it up if handlers that Tinge has not seen
 * may follow, and the caller sleeps for long. */
void tinge_fork_stop_lock(void (*lock)(void), void (*unlock)(void), bool unseen_may_follow);

/* In the child, before tinge_fork_stop_after_fork(). If so, its heaps may be in any state. */
bool tinge_fork_stop_was_given_up(void);

/* Lets the program go, until the next stop. `meanwhile` is called before any cycle can begin. */
void tinge_fork_stop_interrupt(void (*meanwhile)(void));

void tinge_fork_stop_end(void);

/* Calls `act`, turned to each heap that is stopped and not lost. */
void tinge_fork_stop_each(void (*act)(void));

/* Whether the heap that the thread is turned to is stopped. */
bool tinge_fork_stop_has_heap(void);

/* In the child, which has no watcher, once the heaps' holds have been forgotten. Any stop that was
 * not `its_own` was another thread's, or was given up. */
void tinge_fork_stop_after_fork(bool its_own);

/* For any thread: ends the watcher if no heap is left, and no fork is under way. */
void tinge_fork_stop_dismiss_idle_watcher(void);

/* For any thread: the list of handlers has changed. */
void tinge_fork_stop_forget_handlers(void);

#endif
