/* stale_test.c: under torture, a mistake stops the program at its line. */
#include "fixture.h"

#define STALE "stale pointer"

TestSuite(stale, .timeout = 120);

MISTAKE(stale, a_plain_read_after_an_allocation, STALE)
{
    tinge_thread *t = start_tortured();
    cell *forgotten = new_cell(t, 1);

    new_cell(t, 2);
    HERE(read_value(forgotten));
}

MISTAKE(stale, a_read_inside_the_c_library, STALE)
{
    tinge_thread *t = start_tortured();
    char *text = tinge_alloc_bytes(t, 100);

    tinge_poll(t);
    HERE(_exit((int)strtol(text, NULL, 10)));
}

MISTAKE(stale, storing_it, "tinge_store: 0x")
{
    tinge_thread *t = start_tortured();
    cell *forgotten = new_cell(t, 1), *fresh = new_cell(t, 2);

    HERE(tinge_store(t, &fresh->next, forgotten));
}

MISTAKE(stale, loading_through_it, STALE)
{
    tinge_thread *t = start_tortured();
    cell *forgotten = new_cell(t, 1);

    tinge_poll(t);
    HERE(tinge_load(t, &forgotten->next));
}

MISTAKE(stale, passing_it_to_a_call, "tinge_pin: 0x")
{
    tinge_thread *t = start_tortured();
    cell *forgotten = new_cell(t, 1);

    tinge_poll(t);
    HERE(tinge_pin(t, forgotten));
}

MISTAKE(stale, framing_it_too_late, "the variable `late` of the frame at ")
{
    tinge_thread *t = start_tortured();
    cell *late = new_cell(t, 1), *fresh = new_cell(t, 2);
    TINGE_FRAME(t, fresh, late);

    HERE(tinge_poll(t));
}

MISTAKE(stale, keeping_it_into_a_blocking_region, STALE)
{
    tinge_thread *t = start_tortured();
    cell *forgotten = new_cell(t, 1);

    tinge_blocking_begin(t);
    HERE(read_value(forgotten));
}

MISTAKE(stale, keeping_it_across_a_fiber_switch, STALE)
{
    tinge_thread *t = start_tortured(), *fiber = tinge_fiber_create(t, NULL, 0);
    cell *forgotten = new_cell(t, 1);

    tinge_fiber_switch(t, fiber);
    HERE(read_value(forgotten));
}

MISTAKE(stale, keeping_it_for_the_host, STALE)
{
    tinge_thread *t = start_tortured();

    tinge_leave(t);
    tinge_enter(t);
    cell *forgotten = new_cell(t, 1);
    tinge_leave(t);
    HERE(read_value(forgotten));
}

MISTAKE(stale, using_it_a_thousand_safepoints_later, STALE)
{
    tinge_thread *t = start_tortured();
    cell *forgotten = new_cell(t, 1), *fresh = NULL;
    TINGE_FRAME(t, fresh);

    for (long i = 0; i < 1000; i++)
        if (place_of(fresh = new_cell(t, i)) == place_of(forgotten))
            return;
    HERE(read_value(forgotten));
}

MISTAKE(stale, a_dead_large_object, STALE)
{
    tinge_thread *t = start_tortured();
    char *forgotten = tinge_alloc_bytes(t, 5 * MIB);

    tinge_poll(t);
    HERE(read_value((cell *)(void *)(forgotten + 4 * MIB)));
}

MISTAKE(stale, a_dead_unmoving_object_among_live_ones, STALE)
{
    tinge_thread *t = start_tortured();
    cell *before = NULL, *dead = NULL, *after = NULL;
    TINGE_FRAME(t, before, dead, after);

    before = tinge_alloc_unmoving(t, &cell_type, 0);
    dead = tinge_alloc_unmoving(t, &cell_type, 0);
    after = tinge_alloc_unmoving(t, &cell_type, 0);
    const cell *address = tinge_unmoving_address(t, dead);
    dead = NULL;
    tinge_poll(t);
    HERE(read_value(address));
}

MISTAKE(stale, a_new_object_in_a_heap_with_pins, STALE)
{
    tinge_thread *t = start_tortured();

    for (long i = 0; i < 100; i++)
        tinge_pin(t, new_cell(t, i));
    cell *forgotten = new_cell(t, 1);
    new_cell(t, 2);
    HERE(read_value(forgotten));
}

