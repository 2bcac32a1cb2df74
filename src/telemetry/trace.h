/* trace.h: the timeline that TINGE_TRACE asks for, and the probes that mark the same events.
 *
 * Recording an event takes no lock, calls no malloc and does no I/O, so any thread may do it at any
 * time. Events wait in a ring of fixed size until tinge_trace_flush() writes them. Every string
 * given here is a literal, with nothing in it that JSON would escape. */
#ifndef TINGE_TELEMETRY_TRACE_H
#define TINGE_TELEMETRY_TRACE_H

#include "base/owner.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <tingegc/stats.h>

extern _Atomic bool tinge_tracing_;
#define tinge_tracing TINGE_IN_HEAP(tinge_tracing_)

static inline bool tinge_trace_is_on(void)
{
    /* Acquire pairs with the release in tinge_trace_start(), which publishes the ring. */
    return atomic_load_explicit(&tinge_tracing, memory_order_acquire);
}

/* Begins the trace if `path` is not NULL, or warns why it cannot. `way_in` is as for the
 * statistics. `map` returns zeroed memory that is not scanned for roots, or NULL. */
void tinge_trace_start(const char *path, const char *way_in, void *(*map)(size_t bytes));

/* One thread at a time calls these three. A phase lasts until the next begins, or
 * its cycle ends. */
void tinge_trace_cycle_began(tinge_generation_id generation, const char *cause, size_t used_bytes);
void tinge_trace_phase(tinge_generation_id generation, const char *phase);
void tinge_trace_cycle_ended(tinge_generation_id generation, size_t used_bytes);

/* tinge_count_delay() calls this. */
void tinge_trace_delay(tinge_delay_kind kind, uint64_t start_ns, uint64_t duration_ns);

/* Call as often as is convenient: it keeps a sample every few milliseconds. */
void tinge_trace_heap(size_t used_bytes);

/* Writes the waiting events, if they are many or a tenth of a second has passed since it last did.
 * It waits for no other thread. Never call it inside a pause. */
void tinge_trace_flush(void);

/* Writes all that waits, and marks the trace as complete. Exit does this unasked. */
void tinge_trace_finish(void);

/* As the heap ends: lets another have the file. */
void tinge_trace_release(void);

/* In the child, before it has a second thread: it gets a trace of its own. */
void tinge_trace_after_fork(void);

#endif
