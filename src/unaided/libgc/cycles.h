/* cycles.h: the scheduler's cycles, on the terms of Boehm's interface.
 *
 * Only a thread of the program begins one, in a call that may collect. A small heap is collected
 * there and then, in one pause; otherwise the cycle runs on the collector's own thread.
 *
 * The calls that may host a pause do nothing for a thread that holds the lock or is in a blocking
 * region, nor while the program has disabled collection. The thread must be listed (threads.h). */
#ifndef TINGE_UNAIDED_LIBGC_CYCLES_H
#define TINGE_UNAIDED_LIBGC_CYCLES_H

#include "unaided/scheduler.h"

void tinge_gc_cycles_start(void);

/* The lower of the program's limit on the heap and the settings'. */
size_t tinge_gc_limit_bytes(void);

/* Before an allocation: begins a cycle if one is due, and slows the caller if it is falling behind.
 */
void tinge_gc_cycles_keep_up(size_t upcoming_bytes);

/* Hosts the pause that is wanted. */
void tinge_gc_cycles_attend(void);

/* As tinge_scheduler_make_room(). */
bool tinge_gc_cycles_make_room(tinge_room_search *search);

#endif
