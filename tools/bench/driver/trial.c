/* trial.c: running a trial, checking it against the model, and summing up its runs. */
#include "bench/driver/trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/driver/warm.h"
#include "bench/model.h"
#include "common/text.h"

/* For a runtime's code and tables, and for a run that takes more than the last. */
#define BESIDE_HEAP_BYTES (64.0 * (1 << 20))

json_t *json_at(const json_t *root, const char *path)
{
    for (;;) {
        const char *end = strchrnul(path, '.');
        char *key = text_printf("%.*s", (int)(end - path), path);
        json_t *member = json_object_get(root, key);

        free(key);
        if (!*end)
            return member;
        root = member;
        path = end + 1;
    }
}

/* Returns why the thread's result is wrong, or NULL after adding its checksum to `total`. */
static char *check_thread(const plan *p, size_t index, const json_t *thread, uint64_t *total)
{
    uint64_t operations = (uint64_t)json_integer_value(json_object_get(thread, "operations"));
    const char *checksum = json_string_value(json_object_get(thread, "checksum"));
    bool is_open_ended = p->seconds > 0 || p->collections > 0;

    if (!checksum)
        return text_printf("thread %zu gave no checksum", index);
    if (!is_open_ended && operations != p->operations)
        return text_printf("thread %zu made %" PRIu64 " steps of %" PRIu64, index, operations,
                           p->operations);

    uint64_t expected = model_checksum(p, index, operations);
    if (strtoull(checksum, NULL, 16) != expected)
        return text_printf("thread %zu has the checksum %s, which should be %016" PRIx64, index,
                           checksum, expected);
    *total += expected;
    return NULL;
}

void trial_accept(trial *t, json_t *run)
{
    json_t *threads = json_object_get(run, "threads"), *pss = json_object_get(run, "pss_bytes");
    bool has_checksum = !kind_is_job(t->plan.kind); /* a job's runner has checked its output */
    uint64_t checksum = 0;

    for (size_t i = 0; has_checksum && i < t->plan.threads && !t->failure; i++)
        t->failure = check_thread(&t->plan, i, json_array_get(threads, i), &checksum);
    if (t->failure) {
        json_decref(run);
        return;
    }

    if (has_checksum)
        put_bits(run, "checksum", checksum);
    if (t->plan.kind == KIND_FRAG && pss)
        put_number(run, "pss_over_kept", json_number_value(pss) / plan_frag_kept_bytes(&t->plan));
    if (!t->runs)
        t->runs = json_array();
    json_array_append_new(t->runs, run);
}

/* The most that its runs have taken; before the first, Tinge's heap for the plan. RSS would count a
 * colored heap twice. */
static size_t expected_bytes(const trial *t)
{
    size_t limit = plan_heap_limit(&t->plan, tinge_object_bytes);
    double most = t->runs ? 0 : (double)(limit ? limit : plan_heap_goal(&t->plan));
    const json_t *run;
    size_t index;

    json_array_foreach(t->runs, index, run) {
        const json_t *heap = json_object_get(run, "peak_committed_bytes");

        most = fmax(most, json_number_value(heap ? heap : json_object_get(run, "peak_rss_bytes")));
    }
    return (size_t)(most + BESIDE_HEAP_BYTES);
}

void trial_run(trial *t, const char *activity)
{
    if (t->failure)
        return;

    child_command command = peer_command(t->peer, t->workload, &t->plan);
    command.most_seconds = t->most_seconds;
    size_t warmed_bytes = memory_warm(expected_bytes(t)), peak_rss_bytes;
    char *output = child_run(&command, activity, &t->failure, &peak_rss_bytes);
    child_command_free(&command);
    if (!output)
        return;

    json_error_t error;
    json_t *run = json_loads(output, 0, &error);
    free(output);
    if (!run) {
        t->failure = text_printf("its output is not JSON: %s", error.text);
        return;
    }
    put_count(run, "warmed_bytes", warmed_bytes);
    if (!kind_is_job(t->plan.kind))
        put_count(run, "peak_rss_bytes", peak_rss_bytes);
    trial_accept(t, run);
}

/* As TINGE_TRACE takes it: DIRECTORY/WORKLOAD.PEER[.SWEEP].json. */
static char *trace_setting(const trial *t, const char *directory)
{
    char *path = text_printf("%s/%s.%s%s%s.json", directory, t->workload->name, t->peer->name,
                             t->sweep ? "." : "", t->sweep ? t->sweep : "");
    char *setting = NULL;

    for (const char *at = path; *at; at++)
        text_append(&setting, "%s%c", *at == '%' ? "%" : "", *at);
    free(path);
    return setting;
}

