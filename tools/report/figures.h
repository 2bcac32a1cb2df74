/* figures.h: a benchmark's trials, and the figures in them. Any figure may be missing. */
#ifndef TINGE_REPORT_FIGURES_H
#define TINGE_REPORT_FIGURES_H

#include "report/chart.h"
#include "report/input.h"

typedef struct recorded_trial {
    const input *file;
    const json_t *result;
} recorded_trial;

typedef struct trial_list {
    recorded_trial *at;
    size_t count;
} trial_list;

typedef bool trial_match(const recorded_trial *a, const recorded_trial *b);

/* The trials that match the one at `index`, which the caller frees; or none, if an earlier one
 * does. So a loop over the indexes meets each group once. */
trial_list trials_led_by(trial_list all, size_t index, trial_match *match);

typedef struct figure {
    const char *title;
    const char *path; /* such as "latency.p99_ns" */
    unit unit;
} figure;

/* NAN or NULL if there is none. */
double number_at(const json_t *root, const char *path);
const char *text_at(const json_t *root, const char *path);

double trial_median(const recorded_trial *t, const char *path);
const char *trial_peer(const recorded_trial *t);

/* Each peer has the same pen everywhere, and its relatives have its color. */
pen trial_pen(const recorded_trial *t);

/* A cell with the median, and under it the range of the runs if they differ. */
void trial_cell(FILE *out, const recorded_trial *t, const figure *f);

bool trials_have(trial_list trials, const char *path);

#endif
