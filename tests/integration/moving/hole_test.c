/* The space between objects that stay where they are, and who gets it. */
#include "fixture.h"
#include "linked/cycle/space.h"
#include "memory/commit.h"

#include <errno.h>
#include <sys/mman.h>
#include <ucontext.h>

TestSuite(hole, .init = start_heap);

/* A page that holds one pinned cell. The first that a whole collection meets turns old. */
static cell *pin_a_page(void (*collect)(tinge_thread *t))
{
    make_garbage(TINGE_GRANULE_BYTES / 2);
    cell *pinned = tinge_pin(self, make(0));

    collect(self);
    cr_assert(page_of(pinned)->has_holes);
    return pinned;
}

static size_t used_bytes(void)
{
    size_t bytes;
    size_t young_bytes;

    tinge_active_space->usage(&bytes, &young_bytes);
    return bytes;
}

Test(hole, holes_are_not_in_use_and_are_filled_before_any_free_page)
{
    cell *pinned = pin_a_page(tinge_collect_young);

    cr_assert_eq(used_bytes(), CELL_BYTES);
    put(0, make_list(CELLS_PER_PAGE * 9 / 10, 0));
    cr_assert_eq(tinge_granules_used_bytes(), TINGE_GRANULE_BYTES);
    cr_assert_gt(used_bytes(), TINGE_GRANULE_BYTES * 8 / 10);

    tinge_collect(self);
    assert_list(get(0), CELLS_PER_PAGE * 9 / 10);
    assert_cell(pinned, 0);
}

Test(hole, survivors_are_copied_into_old_holes)
{
    cell *pinned = pin_a_page(tinge_collect);

    put(0, make_list(100, 100));
    promote(&roots[0]);
    cr_assert_eq(page_of(get(0)), page_of(pinned));
    assert_list(get(0), 100);
}

Test(hole, the_program_allocates_in_holes_during_a_mark_that_still_traces_their_page)
{
    cell *pinned[2];

    for (int i = 0; i < 2; i++) {
        pinned[i] = tinge_pin(self, make(0));
        make_garbage(TINGE_GRANULE_BYTES);
    }
    run_cycle();
    cell *untouched = pinned[page_of(make(0)) == page_of(pinned[0])];
    tinge_store(self, &untouched->next, make(1));

    run_to(TINGE_HOLD_MARK_STARTED);
    put(0, make(2));
    cr_assert_eq(page_of(get(0)), page_of(untouched));
    finish_cycle();
    assert_list(untouched, 2);
    run_cycle();
    assert_cell(get(0), 2);
}

/* With one generation a whole collection has just one mark. */
Test(one_mark, collect_looks_at_every_page_with_holes)
{
    cell *pinned[2];

    set("TINGE_GENERATIONAL", "0");
    start_heap();
    for (int i = 0; i < 2; i++) {
        pinned[i] = tinge_pin(self, make(0));
        make_garbage(TINGE_GRANULE_BYTES);
    }
    run_cycle();
    make(0);
    for (int i = 0; i < 2; i++)
        tinge_unpin(self, pinned[i]);
    tinge_collect(self);
    cr_assert_eq(tinge_granules_used_bytes(), 0);
}

/* Each pin is made while a cycle has the pages that were in use. */
static void assert_pins_do_not_pile_up(size_t object_bytes, size_t most_bytes)
{
    enum { PINS = 40 };
    char *pinned[PINS];

    for (int i = 0; i < PINS; i++) {
        tinge_alloc_bytes(self, object_bytes);
        run_to(TINGE_HOLD_MARK_STARTED);
        pinned[i] = memset(tinge_pin(self, tinge_alloc_bytes(self, object_bytes)), i, object_bytes);
        finish_cycle();
        cr_assert_leq(tinge_granules_used_bytes(), most_bytes, "after %d pins", i);
    }
    for (int i = 0; i < PINS; i++)
        cr_assert(pinned[i][0] == i && pinned[i][object_bytes - 1] == i);
}

Test(hole, small_pins_share_a_few_pages)
{
    assert_pins_do_not_pile_up(4 * TINGE_KIB, 8 * TINGE_GRANULE_BYTES);
}

Test(hole, medium_pins_share_their_pages)
{
    assert_pins_do_not_pile_up(MEDIUM_BYTES, 2 * 40 * MEDIUM_BYTES);
}

Test(hole, collections_leave_most_pinned_pages_to_new_objects)
{
    for (int i = 0; i < 40; i++)
        pin_a_page(tinge_collect);
    cr_assert_leq(tinge_granules_used_bytes(), 4 * TINGE_GRANULE_BYTES);
    cr_assert_eq(tinge_generation_at(addr_of(make(0))), tinge_nursery());
}

