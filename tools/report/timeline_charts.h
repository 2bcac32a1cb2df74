/* timeline_charts.h: the charts whose x is a trace's time. However many events it has, each chart
 * keeps only what can be seen: the extremes in each of a thousand columns. */
#ifndef TINGE_REPORT_TIMELINE_CHARTS_H
#define TINGE_REPORT_TIMELINE_CHARTS_H

#include "report/chart.h"
#include "report/timeline.h"

typedef struct span_look {
    const char *plural;
    pen pen;
} span_look;

extern const span_look span_looks[SPAN_KINDS];

/* The limit is drawn if the heap came near it. */
void draw_heap(FILE *out, const timeline *t, double limit_bytes);
void draw_delays(FILE *out, const timeline *t);

/* It spans the lengths of all delays. */
axis delay_axis(const timeline *t);
void write_delay_legend(FILE *out, const timeline *t);

#endif
