/* pages.h: the sections of the page, each without its heading. */
#ifndef TINGE_REPORT_PAGES_H
#define TINGE_REPORT_PAGES_H

#include <stdio.h>

#include "report/figures.h"

/* The machine, the noise floor and the missing peers of a benchmark's file. */
void write_conditions(FILE *out, const input *bench);

/* `trials` are of one workload, from any number of files. */
void write_workload(FILE *out, trial_list trials);

/* The first trials that ran side by side and have latencies, which the caller frees; or none. */
trial_list first_with_latency(trial_list all);

/* Their chart of latency by percentile, as a whole SVG file. */
void write_latency_picture(FILE *out, trial_list trials);

/* Charts the trials against each setting that they vary, and returns whether there is one. */
bool write_sweeps(FILE *out, trial_list trials);

void write_trace(FILE *out, const input *trace);
void write_utilisation(FILE *out, const timeline *t);
void write_stats(FILE *out, const input *stats);

#endif
