/* table.c: prints a report as a few small tables for each family of workloads, with a row for each
 * trial. A row or column with nothing in it is left out, as is a table that repeats the last. */
#include "bench/driver/table.h"

#include <math.h>
#include <string.h>

#include "bench/driver/trial.h"
#include "common/units.h"

#define MAX_COLUMNS 7
#define GAP 2

typedef struct column {
    const char *title;
    const char *path;
    short_text (*format)(double value);
} column;

typedef struct table {
    const char *title;
    column columns[MAX_COLUMNS + 1];
} table;

/* The results of one family. */
typedef struct section {
    const json_t *results;
    size_t begin, end;
    int label_width;
} section;

static short_text format_ratio(double ratio)
{
    if (ratio >= 99.5)
        return short_printf("%.0fx", ratio);
    return ratio < 0.0995 && ratio > 0 ? short_printf("1/%.0f", 1 / ratio)
                                       : short_printf("%.2fx", ratio);
}

#define TIME format_duration
#define COUNT format_count
#define BYTES format_bytes

#define PAUSE_COLUMNS(span)                                                                        \
    {                                                                                              \
        { "cycles", span ".cycles", COUNT }, { "pauses", span ".pauses.count", COUNT },            \
            { "p99", span ".pauses.p99_ns", TIME }, { "longest", span ".pauses.max_ns", TIME },    \
            { "in all", span ".pauses.total_ns", TIME },                                           \
            { "longest heal", span ".heals.max_ns", TIME },                                        \
    }
#define HELP_COLUMNS(span)                                                                         \
    {                                                                                              \
        { "helps", span ".helps.count", COUNT }, { "p99", span ".helps.p99_ns", TIME },            \
            { "longest", span ".helps.max_ns", TIME }, { "in all", span ".helps.total_ns", TIME }, \
    }
#define WAIT_COLUMNS(span)                                                                         \
    {                                                                                              \
        { "stalls", span ".stalls.count", COUNT }, { "in all", span ".stalls.total_ns", TIME },    \
            { "paces", span ".paces.count", COUNT }, { "in all", span ".paces.total_ns", TIME },   \
            { "commits", span ".commit_waits.count", COUNT },                                      \
            { "in all", span ".commit_waits.total_ns", TIME },                                     \
            { "longest", span ".memory_wait_max_ns", TIME },                                       \
    }

static const table tables[] = {
    { "Latency",
      { { "p50", "latency.p50_ns", TIME },
        { "p99", "latency.p99_ns", TIME },
        { "p99.9", "latency.p999_ns", TIME },
        { "p99.99", "latency.p9999_ns", TIME },
        { "longest", "latency.max_ns", TIME },
        { "longest gap", "longest_gap_ns", TIME } } },
    { "Pauses, window", PAUSE_COLUMNS("window") },
    { "Pauses, whole run", PAUSE_COLUMNS("run") },
    { "Helps, window", HELP_COLUMNS("window") },
    { "Helps, whole run", HELP_COLUMNS("run") },
    { "Memory waits, window", WAIT_COLUMNS("window") },
    { "Memory waits, whole run", WAIT_COLUMNS("run") },
    { "Time",
      { { "flat out, a second", "flat_out.per_second", COUNT },
        { "its CPU", "flat_out.cpu_ns", TIME },
        { "wall", "run.wall_ns", TIME },
        { "CPU", "run.cpu_ns", TIME },
        { "collector's", "collector_cpu_ns", TIME } } },
    { "Memory",
      { { "peak live", "live_bytes", BYTES },
        { "heap limit", "max_heap_bytes", BYTES },
        { "peak heap", "peak_committed_bytes", BYTES },
        { "its goal", "heap_goal_bytes", BYTES },
        { "peak RSS", "peak_rss_bytes", BYTES },
        { "PSS at the end", "pss_bytes", BYTES } } },
};

