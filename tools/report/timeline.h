/* timeline.h: a trace's events, in the form that the charts need. Times are in nanoseconds since
 * the trace began. */
#ifndef TINGE_REPORT_TIMELINE_H
#define TINGE_REPORT_TIMELINE_H

#include <jansson.h>
#include <stdbool.h>

#include "report/mmu.h"

typedef enum span_kind {
    SPAN_PAUSE,
    SPAN_HEAL,
    SPAN_HELP,
    SPAN_PACE, /* this and the next two are waits for memory */
    SPAN_COMMIT_WAIT,
    SPAN_STALL,
    SPAN_YOUNG_CYCLE,
    SPAN_OLD_CYCLE,
    SPAN_KINDS
} span_kind;

/* The kinds before this are delays. */
#define SPAN_DELAY_KINDS SPAN_YOUNG_CYCLE

typedef struct span {
    interval time;
    double thread;
} span;

typedef struct span_list {
    span *spans;
    size_t count;
} span_list;

typedef struct heap_sample {
    double time, used_bytes, committed_bytes;
} heap_sample;

typedef struct timeline {
    interval run;
    span_list lists[SPAN_KINDS];
    heap_sample *samples;
    size_t sample_count;

    /* Objects, by the number of the track. */
    json_t *track_names;
    json_t *phases; /* of objects, by name, of [count, total, longest] */

    double origin_us;
    interval wanted; /* what lies outside is left out */
} timeline;

timeline *timeline_create(double origin_us, interval wanted);

/* False if the event is malformed. One of a kind that this version does not know is passed over. */
bool timeline_add(timeline *t, const json_t *event);

/* After the last event. `end_us` may be missing, as 0. */
void timeline_close(timeline *t, double end_us);

/* NULL if the trace gives it no name. */
const char *timeline_track_name(const timeline *t, double track);

void timeline_free(timeline *t);

#endif
