/* The parallel marker and the worker pool, on graphs of plain numbers. */
#include "granules.h"
#include "os/memory.h"
#include "sandbox.h"
#include "settings/settings.h"
#include "work/marker.h"
#include "work/workers.h"

#include <pthread.h>
#include <sys/wait.h>

#define SLOTS TINGE_MARK_STACK_SLOTS
#define WORKERS 4

static tinge_marker marker;
static tinge_mark_feed feed, other;

static void start(void)
{
    alarm(60);
    tinge_config.workers = WORKERS;
    tinge_marker_init(&marker, WORKERS);
    tinge_mark_feed_init(&feed, &marker, 0);
    tinge_mark_feed_init(&other, &marker, 1);
}

TestSuite(marker, .init = start);
TestSuite(workers, .init = start);

static tinge_mark_entry entry_in(size_t granule, size_t number)
{
    return granule << TINGE_GRANULE_SHIFT | (number + 1);
}

static void push_many(size_t granule, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tinge_mark_push(&feed, entry_in(granule, i));
}

static size_t take_all(tinge_mark_feed *taker)
{
    size_t count = 0;

    while (tinge_mark_pop(taker) || tinge_mark_feed_underflow(taker))
        count++;
    return count;
}

Test(marker, stripes_are_a_power_of_two_up_to_sixteen)
{
    const unsigned cases[][2] = { { 1, 1 }, { 2, 2 }, { 3, 2 }, { 8, 8 }, { 16, 16 }, { 64, 16 } };

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        tinge_marker_init(&marker, cases[i][0]);
        cr_assert_eq(marker.stripe_mask + 1, cases[i][1]);
    }
}

Test(marker, a_worker_takes_its_own_stripe_first_and_then_steals)
{
    for (size_t granule = 4; granule < 8; granule++)
        push_many(granule, 1);
    cr_assert(tinge_mark_feed_flush(&feed));
    cr_assert_not(tinge_mark_feed_flush(&feed));

    marker.busy_workers = 2; /* a lone worker has no stripe of its own */
    cr_assert_eq(tinge_mark_feed_underflow(&other), entry_in(5, 0));
    cr_assert_eq(take_all(&other), 3);
    cr_assert_not(tinge_marker_has_work(&marker));
}

Test(marker, entries_stay_private_until_a_stack_overflows)
{
    push_many(0, SLOTS);
    push_many(1, SLOTS);
    cr_assert_not(tinge_marker_has_work(&marker));
    push_many(0, 1);
    cr_assert_eq(take_all(&other), SLOTS);
    cr_assert_eq(take_all(&feed), SLOTS + 1);
}

Test(marker, sharing_gives_away_the_older_half)
{
    push_many(0, 101);
    tinge_mark_feed_share(&feed);
    cr_assert_eq(tinge_mark_feed_underflow(&other), entry_in(0, 50));
    cr_assert_eq(take_all(&other), 50);
    cr_assert_eq(tinge_mark_pop(&feed), entry_in(0, 100));
    cr_assert_eq(take_all(&feed), 49);
}

/* The reserve, and nearly two granules. */
#define PAST_THE_RESERVE (5 * TINGE_MIB / sizeof(tinge_mark_entry))

static void refuse_mappings(size_t heap_granules)
{
    start_pages(TINGE_BACKING_PRIVATE, TINGE_COMMIT_LAZY, heap_granules);
    /* By their flags, so that a sanitizer still gets its own. */
    refuse_when(SYS_mmap, 6, BPF_JEQ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, ENOMEM);
}

Test(marker, stacks_are_borrowed_from_the_heap_when_the_system_refuses)
{
    refuse_mappings(4);
    push_many(0, PAST_THE_RESERVE);
    tinge_mark_space_repay();
    cr_assert_eq(tinge_granules_used_bytes(), 2 * TINGE_GRANULE_BYTES);
    cr_assert_eq(take_all(&feed), PAST_THE_RESERVE);
    tinge_mark_feed_flush(&feed);
    tinge_mark_space_repay();
    cr_assert_eq(tinge_granules_used_bytes(), 0);
}

