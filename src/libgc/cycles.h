/* cycles.h: when cycles begin, and waiting for them.
 *
 * Only a thread of the program begins one, in a call that may collect. A small heap is collected
 * there and then, in one pause; otherwise the cycle runs on the collector's own thread.
 *
 * The calls that may host a pause do nothing for a thread that holds the lock or is in a blocking
 * region, nor while the program has disabled collection. The thread must be listed (threads.h). */
#ifndef TINGE_LIBGC_CYCLES_H
#define TINGE_LIBGC_CYCLES_H

#include <stdbool.h>
#include <stddef.h>

/* How much a thread may allocate between two calls of the next. */
size_t tinge_gc_cycles_step_bytes(void);

/* Before an allocation: begins a cycle if one is due, and slows the caller if it is falling behind.
 */
void tinge_gc_cycles_keep_up(size_t upcoming_bytes);

/* Hosts the pause that is wanted. */
void tinge_gc_cycles_attend(void);

/* For a thread that the heap has refused: frees what can be. False if no cycle could be run. */
bool tinge_gc_cycles_make_room(void);

void tinge_gc_cycles_after_fork(void);

#endif
