/* utilisation_page.c: a trace's minimum mutator utilisation. A pause delays every thread, and any
 * other delay only its own. */
#include <math.h>
#include <string.h>

#include "common/array.h"
#include "report/pages.h"

#define WINDOWS_A_DECADE 8
#define MOST_WINDOWS (WINDOWS_A_DECADE * 20)
#define SHORTEST_WINDOW_NS 1e4

/* Each thread costs a pass over every pause. */
#define MOST_THREADS 64
#define MOST_NAMED_THREADS 8

typedef struct curves {
    point paused[MOST_WINDOWS], waiting[MOST_WINDOWS], delayed[MOST_WINDOWS];
    bool has_helps; /* without any, the last two are the same */
    size_t count;
} curves;

typedef struct thread_delays {
    const span *spans;
    size_t count;
    double total_ns;
} thread_delays;

/* Every power of ten is among them. */
static void choose_windows(curves *c, double run_ns)
{
    for (int i = 0; c->count < MOST_WINDOWS; i++) {
        double window_ns = fmin(SHORTEST_WINDOW_NS * pow(10, (double)i / WINDOWS_A_DECADE), run_ns);

        c->paused[c->count] = c->delayed[c->count] = (point){ window_ns, 1 };
        c->count++;
        if (window_ns == run_ns)
            return;
    }
}

static void lower_curve(point *curve, size_t windows, const timeline *t, thread_delays own)
{
    const span_list *pauses = &t->lists[SPAN_PAUSE];
    interval *delays = array_zeroed(pauses->count + own.count, sizeof(*delays));
    size_t count = 0;

    for (size_t i = 0; i < pauses->count; i++)
        delays[count++] = pauses->spans[i].time;
    for (size_t i = 0; i < own.count; i++)
        delays[count++] = own.spans[i].time;
    count = intervals_join(delays, count);
    for (size_t i = 0; i < windows; i++) {
        if (curve[i].y > 0)
            curve[i].y = fmin(curve[i].y, minimum_utilisation(delays, count, t->run, curve[i].x));
    }
    free(delays);
}

static int compare_threads(const void *left, const void *right)
{
    const span *a = left, *b = right;

    return (a->thread > b->thread) - (a->thread < b->thread);
}

static int compare_totals(const void *left, const void *right)
{
    const thread_delays *a = left, *b = right;

    return (a->total_ns < b->total_ns) - (a->total_ns > b->total_ns);
}

/* All delays but the pauses, by thread. */
static span_list own_delays(const timeline *t, bool with_helps)
{
    span_list all = { 0 };

    for (span_kind kind = SPAN_PAUSE + 1; kind < SPAN_DELAY_KINDS; kind++) {
        if (kind == SPAN_HELP && !with_helps)
            continue;
        for (size_t i = 0; i < t->lists[kind].count; i++)
            ARRAY_APPEND(all.spans, all.count, t->lists[kind].spans[i]);
    }
    if (all.count > 0)
        qsort(all.spans, all.count, sizeof(span), compare_threads);
    return all;
}

/* The most delayed first. */
static thread_delays *split_by_thread(span_list all, size_t *count)
{
    thread_delays *threads = array_zeroed(all.count, sizeof(*threads));

    *count = 0;
    for (size_t i = 0; i < all.count; i++) {
        if (i == 0 || all.spans[i].thread != all.spans[i - 1].thread)
            threads[(*count)++].spans = &all.spans[i];
        threads[*count - 1].count++;
        threads[*count - 1].total_ns += all.spans[i].time.end - all.spans[i].time.start;
    }
    qsort(threads, *count, sizeof(*threads), compare_totals);
    return threads;
}

static void lower_for_threads(point *curve, const curves *c, const timeline *t,
                              const thread_delays *threads, size_t count)
{
    memcpy(curve, c->paused, sizeof(c->paused));
    for (size_t i = 0; i < count && i < MOST_THREADS; i++)
        lower_curve(curve, c->count, t, threads[i]);
}

static void leave_out_helps(curves *c, const timeline *t)
{
    span_list all = own_delays(t, false);
    size_t count;
    thread_delays *threads = split_by_thread(all, &count);

    lower_for_threads(c->waiting, c, t, threads, count);
    free(threads);
    free(all.spans);
}

