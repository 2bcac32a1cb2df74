/* trace_writer.h: what trace.c, which records events, needs of trace_writer.c, which writes them.
 */
#ifndef TINGE_TELEMETRY_TRACE_WRITER_H
#define TINGE_TELEMETRY_TRACE_WRITER_H

#include "telemetry/trace_ring.h"

/* To be used only once tinge_trace_is_on() has said so. */
extern tinge_trace_ring *tinge_trace_events;

void tinge_trace_writer_after_fork(void);

#endif
