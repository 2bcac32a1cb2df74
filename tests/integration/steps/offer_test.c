/* offer_test.c: tinge_collect_soon() and tinge_work_until(). */
#include "fixture.h"

#define LENGTH 100000

TestSuite(offer, .timeout = 120);
TestSuite(soon, .timeout = 120);

static uint64_t old_cycles(void)
{
    return generation_now(TINGE_OLD).cycles;
}

static bool offer_plenty(tinge_thread *t)
{
    return tinge_work_until(t, tinge_now_ns() + 100 * TINGE_SECOND);
}

Test(offer, with_nothing_to_do_it_says_so_and_begins_nothing)
{
    tinge_thread *t = start_automatic(TINGE_OFF);

    new_cell(t, 0);
    errno = EXDEV;
    cr_assert_not(tinge_work_until(t, 0));
    cr_assert_not(tinge_work_until(t, UINT64_MAX));
    cr_assert_eq(errno, EXDEV);
    cr_assert_eq(stats_now().cycles, 0);
}

Test(offer, a_long_one_carries_out_a_whole_collection)
{
    tinge_thread *t = start_by_hand();
    cell *list = new_list(t, LENGTH);

    TINGE_FRAME(t, list);
    tinge_collect_soon();
    cr_assert_not(offer_plenty(t));
    cr_assert_eq(old_cycles(), 1);
    cr_assert_eq(allocated(t, &cell_type), LENGTH);
    cr_assert(list_is_whole(t, list, LENGTH));
    cr_assert_eq(stats_now().helps, 0);
}

Test(offer, short_ones_say_that_work_is_left_until_none_is)
{
    tinge_thread *t = start_by_hand();
    cell *list = new_list(t, LENGTH);
    size_t left_in_mid_cycle = 0;

    TINGE_FRAME(t, list);
    tinge_collect_soon();
    while (tinge_work_until(t, tinge_now_ns() + 10 * TINGE_US))
        left_in_mid_cycle += tinge_cycles[TINGE_OLD].phase != NULL;
    cr_assert_gt(left_in_mid_cycle, 3);
    cr_assert_eq(old_cycles(), 1);
    cr_assert_not(tinge_work_until(t, 0));
    cr_assert(list_is_whole(t, list, LENGTH));
}

Test(offer, a_deadline_that_has_passed_only_asks)
{
    tinge_thread *t = start_by_hand();

    tinge_collect_soon();
    for (int steps = 0; steps < 3; steps++) {
        const tinge_cycle *cycle = &tinge_cycles[FOREMOST];
        const tinge_stage *stage = cycle->stage;
        uint64_t work_ns = cycle->work_ns;

        for (int i = 0; i < 100; i++)
            cr_assert(tinge_work_until(t, i % 2 ? tinge_now_ns() : 0));
        cr_assert(cycle->stage == stage && cycle->work_ns == work_ns);
        take_least_step(t);
    }
    cr_assert_eq(stats_now().cycles, 0);
}

typedef struct game {
    uint64_t helps, cycles_in_frames, cycles_in_offers;
} game;

static game play(tinge_thread *t, bool offers)
{
    game played = { 0 };

    for (int frame = 0; frame < 128; frame++) {
        tinge_stats before = stats_now();

        litter(t, MIB / 2);

        tinge_stats after = stats_now();
        if (offers)
            offer_plenty(t);
        played.helps += after.helps - before.helps;
        played.cycles_in_frames += after.cycles - before.cycles;
        played.cycles_in_offers += stats_now().cycles - after.cycles;
    }
    return played;
}

Test(offer, a_loop_that_makes_one_in_each_frame_has_its_cycles_there)
{
    tinge_thread *t = start_automatic(TINGE_OFF);
    cell *list = new_list(t, LENGTH / 2);

    TINGE_FRAME(t, list);

    game without = play(t, false);
    offer_plenty(t);
    game with = play(t, true);

    cr_assert(without.cycles_in_frames > 1 && without.helps > 0);
    cr_assert_gt(with.cycles_in_offers, 1);
    cr_assert_gt(with.cycles_in_offers, 2 * with.cycles_in_frames);
    cr_assert_lt(2 * with.helps, without.helps);
    cr_assert(list_is_whole(t, list, LENGTH / 2));
}

