/* sweep_page.c: a workload's figures against a setting that its trials vary. */
#include <math.h>
#include <string.h>

#include "common/array.h"
#include "report/pages.h"

/* No two labels are nearer than this share of the axis. */
#define LEAST_TICK_GAP 0.13

typedef struct setting {
    const char *heading, *title;
    const char *key; /* in the plan */
    unit unit;
    trial_match *match; /* of the trials that may be drawn together */
} setting;

static json_t *plan_of(const recorded_trial *t)
{
    return json_object_get(t->result, "plan");
}

/* Runs made one by one with --heap-factor or --max-heap make a curve too. */
static bool differ_only_in_heap(const recorded_trial *a, const recorded_trial *b)
{
    const char *key;
    json_t *value;

    json_object_foreach(plan_of(a), key, value) {
        json_t *other = json_object_get(plan_of(b), key);

        if (!other || (!strstr(key, "heap") && !json_equal(value, other)))
            return false;
    }
    return json_object_size(plan_of(a)) == json_object_size(plan_of(b));
}

static bool share_sweep(const recorded_trial *a, const recorded_trial *b, const char *prefix)
{
    const char *sweep = text_at(a->result, "sweep");

    return a->file == b->file && sweep && strncmp(sweep, prefix, strlen(prefix)) == 0;
}

static bool sweep_threads(const recorded_trial *a, const recorded_trial *b)
{
    return share_sweep(a, b, "threads=");
}

static bool sweep_cpus(const recorded_trial *a, const recorded_trial *b)
{
    return share_sweep(a, b, "cpus=");
}

static bool sweep_live(const recorded_trial *a, const recorded_trial *b)
{
    return share_sweep(a, b, "live=");
}

static const setting settings[] = {
    { "heap size", "heap limit over peak live data", "heap_factor", UNIT_FACTOR,
      differ_only_in_heap },
    { "heap size", "heap limit", "max_heap_bytes", UNIT_BYTES, differ_only_in_heap },
    { "threads", "threads", "threads", UNIT_COUNT, sweep_threads },
    { "processors", "processors", "cpus", UNIT_COUNT, sweep_cpus },
    { "live data", "size of the long-lived data", "size", UNIT_COUNT, sweep_live },
};

/* The trials of one chart, and the distinct values of their setting in rising order. */
typedef struct sweep {
    const setting *setting;
    trial_list trials;
    double *values;
    size_t count;
} sweep;

static double value_of(const sweep *s, const recorded_trial *t)
{
    return number_at(plan_of(t), s->setting->key);
}

static void find_values(sweep *s)
{
    s->values = array_zeroed(s->trials.count, sizeof(*s->values));
    for (double last = 0; s->count < s->trials.count;) {
        double next = INFINITY;

        for (size_t i = 0; i < s->trials.count; i++) {
            if (value_of(s, &s->trials.at[i]) > last)
                next = fmin(next, value_of(s, &s->trials.at[i]));
        }
        if (isinf(next))
            return;
        s->values[s->count++] = last = next;
    }
}

static axis axis_of(const sweep *s)
{
    axis a = { s->setting->title, s->values[0], s->values[s->count - 1], .logarithmic = true };
    double last_place = -1;

    for (size_t i = 0; i < s->count; i++) {
        if (axis_place(&a, s->values[i]) - last_place >= LEAST_TICK_GAP) {
            axis_add_tick(&a, s->setting->unit, s->values[i]);
            last_place = axis_place(&a, s->values[i]);
        }
    }
    return a;
}

static bool have_same_peer(const recorded_trial *a, const recorded_trial *b)
{
    return strcmp(trial_peer(a), trial_peer(b)) == 0;
}

/* The first of a peer's trials with that value, or NULL. */
static const recorded_trial *trial_with(const sweep *s, trial_list peer, double value)
{
    for (size_t i = 0; i < peer.count; i++) {
        if (value_of(s, &peer.at[i]) == value)
            return &peer.at[i];
    }
    return NULL;
}

typedef struct drawing {
    const sweep *sweep;
    const figure *figure;
    chart chart;
} drawing;

static void draw_peer(const drawing *d, trial_list peer)
{
    const sweep *s = d->sweep;
    point *points = array_zeroed(s->count, sizeof(*points));
    size_t count = 0;

    for (size_t i = 0; i < s->count; i++) {
        const recorded_trial *t = trial_with(s, peer, s->values[i]);

        if (!t)
            continue;
        points[count] = (point){ s->values[i], trial_median(t, d->figure->path) };
        chart_dot(&d->chart, trial_pen(t), points[count], trial_peer(t),
                  quantity(d->figure->unit, points[count].y).text);
        count++;
    }
    chart_line(&d->chart, trial_pen(peer.at), trial_peer(peer.at), points, count);
    free(points);
}