static const column headlines[] = {
    { "p99 latency", "latency.p99_ns", TIME },
    { "longest pause", "window.pauses.max_ns", TIME },
    { "wall time", "window.wall_ns", TIME },
    { "throughput", "flat_out.per_second", COUNT },
    { "CPU flat out", "flat_out.cpu_ns", TIME },
    { "marking time", "window.mean_full_mark_ns", TIME },
    { "longest delay", "latency.max_ns", TIME },
    { "wall time", "run.wall_ns", TIME },
    { "CPU", "run.cpu_ns", TIME },
    { "peak RSS", "peak_rss_bytes", BYTES },
    { "PSS over kept", "pss_over_kept", format_ratio },
};

static const char *text_of(const json_t *object, const char *path)
{
    return json_string_value(json_at(object, path));
}

static const json_t *row_at(const section *s, size_t index)
{
    return json_array_get(s->results, index);
}

static bool same_text(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

static short_text label_of(const section *s, const json_t *row)
{
    bool several = !same_text(row_at(s, s->begin), row_at(s, s->end - 1), "workload");
    const char *sweep = text_of(row, "sweep");

    return short_printf("  %s%s%s%s%s", several ? text_of(row, "workload") : "", several ? " " : "",
                        text_of(row, "peer"), sweep ? " " : "", sweep ? sweep : "");
}

/* NAN if the row has no such figure. */
static double figure_of(const json_t *row, const char *statistic, const char *path)
{
    const json_t *figure = json_at(json_object_get(row, statistic), path);

    return figure ? json_number_value(figure) : NAN;
}

/* The median; after it, half the range of the runs as a share of it, if that comes to anything. */
static short_text cell_of(const json_t *row, const column *c)
{
    double median = figure_of(row, "median", c->path);
    double half_range = (figure_of(row, "max", c->path) - figure_of(row, "min", c->path)) / 2;

    if (isnan(median))
        return short_printf("-");
    if (median == 0 || half_range / median < 0.005)
        return c->format(median);
    return short_printf("%s ~%.0f%%", c->format(median).text, 100 * half_range / median);
}

/* 0 if the column is empty. */
static int width_of(const section *s, const column *c)
{
    size_t width = 0;

    for (size_t i = s->begin; i < s->end; i++) {
        size_t length = strlen(cell_of(row_at(s, i), c).text);

        if (!isnan(figure_of(row_at(s, i), "median", c->path)) && length > width)
            width = length;
    }
    if (width == 0)
        return 0;
    return GAP + (int)(width > strlen(c->title) ? width : strlen(c->title));
}

static bool has_figures(const json_t *row, const table *t)
{
    for (const column *c = t->columns; c->title; c++) {
        if (!isnan(figure_of(row, "median", c->path)))
            return true;
    }
    return false;
}

/* Prints the titles if `row` is NULL. */
static void print_line(const section *s, const table *t, const int *widths, const json_t *row)
{
    printf("%-*s", s->label_width, row ? label_of(s, row).text : t->title);
    for (size_t i = 0; t->columns[i].title; i++) {
        if (widths[i])
            printf("%*s", widths[i], row ? cell_of(row, &t->columns[i]).text : t->columns[i].title);
    }
    putchar('\n');
}

static bool have_same_cells(const section *s, const table *a, const table *b)
{
    for (size_t i = s->begin; i < s->end; i++) {
        for (const column *x = a->columns, *y = b->columns; x->title || y->title; x++, y++) {
            if (!x->title || !y->title ||
                strcmp(cell_of(row_at(s, i), x).text, cell_of(row_at(s, i), y).text) != 0)
                return false;
        }
    }
    return true;
}

static void print_table(const section *s, const table *t)
{
    int widths[MAX_COLUMNS] = { 0 };
    bool titled = false;

    for (size_t i = 0; t->columns[i].title; i++)
        widths[i] = width_of(s, &t->columns[i]);
    for (size_t i = s->begin; i < s->end; i++) {
        if (!has_figures(row_at(s, i), t))
            continue;
        if (!titled)
            print_line(s, t, widths, NULL);
        titled = true;
        print_line(s, t, widths, row_at(s, i));
    }
    if (titled)
        putchar('\n');
}

/* What a row is compared with: the first row of its workload, or, if it is that itself and alone,
 * the first of its family. */
static const json_t *baseline_of(const section *s, size_t index)
{
    const json_t *row = row_at(s, index);

    for (size_t i = s->begin; i < s->end; i++) {
        if (i != index && same_text(row_at(s, i), row, "workload"))
            return i < index ? row_at(s, i) : row;
    }
    return row_at(s, s->begin);
}

static const column *headline_of(const section *s)
{
    const char *path = text_of(row_at(s, s->begin), "headline");
    size_t index = sizeof(headlines) / sizeof(headlines[0]) - 1;

    while (index > 0 && strcmp(headlines[index].path, path) != 0)
        index--;
    return &headlines[index];
}

static void print_outcome(const section *s)
{
    const column *c = headline_of(s);
    int width = width_of(s, c);

    printf("%-*s%*s%10s  checksum\n", s->label_width, "Outcome", width, width ? c->title : "",
           "ratio");
    for (size_t i = s->begin; i < s->end; i++) {
        const json_t *row = row_at(s, i);
        const char *checksum = text_of(row, "checksum");
        double ratio =
            figure_of(row, "median", c->path) / figure_of(baseline_of(s, i), "median", c->path);

        printf("%-*s", s->label_width, label_of(s, row).text);
        if (text_of(row, "failure"))
            printf("%*sFAILED: %s\n", GAP, "", text_of(row, "failure"));
        else
            printf("%*s%10s  %s ok\n", width, cell_of(row, c).text,
                   isfinite(ratio) ? format_ratio(ratio).text : "-",
                   checksum ? checksum : "output");
    }
}

static void print_section(section *s)
{
    size_t width = strlen("Memory waits, whole run");

    for (size_t i = s->begin; i < s->end; i++) {
        size_t length = strlen(label_of(s, row_at(s, i)).text);

        width = length > width ? length : width;
    }
    s->label_width = (int)width;

    printf("\n");
    for (size_t i = s->begin; i < s->end; i++) {
        const workload *w = workload_find(text_of(row_at(s, i), "workload"));

        if (i == s->begin || !same_text(row_at(s, i), row_at(s, i - 1), "workload"))
            printf("== %s: %s\n", w->name, w->summary);
    }
    printf("\n");
    for (size_t i = 0; i < sizeof(tables) / sizeof(tables[0]); i++) {
        if (i == 0 || !have_same_cells(s, &tables[i - 1], &tables[i]))
            print_table(s, &tables[i]);
    }
    print_outcome(s);
}

static void print_preamble(const json_t *report)
{
    const json_t *noise = json_at(report, "noise_floor"), *missing;
    int runs = (int)json_integer_value(json_at(report, "runs"));
    size_t index;

    printf("Tinge %s on %d x %s, %s, Linux %s\n", text_of(report, "tinge_version"),
           (int)json_integer_value(json_at(report, "machine.cpus")), text_of(report, "machine.cpu"),
           format_bytes(json_number_value(json_at(report, "machine.memory_bytes"))).text,
           text_of(report, "machine.kernel"));
    if (json_is_true(json_at(report, "asserts")))
        printf("This build has assertions on or optimisation off, so its times mean little.\n");
    if (runs > 1)
        printf("Medians of %d interleaved runs; ~N%% is half their range.\n", runs);
    if (noise)
        printf("With no allocation at all, latency here has p99 %s and reaches %s.\n",
               format_duration(json_number_value(json_at(noise, "p99_ns"))).text,
               format_duration(json_number_value(json_at(noise, "max_ns"))).text);
    json_array_foreach(json_at(report, "missing_peers"), index, missing)
        printf("Missing %s: %s.\n", text_of(missing, "peer"), text_of(missing, "advice"));
}

void table_print(const json_t *report)
{
    section s = { .results = json_at(report, "results") };

    print_preamble(report);
    for (; s.begin < json_array_size(s.results); s.begin = s.end) {
        while (same_text(row_at(&s, s.end), row_at(&s, s.begin), "family"))
            s.end++;
        print_section(&s);
    }
}
