/* input.h: reading a recorded run, of whichever kind it is. */
#ifndef TINGE_REPORT_INPUT_H
#define TINGE_REPORT_INPUT_H

#include "report/timeline.h"

typedef enum input_kind { INPUT_BENCH, INPUT_TRACE, INPUT_STATS } input_kind;

typedef struct input {
    const char *path;
    input_kind kind;
    json_t *document;   /* a trace's is without its events; every number in it is a real */
    timeline *timeline; /* a trace's events */
    bool truncated;
} input;

typedef struct input_options {
    bool partial;    /* a truncated trace is read as far as it goes */
    interval wanted; /* of a trace */
} input_options;

/* "-" is the standard input. A file that cannot be used ends the process, with the reason. */
input input_read(const char *path, const input_options *options);

/* Its path without the directories. */
const char *input_name(const input *in);

void input_free(input *in);

#endif
