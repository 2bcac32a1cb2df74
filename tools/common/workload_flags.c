/* workload_flags.c: the flags that `tinge bench` and `tinge stress` share. */
#include "common/workload_flags.h"

#include <inttypes.h>

#include "common/cpus.h"
#include "settings/settings.h"

#define MOST_SECONDS (366.0 * 24 * 3600)

const char *const mode_names[] = { "colored", "plain", "fixed", NULL };

workload_flags workload_flags_for(workload_options *options)
{
    return (workload_flags){ {
        { "--json", NULL, "print the result as JSON", .on = &options->json },
        { "--threads", "N", "the number of mutator threads", .count = &options->threads, .least = 1,
          .most = WORKLOAD_MAX_THREADS },
        { "--cpus", "N", "confine each run to N processors", .count = &options->cpus, .least = 1 },
        { "--max-heap", "SIZE", "the heap's limit, such as 512M", .bytes = &options->max_heap_bytes,
          .least = TINGE_MIN_HEAP_BYTES, .most = TINGE_MAX_HEAP_BYTES },
        { "--no-limit", NULL, "set no heap limit: the heap is sized as it is by default",
          .on = &options->no_limit },
        { "--mode", "MODE", "colored (the default), plain or fixed", .choice = &options->mode,
          .choices = mode_names, .given = &options->mode_given },
        { "--seconds", "TIME", "how long to run, such as 30 or 10m", .seconds = &options->seconds,
          .least = 0.001, .most = MOST_SECONDS, .given = &options->seconds_given },
        { "--seed", "N", "where the random numbers start", .count = &options->seed,
          .given = &options->seed_given },
        { 0 },
    } };
}

void workload_check_cpus(const command_line *line, const workload_options *options)
{
    if (options->cpus > cpus_allowed())
        flags_fail(line, "--cpus cannot be %" PRIu64 ": this process is allowed only %" PRIu64,
                   options->cpus, cpus_allowed());
}
