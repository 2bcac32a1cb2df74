/* report.c: docs/stress.md describes the table and the JSON document. */
#include "report.h"

#include "common/cpus.h"
#include "common/json.h"
#include "common/units.h"
#include "common/workload_flags.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FORMAT_VERSION 1
#define ROW "%-11s %-8s %9s %10s %9s %7s %7s %9s %7s  %s\n"

static const char *const verdict_names[] = { "passed", "differed", "crashed", "hung", "not run" };

static bool is_fault(const result *end)
{
    return end->verdict != VERDICT_PASSED && end->verdict != VERDICT_NOT_RUN;
}

static short_text exact_size(size_t bytes)
{
    if (bytes % MIB == 0)
        return short_printf("%zuM", bytes / MIB);
    return bytes % KIB == 0 ? short_printf("%zuK", bytes / KIB) : short_printf("%zu", bytes);
}

static void print_for_shell(FILE *out, const char *text)
{
    static const char plain[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.%/-";
    if (strspn(text, plain) == strlen(text)) {
        (void)fputs(text, out);
        return;
    }
    (void)fputc('\'', out);
    for (; *text; text++) {
        if (*text == '\'')
            (void)fputs("'\\'", out);
        (void)fputc(*text, out);
    }
    (void)fputc('\'', out);
}

static void print_settings(FILE *out)
{
    for (char **entry = environ; *entry; entry++) {
        size_t name_length = strspn(*entry, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        if (strncmp(*entry, "TINGE_", 6) != 0 || (*entry)[name_length] != '=')
            continue;
        (void)fprintf(out, "%.*s=", (int)name_length, *entry);
        print_for_shell(out, *entry + name_length + 1);
        (void)fputc(' ', out);
    }
}

static void print_replay(FILE *out, const result *end)
{
    const plan *run = &end->outcome.plan;
    short_text limit = run->no_limit
                           ? short_printf("--no-limit")
                           : short_printf("--max-heap %s", exact_size(run->max_heap_bytes).text);
    print_settings(out);
    (void)fprintf(out,
                  "tinge stress %s --mode %s --seed %" PRIu64
                  " --threads %u --live %s %s --seconds %.3f%s%s",
                  end->workload->name, mode_names[TINGE_MODE - 1], run->seed, run->threads,
                  exact_size(run->live_bytes).text, limit.text, run->seconds,
                  run->conservative ? " --conservative" : "", run->chaos ? " --chaos" : "");
    if (run->helpers)
        (void)fputs(" --helpers", out);
    if (run->cpus)
        (void)fprintf(out, " --cpus %u", run->cpus);
    if (run->least_cycles)
        (void)fprintf(out, " --cycles %" PRIu64, run->least_cycles);
}

void report_failure(const result *end)
{
    (void)fflush(stdout);
    (void)fprintf(stderr, "tinge stress: %s %s after %.1f s: %s\n", end->workload->name,
                  verdict_names[end->verdict], end->elapsed_seconds, end->outcome.fault);
    if (is_fault(end)) {
        (void)fputs("replay: ", stderr);
        print_replay(stderr, end);
        (void)fputc('\n', stderr);
    }
}

void report_heading(const plan *wanted)
{
    short_text cpus =
        short_printf(" on %u processor%s", wanted->cpus, wanted->cpus == 1 ? "" : "s");
    printf("seed %" PRIu64 ", %s mode%s%s%s, %u thread%s%s, %s live in a heap of %s\n\n",
           wanted->seed, mode_names[TINGE_MODE - 1],
           wanted->conservative ? ", conservative stacks" : "", wanted->chaos ? ", chaos" : "",
           wanted->helpers ? ", helpers" : "", wanted->threads, wanted->threads == 1 ? "" : "s",
           wanted->cpus ? cpus.text : "", format_bytes((double)wanted->live_bytes).text,
           wanted->no_limit ? "the default size"
                            : format_bytes((double)wanted->max_heap_bytes).text);
    printf(ROW, "workload", "result", "time", "operations", "audited", "young", "old", "moved",
           "helps", "also");
}

void report_row(const result *end)
{
    const outcome *run = &end->outcome;
    const char *events = end->workload->events;
    printf(
        ROW, end->workload->name, verdict_names[end->verdict],
        format_duration(end->elapsed_seconds * 1e9).text,
        format_count((double)run->operations).text, format_count((double)run->checked_objects).text,
        short_printf("%" PRIu64, run->figures.young_cycles).text,
        short_printf("%" PRIu64, run->figures.old_cycles).text,
        format_count((double)run->figures.moved_objects).text,
        format_count((double)run->figures.helps).text,
        events ? short_printf("%s %s", format_count((double)run->events).text, events).text : "-");
}

static figures add_up(const result *ends, size_t count, uint64_t *faults)
{
    figures total = { 0 };
    *faults = 0;
    for (const result *end = ends; end < ends + count; end++) {
        const figures *own = &end->outcome.figures;
        total.cycles += own->cycles;
        total.young_cycles += own->young_cycles;
        total.old_cycles += own->old_cycles;
        total.moved_objects += own->moved_objects;
        total.moved_bytes += own->moved_bytes;
        total.promoted_bytes += own->promoted_bytes;
        total.reclaimed_bytes += own->reclaimed_bytes;
        total.in_place_pages += own->in_place_pages;
        total.helps += own->helps;
        total.stalls += own->stalls;
        *faults += is_fault(end);
    }
    return total;
}

void report_total(const result *ends, size_t count)
{
    uint64_t faults = 0;
    figures total = add_up(ends, count, &faults);
    printf("\n%" PRIu64 " cycles (%" PRIu64 " young, %" PRIu64 " old), %" PRIu64
           " objects moved, %" PRIu64 " helps, %" PRIu64 " fault%s\n",
           total.cycles, total.young_cycles, total.old_cycles, total.moved_objects, total.helps,
           faults, faults == 1 ? "" : "s");
}

static void put_figures(json_t *object, const figures *own)
{
    put_count(object, "cycles", own->cycles);
    put_count(object, "young_cycles", own->young_cycles);
    put_count(object, "old_cycles", own->old_cycles);
    put_count(object, "relocated_objects", own->moved_objects);
    put_count(object, "relocated_bytes", own->moved_bytes);
    put_count(object, "promoted_bytes", own->promoted_bytes);
    put_count(object, "reclaimed_bytes", own->reclaimed_bytes);
    put_count(object, "in_place_pages", own->in_place_pages);
    put_count(object, "helps", own->helps);
    put_count(object, "stalls", own->stalls);
}

static void put_replay(json_t *object, const result *end)
{
    char *command = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&command, &length);
    if (!out)
        return;
    print_replay(out, end);
    if (fclose(out) == 0)
        put_text(object, "replay", command);
    free(command);
}

static json_t *describe(const result *end)
{
    json_t *object = json_object();
    put_text(object, "name", end->workload->name);
    put_text(object, "result", verdict_names[end->verdict]);
    put_number(object, "seconds", end->elapsed_seconds);
    put_count(object, "operations", end->outcome.operations);
    put_count(object, "audited_objects", end->outcome.checked_objects);
    if (end->workload->events) {
        put_text(object, "event", end->workload->events);
        put_count(object, "events", end->outcome.events);
    }
    if (end->workload->run) {
        put_count(object, "offers", end->outcome.offers);
        put_count(object, "cycle_requests", end->outcome.cycle_requests);
        put_count(object, "traced_parts", end->outcome.traced_parts);
        put_count(object, "stack_migrations", end->outcome.stack_migrations);
        put_count(object, "other_heaps_cycles", end->outcome.other_heaps_cycles);
    }
    put_figures(object, &end->outcome.figures);
    if (end->outcome.figures.peak_committed_bytes)
        put_count(object, "peak_committed_bytes", end->outcome.figures.peak_committed_bytes);
    if (end->verdict != VERDICT_PASSED)
        put_text(object, "message", end->outcome.fault);
    put_replay(object, end);
    return object;
}

bool report_json(const plan *wanted, const result *ends, size_t count)
{
    json_t *document = document_create("tinge-stress", FORMAT_VERSION);
    put_text(document, "seed", short_printf("%" PRIu64, wanted->seed).text);
    put_text(document, "mode", mode_names[TINGE_MODE - 1]);
    put_flag(document, "conservative", wanted->conservative);
    put_flag(document, "chaos", wanted->chaos);
    put_flag(document, "helpers", wanted->helpers);
    put_count(document, "threads", wanted->threads);
    put_count(document, "cpus", cpus_allowed());
    put_count(document, "live_bytes", wanted->live_bytes);
    put_count(document, "max_heap_bytes", ends->outcome.plan.max_heap_bytes);
    put_flag(document, "no_limit", wanted->no_limit);

    uint64_t faults = 0;
    figures total = add_up(ends, count, &faults);
    put_count(document, "faults", faults);
    put_figures(document, &total);

    json_t *runs = put_array(document, "workloads");
    for (size_t i = 0; i < count; i++)
        json_array_append_new(runs, describe(&ends[i]));
    return document_print(document);
}
