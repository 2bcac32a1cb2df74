/* TINGE_VERIFY: each check is shown to stop the program on a planted fault. Those that need two
 * generations are in card_test.c. */
#include "fixture.h"
#include "linked/roots/root_set.h"

static void start_verified(void)
{
    set("TINGE_VERIFY", "1");
    start_heap();
    put(0, make_list(3, 0));
}

TestSuite(verify, .init = start_verified);

#define FAULT(name) Test(verify, name, .exit_code = DIED_AS_EXPECTED)

static void plant(tinge_ref *slot, uintptr_t bits)
{
    slot->bits_ = bits;
}

/* An old cycle checks the heap before it touches anything. */
static void verify_fails_with(const char *message)
{
    expect_fatal(message);
    run_old_cycle();
    cr_assert_fail("the fault was not found");
}

static void cycle_fails_with(const char *message)
{
    expect_fatal(message);
    finish_cycle();
    cr_assert_fail("the fault was not found");
}

/* What a local would be for an object on a granule that has never been used. */
static uintptr_t local_in_free_space(void)
{
    return (tinge_layout.base + 100 * TINGE_MIB + 8) |
           (tinge_layout.has_views ? tinge_nursery()->good : 0);
}

Test(verify, a_sound_heap_passes_at_every_point)
{
    cell *local = make_list(1000, 100);
    TINGE_FRAME(self, local);

    put(1, tinge_alloc_refs(self, MEDIUM_BYTES / 8));
    put(2, tinge_alloc_refs(self, LARGE_BYTES / 8));
    tinge_pin(self, get(0));
    for (tinge_hold_point point = TINGE_HOLD_MARK_STARTED; point <= TINGE_HOLD_RELOCATED; point++) {
        tinge_hold_run_to(self, TINGE_OLD, point);
        tinge_store(self, &((tinge_ref *)get(1 + (int)point % 2))[point], make(point));
    }
    tinge_hold_finish(self, TINGE_OLD);
    tinge_collect(self);
    assert_list(local, 1000);
}

FAULT(a_slot_written_without_the_barrier)
{
    plant(&peek_cell(0)->other, peek(&roots[0]).at);
    verify_fails_with("is not a colored pointer");
}

FAULT(a_root_with_two_colors)
{
    plant(&roots[1], tinge_slot_read(&roots[0]) | tinge_nursery()->marked);
    verify_fails_with("the root at");
}

FAULT(a_slot_that_points_to_a_free_page)
{
    plant(&peek_cell(0)->other, local_in_free_space() | tinge_nursery()->good);
    verify_fails_with("is not an object");
}

FAULT(a_slot_that_points_inside_a_new_object)
{
    plant(&peek_cell(0)->other, tinge_slot_read(&roots[0]) + 8);
    verify_fails_with("is not an object");
}

FAULT(a_slot_that_points_inside_a_survivor)
{
    tinge_collect(self);
    get(0);
    plant(&peek_cell(0)->other, tinge_slot_read(&roots[0]) + 8);
    verify_fails_with("is not an object");
}

FAULT(a_pin_on_no_object)
{
    tinge_root_set_add(&tinge_pinned, addr_of((void *)local_in_free_space()).at);
    verify_fails_with("is not an object");
}

FAULT(an_overwritten_header)
{
    tinge_collect(self);
    *tinge_header_of(peek(&roots[0])) = 0x1230;
    verify_fails_with("has been overwritten");
}

FAULT(an_object_that_the_mark_missed)
{
    tinge_addr unreachable = addr_of(make(9));

    run_to(TINGE_HOLD_MARK_DRAINED);
    plant(&peek_cell(0)->other, unreachable.at | tinge_nursery()->good);
    cycle_fails_with("the mark missed");
}

FAULT(a_slot_that_the_mark_did_not_heal)
{
    uintptr_t before_flip = tinge_slot_read(&roots[0]);

    run_to(TINGE_HOLD_MARK_DRAINED);
    plant(&peek_cell(0)->other, before_flip);
    cycle_fails_with("the mark did not heal");
}

FAULT(a_fault_planted_during_relocation)
{
    run_to(TINGE_HOLD_RELOCATE_STARTED);
    plant(&roots[1], addr_of(get(0)).at);
    cycle_fails_with("is not a colored pointer");
}

/* A pointer to the first root's cell that was kept outside a frame while the cell moved. */
static cell *stale_pointer(void)
{
    cell *kept = get(0);

    run_cycle();
    cr_assert_neq(addr_of(get(0)).at, addr_of(kept).at);
    return kept;
}

FAULT(a_stale_pointer_in_a_frame)
{
    cell *local = stale_pointer();
    TINGE_FRAME(self, local);

    verify_fails_with(TINGE_MODE == TINGE_COLORED ? "is not an object" : "is a stale local");
}

FAULT(a_local_of_a_bad_color)
{
    uintptr_t bad = peek(&roots[0]).at | tinge_nursery()->marked;
    void *local = (void *)bad;
    TINGE_FRAME(self, local);

    verify_fails_with("is a stale local");
}

FAULT(storing_a_stale_pointer)
{
    cell *stale = stale_pointer();

    expect_fatal("is a stale pointer");
    put(1, stale);
}

FAULT(storing_through_a_stale_pointer)
{
    cell *stale = stale_pointer();

    expect_fatal("tinge_store: the slot at");
    tinge_store(self, &stale->other, NULL);
}

FAULT(loading_through_a_stale_pointer)
{
    cell *stale = stale_pointer();

    expect_fatal("tinge_load: the slot at");
    tinge_load(self, &stale->next);
}

FAULT(pinning_a_stale_pointer)
{
    cell *stale = stale_pointer();

    expect_fatal("is a stale pointer");
    tinge_pin(self, stale);
}

#ifndef TINGE_MODE_PLAIN
FAULT(storing_a_pointer_from_before_a_flip_that_moved_nothing)
{
    cell *stale = get(0);

    run_to(TINGE_HOLD_MARK_STARTED);
    expect_fatal("is a stale pointer");
    put(1, stale);
}

FAULT(storing_a_pinned_address)
{
    void *pinned = tinge_pin(self, get(0));

    expect_fatal("is a pinned address");
    put(1, pinned);
}
#endif

Test(unverified, a_slot_that_names_a_dead_object_is_refused, .exit_code = DIED_AS_EXPECTED)
{
    start_heap();
    put(0, make(1));
    tinge_addr dead = addr_of(make(2));
    run_cycle();

    plant(&roots[1], dead.at | tinge_nursery()->marked);
    expect_fatal("where the last cycle found no live object");
    get(1);
}