Test(offer, begins_the_cycle_that_the_next_frame_would_make_due)
{
    tinge_thread *t = start_automatic(TINGE_OFF);
    unsigned begun_early = 0;

    for (int frame = 0; frame < 64; frame++) {
        litter(t, MIB);

        uint64_t cycles = stats_now().cycles;
        bool was_due = tinge_work_until(t, 0);
        offer_plenty(t);
        begun_early += !was_due && stats_now().cycles > cycles;
    }
    cr_assert_gt(begun_early, 0);
}

Test(offer, with_safepoints_disabled_is_misuse)
{
    pid_t child = fork_captured();

    if (child == 0) {
        tinge_thread *t = start();

        tinge_safepoints_disable(t);
        tinge_work_until(t, 0);
        _exit(0);
    }
    assert_stopped(child, "tinge_work_until: safepoints are disabled");
}

static void *ask(void *unused)
{
    tinge_collect_soon();
    return unused;
}

/* The cycle is held, so a call that waited for it would never return. Then nobody helps. */
static void assert_done_in_the_background(bool by_stranger)
{
    tinge_thread *t = start();
    cell *list = new_list(t, 1000);

    TINGE_FRAME(t, list);
    tinge_hold_next_at(TINGE_OLD, TINGE_HOLD_MARK_STARTED);
    if (by_stranger)
        join_thread(t, start_thread(ask, NULL));
    else
        tinge_collect_soon();

    tinge_blocking_begin(t);
    EVENTUALLY(tinge_hold.reached[TINGE_OLD] == TINGE_HOLD_MARK_STARTED);
    cr_assert_eq(old_cycles(), 0);
    tinge_hold.wanted[TINGE_OLD] = TINGE_HOLD_NOWHERE;
    tinge_crew_announce();
    EVENTUALLY(old_cycles() == 1);
    tinge_blocking_end(t);

    cr_assert_eq(allocated(t, &cell_type), 1000);
    cr_assert(list_is_whole(t, list, 1000));
}

Test(soon, returns_before_the_cycle_that_the_background_then_does)
{
    assert_done_in_the_background(false);
}

Test(soon, an_unattached_thread_may_ask)
{
    assert_done_in_the_background(true);
}

static void await_one_old_cycle(tinge_thread *t)
{
    tinge_blocking_begin(t);
    EVENTUALLY(old_cycles() == 1);
    tinge_blocking_end(t);
}

Test(soon, one_made_while_cycles_are_suspended_begins_afterwards)
{
    tinge_thread *t = start();

    tinge_blocking_begin(t);
    tinge_cycles_suspend();
    tinge_collect_soon();
    cr_assert_eq(old_cycles(), 0);
    tinge_cycles_resume();
    tinge_blocking_end(t);
    await_one_old_cycle(t);
}

Test(soon, one_made_beside_a_waiter_is_carried_out_when_that_leaves)
{
    tinge_thread *t = start();

    tinge_driver_count_waiter(1);
    tinge_collect_soon();
    tinge_driver_count_waiter(-1);
    await_one_old_cycle(t);
}

Test(soon, requests_made_before_a_cycle_begins_share_it)
{
    tinge_thread *t = start_by_hand();

    for (int i = 0; i < 3; i++)
        tinge_collect_soon();
    cr_assert_eq(stats_now().cycles, 0);
    offer_plenty(t);
    cr_assert_eq(old_cycles(), 1);

    tinge_collect_soon();
    take_least_step(t);
    tinge_collect_soon();
    offer_plenty(t);
    cr_assert_eq(old_cycles(), 3);
}

Test(soon, with_the_background_off_allocation_carries_it_out)
{
    tinge_options options = options_for(TINGE_OFF, 1024 * MIB);

    cr_assert_eq(tinge_init(&options), 0);

    tinge_thread *t = tinge_attach();
    new_list(t, 1000);
    tinge_collect_soon();
    while (!old_cycles() && stats_now().allocated_bytes < 512 * MIB)
        litter(t, MIB / 4);
    cr_assert_eq(old_cycles(), 1);
    cr_assert(stats_now().helps > 0 && stats_now().stalls == 0);
    cr_assert_eq(allocated(t, &cell_type), 0);
}

Test(soon, before_init_is_misuse)
{
    pid_t child = fork_captured();

    if (child == 0) {
        tinge_collect_soon();
        _exit(0);
    }
    assert_stopped(child, "tinge_collect_soon: tinge_init() has not been called");
}