Test(hole, pins_that_must_be_promoted_share_pages_too)
{
    put(0, make(0));
    for (int i = 0; i < 40; i++) {
        tinge_pin(self, tinge_reference_create(self, TINGE_WEAK, get(0), NULL, NULL));
        tinge_collect(self);
    }
    cr_assert_leq(tinge_granules_used_bytes(), 12 * TINGE_GRANULE_BYTES);
}

Test(hole, a_card_scan_finds_an_object_that_was_made_in_an_old_hole)
{
    cell *pinned = pin_a_page(tinge_collect);

    put(1, make(1));
    exhaust_pages();
    do
        put(0, make(0));
    while (page_of(get(0)) != page_of(pinned));
    tinge_store(self, &peek_cell(0)->next, get(1));
    put(1, NULL);
    run_cycle();
    assert_list(get(0), 2);
}

Test(hole, objects_that_reuse_an_address_get_other_hashes)
{
    cell *pinned = pin_a_page(tinge_collect_young);
    uint64_t pinned_hash = tinge_identity_hash(self, tinge_pinned_object(self, pinned));

    make_garbage(2 * TINGE_UNIT_BYTES);
    cell *first = make(1);
    tinge_addr place = addr_of(first);
    uint64_t hash = tinge_identity_hash(self, first);

    run_cycle();
    cr_assert_eq(tinge_identity_hash(self, tinge_pinned_object(self, pinned)), pinned_hash);
    cr_assert_neq(tinge_unit_of(place), tinge_unit_of(addr_of(pinned)));
    cr_assert_neq(tinge_page_hash(page_of(pinned), place), hash);
}

static size_t resident_bytes(const tinge_page *page)
{
    unsigned char resident[TINGE_GRANULE_BYTES / (4 * TINGE_KIB)] = { 0 };
    size_t bytes = 0;

    cr_assert_eq(mincore(tinge_addr_pointer(page->start), TINGE_GRANULE_BYTES, resident), 0);
    for (size_t i = 0; i < sizeof resident; i++)
        bytes += (resident[i] & 1U) * tinge_kernel_page_bytes();
    return bytes;
}

Test(hole, holes_go_back_to_the_kernel_at_rest_and_can_be_used_again)
{
    cell *pinned = pin_a_page(tinge_collect_young);

    cr_assert_geq(resident_bytes(page_of(pinned)), TINGE_GRANULE_BYTES / 2);
    tinge_trim(self);
    if (tinge_commit_discard(tinge_granule_count() - 1, 1) != TINGE_DISCARD_DATA_MAY_REMAIN)
        cr_assert_leq(resident_bytes(page_of(pinned)), 3 * tinge_kernel_page_bytes());

    put(0, make_list(CELLS_PER_PAGE / 2, 0));
    cr_assert_eq(page_of(get(0)), page_of(pinned));
    assert_list(get(0), CELLS_PER_PAGE / 2);
    assert_cell(pinned, 0);
}

/* Full heaps. */

enum { PAGES = 8 };

static void start_small_heap(void)
{
    set("TINGE_MAX_HEAP", "16M");
    start_heap();
}

TestSuite(pinned_heap, .init = start_small_heap);

/* With safepoints disabled, allocation takes the last page and then fails without a cycle. */
static void pin_every_page(size_t object_bytes)
{
    tinge_latch earlier = tinge_safepoints_disable(self);

    for (const tinge_page *last = NULL;;) {
        void *object = tinge_alloc_bytes(self, object_bytes);

        if (!object)
            break;
        if (page_of(object) != last)
            last = page_of(tinge_pin(self, object));
    }
    tinge_safepoints_restore(self, earlier);
    cr_assert_eq(tinge_granules_used_bytes(), PAGES * TINGE_GRANULE_BYTES);
}

/* Returns the bytes that it made before the heap was full. */
static size_t fill(size_t slots)
{
    size_t bytes = 0;

    for (tinge_ref *array; (array = tinge_alloc_refs(self, slots)); bytes += 8 * slots + 16) {
        tinge_store(self, &array[0], get(0));
        put(0, array);
    }
    cr_assert_eq(errno, ENOMEM);
    return bytes;
}

Test(pinned_heap, small_objects_fill_a_heap_with_a_pin_on_every_page)
{
    pin_every_page(100);
    cr_assert_gt(fill(30), PAGES * TINGE_GRANULE_BYTES * 95 / 100);
}