Test(marker, with_a_full_heap_too_the_process_stops_and_says_why)
{
    capture_stderr();
    pid_t child = fork();

    if (child == 0) {
        set_limit(RLIMIT_CORE, 0);
        refuse_mappings(4);
        for (;;)
            push_many(0, PAST_THE_RESERVE);
    }
    cr_assert_eq(wait_for(child), -SIGABRT);
    ASSERT_HAS(captured(), "the system refused memory and the heap is full");
}

Test(marker, a_magazine_is_sixteen_stacks_and_passes_from_thread_to_thread)
{
    tinge_magazine first = { 0 }, second = { 0 };
    tinge_mark_stack *stacks[TINGE_MAGAZINE_STACKS + 1];

    for (size_t i = 0; i <= TINGE_MAGAZINE_STACKS; i++) {
        stacks[i] = tinge_magazine_take(&first);
        cr_assert_eq(first.count, TINGE_MAGAZINE_STACKS - 1 - i % TINGE_MAGAZINE_STACKS);
    }
    for (size_t i = 0; i <= TINGE_MAGAZINE_STACKS; i++)
        tinge_magazine_put(&second, stacks[i]);
    cr_assert_eq(second.count, 1, "a full magazine was not returned");

    tinge_magazine third = { 0 };
    cr_assert_eq(tinge_magazine_take(&third), stacks[TINGE_MAGAZINE_STACKS - 1]);
    cr_assert_eq(third.count, TINGE_MAGAZINE_STACKS - 1);
}

Test(marker, the_space_grows_and_goes_back_only_when_no_stack_is_out)
{
    const size_t count = 40 * TINGE_MIB / sizeof(tinge_mark_entry);

    for (size_t i = 0; i < count; i++)
        tinge_mark_push(&feed, i + 1);
    tinge_mark_feed_flush(&feed);
    tinge_mark_space_trim();
    cr_assert_eq(take_all(&other), count);

    size_t mapped_bytes = status_bytes("VmSize:");
    tinge_mark_feed_flush(&other);
    tinge_mark_space_trim();
    cr_assert_geq(mapped_bytes - status_bytes("VmSize:"), 40 * TINGE_MIB);
    push_many(0, 3);
    cr_assert_eq(take_all(&feed), 3);
}

static void *trim_for_ever(void *unused)
{
    for (;;)
        tinge_mark_space_trim();
    return unused;
}

/* The trimmer has the space's lock for much of the time. */
Test(marker, a_child_can_mark_whenever_it_was_forked)
{
    pthread_t trimmer;

    cr_assert_eq(pthread_create(&trimmer, NULL, trim_for_ever, NULL), 0);
    for (int i = 0; i < 100; i++) {
        int status = -1;
        pid_t child = fork();

        if (child == 0) {
            tinge_mark_space_after_fork();
            tinge_mark_push(&feed, 8);
            _exit(tinge_mark_pop(&feed) != 8);
        }
        cr_assert_eq(waitpid(child, &status, 0), child);
        cr_assert_eq(status, 0);
    }
}

/* A binary tree, spread over the granules: node n has the children 2n and 2n + 1. Atomics here are
 * sequentially consistent. */
#define NODES ((size_t)1 << 17)
#define NODE_SHIFT 10

static _Atomic unsigned char scans[NODES], prefetches[NODES];
static _Atomic size_t scanned, scanned_by[WORKERS], interrupt_at;
static _Atomic bool scanned_unfetched;

typedef struct walker {
    tinge_mark_feed feed;
    unsigned worker;
} walker;

static void prefetch_node(void *unused, tinge_mark_entry entry)
{
    (void)unused;
    prefetches[entry >> NODE_SHIFT]++;
}

static void scan_node(void *argument, tinge_mark_entry entry)
{
    walker *self = argument;
    size_t node = entry >> NODE_SHIFT;

    scans[node]++;
    scanned_by[self->worker]++;
    if (!prefetches[node])
        scanned_unfetched = true;
    if (++scanned == interrupt_at)
        tinge_marker_interrupt(&marker, true);
    if (2 * node < NODES) {
        tinge_mark_push(&self->feed, 2 * entry);
        tinge_mark_push(&self->feed, 2 * entry + (1 << NODE_SHIFT));
    }
}

static void drain_tree(tinge_mark_feed *own, void *self)
{
    tinge_mark_drain(own, prefetch_node, scan_node, self, SIZE_MAX);
}

