/* recorder_test.c: the trace's ring and its file, fed with made-up events. */
#include "os/memory.h"
#include "telemetry/counters.h"
#include "telemetry/trace.h"
#include "telemetry/trace_ring.h"

#include <criterion/criterion.h>
#include <jansson.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define ADDERS 4
#define EVENTS_EACH (TINGE_TRACE_RING_EVENTS)

static char path[] = "/tmp/tinge-trace-XXXXXX";
static FILE *warnings;
static json_t *trace;

static void start(void)
{
    close(mkstemp(path));
    warnings = tmpfile();
    dup2(fileno(warnings), STDERR_FILENO);
    tinge_trace_start(path, "plain", tinge_meta_map);
    cr_assert(tinge_trace_is_on());
}

static void clean_up(void)
{
    unlink(path);
    json_decref(trace);
}

TestSuite(recorder, .init = start, .fini = clean_up);

static void read_trace(void)
{
    json_error_t error;

    json_decref(trace);
    trace = json_load_file(path, 0, &error);
    cr_assert_not_null(trace, "line %d: %s", error.line, error.text);
}

/* Returns how many have that name. */
static size_t find_events(const char *name, json_t **last)
{
    size_t index, count = 0;
    json_t *event;

    json_array_foreach(json_object_get(trace, "traceEvents"), index, event) {
        if (strcmp(json_string_value(json_object_get(event, "name")), name) == 0) {
            count++;
            *last = event;
        }
    }
    return count;
}

static void assert_warned(const char *words)
{
    char text[512] = "";

    cr_assert_gt(pread(fileno(warnings), text, sizeof text - 1, 0), 0);
    cr_assert_not_null(strstr(text, words), "%s", text);
}

static void add_stalls(uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        tinge_count_delay(TINGE_DELAY_STALL, 1000 * i, 1000 * i + 500);
}

Test(recorder, every_kind_of_delay_keeps_its_exact_times)
{
    static const char *const names[] = { "pause", "heal", "pace", "stall", "commit wait", "help" };
    json_t *event = NULL;

    for (unsigned kind = 0; kind <= TINGE_DELAY_HELP; kind++)
        tinge_count_delay((tinge_delay_kind)kind, 5000007, 5002007 + kind);
    tinge_trace_finish();
    read_trace();
    for (unsigned kind = 0; kind <= TINGE_DELAY_HELP; kind++) {
        bool is_on_thread = kind != TINGE_DELAY_PAUSE;

        cr_assert_eq(find_events(names[kind], &event), 1);
        cr_assert_float_eq(json_real_value(json_object_get(event, "ts")), 5000.007, 1e-6);
        cr_assert_float_eq(json_real_value(json_object_get(event, "dur")), 2 + kind / 1e3, 1e-6);
        cr_assert_eq(json_integer_value(json_object_get(event, "tid")) == gettid(), is_on_thread);
    }
}

Test(recorder, recording_writes_nothing_and_what_does_not_fit_is_counted)
{
    json_t *event = NULL;

    /* The thread's name takes one place. */
    add_stalls(TINGE_TRACE_RING_EVENTS + 99);
    read_trace();
    cr_assert_eq(find_events("stall", &event), 0);

    tinge_trace_flush();
    add_stalls(1);
    tinge_trace_finish();
    read_trace();
    cr_assert_eq(find_events("stall", &event), TINGE_TRACE_RING_EVENTS);
    cr_assert_eq(find_events("events dropped", &event), 1);
    cr_assert_eq(json_integer_value(json_object_get(trace, "dropped_events")), 100);
    assert_warned("lacks 100 events");
}

Test(recorder, a_file_that_can_grow_no_more_stays_valid)
{
    struct rlimit earlier;
    json_t *event = NULL;

    getrlimit(RLIMIT_FSIZE, &earlier);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 100000, earlier.rlim_max });
    add_stalls(5000);
    tinge_trace_finish();
    setrlimit(RLIMIT_FSIZE, &earlier);
    read_trace();
    cr_assert_gt(find_events("stall", &event), 100);
    cr_assert(json_is_false(json_object_get(trace, "complete")));
    assert_warned("File too large");
}

Test(recorder, a_want_of_descriptors_loses_nothing)
{
    struct rlimit earlier;
    json_t *event = NULL;

    add_stalls(TINGE_TRACE_RING_EVENTS / 8);
    getrlimit(RLIMIT_NOFILE, &earlier);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, earlier.rlim_max });
    tinge_trace_flush();
    setrlimit(RLIMIT_NOFILE, &earlier);
    read_trace();
    cr_assert_eq(find_events("stall", &event), 0);

    tinge_trace_finish();
    read_trace();
    cr_assert_eq(find_events("stall", &event), TINGE_TRACE_RING_EVENTS / 8);
}

Test(recorder, a_file_that_took_the_traces_place_is_left_alone)
{
    struct stat status;

    unlink(path);
    fclose(fopen(path, "we"));
    add_stalls(1);
    tinge_trace_finish();
    cr_assert(stat(path, &status) == 0 && status.st_size == 0);
    assert_warned("another file has taken its place");
}

Test(recorder, a_threads_name_is_text_whatever_its_bytes)
{
    json_t *event = NULL;

    /* A surrogate, which is no character, and then one that the kernel's limit cuts. */
    prctl(PR_SET_NAME, "\"\\\n\xc3\xa9\xed\xa0\x80mnopq\xe2\x82\xac");
    add_stalls(1);
    tinge_trace_finish();
    read_trace();
    find_events("thread_name", &event);
    cr_assert_str_eq(json_string_value(json_object_get(json_object_get(event, "args"), "name")),
                     "\"\\\n\u00e9\ufffd\ufffd\ufffdmnopq\ufffd\ufffd");
}

static tinge_trace_ring ring;
static _Atomic uint32_t adders_begun, adders_done;

static void *add_numbered(void *unused)
{
    uint32_t track = adders_begun++;

    for (uint64_t i = 1; i <= EVENTS_EACH; i++)
        tinge_trace_ring_add(
            &ring, &(tinge_trace_event){ .track = track, .start_ns = i, .heap = { ~i, track } });
    adders_done++;
    return unused;
}

Test(ring, racing_events_are_whole_and_in_order_or_else_counted)
{
    pthread_t threads[ADDERS];
    uint64_t last[ADDERS] = { 0 }, taken = 0, faults = 0;
    tinge_trace_event event;

    for (size_t i = 0; i < ADDERS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, add_numbered, NULL), 0);
    for (bool done = false; !done; sched_yield()) {
        done = adders_done == ADDERS;
        for (; tinge_trace_ring_take(&ring, &event); taken++) {
            faults += event.start_ns <= last[event.track % ADDERS] ||
                      event.heap.used_bytes != ~event.start_ns ||
                      event.heap.committed_bytes != event.track;
            last[event.track % ADDERS] = event.start_ns;
        }
    }
    for (size_t i = 0; i < ADDERS; i++)
        pthread_join(threads[i], NULL);
    cr_assert_eq(faults, 0);
    cr_assert_geq(taken, TINGE_TRACE_RING_EVENTS);
    cr_assert_eq(taken + ring.dropped, ADDERS * EVENTS_EACH);
}
