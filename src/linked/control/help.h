/* help.h: a thread of the program that has to wait for the collector, or has time to spare, takes
 * steps meanwhile. It must not be a running mutator. */
#ifndef TINGE_LINKED_CONTROL_HELP_H
#define TINGE_LINKED_CONTROL_HELP_H

#include "linked/control/driver.h"

/* Takes one step, or if there is none waits up to `most_ns` for the crew's news after `seen`. */
void tinge_help_once(uint32_t seen, uint64_t most_ns);

/* Until a cycle of at least `kind` has ended: one that the ticket names, or one that begins now. */
void tinge_help_until_finished(tinge_cycle_kind kind, tinge_ticket ticket);
void tinge_help_collect(tinge_cycle_kind kind, const char *cause);

/* What tinge_work_until() does. */
bool tinge_help_offer(uint64_t deadline_ns);

/* Sees any cycle through. Until the resumption none begins, and the caller may do what a step that
 * is alone may. */
void tinge_cycles_suspend(void);
void tinge_cycles_resume(void);

/* The same in parts, for a caller that suspends several heaps, and so must not wait without end
 * while it holds any. The first holds nobody up, and takes steps for about `patience_ns`. The
 * second follows tinge_driver_halt(), and is false at the deadline; if there is one, it takes no
 * step. */
void tinge_cycles_wind_down(uint64_t patience_ns);
bool tinge_cycles_finish_suspending(uint64_t deadline_ns);

/* In a forked child, which has none of the threads that were waiting. */
void tinge_help_after_fork(void);

#endif
