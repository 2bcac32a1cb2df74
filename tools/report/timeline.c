#include "report/timeline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/array.h"
#include "common/units.h"

/* No clock or counter gets this far, and arithmetic on anything less stays finite. */
#define MOST_NUMBER 1e19

static const char *const span_names[SPAN_KINDS] = {
    [SPAN_PAUSE] = "pause",
    [SPAN_HEAL] = "heal",
    [SPAN_HELP] = "help",
    [SPAN_PACE] = "pace",
    [SPAN_COMMIT_WAIT] = "commit wait",
    [SPAN_STALL] = "stall",
    [SPAN_YOUNG_CYCLE] = "young cycle",
    [SPAN_OLD_CYCLE] = "old cycle",
};

timeline *timeline_create(double origin_us, interval wanted)
{
    timeline *t = array_zeroed(1, sizeof(*t));

    t->origin_us = fmin(fmax(origin_us, 0), MOST_NUMBER);
    t->wanted = wanted;
    t->run = (interval){ wanted.start, wanted.start };
    t->track_names = json_object();
    t->phases = json_object();
    return t;
}

static bool read_number(const json_t *object, const char *key, double *number)
{
    const json_t *member = json_object_get(object, key);

    *number = json_number_value(member);
    return json_is_number(member) && *number >= 0 && *number < MOST_NUMBER;
}

static bool has_text(const json_t *object, const char *key, const char *wanted)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text && strcmp(text, wanted) == 0;
}

static double since_origin(const timeline *t, double time_us)
{
    return round((time_us - t->origin_us) * 1000);
}

static void extend_run(timeline *t, double time)
{
    t->run.end = fmax(t->run.end, fmin(time, t->wanted.end));
}

static json_t *member_or_new(json_t *object, const char *key, json_t *(*create)(void))
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, create());
    return json_object_get(object, key);
}

static json_t *no_totals(void)
{
    return json_pack("[fff]", 0.0, 0.0, 0.0);
}

static void add_phase(timeline *t, const char *name, span phase)
{
    json_t *track = member_or_new(t->phases, short_printf("%.0f", phase.thread).text, json_object);
    json_t *totals = member_or_new(track, name, no_totals);
    json_t *count = json_array_get(totals, 0), *total = json_array_get(totals, 1);
    json_t *longest = json_array_get(totals, 2);
    double duration = phase.time.end - phase.time.start;

    json_real_set(count, json_real_value(count) + 1);
    json_real_set(total, json_real_value(total) + duration);
    json_real_set(longest, fmax(json_real_value(longest), duration));
}

static bool add_span(timeline *t, const json_t *event)
{
    const char *name = json_string_value(json_object_get(event, "name"));
    double start_us, duration_us, thread;

    if (!name || !read_number(event, "ts", &start_us) || !read_number(event, "dur", &duration_us) ||
        !read_number(event, "tid", &thread))
        return false;

    double start = since_origin(t, start_us), end = start + round(duration_us * 1000);
    span made = { { fmax(start, t->wanted.start), fmin(end, t->wanted.end) }, thread };

    extend_run(t, end);
    if (made.time.end < made.time.start)
        return true;
    if (has_text(event, "cat", "phase")) {
        add_phase(t, name, made);
        return true;
    }
    for (span_kind kind = 0; kind < SPAN_KINDS; kind++) {
        span_list *list = &t->lists[kind];

        if (strcmp(name, span_names[kind]) == 0)
            ARRAY_APPEND(list->spans, list->count, made);
    }
    return true;
}

static bool add_sample(timeline *t, const json_t *event)
{
    const json_t *figures = json_object_get(event, "args");
    heap_sample sample;

    if (!read_number(event, "ts", &sample.time) ||
        !read_number(figures, "used_bytes", &sample.used_bytes) ||
        !read_number(figures, "committed_bytes", &sample.committed_bytes))
        return false;
    sample.time = since_origin(t, sample.time);
    extend_run(t, sample.time);
    if (sample.time >= t->wanted.start && sample.time <= t->wanted.end)
        ARRAY_APPEND(t->samples, t->sample_count, sample);
    return true;
}

static bool name_track(timeline *t, const json_t *event)
{
    json_t *name = json_object_get(json_object_get(event, "args"), "name");
    double track;

    return read_number(event, "tid", &track) && json_is_string(name) &&
           json_object_set(t->track_names, short_printf("%.0f", track).text, name) == 0;
}

bool timeline_add(timeline *t, const json_t *event)
{
    if (has_text(event, "ph", "X"))
        return add_span(t, event);
    if (has_text(event, "ph", "C") && has_text(event, "name", "heap"))
        return add_sample(t, event);
    if (has_text(event, "ph", "M") && has_text(event, "name", "thread_name"))
        return name_track(t, event);
    return json_is_string(json_object_get(event, "ph"));
}

static int compare_samples(const void *left, const void *right)
{
    const heap_sample *a = left, *b = right;

    return (a->time > b->time) - (a->time < b->time);
}

void timeline_close(timeline *t, double end_us)
{
    extend_run(t, since_origin(t, fmin(end_us, MOST_NUMBER)));
    if (t->sample_count > 0)
        qsort(t->samples, t->sample_count, sizeof(*t->samples), compare_samples);
}

const char *timeline_track_name(const timeline *t, double track)
{
    return json_string_value(json_object_get(t->track_names, short_printf("%.0f", track).text));
}

void timeline_free(timeline *t)
{
    if (!t)
        return;
    for (span_kind kind = 0; kind < SPAN_KINDS; kind++)
        free(t->lists[kind].spans);
    free(t->samples);
    json_decref(t->track_names);
    json_decref(t->phases);
    free(t);
}
