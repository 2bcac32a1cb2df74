/* main.c: the command line of `tinge stress`. This program is built once for each mode. */
#include "common/cpus.h"
#include "common/units.h"
#include "common/workload_flags.h"
#include "preloaded.h"
#include "report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define DEFAULT_LIVE_BYTES (32 * MIB)
#define DEFAULT_HEAP_FACTOR 3.0
#define LEAST_HEAP_BYTES (8 * MIB)
#define LEAST_LIVE_BYTES_PER_THREAD (128 * KIB)
#define MOST_RUNS 32

typedef struct request {
    workload_options common;
    size_t live_bytes;
    double heap_factor;
    double hang_seconds;
    uint64_t least_cycles;
    bool conservative, chaos, helpers;
} request;

static void list_workloads(FILE *out)
{
    (void)fputs("\nWorkloads:\n", out);
    for (const workload *each = workloads; each->name; each++)
        (void)fprintf(out, "  %-12s%s\n", each->name, each->summary);
}

static _Noreturn void switch_mode(const command_line *line, int mode, char **arguments)
{
    short_text name = short_printf("tinge-stress-%s", mode_names[mode]);
    char *program = beside_this_program(name.text);
    if (program)
        execv(program, arguments);
    flags_fail(line, "cannot run %s: %s", name.text, strerror(errno));
}

static const workload *find_workload(const command_line *line, const char *name)
{
    char known[256] = "";
    for (const workload *each = workloads; each->name; each++) {
        if (strcasecmp(each->name, name) == 0)
            return each;
        size_t used = strlen(known);
        (void)snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "", each->name);
    }
    flags_fail(line, "there is no workload '%s'; choose from %s", name, known);
}

static bool applies(const workload *each, const request *asked)
{
    return !each->needs_limit || !asked->common.no_limit;
}

static size_t choose_workloads(const command_line *line, const request *asked, char **names,
                               const workload **chosen)
{
    size_t count = 0;
    for (const workload *each = workloads; !names[0] && each->name; each++) {
        if (applies(each, asked))
            chosen[count++] = each;
    }
    for (char **name = names; *name; name++) {
        if (count == MOST_RUNS)
            flags_fail(line, "name at most %d workloads", MOST_RUNS);
        chosen[count] = find_workload(line, *name);
        if (!applies(chosen[count++], asked))
            flags_fail(line, "%s fills the heap, so it cannot run with --no-limit", *name);
    }
    return count;
}

/* TINGE_MAX_HEAP stands in for --max-heap, and is read by the same parser. */
static void read_heap_setting(const command_line *line, size_t *max_heap_bytes)
{
    const char *value = getenv("TINGE_MAX_HEAP");
    if (!value || !*value || *max_heap_bytes)
        return;

    const flag table[] = {
        { "--max-heap", "SIZE", "", .bytes = max_heap_bytes, .least = LEAST_HEAP_BYTES }, { 0 }
    };
    command_line setting = *line;
    setting.command = "tinge stress: TINGE_MAX_HEAP";
    setting.tables[0] = table;
    char *arguments[] = { NULL, (char *)table[0].name, (char *)value, NULL };
    flags_parse(&setting, 3, arguments);
}

/* Any two of the live data, the heap and the factor between them decide the third. */
static void choose_sizes(const command_line *line, const request *asked, plan *wanted)
{
    size_t live = asked->live_bytes;
    size_t heap = asked->common.max_heap_bytes;
    double factor = asked->heap_factor > 0 ? asked->heap_factor : DEFAULT_HEAP_FACTOR;
    size_t least_live = wanted->threads * LEAST_LIVE_BYTES_PER_THREAD;

    if (live && heap && asked->heap_factor > 0)
        flags_fail(line, "give at most two of --live, --max-heap and --heap-factor");
    if (wanted->no_limit && (heap || asked->heap_factor > 0))
        flags_fail(line, "--no-limit cannot go with --max-heap or --heap-factor, which set one");
    if (!wanted->no_limit && (!live || asked->heap_factor <= 0))
        read_heap_setting(line, &heap);
    if (!live && !heap)
        live = least_live > DEFAULT_LIVE_BYTES ? least_live : DEFAULT_LIVE_BYTES;
    if (wanted->no_limit)
        heap = SIZE_MAX;
    if (!live)
        live = (size_t)((double)heap / factor) / KIB * KIB;
    if (!heap)
        heap = (size_t)((double)live * factor) / KIB * KIB;
    if (heap < LEAST_HEAP_BYTES)
        heap = LEAST_HEAP_BYTES;

    if (live >= heap)
        flags_fail(line, "--live is %s, and must be less than the heap's %s",
                   format_bytes((double)live).text, format_bytes((double)heap).text);
    if (live < least_live)
        flags_fail(line, "%u threads need at least %s of live data, not %s", wanted->threads,
                   format_bytes((double)least_live).text, format_bytes((double)live).text);
    wanted->live_bytes = live;
    wanted->max_heap_bytes = wanted->no_limit ? 0 : heap;
}

