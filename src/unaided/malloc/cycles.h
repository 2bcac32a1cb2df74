/* cycles.h: the allocator's dealings with the scheduler, from a thread that may be anywhere: in a
 * signal handler, on a small stack, after vfork, or inside a call that the collector has made.
 *
 * These may wait for a cycle and call malloc. None changes errno. */
#ifndef TINGE_UNAIDED_MALLOC_CYCLES_H
#define TINGE_UNAIDED_MALLOC_CYCLES_H

#include "unaided/scheduler.h"

/* Call once, and again in each forked child. */
void tinge_cycles_begin_process(void);

/* Call before main. Cycles that other libraries' constructors cause earlier run on their thread. */
void tinge_cycles_allow_threads(void);

/* Whether this process's memory is the collector's own, and not borrowed as after vfork. */
bool tinge_cycles_are_at_home(void);

/* Whether the calling thread is the collector's, or is doing its work. */
bool tinge_cycles_are_calling(void);

/* The scheduler's `begin` and `is_forbidden`. */
void tinge_cycles_begin(uint64_t number);
bool tinge_cycles_are_forbidden(void);

/* Counts `bytes` as allocated. Outside a busy region it also keeps up with the cycles. */
void tinge_cycles_report(size_t bytes);

/* As tinge_scheduler_make_room() and tinge_scheduler_inspect(). */
bool tinge_cycles_make_room(tinge_room_search *search);
int tinge_cycles_inspect(void);

#endif
