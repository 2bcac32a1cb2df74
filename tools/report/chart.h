/* chart.h: charts as inline SVG. Places are shares of the chart's size, so it fits any width while
 * its text and lines keep theirs. */
#ifndef TINGE_REPORT_CHART_H
#define TINGE_REPORT_CHART_H

#include "report/html.h"
#include "report/mmu.h"
#include "report/style.h"

typedef struct point {
    double x, y;
} point;

typedef struct chart {
    FILE *out;
    axis x, y;
    int height; /* of the plot, in pixels */
    int lanes;  /* strips under the plot, which share its x */
} chart;

/* A chart and its legend are the left half of a figure, and tables the right. */
void figure_open(FILE *out);
void figure_turn_to_tables(FILE *out);
void figure_close(FILE *out);

void chart_open(const chart *c);
void chart_close(const chart *c);

/* In place of those two, for a chart that is an SVG file of its own. Its legend stands to the
 * right, and its rows are counted from 0. */
void picture_open(const chart *c, const char *title);
void picture_key(const chart *c, int row, pen p, const char *name);
void picture_close(const chart *c);

/* A point whose y is NAN breaks a line. */
void chart_line(const chart *c, pen p, const char *name, const point *points, size_t count);
void chart_area(const chart *c, pen p, const point *points, size_t count);
void chart_spots(const chart *c, pen p, const point *points, size_t count);

/* A dot that says what it is when pointed at. */
void chart_dot(const chart *c, pen p, point at, const char *name, const char *value);

void chart_lane(const chart *c, int lane, pen p, const char *name, const interval *spans,
                size_t count);

void legend_open(FILE *out);
void legend_add(FILE *out, pen p, const char *name);
void legend_close(FILE *out);

/* As html_row(), with a sample of the pen. */
void legend_row(FILE *out, pen p, const char *name);

#endif
