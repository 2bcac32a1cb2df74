/* verify_test.c: each of TINGE_VERIFY's checks stops a program with the fault that it looks for. */
#include "fixture.h"

#include <signal.h>

TestSuite(verify, .init = start_verified_heap, .timeout = 60);

static void assert_stops(void (*fault)(void), const char *message)
{
    capture_stderr();
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        fault();
        _exit(0);
    }
    cr_assert_eq(wait_for(child), -SIGABRT);

    const char *text = captured();
    ASSERT_HAS(text, message);
}

static cell *swept_cell(void)
{
    cell *swept = new_cell(self, 0);

    tinge_collect(self);
    return swept;
}

static void hide_without_the_barrier(void)
{
    cell *holder = new_holder(7);
    cell *fresh = NULL;
    TINGE_FRAME(self, holder, fresh);

    run_to(TINGE_HOLD_MARK_STARTED);
    fresh = new_cell(self, 0);
    tinge_store(self, &fresh->right, tinge_load(self, &holder->left));
    memset(&holder->left, 0, sizeof holder->left);
    finish_cycle();
}

Test(verify, finds_an_object_that_the_mark_missed)
{
    assert_stops(hide_without_the_barrier, "which the mark missed");
}

static void give_an_old_cell_a_young_one_without_the_barrier(void)
{
    cell *holder = new_cell(self, 0);
    TINGE_FRAME(self, holder);

    tinge_collect(self);

    cell *young = new_cell(self, 7);
    memcpy(&holder->left, (const void *)&young, sizeof holder->left);
    tinge_collect_young(self);
}

Test(verify, finds_a_young_object_that_no_card_tells_of)
{
    assert_stops(give_an_old_cell_a_young_one_without_the_barrier, "no card tells of it");
}

static void write_an_inner_pointer(void)
{
    cell *holder = new_cell(self, 0);
    const long *inside = &holder->value;
    TINGE_FRAME(self, holder);

    memcpy(&holder->left, (const void *)&inside, sizeof holder->left);
    tinge_collect(self);
}

Test(verify, finds_a_slot_that_holds_no_object)
{
    assert_stops(write_an_inner_pointer, "which is not an object");
}

static void overrun_into_a_header(void)
{
    cell *first = new_cell(self, 0);

    new_cell(self, 0);
    memset(first + 1, 0x10, sizeof(uintptr_t));
    tinge_collect(self);
}

Test(verify, finds_an_overwritten_header)
{
    assert_stops(overrun_into_a_header, "has been overwritten");
}

static void frame_a_swept_object(void)
{
    cell *stale = swept_cell();
    TINGE_FRAME(self, stale);

    tinge_collect(self);
}

Test(verify, finds_a_stale_local)
{
    assert_stops(frame_a_swept_object, "is a stale local");
}

static void store_a_swept_object(void)
{
    cell *holder = new_cell(self, 0);
    TINGE_FRAME(self, holder);

    tinge_store(self, &holder->left, swept_cell());
}

Test(verify, refuses_to_store_a_stale_pointer)
{
    assert_stops(store_a_swept_object, "is a stale pointer");
}

static void store_into_a_swept_object(void)
{
    tinge_store(self, &swept_cell()->left, NULL);
}

Test(verify, refuses_to_store_through_a_stale_pointer)
{
    assert_stops(store_into_a_swept_object, "reached through a stale pointer");
}

static void pin_a_dead_object(void)
{
    cell *dead = new_cell(self, 0);

    run_to(TINGE_HOLD_SWEEP_STARTED);
    tinge_pin(self, dead);
}

Test(verify, knows_a_dead_object_before_it_is_swept)
{
    assert_stops(pin_a_dead_object, "is a stale pointer");
}
