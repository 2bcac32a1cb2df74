/* session.h: a list of trials, run in turn and reported together. */
#ifndef TINGE_BENCH_SESSION_H
#define TINGE_BENCH_SESSION_H

#include "bench/driver/trial.h"

/* Start from { 0 }, with `runs` set. */
typedef struct session {
    trial *trials; /* those of one family are adjacent */
    size_t count;
    uint64_t runs;
    trial noise; /* its peer is NULL if the machine's noise is not measured */
    json_t *missing_peers;
    json_t *arguments;           /* the command line, after "tinge bench" */
    const char *trace_directory; /* or NULL */
} session;

/* Takes over the trial's sweep. */
void session_add(session *s, trial t);
void session_note_missing(session *s, const peer *p);

/* Runs every trial once, then every trial again, so that drift in the machine's speed falls on all
 * alike. Returns whether all passed. */
bool session_run(session *s);

/* What --json prints. */
json_t *session_report(const session *s);

void session_free(session *s);

#endif
