/* workload_flags.h: the flags that `tinge bench` and `tinge stress` share. */
#ifndef TINGE_TOOLS_WORKLOAD_FLAGS_H
#define TINGE_TOOLS_WORKLOAD_FLAGS_H

#include "common/flags.h"

#define WORKLOAD_MAX_THREADS 1024

/* "colored", "plain", "fixed", NULL: a tinge_mode's name is at its value minus one. */
extern const char *const mode_names[];

/* Fill in the command's defaults before parsing; a flag that is absent leaves its member alone. */
typedef struct workload_options {
    bool json;
    uint64_t threads;
    uint64_t cpus; /* 0 is all that are allowed */
    size_t max_heap_bytes;
    bool no_limit;
    int mode; /* an index into mode_names */
    double seconds;
    uint64_t seed;
    bool mode_given, seconds_given, seed_given;
} workload_options;

typedef struct workload_flags {
    flag table[9];
} workload_flags;

/* A table for command_line.tables that stores into `options`. */
workload_flags workload_flags_for(workload_options *options);

/* Refuses a --cpus of more than this process is allowed. */
void workload_check_cpus(const command_line *line, const workload_options *options);

#endif
