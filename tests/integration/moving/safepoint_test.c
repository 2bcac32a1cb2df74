/* The latch, pauses, handshakes, blocking regions, and who heals whose frames. */
#include "fixture.h"
#include "linked/threads/safepoint.h"

TestSuite(safepoint, .init = start_heap);

/* Atomics here are sequentially consistent. */
static _Atomic int pauses_run;

static void count_pause(void *unused)
{
    (void)unused;
    pauses_run++;
}

static void request_pause(void *unused)
{
    tinge_pause(count_pause, unused);
}

static tinge_latch latch(void)
{
    return (tinge_latch)__atomic_load_n(&self->latch_, __ATOMIC_SEQ_CST);
}

Test(safepoint, a_pause_waits_for_a_poll_and_not_for_a_load_or_a_store)
{
    helper requester;

    put(0, make(1));
    run_cycle();
    cr_assert_eq(latch(), TINGE_LATCH_ENABLED);
    start_detached(&requester, request_pause, NULL);
    AWAIT(latch() == TINGE_LATCH_TRIGGERED);
    put(1, get(0));
    cr_assert_eq(pauses_run, 0);

    tinge_poll(self);
    cr_assert_eq(pauses_run, 1);
    cr_assert_eq(latch(), TINGE_LATCH_ENABLED);
    join(&requester);
}

Test(safepoint, an_allocation_that_fits_the_buffer_is_still_a_safepoint)
{
    helper requester;

    make(0);
    start_detached(&requester, request_pause, NULL);
    AWAIT(latch() == TINGE_LATCH_TRIGGERED);
    make(1);
    cr_assert_eq(pauses_run, 1);
    join(&requester);
}

Test(safepoint, disabled_regions_nest_and_a_request_waits_for_the_outermost)
{
    helper requester;
    tinge_latch outer = tinge_safepoints_disable(self);
    tinge_latch inner = tinge_safepoints_disable(self);

    cr_assert(outer == TINGE_LATCH_ENABLED && inner == TINGE_LATCH_DISABLED);
    start_detached(&requester, request_pause, NULL);
    AWAIT(tinge_self->status & TINGE_STATUS_PAUSE_WANTED);
    tinge_poll(self);
    make_garbage(3 * TINGE_MIB);

    tinge_safepoints_restore(self, inner);
    tinge_poll(self);
    cr_assert_eq(latch(), TINGE_LATCH_DISABLED);

    tinge_safepoints_restore(self, outer);
    cr_assert_eq(latch(), TINGE_LATCH_TRIGGERED, "the request was forgotten");
    cr_assert_eq(pauses_run, 0);
    tinge_poll(self);
    cr_assert_eq(pauses_run, 1);
    join(&requester);
}

Test(safepoint, a_pause_includes_the_time_to_reach_it)
{
    helper requester;

    start_detached(&requester, request_pause, NULL);
    AWAIT(latch() == TINGE_LATCH_TRIGGERED);
    for (uint64_t until_ns = tinge_now_ns() + 3 * TINGE_MS; tinge_now_ns() < until_ns;)
        continue;
    join(&requester);

    cr_assert_eq(stats().pauses, 1);
    cr_assert_geq(stats().safepoint_reach_max_ns, 3 * TINGE_MS);
    cr_assert_geq(stats().pause_max_ns, stats().safepoint_reach_max_ns);
}

/* A thread that holds a cell in a frame, and sits in a blocking region until it is told to go. */
typedef struct sleeper {
    helper thread;
    cell **local;
    tinge_mutator *mutator;
    _Atomic bool blocked, go, leaving, left;
} sleeper;

static void sleep_in_region(void *argument)
{
    sleeper *me = argument;
    cell *local = make(5);
    TINGE_FRAME(self, local);

    me->local = &local;
    me->mutator = tinge_self;
    tinge_blocking_begin(self);
    me->blocked = true;
    AWAIT(me->go);
    me->leaving = true;
    tinge_blocking_end(self);
    me->left = true;
    put(0, local);
    me->local = NULL;
}

static void start_sleeper(sleeper *other)
{
    start_attached(&other->thread, sleep_in_region, other);
    AWAIT(other->blocked);
}

static void wake(sleeper *other)
{
    other->go = true;
    join(&other->thread);
}

