/* trace_format.h: a trace as trace-event JSON, which docs/report.md describes. A file is an
 * opening, any number of events, and a closing. */
#ifndef TINGE_TELEMETRY_TRACE_FORMAT_H
#define TINGE_TELEMETRY_TRACE_FORMAT_H

#include "base/output.h"
#include "telemetry/trace_ring.h"

/* No event is longer than the first, and no opening or closing than the second. */
#define TINGE_TRACE_EVENT_BYTES 512
#define TINGE_TRACE_FRAME_BYTES 8192

/* What belongs to no one thread goes on tracks numbered above any thread's id. */
enum { TINGE_TRACK_PAUSES = 5000001, TINGE_TRACK_YOUNG, TINGE_TRACK_OLD };

typedef struct tinge_trace_header {
    const char *way_in;
    const char *program; /* any bytes */
    int process;
    uint64_t start_ns, max_heap_bytes;
} tinge_trace_header;

/* Any bytes, as a JSON string. */
void tinge_trace_format_string(tinge_text *json, const char *name, size_t most_bytes);

void tinge_trace_format_opening(tinge_text *json, const tinge_trace_header *header);
void tinge_trace_format_event(tinge_text *json, int process, const tinge_trace_event *event);
void tinge_trace_format_drop(tinge_text *json, int process, uint64_t at_ns, uint64_t events);
void tinge_trace_format_closing(tinge_text *json, uint64_t end_ns, uint64_t dropped, bool complete);

#endif