MISTAKE(stale, a_global_that_is_no_root, OBJECTS_MOVE ? "is no root, so" : STALE)
{
    static tinge_ref global;
    tinge_thread *t = start_tortured();

    tinge_store(t, &global, new_cell(t, 1));
    tinge_poll(t);
    HERE(_exit((int)((volatile cell *)tinge_load(t, &global))->value));
}

MISTAKE(stale, a_store_without_its_barrier, "written without tinge_store()")
{
    tinge_thread *t = start_tortured();
    cell *holder = new_cell(t, 1);
    TINGE_FRAME(t, holder);
    tinge_value value = (uintptr_t)new_cell(t, 2) | TINGE_PREFIX_;

    memcpy(&holder->next, &value, sizeof value);
    HERE(tinge_poll(t));
}

MISTAKE(stale, growing_an_array_with_memcpy, "written without tinge_store()")
{
    tinge_thread *t = start_tortured();
    tinge_ref *small = tinge_alloc_refs(t, 4);
    TINGE_FRAME(t, small);

    for (long i = 0; i < 4; i++)
        tinge_store(t, &small[i], new_cell(t, i));
    tinge_ref *large = tinge_alloc_refs(t, 8);
    memcpy(large, small, 4 * sizeof *small);
    small = large;
    HERE(tinge_poll(t));
}

#if OBJECTS_MOVE
MISTAKE(stale, a_copy_of_a_pointer_to_an_old_live_object, STALE)
{
    tinge_thread *t = start_tortured();
    cell *kept = new_cell(t, 1);
    TINGE_FRAME(t, kept);

    for (int i = 0; i < 10; i++)
        tinge_poll(t);
    const cell *copy = kept;
    tinge_poll(t);
    HERE(read_value(copy));
}

MISTAKE(stale, the_neighbour_of_a_pin, STALE)
{
    tinge_thread *t = start_tortured();
    cell *pinned = new_cell(t, 1), *neighbour = NULL;
    TINGE_FRAME(t, pinned, neighbour);

    neighbour = new_cell(t, 2);
    tinge_poll(t);
    tinge_pin(t, pinned);
    const cell *copy = neighbour;
    tinge_poll(t);
    HERE(tinge_load(t, &copy->next));
}
#endif

#if TINGE_MODE != TINGE_COLORED
static NOT_INLINED void keep_in_malloced_memory(tinge_thread *t, cell *volatile *place)
{
    *place = new_cell(t, 1);
}

static NOT_INLINED void wipe_stack(void)
{
    char junk[16384];

    explicit_bzero(junk, sizeof junk);
}

MISTAKE(stale, a_pointer_that_conservative_stacks_cannot_see, STALE)
{
    tinge_thread *t = start_with((tinge_options){ .torture = 1, .conservative_stacks = TINGE_ON });
    cell *volatile *hidden = calloc(8, sizeof *hidden);

    /* A register or a dead frame may still hold any one of them. */
    for (int i = 0; i < 8; i++)
        keep_in_malloced_memory(t, &hidden[i]);
    wipe_stack();
    tinge_poll(t);
    for (int i = 0; i < 8; i++)
        HERE(read_value(hidden[i]));
}
#endif

static void read_the_first_that_is_stale(void)
{
    tinge_thread *t = start_with((tinge_options){ .torture = 7 });

    for (long i = 0;; i++) {
        cell *forgotten = new_cell(t, i);

        tinge_poll(t);
        fprintf(stderr, "round %ld\n", i);
        HERE(read_value(forgotten));
    }
}

/* The 7th safepoint is an allocation, and the 14th the poll of round 6. */
Test(stale, every_nth_safepoint_is_the_same_one_on_each_run)
{
    for (int run = 0; run < 2; run++)
        assert_stops(read_the_first_that_is_stale, "round 6\ntinge: fatal");
}

Test(stale, without_the_reporter_it_gives_module_and_offset)
{
    setenv("TINGE_LEAK_REPORTER", "/nonexistent", 1);

    const char *said = assert_stops(a_plain_read_after_an_allocation, STALE);
    ASSERT_HAS(said, "#0  /");
    ASSERT_HAS(said, "+0x");
}