Test(safepoint, the_cycle_heals_a_blocked_threads_frames_after_the_pause)
{
    sleeper other = { 0 };

    start_sleeper(&other);
    run_to(TINGE_HOLD_PAGES_CHOSEN);
    cell *before = *other.local;
    run_to(TINGE_HOLD_RELOCATE_STARTED);
    cr_assert_eq(*other.local, before, "the pause scanned a stack");

    finish_cycle();
    cr_assert_neq(addr_of(*other.local).at, addr_of(before).at);
    assert_cell(*other.local, 5);

    uint64_t heals = stats().heals;
    wake(&other);
    cr_assert_eq(stats().heals, heals, "the thread healed its frames again");
    assert_cell(get(0), 5);
}

Test(safepoint, a_thread_that_wakes_first_heals_its_own_frames)
{
    sleeper other = { 0 };

    start_sleeper(&other);
    tinge_addr before = addr_of(*other.local);
    run_to(TINGE_HOLD_RELOCATE_STARTED);

    uint64_t heals = stats().heals;
    wake(&other);
    cr_assert_eq(stats().heals, heals + 1);
    cr_assert_not(is_stale(&roots[0]));
    cr_assert_neq(peek(&roots[0]).at, before.at);
    finish_cycle();
    assert_cell(get(0), 5);
}

Test(safepoint, a_thread_cannot_leave_its_region_while_the_world_is_stopped)
{
    sleeper other = { 0 };

    start_sleeper(&other);
    tinge_blocking_begin(self);
    tinge_world_stop();
    other.go = true;
    AWAIT(other.leaving);
    for (int i = 0; i < 20; i++)
        sched_yield();
    cr_assert_not(other.left);
    tinge_world_resume();
    AWAIT(other.left);
    tinge_blocking_end(self);
    join(&other.thread);
}

/* For each of the two mutators: the thread that did its handshake, and how often. */
static struct {
    tinge_mutator *mutator;
    _Atomic(tinge_mutator *) done_by;
    _Atomic int times;
} shaken[2];

static void note_handshake(tinge_mutator *mutator, void *unused)
{
    int which = mutator == shaken[1].mutator;

    (void)unused;
    shaken[which].done_by = tinge_self;
    shaken[which].times++;
}

static void request_handshake(void *unused)
{
    shake_hands(note_handshake, unused);
}

Test(safepoint, a_running_thread_does_its_own_handshake_and_holds_up_no_other)
{
    sleeper other = { 0 };
    helper requester;

    start_sleeper(&other);
    shaken[1].mutator = other.mutator;
    start_detached(&requester, request_handshake, NULL);
    AWAIT(shaken[1].times);
    cr_assert_null(shaken[1].done_by, "the requester answers for a blocked thread");
    other.go = true;
    AWAIT(other.left);
    cr_assert_eq(shaken[0].times, 0);

    tinge_poll(self);
    cr_assert_eq(shaken[0].done_by, tinge_self);
    join(&requester);
    join(&other.thread);
    cr_assert(shaken[0].times == 1 && shaken[1].times == 1);
    cr_assert_eq(stats().pauses, 0);
}

enum { SPINNERS = 3, ROUNDS = 100 };

static _Atomic int inside, handshakes_run, spinning;
static _Atomic bool overlapped, stop_spinning;

static void spin(void *unused)
{
    (void)unused;
    spinning++;
    for (unsigned turn = 0; !stop_spinning; turn++) {
        inside++;
        for (volatile int i = 0; i < 50; i++)
            continue;
        inside--;
        tinge_poll(self);
        if (turn % 16 == 0) {
            tinge_blocking_begin(self);
            sched_yield();
            tinge_blocking_end(self);
        }
    }
}

static void check_alone(void *unused)
{
    for (int i = 0; i < 1000; i++)
        if (inside)
            overlapped = true;
    count_pause(unused);
}

static void count_handshake(tinge_mutator *mutator, void *unused)
{
    (void)mutator, (void)unused;
    handshakes_run++;
}

Test(safepoint, no_thread_runs_during_a_pause_or_misses_a_handshake)
{
    helper spinners[SPINNERS];

    for (int i = 0; i < SPINNERS; i++)
        start_attached(&spinners[i], spin, NULL);
    AWAIT(spinning == SPINNERS);
    tinge_blocking_begin(self);
    for (int i = 0; i < ROUNDS; i++) {
        tinge_pause(check_alone, NULL);
        shake_hands(count_handshake, NULL);
    }
    tinge_blocking_end(self);
    stop_spinning = true;
    for (int i = 0; i < SPINNERS; i++)
        join(&spinners[i]);

    cr_assert_not(overlapped);
    cr_assert_eq(pauses_run, ROUNDS);
    cr_assert_eq(handshakes_run, ROUNDS * (SPINNERS + 1));
}
