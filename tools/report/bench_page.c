/* bench_page.c: a workload's peers, side by side. */
#include <math.h>
#include <string.h>

#include "common/array.h"
#include "common/text.h"
#include "report/pages.h"

#define MOST_COLUMNS 16
#define MOST_NINES 5
#define MOST_PERCENTILES 64
#define PICTURE_PLOT_PIXELS 220

static const figure latency_columns[] = {
    { "p50", "latency.p50_ns", UNIT_TIME },
    { "p99", "latency.p99_ns", UNIT_TIME },
    { "p99.9", "latency.p999_ns", UNIT_TIME },
    { "longest", "latency.max_ns", UNIT_TIME },
    { 0 },
};

static const figure cost_columns[] = {
    { "wall time", "run.wall_ns", UNIT_TIME },
    { "CPU time", "run.cpu_ns", UNIT_TIME },
    { "flat out, a second", "flat_out.per_second", UNIT_COUNT },
    { "cycles in the window", "window.cycles", UNIT_COUNT },
    { "p99 pause", "run.pauses.p99_ns", UNIT_TIME },
    { "longest pause", "run.pauses.max_ns", UNIT_TIME },
    { "longest gap", "longest_gap_ns", UNIT_TIME },
    { "stalls in the window", "window.stalls.count", UNIT_COUNT },
    { "longest wait for memory", "run.memory_wait_max_ns", UNIT_TIME },
    { "heap limit", "max_heap_bytes", UNIT_BYTES },
    { "peak heap", "peak_committed_bytes", UNIT_BYTES },
    { "its goal", "heap_goal_bytes", UNIT_BYTES },
    { "peak RSS", "peak_rss_bytes", UNIT_BYTES },
    { "PSS at the end", "pss_bytes", UNIT_BYTES },
    { 0 },
};

static const figure help_columns[] = {
    { "helps in the window", "window.helps.count", UNIT_COUNT },
    { "in all", "window.helps.total_ns", UNIT_TIME },
    { "p99", "window.helps.p99_ns", UNIT_TIME },
    { "longest", "window.helps.max_ns", UNIT_TIME },
    { "helps in the run", "run.helps.count", UNIT_COUNT },
    { "in all", "run.helps.total_ns", UNIT_TIME },
    { "longest", "run.helps.max_ns", UNIT_TIME },
    { 0 },
};

_Static_assert(sizeof cost_columns / sizeof *cost_columns <= MOST_COLUMNS, "the widest table fits");

static const figure headlines[] = {
    { "Wall time of the window", "window.wall_ns", UNIT_TIME },
    { "Longest pause in the window", "window.pauses.max_ns", UNIT_TIME },
    { "Throughput, a second", "flat_out.per_second", UNIT_COUNT },
    { "CPU time, flat out", "flat_out.cpu_ns", UNIT_TIME },
    { "Time to mark", "window.mean_full_mark_ns", UNIT_TIME },
    { "Wall time", "run.wall_ns", UNIT_TIME },
    { "CPU time", "run.cpu_ns", UNIT_TIME },
    { "Peak RSS", "peak_rss_bytes", UNIT_BYTES },
    { "PSS over the data kept", "pss_over_kept", UNIT_FACTOR },
    { 0 },
};

void write_conditions(FILE *out, const input *bench)
{
    const json_t *report = bench->document, *missing;
    double runs = number_at(report, "runs"), noise_ns = number_at(report, "noise_floor.p99_ns");
    size_t index;

    fputs("<p>", out);
    html_element(out, "code", input_name(bench));
    fputs(": Tinge ", out);
    html_text(out, text_at(report, "tinge_version"));
    fprintf(out, " on %s &times; ", quantity(UNIT_COUNT, number_at(report, "machine.cpus")).text);
    html_text(out, text_at(report, "machine.cpu"));
    fputs(", Linux ", out);
    html_text(out, text_at(report, "machine.kernel"));
    if (runs > 1)
        fprintf(out, ". Medians of %.0f interleaved runs, with their range under them.", runs);
    else
        fputs(". One run of each.", out);
    if (!isnan(noise_ns))
        fprintf(out, " With no allocation at all, latency there has a p99 of %s and reaches %s.",
                quantity(UNIT_TIME, noise_ns).text,
                quantity(UNIT_TIME, number_at(report, "noise_floor.max_ns")).text);
    fputs("</p>\n", out);

    if (json_is_true(json_object_get(report, "asserts")))
        fputs("<p class=\"warning\">That build had assertions on or optimisation off, so its times "
              "mean little.</p>\n",
              out);
    json_array_foreach(json_object_get(report, "missing_peers"), index, missing) {
        fputs("<p class=\"warning\">Missing ", out);
        html_text(out, text_at(missing, "peer"));
        fputs(": ", out);
        html_text(out, text_at(missing, "advice"));
        fputs(".</p>\n", out);
    }
}

