/* trace_writer.h: what trace.c, which records events, needs of trace_writer.c, which writes them.
 */
#ifndef TINGE_TELEMETRY_TRACE_WRITER_H
#define TINGE_TELEMETRY_TRACE_WRITER_H

#include "telemetry/trace_ring.h"

#include <time.h>

/* To be used only once tinge_trace_is_on() has said so. */
extern tinge_trace_ring *tinge_trace_events;

static inline uint64_t tinge_trace_now_ns(void)
{
    struct timespec now = { 0 };

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void tinge_trace_writer_after_fork(void);

#endif
