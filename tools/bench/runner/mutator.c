/* mutator.c: runs a workload's threads, and measures the process at the points where they meet.
 *
 * The snapshots are written by the first mutator alone, while the others wait at the barrier. */
#include "bench/runner/mutator.h"

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "bench/runner/delays.h"
#include "bench/runner/footprint.h"
#include "common/units.h"

/* Lets a runtime that stops the world for a whole collection serve requests between two. */
#define BETWEEN_COLLECTIONS_NS (20 * TINGE_MS)

typedef struct snapshot {
    uint64_t wall_ns, cpu_ns;
    rt_counters counters;
} snapshot;

static workload_fn *running;
static pthread_barrier_t meeting;
static snapshot run_start, flat_out_start, flat_out_end, window_start, window_end;
static uint64_t pss_bytes;

/* Relaxed: the first is read after the threads are joined, and the second carries no data. */
static _Atomic uint64_t flat_out_work;
static atomic_bool collections_ended;

static snapshot snapshot_take(void)
{
    struct timespec cpu;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    return (snapshot){ tinge_now_ns(), (uint64_t)cpu.tv_sec * TINGE_SECOND + (uint64_t)cpu.tv_nsec,
                       rt_counters_read() };
}

void mutators_wait(mutator *m)
{
    rt_wait_begin(m->t);
    pthread_barrier_wait(&meeting);
    rt_wait_end(m->t);
}

static void meet(mutator *m, void (*once)(rt_thread *t))
{
    mutators_wait(m);
    if (m->index == 0)
        once(m->t);
    mutators_wait(m);
}

void collect_together(mutator *m)
{
    meet(m, rt_collect);
}

void give_back_together(mutator *m)
{
    meet(m, rt_give_back);
}

static void note_flat_out_start(rt_thread *t)
{
    (void)t;
    flat_out_start = snapshot_take();
}

static void note_flat_out_end(rt_thread *t)
{
    (void)t;
    flat_out_end = snapshot_take();
}

static void note_window_start(rt_thread *t)
{
    (void)t;
    window_start = snapshot_take();
    delays_open_window();
}

static void note_window_end(rt_thread *t)
{
    delays_close_window();
    window_end = snapshot_take();
    rt_wait_begin(t);
    pss_bytes = footprint_bytes();
    rt_wait_end(t);
}

void window_open(mutator *m)
{
    meet(m, note_window_start);
    if (m->plan->seconds > 0)
        m->deadline_ns = window_start.wall_ns + (uint64_t)(m->plan->seconds * TINGE_SECOND);
}

void window_close(mutator *m)
{
    meet(m, note_window_end);
}

void window_close_with_throughput(mutator *m, uint64_t work)
{
    atomic_fetch_add_explicit(&flat_out_work, work, memory_order_relaxed);
    window_close(m);
    if (m->index == 0) {
        flat_out_start = window_start;
        flat_out_end = window_end;
    }
}

/* A signal may end it early. */
static void sleep_until(mutator *m, uint64_t due_ns)
{
    struct timespec due = { (time_t)(due_ns / TINGE_SECOND), (long)(due_ns % TINGE_SECOND) };

    rt_wait_begin(m->t);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    rt_wait_end(m->t);
}

/* A request's latency counts from when it was due, so a delay shows in every request that queued
 * behind it. Returns the number made. */
static uint64_t serve_paced(mutator *m, request_fn *request, void *state, uint64_t count,
                            histogram *latency)
{
    double interval_ns = (double)TINGE_SECOND / (double)m->plan->rate;
    uint64_t start_ns = tinge_now_ns(), now_ns = start_ns, made = 0;

    for (; made < count; made++) {
        uint64_t due_ns = start_ns + (uint64_t)((double)(made + 1) * interval_ns);

        for (; now_ns < due_ns; now_ns = tinge_now_ns()) {
            if (m->plan->sleep)
                sleep_until(m, due_ns);
            else
                rt_poll(m->t);
        }
        request(m, state);
        now_ns = tinge_now_ns();
        if (latency)
            histogram_add(latency, now_ns - due_ns);
        if (atomic_load_explicit(&collections_ended, memory_order_relaxed))
            return made + 1;
    }
    return made;
}

static void serve_closed(mutator *m, request_fn *request, void *state)
{
    meet(m, note_flat_out_start);
    for (uint64_t i = 0; i < m->plan->closed; i++)
        request(m, state);
    atomic_fetch_add_explicit(&flat_out_work, m->plan->closed, memory_order_relaxed);
    meet(m, note_flat_out_end);
}

void serve_requests(mutator *m, request_fn *request, void *state)
{
    if (m->plan->rate == 0) {
        for (window_open(m); mutator_continues(m, 256); m->operations++)
            request(m, state);
        window_close_with_throughput(m, m->operations);
        return;
    }
    serve_closed(m, request, state);
    serve_paced(m, request, state, plan_warm_up(m->plan), NULL);
    window_open(m);
    m->operations = serve_paced(m, request, state, m->plan->operations, &m->latency);
    window_close(m);
}

