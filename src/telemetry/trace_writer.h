/* trace_writer.h: what trace.c, which records events, needs of trace_writer.c, which writes them.
 */
#ifndef TINGE_TELEMETRY_TRACE_WRITER_H
#define TINGE_TELEMETRY_TRACE_WRITER_H

#include "base/owner.h"
#include "telemetry/trace_ring.h"

/* To be used only once tinge_trace_is_on() has said so. */
extern tinge_trace_ring *tinge_trace_events_;
#define tinge_trace_events TINGE_IN_HEAP(tinge_trace_events_)
extern uint32_t tinge_trace_serial_; /* never 0, and no other trace's */
#define tinge_trace_serial TINGE_IN_HEAP(tinge_trace_serial_)

void tinge_trace_writer_after_fork(void);

#endif