static void walk(unsigned worker, void *unused)
{
    walker self = { .worker = worker };

    (void)unused;
    tinge_mark_feed_init(&self.feed, &marker, worker);
    tinge_marker_work(&self.feed, drain_tree, &self);
}

static void publish_root(void)
{
    tinge_mark_push(&feed, 1 << NODE_SHIFT);
    tinge_mark_feed_flush(&feed);
    tinge_workers_start();
}

static void assert_each_scanned_once(void)
{
    size_t wrong = 0;

    for (size_t node = 1; node < NODES; node++)
        wrong += scans[node] != 1;
    cr_assert_eq(wrong, 0);
    cr_assert_not(scanned_unfetched || tinge_marker_has_work(&marker));
}

Test(marker, workers_end_only_when_every_entry_has_been_scanned)
{
    publish_root();
    tinge_workers_run(WORKERS, walk, NULL);
    assert_each_scanned_once();
}

Test(marker, an_interruption_loses_nothing)
{
    int runs = 0;

    publish_root();
    for (; tinge_marker_has_work(&marker); runs++) {
        interrupt_at = scanned + 1000;
        tinge_marker_interrupt(&marker, false);
        tinge_workers_run(runs % 2 ? WORKERS : 1, walk, NULL);
    }
    cr_assert_gt(runs, 1);
    assert_each_scanned_once();
}

Test(marker, a_budget_stops_the_drain_with_the_prefetch_queue_put_back)
{
    walker self = { feed, 0 };

    tinge_mark_push(&self.feed, 1 << NODE_SHIFT);
    cr_assert_not(tinge_mark_drain(&self.feed, prefetch_node, scan_node, &self, 1000));
    cr_assert(scanned >= 1000 && scanned < 2000);

    size_t fetched = 0;
    for (size_t node = 1; node < NODES; node++)
        fetched += prefetches[node];
    cr_assert_gt(fetched, scanned, "nothing was fetched ahead");
    cr_assert(tinge_mark_drain(&self.feed, prefetch_node, scan_node, &self, SIZE_MAX));
    assert_each_scanned_once();
}

static void scan_while_others_starve(void *argument, tinge_mark_entry entry)
{
    const walker *self = argument;

    /* The first worker lets the second fall idle, and then take what was shared. */
    while (self->worker == 0 && !scanned_by[1] &&
           (!marker.idle_workers || tinge_marker_has_work(&marker)))
        sched_yield();
    scan_node(argument, entry);
}

static void drain_generously(tinge_mark_feed *own, void *self)
{
    tinge_mark_drain(own, prefetch_node, scan_while_others_starve, self, SIZE_MAX);
}

static void walk_from_the_first(unsigned worker, void *unused)
{
    walker self = { .worker = worker };

    (void)unused;
    tinge_mark_feed_init(&self.feed, &marker, worker);
    if (worker == 0)
        tinge_mark_push(&self.feed, 1 << NODE_SHIFT);
    while (worker != 0 && !marker.busy_workers)
        sched_yield();
    tinge_marker_work(&self.feed, drain_generously, &self);
}

Test(marker, an_idle_worker_is_woken_and_given_work)
{
    tinge_workers_start();
    tinge_workers_run(2, walk_from_the_first, NULL);
    cr_assert(scanned_by[0] && scanned_by[1]);
    assert_each_scanned_once();
}

static _Atomic unsigned joined_bits, finished;

static void meet(unsigned worker, void *count)
{
    unsigned all = (1U << *(unsigned *)count) - 1;

    joined_bits |= 1U << worker;
    if (worker == 0)
        tinge_workers_widen(*(unsigned *)count);
    while ((joined_bits & all) != all)
        sched_yield();
    finished++;
}

Test(workers, a_task_can_be_widened_and_ends_when_all_have_left)
{
    tinge_workers_start();
    for (unsigned count = 1; count <= WORKERS; count++) {
        joined_bits = finished = 0;
        tinge_workers_run(1, meet, &count);
        cr_assert_eq(joined_bits, (1U << count) - 1);
        cr_assert_eq(finished, count);
    }
}

Test(workers, without_threads_a_task_runs_on_its_caller)
{
    unsigned count = 1;

    tinge_workers_run(WORKERS, meet, &count);
    cr_assert(joined_bits == 1 && finished == 1);
}
