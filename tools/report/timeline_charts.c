#include "report/timeline_charts.h"

#include <math.h>

#define COLUMNS 1000

/* Anything shorter is drawn as this. */
#define SHORTEST_DRAWN_NS 1000

const span_look span_looks[SPAN_KINDS] = {
    [SPAN_PAUSE] = { "pauses", { BLUE, SOLID } },
    [SPAN_HEAL] = { "heals", { GREY, SOLID } },
    [SPAN_HELP] = { "helps", { PURPLE, DOTTED } },
    [SPAN_PACE] = { "paces", { ORANGE, SOLID } },
    [SPAN_COMMIT_WAIT] = { "commit waits", { GREEN, SOLID } },
    [SPAN_STALL] = { "stalls", { RED, SOLID } },
    [SPAN_YOUNG_CYCLE] = { "young cycles", { SKY, BOLD } },
    [SPAN_OLD_CYCLE] = { "old cycles", { PURPLE, BOLD } },
};

static axis time_axis(const timeline *t)
{
    return axis_between("time since the start", UNIT_TIME, t->run.start, t->run.end);
}

static size_t column_of(const chart *c, double time)
{
    return (size_t)fmin(COLUMNS * axis_place(&c->x, time), COLUMNS - 1);
}

/* The least and the most of each column, in the order in which they came. */
static size_t thin_samples(const chart *c, const timeline *t, bool committed, point *points)
{
    size_t count = 0;

    for (size_t i = 0; i < t->sample_count;) {
        size_t column = column_of(c, t->samples[i].time);
        point least = { 0, INFINITY }, most = { 0, -1 };

        for (; i < t->sample_count && column_of(c, t->samples[i].time) == column; i++) {
            const heap_sample *sample = &t->samples[i];
            point p = { sample->time, committed ? sample->committed_bytes : sample->used_bytes };

            least = p.y < least.y ? p : least;
            most = p.y >= most.y ? p : most;
        }
        points[count++] = least.x <= most.x ? least : most;
        if (least.x != most.x)
            points[count++] = least.x <= most.x ? most : least;
    }
    return count;
}

/* Spans that begin in one column are drawn as one, as long as they were in all. */
static void draw_lane(const chart *c, int lane, const timeline *t, span_kind kind, const char *name)
{
    const span_list *list = &t->lists[kind];
    interval columns[COLUMNS];
    size_t count = 0;

    for (size_t i = 0; i < COLUMNS; i++)
        columns[i].start = NAN;
    for (size_t i = 0; i < list->count; i++) {
        interval time = list->spans[i].time, *column = &columns[column_of(c, time.start)];

        if (isnan(column->start))
            *column = time;
        else
            column->end += time.end - time.start;
    }
    for (size_t i = 0; i < COLUMNS; i++) {
        if (!isnan(columns[i].start))
            columns[count++] = columns[i];
    }
    chart_lane(c, lane, span_looks[kind].pen, name, columns, count);
}

static const struct {
    span_kind kind;
    const char *name;
} lanes[] = { { SPAN_OLD_CYCLE, "old" }, { SPAN_YOUNG_CYCLE, "young" }, { SPAN_PAUSE, "pauses" },
              { SPAN_HELP, "helps" },    { SPAN_PACE, "paces" },        { SPAN_STALL, "stalls" } };

#define LANE_COUNT (sizeof(lanes) / sizeof(lanes[0]))

static chart heap_chart(FILE *out, const timeline *t, double *limit_bytes)
{
    double most_bytes = 0;
    int lane_count = 0;

    for (size_t i = 0; i < t->sample_count; i++)
        most_bytes =
            fmax(most_bytes, fmax(t->samples[i].used_bytes, t->samples[i].committed_bytes));
    if (!(*limit_bytes > 0 && *limit_bytes <= 2 * most_bytes))
        *limit_bytes = NAN;
    for (size_t i = 0; i < LANE_COUNT; i++)
        lane_count += t->lists[lanes[i].kind].count > 0;
    return (chart){ out, time_axis(t),
                    axis_from_zero("heap", UNIT_BYTES, fmax(most_bytes, *limit_bytes)), 220,
                    lane_count };
}

void draw_heap(FILE *out, const timeline *t, double limit_bytes)
{
    const pen used = { INK, SOLID }, committed = { GREEN, DASHED }, limit = { RED, SOLID };
    chart c = heap_chart(out, t, &limit_bytes);
    point points[2 * COLUMNS];
    int lane = 0;

    chart_open(&c);
    chart_line(&c, limit, "limit",
               (point[]){ { t->run.start, limit_bytes }, { t->run.end, limit_bytes } }, 2);
    chart_line(&c, committed, "committed", points, thin_samples(&c, t, true, points));

    size_t count = thin_samples(&c, t, false, points);
    chart_area(&c, used, points, count);
    chart_line(&c, used, "used", points, count);
    for (size_t i = 0; i < LANE_COUNT; i++) {
        if (t->lists[lanes[i].kind].count > 0)
            draw_lane(&c, lane++, t, lanes[i].kind, lanes[i].name);
    }
    chart_close(&c);

    legend_open(out);
    legend_add(out, used, "used");
    legend_add(out, committed, "committed");
    if (!isnan(limit_bytes))
        legend_add(out, limit, "limit");
    legend_close(out);
}

axis delay_axis(const timeline *t)
{
    double least = INFINITY, most = SHORTEST_DRAWN_NS * 10;

    for (const span_list *list = t->lists; list < t->lists + SPAN_DELAY_KINDS; list++) {
        for (size_t i = 0; i < list->count; i++) {
            least = fmin(least, list->spans[i].time.end - list->spans[i].time.start);
            most = fmax(most, list->spans[i].time.end - list->spans[i].time.start);
        }
    }
    return axis_logarithmic("length", UNIT_TIME, fmax(least, SHORTEST_DRAWN_NS), most);
}

void write_delay_legend(FILE *out, const timeline *t)
{
    legend_open(out);
    for (span_kind kind = 0; kind < SPAN_DELAY_KINDS; kind++) {
        if (t->lists[kind].count > 0)
            legend_add(out, span_looks[kind].pen, span_looks[kind].plural);
    }
    legend_close(out);
}

static void draw_longest(const chart *c, const timeline *t, span_kind kind)
{
    const span_list *list = &t->lists[kind];
    point longest[COLUMNS] = { 0 };
    size_t count = 0;

    for (size_t i = 0; i < list->count; i++) {
        interval time = list->spans[i].time;
        point p = { time.start, fmax(time.end - time.start, 1) };
        point *column = &longest[column_of(c, time.start)];

        *column = p.y > column->y ? p : *column;
    }
    for (size_t i = 0; i < COLUMNS; i++) {
        if (longest[i].y > 0)
            longest[count++] = longest[i];
    }
    chart_spots(c, span_looks[kind].pen, longest, count);
}

void draw_delays(FILE *out, const timeline *t)
{
    static const span_kind bottom_up[] = { SPAN_HEAL,  SPAN_HELP,        SPAN_PACE,
                                           SPAN_PAUSE, SPAN_COMMIT_WAIT, SPAN_STALL };
    chart c = { out, time_axis(t), delay_axis(t), .height = 200 };

    chart_open(&c);
    for (size_t i = 0; i < sizeof(bottom_up) / sizeof(bottom_up[0]); i++)
        draw_longest(&c, t, bottom_up[i]);
    chart_close(&c);
    write_delay_legend(out, t);
}