/* A column that no trial has is left out, and so is a trial that failed. */
static void write_table(FILE *out, trial_list trials, const figure *columns)
{
    const figure *shown[MOST_COLUMNS];
    const char *titles[MOST_COLUMNS + 2] = { "peer" };
    size_t count = 0;

    for (; columns->title; columns++) {
        if (trials_have(trials, columns->path)) {
            shown[count++] = columns;
            titles[count] = columns->title;
        }
    }
    if (count == 0)
        return;
    html_table_open(out, titles);
    for (const recorded_trial *t = trials.at; t < trials.at + trials.count; t++) {
        if (text_at(t->result, "failure"))
            continue;
        legend_row(out, trial_pen(t), trial_peer(t));
        for (size_t i = 0; i < count; i++)
            trial_cell(out, t, shown[i]);
    }
    html_table_close(out);
}

/* 0.999 for "p999_ns"; NAN for what is no percentile's key. */
static double fraction_named(const char *key)
{
    int digits = key[0] == 'p' ? (int)strspn(key + 1, "0123456789") : 0;

    if (digits < 2 || strcmp(key + 1 + digits, "_ns") != 0)
        return NAN;
    return strtod(short_printf("0.%.*s", digits, key + 1).text, NULL);
}

static int compare_x(const void *left, const void *right)
{
    const point *a = left, *b = right;

    return (a->x > b->x) - (a->x < b->x);
}

/* A percentile with no sample beyond it would only repeat the maximum. */
static size_t percentiles_of(const recorded_trial *t, int nines, point *points)
{
    json_t *latency = json_object_get(json_object_get(t->result, "median"), "latency"), *value;
    double samples = number_at(latency, "count");
    const char *key;
    size_t count = 0;

    json_object_foreach(latency, key, value) {
        point p = { nines_of(fraction_named(key)), number_at(latency, key) };

        if (count < MOST_PERCENTILES - 1 && p.x <= fmin(nines, log10(samples)) + 1e-6)
            points[count++] = p;
    }
    points[count++] = (point){ nines + 1, number_at(latency, "max_ns") };
    qsort(points, count, sizeof(*points), compare_x);
    return count;
}

static chart latency_chart(FILE *out, trial_list trials, int *nines)
{
    double least = INFINITY, most = 0, samples = 10;

    for (const recorded_trial *t = trials.at; t < trials.at + trials.count; t++) {
        least = fmin(least, trial_median(t, "latency.p50_ns"));
        most = fmax(most, trial_median(t, "latency.max_ns"));
        samples = fmax(samples, trial_median(t, "latency.count"));
    }
    *nines = (int)fmin(floor(log10(samples)), MOST_NINES);
    return (chart){ out, axis_of_percentiles(*nines),
                    axis_logarithmic("latency", UNIT_TIME, least, most), .height = 300 };
}

static void draw_latencies(const chart *c, trial_list trials, int nines)
{
    /* Backwards, so that the first is on top. */
    for (size_t i = trials.count; i-- > 0;) {
        const recorded_trial *t = &trials.at[i];
        point points[MOST_PERCENTILES];
        size_t count = percentiles_of(t, nines, points);

        chart_line(c, trial_pen(t), trial_peer(t), points, count);
        chart_dot(c, trial_pen(t), points[count - 1], trial_peer(t),
                  quantity(UNIT_TIME, points[count - 1].y).text);
    }
}

static void write_latency(FILE *out, trial_list trials)
{
    int nines;
    chart c = latency_chart(out, trials, &nines);

    fputs("<h3>Latency by percentile</h3>\n", out);
    figure_open(out);
    chart_open(&c);
    draw_latencies(&c, trials, nines);
    chart_close(&c);
    legend_open(out);
    for (const recorded_trial *t = trials.at; t < trials.at + trials.count; t++) {
        if (!isnan(trial_median(t, "latency.max_ns")))
            legend_add(out, trial_pen(t), trial_peer(t));
    }
    legend_close(out);
    figure_turn_to_tables(out);
    write_table(out, trials, latency_columns);
    figure_close(out);
}

/* The workload's main figure as bars, unless that is its latency. */
static void write_headline(FILE *out, trial_list trials)
{
    const char *path = text_at(trials.at[0].result, "headline");
    const figure *f = headlines;
    double most = 0;

    while (f->title && !(path && strcmp(f->path, path) == 0))
        f++;
    if (!f->title || !trials_have(trials, f->path))
        return;
    for (size_t i = 0; i < trials.count; i++)
        most = fmax(most, trial_median(&trials.at[i], f->path));

    html_element(out, "h3", f->title);
    html_table_open(out, (const char *const[]){ "peer", "median", "", NULL });
    for (const recorded_trial *t = trials.at; t < trials.at + trials.count; t++) {
        if (isnan(trial_median(t, f->path)))
            continue;
        legend_row(out, trial_pen(t), trial_peer(t));
        trial_cell(out, t, f);
        fprintf(out, "<td class=\"bar\"><div style=\"width:%.1f%%\"></div></td>",
                most > 0 ? 100 * trial_median(t, f->path) / most : 0);
    }
    html_table_close(out);
}

