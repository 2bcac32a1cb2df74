/* The parallel marker and the worker pool, on graphs of plain numbers. */
#include "granules.h"
#include "os/memory.h"
#include "sandbox.h"
#include "settings/settings.h"
#include "work/crew.h"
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

Test(marker, a_sole_feed_turns_others_away_and_the_next_steps_then_share)
{
    cr_assert(tinge_mark_feed_open_sole(&feed, true) && feed.is_sole);
    cr_assert_not(tinge_mark_feed_open_sole(&other, true));
    cr_assert_not(other.is_sole);
    cr_assert_neq(marker.crowded_ns, 0);
    tinge_mark_feed_close(&feed);

    marker.crowded_ns = tinge_now_ns() + 60 * TINGE_SECOND;
    cr_assert(tinge_mark_feed_open_sole(&feed, true) && !feed.is_sole);
    marker.crowded_ns = 0;
    cr_assert(tinge_mark_feed_open_sole(&other, true) && !other.is_sole);
    tinge_mark_feed_close(&feed);
    tinge_mark_feed_close(&other);
    cr_assert_eq(marker.busy_workers, 0);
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

Test(marker, a_step_that_ends_with_all_the_work_leaves_it_in_two_halves)
{
    tinge_mark_feed_open(&feed);
    push_many(0, 101);
    cr_assert_eq(tinge_mark_feed_close(&feed), TINGE_STEP_MORE);
    cr_assert_eq(tinge_mark_pop(&feed), 0, "the feed kept an entry");

    cr_assert_eq(tinge_mark_feed_underflow(&feed), entry_in(0, 100));
    cr_assert_eq(tinge_mark_feed_underflow(&other), entry_in(0, 50));
    cr_assert_eq(take_all(&other), 50);
    cr_assert_eq(take_all(&feed), 49);
}

/* MARK-DONE */
Test(marker, a_step_is_done_only_if_no_entry_is_held_or_waiting)
{
    tinge_mark_feed_open(&feed);
    cr_assert_eq(tinge_mark_feed_close(&feed), TINGE_STEP_DONE);

    tinge_mark_feed_open(&feed);
    push_many(3, 1);
    cr_assert_eq(tinge_mark_feed_close(&feed), TINGE_STEP_MORE);
    tinge_mark_feed_open(&other);
    cr_assert_eq(tinge_mark_feed_close(&other), TINGE_STEP_MORE);

    tinge_mark_feed_open(&other);
    cr_assert_eq(take_all(&other), 1);
    cr_assert_eq(tinge_mark_feed_close(&other), TINGE_STEP_DONE);
    cr_assert_eq(marker.busy_workers, 0);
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
static _Atomic size_t scanned;
static _Atomic bool scanned_unfetched;

static void prefetch_node(void *unused, tinge_mark_entry entry)
{
    (void)unused;
    prefetches[entry >> NODE_SHIFT]++;
}

static void scan_node(void *own, tinge_mark_entry entry)
{
    size_t node = entry >> NODE_SHIFT;

    scans[node]++;
    scanned++;
    if (!prefetches[node])
        scanned_unfetched = true;
    if (2 * node < NODES) {
        tinge_mark_push(own, 2 * entry);
        tinge_mark_push(own, 2 * entry + (1 << NODE_SHIFT));
    }
}

static void publish_root(void)
{
    tinge_mark_push(&feed, 1 << NODE_SHIFT);
    tinge_mark_feed_flush(&feed);
}

static tinge_outcome mark_until(tinge_mark_feed *own, uint64_t until_ns)
{
    tinge_mark_feed_open(own);
    tinge_mark_drain(own, prefetch_node, scan_node, own, until_ns);
    return tinge_mark_feed_close(own);
}

static void assert_each_scanned_once(void)
{
    size_t wrong = 0;

    for (size_t node = 1; node < NODES; node++)
        wrong += scans[node] != 1;
    cr_assert_eq(wrong, 0);
    cr_assert_not(scanned_unfetched || tinge_marker_has_work(&marker));
}

Test(marker, a_deadline_stops_the_drain_with_the_prefetch_queue_put_back)
{
    publish_root();
    cr_assert_eq(mark_until(&feed, 0), TINGE_STEP_MORE);
    cr_assert(scanned > 0 && scanned < 1000);

    size_t fetched = 0;
    for (size_t node = 1; node < NODES; node++)
        fetched += prefetches[node];
    cr_assert_gt(fetched, scanned, "nothing was fetched ahead");
    cr_assert_eq(mark_until(&other, TINGE_NO_DEADLINE), TINGE_STEP_DONE);
    assert_each_scanned_once();
}

Test(marker, feeds_that_take_turns_at_the_shortest_steps_lose_nothing)
{
    size_t steps = 0;

    publish_root();
    while (mark_until(steps % 2 ? &other : &feed, 0) == TINGE_STEP_MORE)
        steps++;
    cr_assert_gt(steps, NODES / 1000);
    assert_each_scanned_once();
}

static const tinge_worker_habits untimed = { .tick_ns = TINGE_FOREVER };
static tinge_mark_feed feeds[WORKERS];
static _Atomic size_t scanned_at_the_end = SIZE_MAX;
static _Atomic unsigned entered;

/* The first steps wait for each other, so that every worker is marking at once. */
static tinge_outcome mark_a_little(tinge_step *step)
{
    for (entered++; entered < WORKERS;)
        sched_yield();
    return mark_until(&feeds[step->context], 0);
}

static tinge_outcome note_the_end(tinge_step *step)
{
    (void)step;
    if (scanned_at_the_end == SIZE_MAX)
        scanned_at_the_end = scanned;
    return TINGE_STEP_DONE;
}

Test(marker, workers_move_on_only_when_every_entry_has_been_scanned)
{
    static const tinge_crew_work marking = { mark_a_little, note_the_end };

    for (unsigned i = 0; i < WORKERS; i++)
        tinge_mark_feed_init(&feeds[i], &marker, i);
    publish_root();
    tinge_crew_init(&marking, WORKERS);
    tinge_workers_want(WORKERS);
    cr_assert_eq(tinge_workers_start(WORKERS, &untimed), WORKERS);
    EVENTUALLY(scanned_at_the_end != SIZE_MAX);
    cr_assert_eq(scanned_at_the_end, NODES - 1);
    assert_each_scanned_once();
}

static _Atomic unsigned takers, steps_taken, started;
static _Atomic tinge_outcome shared_outcome = TINGE_STEP_DONE;

static tinge_outcome count_step(tinge_step *step)
{
    static _Thread_local bool is_counted;

    takers += !is_counted && step->taker == TINGE_BY_WORKER;
    is_counted = true;
    steps_taken++;
    return shared_outcome;
}

static const tinge_crew_work counting = { count_step, note_the_end };

static void count_start(uintptr_t frame)
{
    started += frame > (uintptr_t)__builtin_frame_address(0);
}

Test(workers, only_as_many_take_steps_as_are_wanted)
{
    static const tinge_worker_habits habits = { TINGE_FOREVER, count_start };

    shared_outcome = TINGE_STEP_MORE;
    tinge_crew_init(&counting, WORKERS);
    cr_assert_eq(tinge_workers_start(WORKERS, &habits), WORKERS);
    cr_assert_eq(tinge_workers_start(2, &habits), WORKERS);
    EVENTUALLY(started == WORKERS);
    cr_assert_eq(steps_taken, 0);
    for (unsigned count = 1; count <= WORKERS; count++) {
        unsigned before = steps_taken;

        tinge_workers_want(count);
        EVENTUALLY(takers >= count && steps_taken > before + 100);
        cr_assert_eq(takers, count);
    }
    tinge_workers_want(0);
}

Test(workers, an_idle_one_sleeps_until_an_announcement)
{
    tinge_crew_init(&counting, WORKERS);
    tinge_workers_want(1);
    tinge_workers_start(1, &untimed);
    for (unsigned round = 1; round <= 20; round++) {
        EVENTUALLY(steps_taken >= round && tinge_crew_offers()->waiters == 1);
        cr_assert_eq(steps_taken, round);
        tinge_crew_announce();
    }
}

Test(workers, the_first_looks_for_work_at_every_tick)
{
    static const tinge_worker_habits habits = { .tick_ns = TINGE_MS };

    tinge_crew_init(&counting, WORKERS);
    tinge_workers_want(1);
    tinge_workers_start(1, &habits);
    EVENTUALLY(steps_taken > 5);
}

Test(workers, a_refused_thread_is_not_counted)
{
    tinge_crew_init(&counting, WORKERS);
    cr_assert_eq(tinge_workers_start(1, &untimed), 1);
    refuse(SYS_clone3, EAGAIN);
    refuse_when(SYS_clone, 0, BPF_JSET, CLONE_THREAD, EAGAIN);
    cr_assert_eq(tinge_workers_start(WORKERS, &untimed), 1);
}