pthread_t thread_start(void *(*body)(void *), void *argument)
{
    pthread_t thread;

    errno = pthread_create(&thread, NULL, body, argument);
    if (errno)
        err(EXIT_FAILURE, "cannot start a thread");
    return thread;
}

static void *run_collections(void *first_mutator)
{
    const mutator *m = first_mutator;
    rt_thread *t = rt_attach();
    uint64_t made = 0;

    do {
        rt_wait_begin(t);
        tinge_sleep_ns(BETWEEN_COLLECTIONS_NS);
        rt_wait_end(t);
        rt_collect(t);
    } while (m->deadline_ns ? tinge_now_ns() < m->deadline_ns : ++made < m->plan->collections);
    rt_detach(t);
    atomic_store_explicit(&collections_ended, true, memory_order_relaxed);
    return NULL;
}

void serve_during_collections(mutator *m, request_fn *request, void *state)
{
    window_open(m);
    if (m->index == 0)
        pthread_detach(thread_start(run_collections, m));
    m->operations = serve_paced(m, request, state, UINT64_MAX, &m->latency);
    window_close(m);
}

static void *run_mutator(void *argument)
{
    mutator *m = argument;

    m->t = rt_attach();
    running(m);
    rt_detach(m->t);
    return NULL;
}

static void report_span(json_t *span, const snapshot *start, const snapshot *end)
{
    put_count(span, "wall_ns", end->wall_ns - start->wall_ns);
    put_count(span, "cpu_ns", end->cpu_ns - start->cpu_ns);
    if (RT_FREES)
        return;

    uint64_t full_cycles = end->counters.full_cycles - start->counters.full_cycles;
    put_count(span, "cycles", end->counters.cycles - start->counters.cycles);
    put_count(span, "full_cycles", full_cycles);
    if (full_cycles > 0)
        put_count(span, "mean_full_mark_ns",
                  (end->counters.full_mark_ns - start->counters.full_mark_ns) / full_cycles);
}

static void report_flat_out(json_t *result)
{
    uint64_t work = atomic_load_explicit(&flat_out_work, memory_order_relaxed);

    if (work == 0)
        return;
    json_t *span = put_object(result, "flat_out");
    report_span(span, &flat_out_start, &flat_out_end);
    put_number(span, "per_second",
               (double)work * TINGE_SECOND /
                   (double)(flat_out_end.wall_ns - flat_out_start.wall_ns));
}

static void report_latency(json_t *result, const histogram *latency)
{
    /* Of each fraction, after the point. */
    static const char *const digits[] = { "50",  "75",  "90",   "95",   "98",   "99",    "995",
                                          "998", "999", "9995", "9998", "9999", "99995", "99999" };

    if (latency->count == 0)
        return;
    json_t *figures = put_object(result, "latency");
    put_count(figures, "count", latency->count);
    for (size_t i = 0; i < sizeof(digits) / sizeof(digits[0]); i++)
        put_count(figures, short_printf("p%s_ns", digits[i]).text,
                  histogram_quantile(latency, strtod(short_printf("0.%s", digits[i]).text, NULL)));
    put_count(figures, "max_ns", latency->max_ns);
}

static void report(const plan *p, mutator *mutators, json_t *result)
{
    json_t *run = put_object(result, "run"), *window = put_object(result, "window");
    json_t *threads = put_array(result, "threads");

    report_span(run, &run_start, &window_end);
    report_span(window, &window_start, &window_end);
    delays_report(run, window);
    report_flat_out(result);
    if (pss_bytes)
        put_count(result, "pss_bytes", pss_bytes);

    for (uint64_t i = 0; i < p->threads; i++) {
        json_t *thread = json_object();

        put_count(thread, "operations", mutators[i].operations);
        put_bits(thread, "checksum", mutators[i].sum);
        json_array_append_new(threads, thread);
        if (i > 0)
            histogram_merge(&mutators[0].latency, &mutators[i].latency);
    }
    report_latency(result, &mutators[0].latency);
}

void mutators_run(const plan *p, workload_fn *workload, json_t *result)
{
    mutator *mutators = rt_checked(aligned_alloc(_Alignof(mutator), p->threads * sizeof(mutator)));
    pthread_t *threads = rt_checked(calloc(p->threads, sizeof(*threads)));

    running = workload;
    pthread_barrier_init(&meeting, NULL, (unsigned)p->threads);
    for (unsigned i = 0; i < p->threads; i++)
        mutators[i] = (mutator){ .plan = p, .index = i, .random = plan_first_random(p, i) };

    run_start = snapshot_take();
    for (uint64_t i = 1; i < p->threads; i++)
        threads[i] = thread_start(run_mutator, &mutators[i]);
    run_mutator(&mutators[0]);
    for (uint64_t i = 1; i < p->threads; i++)
        pthread_join(threads[i], NULL);

    report(p, mutators, result);
    free(threads);
    free(mutators);
}