/* `trials` ran the same plan, in turn. */
static void write_comparison(FILE *out, trial_list trials)
{
    if (trials_have(trials, "latency.max_ns"))
        write_latency(out, trials);
    write_headline(out, trials);
    if (trials_have(trials, "run.wall_ns")) {
        fputs("<h3>Time, pauses and memory</h3>\n", out);
        write_table(out, trials, cost_columns);
    }
    if (trials_have(trials, "run.helps.count")) {
        fputs("<h3>Helps</h3>\n<p>The collector's work that the program's threads did as they "
              "allocated. It is not counted as waiting for memory.</p>\n",
              out);
        write_table(out, trials, help_columns);
    }
}

static void write_plan(FILE *out, const recorded_trial *t)
{
    const json_t *job = json_object_get(t->result, "plan");
    double threads = number_at(job, "threads"), rate = number_at(job, "rate");
    double factor = number_at(job, "heap_factor"), cpus = number_at(job, "cpus");

    fprintf(out, "%s thread%s", quantity(UNIT_COUNT, threads).text, threads == 1 ? "" : "s");
    if (cpus > 0)
        fprintf(out, " on %s processor%s", quantity(UNIT_COUNT, cpus).text, cpus == 1 ? "" : "s");
    fputs(", a heap of ", out);
    if (json_is_true(json_object_get(job, "no_limit")))
        fputs("each runtime's own choosing", out);
    else if (isnan(factor))
        fputs(quantity(UNIT_BYTES, number_at(job, "max_heap_bytes")).text, out);
    else
        fprintf(out, "%s the live data", quantity(UNIT_FACTOR, factor).text);
    if (!isnan(trial_median(t, "live_bytes")))
        fprintf(out, ", about %s live", quantity(UNIT_BYTES, trial_median(t, "live_bytes")).text);
    if (rate > 0)
        fprintf(out, ", %s requests a second", quantity(UNIT_COUNT, rate).text);
    if (json_is_true(json_object_get(job, "sleep")))
        fputs(", sleeping between them", out);
    fputs(" (", out);
    html_text(out, input_name(t->file));
    fputc(')', out);
}

static void write_failures(FILE *out, trial_list trials)
{
    for (const recorded_trial *t = trials.at; t < trials.at + trials.count; t++) {
        if (!text_at(t->result, "failure"))
            continue;
        fputs("<p class=\"warning\">", out);
        html_text(out, trial_peer(t));
        fputs(" failed with ", out);
        write_plan(out, t);
        fputs(": ", out);
        html_text(out, text_at(t->result, "failure"));
        fputs(".</p>\n", out);
    }
}

static bool ran_together(const recorded_trial *a, const recorded_trial *b)
{
    return a->file == b->file &&
           json_equal(json_object_get(a->result, "plan"), json_object_get(b->result, "plan"));
}

trial_list first_with_latency(trial_list all)
{
    for (size_t i = 0; i < all.count; i++) {
        trial_list together = trials_led_by(all, i, ran_together);

        if (trials_have(together, "latency.max_ns"))
            return together;
        free(together.at);
    }
    return (trial_list){ NULL, 0 };
}

void write_latency_picture(FILE *out, trial_list trials)
{
    double rate = number_at(trials.at[0].result, "plan.rate");
    char *title = text_printf("Latency of %s", text_at(trials.at[0].result, "workload"));
    int nines, row = 0;
    chart c = latency_chart(out, trials, &nines);

    if (rate > 0)
        text_append(&title, ", at %s requests a second", quantity(UNIT_COUNT, rate).text);
    c.height = PICTURE_PLOT_PIXELS;
    picture_open(&c, title);
    draw_latencies(&c, trials, nines);
    for (const recorded_trial *t = trials.at; t < trials.at + trials.count; t++) {
        if (!isnan(trial_median(t, "latency.max_ns")))
            picture_key(&c, row++, trial_pen(t), trial_peer(t));
    }
    picture_close(&c);
    free(title);
}

void write_workload(FILE *out, trial_list trials)
{
    write_failures(out, trials);

    bool swept = write_sweeps(out, trials);
    for (size_t i = 0; i < trials.count; i++) {
        trial_list together = trials_led_by(trials, i, ran_together);

        if (together.count > 0) {
            bool folded = swept && text_at(together.at[0].result, "sweep");

            fputs(folded ? "<details><summary>" : "<p>", out);
            write_plan(out, &together.at[0]);
            fputs(folded ? "</summary>\n" : "</p>\n", out);
            write_comparison(out, together);
            fputs(folded ? "</details>\n" : "", out);
        }
        free(together.at);
    }
}
