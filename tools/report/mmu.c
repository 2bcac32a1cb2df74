#include "report/mmu.h"

#include <math.h>
#include <stdlib.h>

static int compare_starts(const void *left, const void *right)
{
    const interval *a = left, *b = right;

    return (a->start > b->start) - (a->start < b->start);
}

size_t intervals_join(interval *intervals, size_t count)
{
    size_t kept = 0;

    if (count > 0)
        qsort(intervals, count, sizeof(*intervals), compare_starts);
    for (size_t i = 0; i < count; i++) {
        if (kept > 0 && intervals[i].start <= intervals[kept - 1].end)
            intervals[kept - 1].end = fmax(intervals[kept - 1].end, intervals[i].end);
        else
            intervals[kept++] = intervals[i];
    }
    return kept;
}

/* Adds up the delays before a moment that only moves forward. */
typedef struct running_total {
    const interval *next, *end;
    double passed_ns;
} running_total;

static double delay_before(running_total *total, double moment)
{
    for (; total->next < total->end && total->next->end <= moment; total->next++)
        total->passed_ns += total->next->end - total->next->start;
    if (total->next < total->end && total->next->start < moment)
        return total->passed_ns + (moment - total->next->start);
    return total->passed_ns;
}

/* A window loses no delay by sliding left to the start of the one that it begins in, or right to
 * the start of the next. So the worst begins where a delay does, or ends with the run. */
double minimum_utilisation(const interval *delays, size_t count, interval run, double window_ns)
{
    if (count == 0)
        return 1;

    running_total opening = { delays, delays + count, 0 }, closing = opening;
    double last_start = run.end - window_ns, worst_ns = 0;

    for (size_t i = 0; i < count && worst_ns < window_ns; i++) {
        double start = delays[i].start < last_start ? delays[i].start : last_start;
        double lost_ns = delay_before(&closing, start + window_ns) - delay_before(&opening, start);

        worst_ns = lost_ns > worst_ns ? lost_ns : worst_ns;
    }
    return fmax(1 - worst_ns / window_ns, 0);
}
