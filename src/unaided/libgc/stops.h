/* stops.h: what a program may add to the stopping of its threads, or ask for itself. */
#ifndef TINGE_UNAIDED_LIBGC_STOPS_H
#define TINGE_UNAIDED_LIBGC_STOPS_H

#include "unaided/conservative.h"
#include "unaided/libgc/threads.h"

/* With the lock: tells the program of a thread that has been stopped, or let go. */
void tinge_gc_stops_announce(tinge_gc_event event, const tinge_gc_thread *thread);

/* For the host, with the others stopped: has the program correct each stack pointer. */
void tinge_gc_stops_correct(uintptr_t host_frame);

/* In that pause: scans a thread's stack from its corrected pointer, if it has one. Returns whether
 * that replaces the usual scan. */
bool tinge_gc_stops_scan_corrected(tinge_scanner *scanner, const tinge_gc_thread *thread);

/* With the lock, which it lets go of meanwhile: waits while the program has the caller suspended.
 * The caller is in a blocking region, or has yet to start. */
void tinge_gc_stops_await_resumption(const tinge_gc_thread *self);

#endif