static void name_peer(const drawing *d, trial_list peer)
{
    legend_add(d->chart.out, trial_pen(peer.at), trial_peer(peer.at));
}

static void tabulate_peer(const drawing *d, trial_list peer)
{
    FILE *out = d->chart.out;

    legend_row(out, trial_pen(peer.at), trial_peer(peer.at));
    for (size_t i = 0; i < d->sweep->count; i++) {
        const recorded_trial *t = trial_with(d->sweep, peer, d->sweep->values[i]);

        if (t && !text_at(t->result, "failure"))
            trial_cell(out, t, d->figure);
        else
            html_element(out, "td", t ? "failed" : quantity(UNIT_COUNT, NAN).text);
    }
}

static void each_peer(const drawing *d, void (*visit)(const drawing *, trial_list))
{
    for (size_t i = 0; i < d->sweep->trials.count; i++) {
        trial_list peer = trials_led_by(d->sweep->trials, i, have_same_peer);

        if (peer.count > 0)
            visit(d, peer);
        free(peer.at);
    }
}

static void write_table(const drawing *d)
{
    const sweep *s = d->sweep;
    short_text *labels = array_zeroed(s->count, sizeof(*labels));
    const char **titles = array_zeroed(s->count + 2, sizeof(*titles));

    titles[0] = "peer";
    for (size_t i = 0; i < s->count; i++) {
        labels[i] = quantity(s->setting->unit, s->values[i]);
        titles[i + 1] = labels[i].text;
    }
    html_table_open(d->chart.out, titles);
    each_peer(d, tabulate_peer);
    html_table_close(d->chart.out);
    free(titles);
    free(labels);
}

static void write_figure(FILE *out, const sweep *s, const figure *f, const char *heading)
{
    double least = INFINITY, most = 0;

    if (!trials_have(s->trials, f->path))
        return;
    for (size_t i = 0; i < s->trials.count; i++) {
        least = fmin(least, trial_median(&s->trials.at[i], f->path));
        most = fmax(most, trial_median(&s->trials.at[i], f->path));
    }

    axis y = most > 30 * least ? axis_logarithmic(f->title, f->unit, least, most)
                               : axis_from_zero(f->title, f->unit, most);
    drawing d = { s, f, { out, axis_of(s), y, .height = 220 } };

    fprintf(out, "<h3>%s against %s</h3>\n", heading, s->setting->heading);
    figure_open(out);
    chart_open(&d.chart);
    each_peer(&d, draw_peer);
    chart_close(&d.chart);
    legend_open(out);
    each_peer(&d, name_peer);
    legend_close(out);
    figure_turn_to_tables(out);
    write_table(&d);
    figure_close(out);
}

/* Where the clock ends a run or paces it, its length says nothing. */
static void write_figures(FILE *out, const sweep *s)
{
    static const figure throughput = { "steps a second, flat out", "flat_out.per_second",
                                       UNIT_COUNT };
    static const figure wall = { "wall time, flat out", "flat_out.wall_ns", UNIT_TIME };
    static const figure cpu = { "CPU time, flat out", "flat_out.cpu_ns", UNIT_TIME };
    static const figure whole = { "wall time of the run", "run.wall_ns", UNIT_TIME };
    static const figure latency = { "p99 latency", "latency.p99_ns", UNIT_TIME };
    static const figure pause = { "longest pause", "run.pauses.max_ns", UNIT_TIME };
    static const figure helps = { "helps, in all", "run.helps.total_ns", UNIT_TIME };
    const json_t *job = plan_of(s->trials.at);

    if (!trials_have(s->trials, wall.path)) {
        write_figure(out, s, &whole, "Time");
    } else if (number_at(job, "seconds") > 0 && number_at(job, "rate") == 0) {
        write_figure(out, s, &throughput, "Throughput");
    } else {
        write_figure(out, s, &wall, "Time");
        write_figure(out, s, &cpu, "CPU time");
    }
    write_figure(out, s, &latency, "Latency");
    write_figure(out, s, &pause, "Pauses");
    write_figure(out, s, &helps, "Helps");
}

bool write_sweeps(FILE *out, trial_list trials)
{
    bool swept = false;

    for (size_t which = 0; which < sizeof(settings) / sizeof(settings[0]); which++) {
        for (size_t i = 0; i < trials.count; i++) {
            sweep s = { &settings[which], trials_led_by(trials, i, settings[which].match), NULL,
                        0 };

            find_values(&s);
            if (s.count > 1)
                write_figures(out, &s);
            swept |= s.count > 1;
            free(s.values);
            free(s.trials.at);
        }
    }
    return swept;
}
