/* trace_page.c: what a trace shows of one process. */
#include <math.h>

#include "common/array.h"
#include "report/pages.h"
#include "report/timeline_charts.h"

#define MOST_NINES 5
#define POINTS_A_NINE 10
#define MOST_PHASES 40

/* The lengths of one kind's spans, in rising order. */
typedef struct lengths {
    double *sorted;
    size_t count;
    double total;
} lengths;

static int compare_numbers(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

static lengths lengths_of(const span_list *list)
{
    lengths all = { array_zeroed(list->count, sizeof(double)), list->count, 0 };

    for (size_t i = 0; i < list->count; i++) {
        all.sorted[i] = list->spans[i].time.end - list->spans[i].time.start;
        all.total += all.sorted[i];
    }
    qsort(all.sorted, all.count, sizeof(double), compare_numbers);
    return all;
}

/* The least length that `fraction` of them do not exceed. */
static double quantile(const lengths *all, double fraction)
{
    return all->count ? all->sorted[(size_t)ceil(fraction * (double)all->count - 1e-9) - 1] : NAN;
}

static void write_warnings(FILE *out, const input *trace)
{
    double dropped = number_at(trace->document, "dropped_events");

    if (trace->truncated)
        fputs("<p class=\"warning\">The file is truncated. This is what it holds.</p>\n", out);
    else if (!json_is_true(json_object_get(trace->document, "complete")))
        fputs("<p class=\"warning\">The trace is not complete: the process was still running, was "
              "killed, or could write no more. Its last events are missing.</p>\n",
              out);
    if (dropped > 0)
        fprintf(out,
                "<p class=\"warning\">%.0f events were dropped, so the delays may have been worse "
                "than they look here.</p>\n",
                dropped);
}

static void write_summary(FILE *out, const input *trace, const lengths *kinds)
{
    const timeline *t = trace->timeline;
    double used_bytes = NAN, wait_ns = 0;

    for (size_t i = 0; i < t->sample_count; i++)
        used_bytes = fmax(used_bytes, t->samples[i].used_bytes);
    for (span_kind kind = SPAN_PACE; kind < SPAN_DELAY_KINDS; kind++)
        wait_ns = fmax(wait_ns, quantile(&kinds[kind], 1));

    fputs("<p>The trace of ", out);
    html_element(out, "code", text_at(trace->document, "program"));
    fprintf(out, ", process %.0f. Its way in: ",
            json_number_value(json_object_get(trace->document, "pid")));
    html_text(out, text_at(trace->document, "way_in"));
    fputs(".</p>\n", out);
    write_warnings(out, trace);

    fputs("<dl class=\"tiles\">", out);
    html_tile(out, "time shown", UNIT_TIME, t->run.end - t->run.start);
    html_tile(out, "cycles", UNIT_COUNT,
              (double)(kinds[SPAN_YOUNG_CYCLE].count + kinds[SPAN_OLD_CYCLE].count));
    html_tile(out, "longest pause", UNIT_TIME, quantile(&kinds[SPAN_PAUSE], 1));
    html_tile(out, "longest memory wait", UNIT_TIME, wait_ns);
    html_tile(out, "most heap used", UNIT_BYTES, used_bytes);
    html_tile(out, "heap limit", UNIT_BYTES, number_at(trace->document, "max_heap_bytes"));
    fputs("</dl>\n", out);
}

static void write_totals(FILE *out, const lengths *kinds, span_kind first, span_kind end)
{
    html_table_open(out, (const char *const[]){ "", "count", "in all", "mean", "longest", NULL });
    for (span_kind kind = first; kind < end; kind++) {
        legend_row(out, span_looks[kind].pen, span_looks[kind].plural);
        html_cell(out, UNIT_COUNT, (double)kinds[kind].count);
        html_cell(out, UNIT_TIME, kinds[kind].total);
        html_cell(out, UNIT_TIME,
                  kinds[kind].count ? kinds[kind].total / (double)kinds[kind].count : NAN);
        html_cell(out, UNIT_TIME, quantile(&kinds[kind], 1));
    }
    html_table_close(out);
}

static void write_phases(FILE *out, const timeline *t)
{
    const char *track, *name;
    json_t *phases, *totals;
    int rows = 0;

    json_object_foreach(t->phases, track, phases) {
        const char *title = json_string_value(json_object_get(t->track_names, track));

        if (rows >= MOST_PHASES)
            return;
        html_table_open(
            out, (const char *const[]){ short_printf("phases of %s", title ? title : "cycles").text,
                                        "in all", "mean", "longest", NULL });
        json_object_foreach(phases, name, totals) {
            double total = json_real_value(json_array_get(totals, 1));

            if (rows++ >= MOST_PHASES)
                break;
            html_row(out, name);
            html_cell(out, UNIT_TIME, total);
            html_cell(out, UNIT_TIME, total / json_real_value(json_array_get(totals, 0)));
            html_cell(out, UNIT_TIME, json_real_value(json_array_get(totals, 2)));
        }
        html_table_close(out);
    }
}

static void write_heap(FILE *out, const input *trace, const lengths *kinds)
{
    fputs("<h3>Heap use over time</h3>\n", out);
    figure_open(out);
    draw_heap(out, trace->timeline, number_at(trace->document, "max_heap_bytes"));
    figure_turn_to_tables(out);
    write_totals(out, kinds, kinds[SPAN_YOUNG_CYCLE].count ? SPAN_YOUNG_CYCLE : SPAN_OLD_CYCLE,
                 SPAN_KINDS);
    write_phases(out, trace->timeline);
    figure_close(out);
}

static void write_delays(FILE *out, const timeline *t, const lengths *kinds)
{
    fputs("<h3>Pauses and waits over time</h3>\n<p>A pause stops every thread. The others delay "
          "one: a heal is its work on its own frames, and a help its share of a cycle's work. "
          "A pace is a short sleep when there is no such work to take, a commit wait is for the "
          "kernel, and a stall for a cycle to free memory.</p>\n",
          out);
    figure_open(out);
    draw_delays(out, t);
    figure_turn_to_tables(out);
    write_totals(out, kinds, SPAN_PAUSE, SPAN_DELAY_KINDS);
    figure_close(out);
}

static void draw_percentiles(const chart *c, int nines, span_kind kind, const lengths *all)
{
    point points[(MOST_NINES + 1) * POINTS_A_NINE];
    size_t count = 0;

    points[count++] = (point){ nines_of(0.5), quantile(all, 0.5) };
    for (int step = POINTS_A_NINE / 2; step <= nines * POINTS_A_NINE; step++) {
        double x = (double)step / POINTS_A_NINE;

        points[count++] = (point){ x, quantile(all, 1 - pow(10, -x)) };
    }
    points[count++] = (point){ nines + 1, quantile(all, 1) };
    chart_line(c, span_looks[kind].pen, span_looks[kind].plural, points, count);
}

static void write_percentiles(FILE *out, const timeline *t, const lengths *kinds)
{
    double most = 100;

    for (span_kind kind = 0; kind < SPAN_DELAY_KINDS; kind++)
        most = fmax(most, (double)kinds[kind].count);

    int nines = (int)fmin(floor(log10(most)), MOST_NINES);
    chart c = { out, axis_of_percentiles(nines), delay_axis(t), .height = 200 };

    fputs("<h3>Pauses and waits by percentile</h3>\n", out);
    figure_open(out);
    chart_open(&c);
    for (span_kind kind = 0; kind < SPAN_DELAY_KINDS; kind++)
        draw_percentiles(&c, nines, kind, &kinds[kind]);
    chart_close(&c);
    write_delay_legend(out, t);

    figure_turn_to_tables(out);
    html_table_open(out, (const char *const[]){ "", "p50", "p90", "p99", "p99.9", NULL });
    for (span_kind kind = 0; kind < SPAN_DELAY_KINDS; kind++) {
        static const double fractions[] = { 0.5, 0.9, 0.99, 0.999 };

        if (kinds[kind].count == 0)
            continue;
        legend_row(out, span_looks[kind].pen, span_looks[kind].plural);
        for (size_t i = 0; i < sizeof(fractions) / sizeof(fractions[0]); i++)
            html_cell(out, UNIT_TIME, quantile(&kinds[kind], fractions[i]));
    }
    html_table_close(out);
    figure_close(out);
}

void write_trace(FILE *out, const input *trace)
{
    const timeline *t = trace->timeline;
    lengths kinds[SPAN_KINDS];
    size_t delays = 0;

    for (span_kind kind = 0; kind < SPAN_KINDS; kind++) {
        kinds[kind] = lengths_of(&t->lists[kind]);
        delays += kind < SPAN_DELAY_KINDS ? kinds[kind].count : 0;
    }
    write_summary(out, trace, kinds);
    if (t->sample_count > 0)
        write_heap(out, trace, kinds);
    if (delays > 0) {
        write_delays(out, t, kinds);
        write_percentiles(out, t, kinds);
        write_utilisation(out, t);
    } else {
        fputs("<p>The trace has no pause and no wait for memory.</p>\n", out);
    }
    for (span_kind kind = 0; kind < SPAN_KINDS; kind++)
        free(kinds[kind].sorted);
}
