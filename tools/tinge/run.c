/* run.c: `tinge run`. It turns its flags into TINGE_* variables, preloads the allocator, and
 * becomes the program, which so has the same process, signals and exit status as without it. */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/flags.h"
#include "common/locate.h"
#include "common/text.h"
#include "common/units.h"
#include "settings/settings.h"
#include "tinge/commands.h"
#include "tinge/leak_flags.h"
#include "tinge/output_path.h"
#include "tinge/preload.h"
#include "tinge/program.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static const char *const reclaim_names[] = { "freed", "either", "unreachable", "both", NULL };

/* A flag that was not given leaves its variable as it is. */
typedef struct run_options {
    bool libgc;
    bool collect, collect_given;
    const char *collect_only_path;
    int reclaim; /* -1 if not given */
    size_t max_heap_bytes, collect_every_bytes;
    const char *stats_path, *trace_path;
    bool summary, summary_given;
    bool log, log_given;
    bool verify, verify_given;
} run_options;

static void set_size(const char *name, size_t bytes)
{
    if (bytes)
        set_variable(name, short_printf("%zu", bytes).text);
}

static void set_switch(const char *name, bool given, bool on)
{
    if (given)
        set_variable(name, on ? "1" : "0");
}

/* NULL if no flag names one. */
static const char *chosen_policy(const command_line *line, const run_options *options)
{
    const char *named = options->reclaim >= 0 ? reclaim_names[options->reclaim] : NULL;
    const char *implied = options->collect ? "either" : "freed";

    if (options->collect_given && named && strcmp(named, implied) != 0)
        flags_fail(line, "--collect%s is short for --reclaim %s, so it cannot go with --reclaim %s",
                   options->collect ? "" : "=off", implied, named);
    return options->collect_given ? implied : named;
}

static void export_options(const command_line *line, const run_options *options)
{
    const char *policy = chosen_policy(line, options);
    tinge_settings settings;

    if (policy)
        set_variable("TINGE_RECLAIM", policy);
    if (options->collect_only_path && !*options->collect_only_path)
        flags_fail(line, "--collect-only needs the name of a file");
    if (options->collect_only_path)
        set_variable("TINGE_COLLECT_ONLY", options->collect_only_path);
    set_size("TINGE_MAX_HEAP", options->max_heap_bytes);
    set_size("TINGE_COLLECT_EVERY", options->collect_every_bytes);
    set_output_path(line, "--stats", "TINGE_STATS", options->stats_path);
    set_output_path(line, "--trace", "TINGE_TRACE", options->trace_path);
    set_switch("TINGE_SUMMARY", options->summary_given, options->summary);
    set_switch("TINGE_LOG", options->log_given, options->log);
    set_switch("TINGE_VERIFY", options->verify_given, options->verify);
    leak_flags_export(line);

    /* The inherited variables too are checked before the program starts. */
    tinge_settings_default(&settings);
    if (!tinge_settings_read_values(&settings))
        exit(EXIT_USAGE);
    if (options->libgc && (policy || options->collect_only_path || settings.leaks.on))
        flags_fail(line, "--libgc leaves malloc alone, so it cannot go with --reclaim, --collect, "
                         "--collect-only or leak reports");
    if (settings.leaks.on)
        leak_reports_prepare(&settings.leaks);
    if (settings.collect_only_path)
        rules_prepare("TINGE_COLLECT_ONLY", settings.collect_only_path);
    if (settings.leaks.on || settings.collect_only_path)
        reporter_prepare();
    else if (options->libgc)
        reporter_offer();
}

static char *find_preloadable(const char *name)
{
    char *path = find_program(name);

    if (!path && errno == ENOENT)
        errx(EXIT_NOT_FOUND, "%s: command not found", name);
    if (!path)
        err(EXIT_CANNOT_RUN, "%s", name);

    char *obstacle = program_obstacle(path);
    if (obstacle)
        errx(EXIT_CANNOT_RUN, "cannot preload into %s: %s", name, obstacle);
    return path;
}

/* execvp, as a shell does, hands a file with no #! line to /bin/sh. */
static _Noreturn void become(const char *path, char **argv)
{
    execvp(path, argv);
    if (errno == ENOENT)
        errx(EXIT_NOT_FOUND, "%s: its interpreter was not found", argv[0]);
    err(EXIT_CANNOT_RUN, "%s", argv[0]);
}

int run_main(int argc, char **argv)
{
    run_options options = { .reclaim = -1 };
    const flag flags[] = {
        { "--libgc", NULL, "stand in for Boehm's libgc.so.1, and leave malloc alone",
          .on = &options.libgc },
        { "--collect-only", "FILE", "reclaim only the leaks that its rules name",
          .text = &options.collect_only_path },
        { "--collect", NULL, "reclaim every leak; short for --reclaim either",
          .on = &options.collect, .given = &options.collect_given },
        { "--reclaim", "WHEN", "reuse a block once freed (default), unreachable, either or both",
          .choice = &options.reclaim, .choices = reclaim_names },
        { "--max-heap", "SIZE", "the heap's limit, such as 512M or 50%",
          .bytes = &options.max_heap_bytes, .least = TINGE_MIN_HEAP_BYTES,
          .most = TINGE_MAX_HEAP_BYTES },
        { "--stats", "FILE", "write statistics as JSON at exit; %p is the process id",
          .text = &options.stats_path },
        { "--trace", "FILE", "write a timeline for Perfetto or 'tinge report'; %p as above",
          .text = &options.trace_path },
        { "--summary", NULL, "print a line of statistics at exit", .on = &options.summary,
          .given = &options.summary_given },
        { "--log", NULL, "log each cycle to stderr", .on = &options.log,
          .given = &options.log_given },
        { "--collect-every", "SIZE", "for testing: start a cycle after this much allocation",
          .bytes = &options.collect_every_bytes, .least = 1 },
        { "--verify", NULL, "for testing: check the heap at each phase", .on = &options.verify,
          .given = &options.verify_given },
        { 0 },
    };
    const command_line line = {
        .command = "tinge run",
        .synopsis = "[OPTIONS] [--] PROGRAM [ARGUMENT...]",
        .description =
            "Runs a dynamically linked program, and those that it starts, with Tinge as malloc.\n"
            "By default only blocks that it frees are reused. Its leaks are reported with --leaks\n"
            "or any --leak- option, and reclaimed with --collect-only or --collect.\n"
            "--collect is safe only if the program and its libraries keep every pointer whole.\n"
            "fontconfig (so Qt and rsvg-convert), Python's ctypes and Ruby do not.\n"
            "With --libgc, Tinge is instead the collector of a program that uses Boehm's.\n"
            "The status is the program's own, or 23 if it succeeds but leaks are reported, 126\n"
            "if it cannot be run or preloaded, or 127 if it is not found.",
        .tables = { flags, leak_flags },
        .operand_ends_flags = true,
    };

    if (flags_parse(&line, argc, argv) == 0)
        flags_fail(&line, "it needs a program to run");
    export_options(&line, &options);

    char *program = find_preloadable(argv[0]);
    /* The loader takes a preloaded library for any that is needed under the same name. */
    char *library = options.libgc ? locate_or_exit(FILE_LIBGC, "src/unaided/libgc", "libgc.so.1",
                                                   EXIT_CANNOT_PRELOAD)
                                  : locate_or_exit(FILE_LIBRARY, "src/unaided/malloc",
                                                   "libtingegc-malloc.so", EXIT_CANNOT_PRELOAD);
    preload_library(library);
    free(library);
    become(program, argv);
}
