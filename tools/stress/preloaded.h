/* preloaded.h: starting the malloc workload, a program of its own, under the preloaded library. */
#ifndef TINGE_STRESS_PRELOADED_H
#define TINGE_STRESS_PRELOADED_H

#include "run.h"

/* Becomes the workload, which maps `outcome_file`. Its collector writes to `stats_file` at exit. */
_Noreturn void preloaded_exec(outcome *shared, int outcome_file, int stats_file);

/* Returns false, with the reason in the outcome, if no collector wrote statistics. */
bool preloaded_read_figures(int stats_file, outcome *ended);

/* A path relative to the directory of the running program, or NULL. The caller frees it. */
char *beside_this_program(const char *relative);

#endif