void trial_trace(trial *t, const char *directory)
{
    if (t->failure || !peer_is_tinge(t->peer) || kind_is_job(t->plan.kind))
        return;

    trial traced = {
        .workload = t->workload, .peer = t->peer, .plan = t->plan, .most_seconds = t->most_seconds
    };
    char *setting = trace_setting(t, directory);
    char *activity = text_printf("tracing %s on %s", t->workload->name, t->peer->name);

    setenv("TINGE_TRACE", setting, 1);
    trial_run(&traced, activity);
    unsetenv("TINGE_TRACE");
    t->failure = traced.failure;
    json_decref(traced.runs);
    free(activity);
    free(setting);
}

/* Picks a figure from sorted ones. */
typedef double statistic_fn(const double *sorted, size_t count);

static double least_of(const double *sorted, size_t count)
{
    (void)count;
    return sorted[0];
}

static double median_of(const double *sorted, size_t count)
{
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

static double most_of(const double *sorted, size_t count)
{
    return sorted[count - 1];
}

static int compare_numbers(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

static json_t *summarise_numbers(const json_t *numbers, statistic_fn *statistic)
{
    size_t count = json_array_size(numbers);
    double *sorted = calloc(count, sizeof(*sorted));

    if (!sorted)
        return NULL;
    for (size_t i = 0; i < count; i++)
        sorted[i] = json_number_value(json_array_get(numbers, i));
    qsort(sorted, count, sizeof(*sorted), compare_numbers);

    double figure = statistic(sorted, count);
    free(sorted);
    return json_is_integer(json_array_get(numbers, 0)) ? json_integer((json_int_t)(figure + 0.5))
                                                       : json_real(figure);
}

/* The members called `key` of those of `objects` that have one. */
static json_t *members_called(const json_t *objects, const char *key)
{
    json_t *members = json_array();

    for (size_t i = 0; i < json_array_size(objects); i++)
        json_array_append(members, json_object_get(json_array_get(objects, i), key));
    return members;
}

/* A value of the same shape as each of `values`, holding the statistic of each number in them. What
 * is neither a number nor an object is left out. */
static json_t *summarise(const json_t *values, statistic_fn *statistic)
{
    json_t *first = json_array_get(values, 0), *member;
    const char *key;

    if (json_is_number(first))
        return summarise_numbers(values, statistic);
    if (!json_is_object(first))
        return NULL;

    json_t *summary = json_object();
    json_object_foreach(first, key, member) {
        json_t *members = members_called(values, key);

        json_object_set_new(summary, key, summarise(members, statistic));
        json_decref(members);
    }
    return summary;
}

static void describe_plan(json_t *object, const plan *p)
{
    put_text(object, "kind", kind_names[p->kind]);
    put_count(object, "size", p->size);
    put_count(object, "closed", p->closed);
    put_count(object, "operations", p->operations);
    put_count(object, "rate", p->rate);
    put_count(object, "collections", p->collections);
    put_number(object, "seconds", p->seconds);
    put_count(object, "threads", p->threads);
    if (p->cpus)
        put_count(object, "cpus", p->cpus);
    if (p->sleep)
        put_flag(object, "sleep", true);
    put_bits(object, "seed", p->seed);
    if (p->no_limit)
        put_flag(object, "no_limit", true);
    else if (p->max_heap_bytes)
        put_count(object, "max_heap_bytes", p->max_heap_bytes);
    else
        put_number(object, "heap_factor", p->heap_factor);
}

/* A run of a set length is judged by how much it did. */
static const char *headline_of(const trial *t)
{
    bool is_timed = t->plan.seconds > 0 && t->plan.rate == 0 && t->plan.kind != KIND_FRAG &&
                    t->plan.kind != KIND_MARK && t->plan.kind != KIND_LARGE;

    return is_timed ? "flat_out.per_second" : t->workload->headline;
}

json_t *trial_result(const trial *t)
{
    json_t *result = json_object();

    put_text(result, "workload", t->workload->name);
    put_text(result, "family", t->workload->family);
    put_text(result, "peer", t->peer->name);
    put_text(result, "sweep", t->sweep);
    put_text(result, "headline", headline_of(t));
    describe_plan(put_object(result, "plan"), &t->plan);
    put_text(result, "failure", t->failure);

    /* A trial that failed once has no figures: those of its luckier runs would mislead. */
    if (t->failure || !t->runs)
        return result;
    json_object_set(result, "checksum", json_object_get(json_array_get(t->runs, 0), "checksum"));
    json_object_set_new(result, "median", summarise(t->runs, median_of));
    json_object_set_new(result, "min", summarise(t->runs, least_of));
    json_object_set_new(result, "max", summarise(t->runs, most_of));
    json_object_set(result, "runs", t->runs);
    return result;
}
