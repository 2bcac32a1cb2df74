/* axis.h: quantities as the page words them, and scales with round ticks. */
#ifndef TINGE_REPORT_AXIS_H
#define TINGE_REPORT_AXIS_H

#include <stdbool.h>
#include <stddef.h>

#include "common/units.h"

typedef enum unit { UNIT_TIME, UNIT_BYTES, UNIT_COUNT, UNIT_SHARE, UNIT_FACTOR } unit;

/* A time is in nanoseconds. NAN is a dash. */
short_text quantity(unit u, double value);

/* Few enough for a telephone's screen. */
#define MOST_TICKS 8

typedef struct axis {
    const char *title;
    double least, most;
    bool logarithmic;
    struct {
        double value;
        short_text label;
    } ticks[MOST_TICKS];
    size_t tick_count;
} axis;

/* From 0 to a round value that is at least `most`. */
axis axis_from_zero(const char *title, unit u, double most);

/* Exactly that range. */
axis axis_between(const char *title, unit u, double least, double most);

/* Whole powers of ten around that range. */
axis axis_logarithmic(const char *title, unit u, double least, double most);

/* A percentile's place on it is its number of nines, and the maximum's is one beyond the last. */
axis axis_of_percentiles(int nines);
double nines_of(double fraction);

/* Does nothing if the axis has no room for it. */
void axis_add_tick(axis *a, unit u, double value);

/* From 0 to 1. A value outside the axis is put at its end. */
double axis_place(const axis *a, double value);

#endif