Test(pinned_heap, medium_objects_fill_the_holes_of_small_pages)
{
    pin_every_page(100);
    cr_assert_gt(fill(MEDIUM_BYTES / 8), PAGES * TINGE_GRANULE_BYTES * 3 / 4);
    tinge_collect(self);
}

Test(pinned_heap, small_objects_find_room_on_medium_pages)
{
    pin_every_page(MEDIUM_BYTES);
    cr_assert_gt(fill(8 * TINGE_KIB), PAGES * TINGE_GRANULE_BYTES * 2 / 3);
}

Test(pinned_heap, scattered_pins_fill_the_heap)
{
    size_t bytes = 0;

    for (size_t i = 0;; i++) {
        void *object = tinge_alloc_bytes(self, 1000);

        if (!object)
            break;
        if (i % 4 == 0) {
            tinge_pin(self, object);
            bytes += 1016;
        }
    }
    cr_assert_gt(bytes, PAGES * TINGE_GRANULE_BYTES * 2 / 3);
}

static void churn_with_a_pin(void *failures)
{
    void *pinned = NULL;

    for (size_t i = 0; i < 2000; i++) {
        void *object = tinge_alloc_bytes(self, i % 16 ? 100 : 10 * i);

        if (!object) {
            ++*(_Atomic int *)failures;
        } else if (i % 100 == 0) {
            if (pinned)
                tinge_unpin(self, pinned);
            pinned = tinge_pin(self, object);
        }
    }
}

Test(pinned_heap, no_thread_fails_while_others_take_the_holes)
{
    static helper threads[100];
    _Atomic int failures = 0;

    pin_every_page(100);
    set_cycles_automatic(true);
    for (int i = 0; i < 100; i++)
        start_attached(&threads[i], churn_with_a_pin, &failures);
    for (int i = 0; i < 100; i++)
        join(&threads[i]);
    cr_assert_eq(failures, 0);
    cr_assert_gt(stats().cycles, 5);
}

#ifdef TINGE_MODE_PLAIN
static void start_conservative_heap(void)
{
    tinge_options options = TINGE_OPTIONS_INIT;

    options.conservative_stacks = TINGE_ON;
    start_heap_with(options);
}

Test(stack_hole, a_word_holds_its_object_and_not_the_page, .init = start_conservative_heap)
{
    put(0, make_list(1000, 100));
    long *volatile inside = &make(7)->value;
    const tinge_page *page = page_of(inside);

    run_cycle();
    cr_assert_gt(stats().relocated_objects, 900);
    assert_list(get(0), 1000);

    /* This one is found by walking a buffer that begins in the middle of a unit. */
    make_garbage(40 * TINGE_KIB);
    long *volatile later = &make(8)->value;
    cr_assert_eq(page_of(later), page);
    for (int i = 0; i < 3; i++) {
        run_cycle();
        make_garbage(TINGE_GRANULE_BYTES);
    }
    cr_assert(*inside == 7 && *later == 8);
}

enum { FIBERS = 200, FIBER_STACK_BYTES = 64 * TINGE_KIB };

static struct fiber {
    tinge_thread *t;
    ucontext_t context;
    long seen;
} fibers[FIBERS], home;

static void switch_fibers(struct fiber *from, struct fiber *to)
{
    self = to->t;
    tinge_fiber_switch(from->t, to->t);
    swapcontext(&from->context, &to->context);
}

static void hold_a_cell(int index)
{
    long *volatile inside = &make(index)->value;

    for (;;) {
        switch_fibers(&fibers[index], &home);
        fibers[index].seen = *inside;
    }
}

Test(stack_hole, parked_fibers_share_a_few_pages, .init = start_conservative_heap)
{
    static char stacks[FIBERS][FIBER_STACK_BYTES];

    home.t = self;
    for (int i = 0; i < FIBERS; i++) {
        fibers[i].t = tinge_fiber_create(self, stacks[i], FIBER_STACK_BYTES);
        getcontext(&fibers[i].context);
        fibers[i].context.uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = FIBER_STACK_BYTES };
        makecontext(&fibers[i].context, (void (*)(void))hold_a_cell, 1, i);
        switch_fibers(&home, &fibers[i]);
        make_garbage(TINGE_GRANULE_BYTES);
        run_cycle();
    }
    cr_assert_leq(tinge_granules_used_bytes(), 8 * TINGE_GRANULE_BYTES);
    for (int i = 0; i < FIBERS; i++) {
        switch_fibers(&home, &fibers[i]);
        cr_assert_eq(fibers[i].seen, i);
    }
}
#endif