static void write_curves(FILE *out, const curves *c)
{
    const pen paused = { BLUE, BOLD }, waiting = { PURPLE, DOTTED }, delayed = { RED, DASHED };
    chart plot = { out,
                   axis_logarithmic("length of the window", UNIT_TIME, c->paused[0].x,
                                    c->paused[c->count - 1].x),
                   axis_from_zero("least share left to the program", UNIT_SHARE, 1),
                   .height = 200 };

    figure_open(out);
    chart_open(&plot);
    chart_line(&plot, paused, "pauses alone", c->paused, c->count);
    if (c->has_helps)
        chart_line(&plot, waiting, "all but helps", c->waiting, c->count);
    chart_line(&plot, delayed, "all delays", c->delayed, c->count);
    chart_close(&plot);
    legend_open(out);
    legend_add(out, paused, "pauses alone");
    if (c->has_helps)
        legend_add(out, waiting, "all but helps");
    legend_add(out, delayed, "all delays");
    legend_close(out);

    figure_turn_to_tables(out);
    html_table_open(out, (const char *const[]){ "window", "pauses alone", "all delays",
                                                c->has_helps ? "all but helps" : NULL, NULL });
    for (size_t i = 0; i < c->count; i++) {
        if (i % WINDOWS_A_DECADE != 0 && i != c->count - 1)
            continue;
        html_row(out, i == c->count - 1 ? "whole run" : quantity(UNIT_TIME, c->paused[i].x).text);
        html_cell(out, UNIT_SHARE, c->paused[i].y);
        html_cell(out, UNIT_SHARE, c->delayed[i].y);
        if (c->has_helps)
            html_cell(out, UNIT_SHARE, c->waiting[i].y);
    }
    html_table_close(out);
    figure_close(out);
}

static double helping_ns(const timeline *t, double thread)
{
    const span_list *helps = &t->lists[SPAN_HELP];
    double total_ns = 0;

    for (size_t i = 0; i < helps->count; i++) {
        if (helps->spans[i].thread == thread)
            total_ns += helps->spans[i].time.end - helps->spans[i].time.start;
    }
    return total_ns;
}

static void write_threads(FILE *out, const timeline *t, const thread_delays *threads, size_t count)
{
    fputs("<h3>The threads that were delayed longest</h3>\n", out);
    html_table_open(out, (const char *const[]){ "thread", "id", "delays other than pauses",
                                                "in all", "of that, helps", NULL });
    for (size_t i = 0; i < count && i < MOST_NAMED_THREADS; i++) {
        html_row(out, timeline_track_name(t, threads[i].spans->thread));
        fprintf(out, "<td>%.0f</td>", threads[i].spans->thread);
        html_cell(out, UNIT_COUNT, (double)threads[i].count);
        html_cell(out, UNIT_TIME, threads[i].total_ns);
        html_cell(out, UNIT_TIME, helping_ns(t, threads[i].spans->thread));
    }
    html_table_close(out);
}

void write_utilisation(FILE *out, const timeline *t)
{
    span_list all = own_delays(t, true);
    size_t count;
    thread_delays *threads = split_by_thread(all, &count);
    curves c = { .has_helps = t->lists[SPAN_HELP].count > 0 };

    choose_windows(&c, fmax(t->run.end - t->run.start, 1));
    lower_curve(c.paused, c.count, t, (thread_delays){ 0 });
    lower_for_threads(c.delayed, &c, t, threads, count);
    if (c.has_helps)
        leave_out_helps(&c, t);

    fputs("<h3>Minimum mutator utilisation</h3>\n<p>The least share of any window that was left to "
          "the worst-off thread. Barriers, and processors shared with the collector, are not "
          "counted.",
          out);
    if (count > MOST_THREADS)
        fprintf(out, " Of %zu threads, it looks at the %d delayed longest.", count, MOST_THREADS);
    fputs("</p>\n", out);
    write_curves(out, &c);
    if (count > 0)
        write_threads(out, t, threads, count);
    free(threads);
    free(all.spans);
}