static plan make_plan(const command_line *line, const request *asked, size_t runs)
{
    if (asked->conservative && TINGE_MODE == TINGE_COLORED)
        flags_fail(line, "--conservative needs --mode plain or --mode fixed");

    double seconds = asked->common.seconds / (double)runs;
    plan wanted = { .seed = asked->common.seed,
                    .seconds = seconds < 0.001 ? 0.001 : seconds,
                    .least_cycles = asked->least_cycles,
                    .threads = (unsigned)asked->common.threads,
                    .cpus = (unsigned)asked->common.cpus,
                    .no_limit = asked->common.no_limit,
                    .conservative = asked->conservative,
                    .chaos = asked->chaos,
                    .helpers = asked->helpers };
    if (!asked->common.seed_given)
        wanted.seed = scramble(now_ns() + (uint64_t)getpid()) % 999999999 + 1;
    choose_sizes(line, asked, &wanted);
    return wanted;
}

static int run_all(const request *asked, const plan *wanted, const workload **chosen, size_t count)
{
    static result ends[MOST_RUNS];
    bool json = asked->common.json;
    int status = EXIT_SUCCESS;

    if (!json)
        report_heading(wanted);
    for (size_t i = 0; i < count; i++) {
        supervise(chosen[i], wanted, asked->hang_seconds, &ends[i]);
        if (!json)
            report_row(&ends[i]);
        if (ends[i].verdict == VERDICT_PASSED)
            continue;
        report_failure(&ends[i]);
        if (status != EXIT_FAILURE)
            status = ends[i].verdict == VERDICT_NOT_RUN ? EXIT_NOT_RUN : EXIT_FAILURE;
    }

    if (!json)
        report_total(ends, count);
    else if (!report_json(wanted, ends, count) && status == EXIT_SUCCESS)
        status = EXIT_NOT_RUN;
    return status;
}

int main(int argc, char **argv)
{
    request asked = { .common = { .threads = 4, .mode = TINGE_MODE - 1, .seconds = 20 },
                      .hang_seconds = 60 };
    workload_flags common = workload_flags_for(&asked.common);
    const flag own[] = {
        { "--live", "SIZE", "the live data of all threads together (32M)",
          .bytes = &asked.live_bytes, .least = MIB, .most = 256.0 * KIB * MIB },
        { "--heap-factor", "X", "the heap's limit as a multiple of the live data (3)",
          .number = &asked.heap_factor, .least = 1.05, .most = 1000 },
        { "--cycles", "N", "let each workload go on until it has seen this many cycles",
          .count = &asked.least_cycles },
        { "--conservative", NULL, "scan stacks conservatively, and use no frames",
          .on = &asked.conservative },
        { "--chaos", NULL, "set TINGE_CHAOS to the seed", .on = &asked.chaos },
        { "--helpers", NULL, "have threads offer the collector time, and ask for cycles",
          .on = &asked.helpers },
        { "--hang-seconds", "TIME", "fail after this long without progress (60); 0 is never",
          .seconds = &asked.hang_seconds, .most = 1e6 },
        { 0 },
    };
    const command_line line = {
        .command = "tinge stress",
        .synopsis = "[OPTIONS] [WORKLOAD...]",
        .description =
            "Changes the heap at random from many threads, and compares it with a model.\n"
            "With no workload named it runs all that apply. They share the time,\n"
            "20 seconds by default. A fault prints the command that replays it.",
        .tables = { common.table, own },
        .print_more_help = list_workloads,
    };

    char **arguments = must_calloc((size_t)argc + 1, sizeof *arguments);
    memcpy(arguments, argv, (size_t)argc * sizeof *argv);
    flags_parse(&line, argc, argv);
    if (asked.common.mode != TINGE_MODE - 1)
        switch_mode(&line, asked.common.mode, arguments);
    free(arguments);
    workload_check_cpus(&line, &asked.common);
    if (asked.common.cpus && !cpus_confine(asked.common.cpus))
        flags_fail(&line, "--cpus cannot be applied: %s", strerror(errno));

    const workload *chosen[MOST_RUNS];
    size_t count = choose_workloads(&line, &asked, argv, chosen);
    plan wanted = make_plan(&line, &asked, count);
    return run_all(&asked, &wanted, chosen, count);
}
