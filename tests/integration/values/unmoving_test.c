/* unmoving_test.c: objects that keep their address from birth. */
#include "fixture.h"
#include "linked/moving/reuse.h"
#include "memory/granules.h"

#define COUNT 2000U

TestSuite(unmoving, .timeout = 120);

static cell *new_unmoving(tinge_thread *t, long value)
{
    cell *made = tinge_alloc_unmoving(t, &cell_type, 0);

    made->value = value;
    return made;
}

Test(unmoving, they_stay_while_their_neighbours_move_and_they_die)
{
    static cell *addresses[COUNT];
    tinge_thread *t = start();
    tinge_ref *array = tinge_alloc_refs(t, COUNT);

    TINGE_FRAME(t, array);
    for (unsigned i = 0; i < COUNT; i++) {
        tinge_store(t, &array[i], new_unmoving(t, i));
        addresses[i] = tinge_unmoving_address(t, cell_in(t, &array[i]));
        tinge_store(t, &addresses[i]->next, lonely_cell(t, -(long)i));
    }

    uintptr_t neighbour = place_of(cell_in(t, &addresses[5]->next));
    tinge_collect_young(t);
    ASSERT_MOVED(cell_in(t, &addresses[5]->next), neighbour);
    for (int round = 0; round < 8; round++) {
        litter(t, 2 * MIB);
        round % 4 == 3 ? tinge_collect(t) : tinge_collect_young(t);
    }
    for (unsigned i = 0; i < COUNT; i++) {
        cr_assert_eq(tinge_unmoving_object(t, addresses[i]), cell_in(t, &array[i]));
        cr_assert(addresses[i]->value == i && cell_in(t, &addresses[i]->next)->value == -(long)i);
    }
    array = NULL;
    cr_assert_eq(survivors(t, &cell_type), 0);
}

Test(unmoving, objects_of_every_size_and_their_copies_stay)
{
    static const size_t sizes[] = { 0, 100 << 10, 300 << 10, 5 << 20 };
    tinge_thread *t = start();

    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        tinge_alloc_bytes(t, sizes[i]);

        char *bytes = tinge_alloc_unmoving(t, &tinge_bytes_type, sizes[i]), *copy = NULL;
        TINGE_FRAME(t, bytes, copy);
        copy = tinge_resize(t, bytes, sizes[i] + 1);

        void *address = tinge_unmoving_address(t, bytes);
        void *copys_address = tinge_unmoving_address(t, copy);
        tinge_collect_young(t);
        collect_and_reuse(t);
        cr_assert_eq(tinge_unmoving_address(t, bytes), address);
        cr_assert_eq(tinge_unmoving_address(t, copy), copys_address);
    }
}

Test(unmoving, a_whole_collection_frees_one_that_a_dead_old_object_held)
{
    tinge_thread *t = start();
    cell *old = new_cell(t, 0);

    TINGE_FRAME(t, old);
    tinge_collect(t);
    tinge_store(t, &old->next, new_unmoving(t, 1));
    old = NULL;
    cr_assert_eq(survivors(t, &cell_type), 0);
}

Test(unmoving, one_that_outlives_the_youth_of_its_reference_grows_old_too)
{
    tinge_thread *t = start();
    tinge_ref *many = tinge_alloc_refs(t, 12), *references = NULL;

    TINGE_FRAME(t, many, references);
    references = tinge_alloc_refs(t, 12);
    for (size_t i = 0; i < 12; i++) {
        tinge_store(t, &many[i], new_unmoving(t, 1));
        tinge_store(t, &references[i],
                    tinge_reference_create(t, TINGE_WEAK, cell_in(t, &many[i]), NULL, NULL));
        litter(t, 2 * MIB);
    }
    for (int i = 0; i < 8; i++)
        tinge_collect_young(t);
    many = NULL;
    tinge_hold_run_to(t, TINGE_OLD, TINGE_HOLD_MARK_ENDED);
    tinge_hold_finish(t, TINGE_OLD);
    for (size_t i = 0; i < 12; i++)
        cr_assert_null(tinge_reference_get(t, tinge_load(t, &references[i])));
}

Test(unmoving, scattered_survivors_leave_the_heap_within_its_goal)
{
    cr_assert_eq(tinge_init(NULL), 0);

    tinge_thread *t = tinge_attach();
    tinge_ref *kept = tinge_alloc_refs(t, COUNT);
    size_t peak_bytes = 0;

    TINGE_FRAME(t, kept);
    for (unsigned i = 0; i < 2 * COUNT; i++) {
        tinge_store(t, &kept[i % COUNT], new_unmoving(t, i));
        litter(t, 32 << 10);
        peak_bytes = tinge_max(peak_bytes, stats_now().committed_bytes);
    }
    cr_assert_leq(peak_bytes, 17 * MIB);
}

/* With no thread of the collector's, nothing takes back the goal that these two tests set. */
Test(unmoving, at_the_goal_an_allocation_waits_for_old_holes_to_open)
{
    if (!OBJECTS_MOVE)
        cr_skip_test("the fixed mode has no holes");

    tinge_thread *t = start_with((tinge_options){ .background = TINGE_OFF });
    tinge_mutator *mutator = tinge_context_of(t)->carrier;
    cell *kept = new_unmoving(t, 1);

    TINGE_FRAME(t, kept);
    tinge_collect(t);
    tinge_block(mutator);
    tinge_hold_next_at(TINGE_YOUNG, TINGE_HOLD_MARK_STARTED);
    tinge_driver_demand(TINGE_CYCLE_YOUNG, "test");
    while (tinge_hold.reached[TINGE_YOUNG] != TINGE_HOLD_MARK_STARTED)
        tinge_help_once(tinge_event_read(tinge_crew_news()), TINGE_MS);
    tinge_hold.wanted[TINGE_YOUNG] = TINGE_HOLD_NOWHERE;
    tinge_unblock(mutator);
    cr_assert(tinge_reuse_free_bytes(tinge_old) && !tinge_reuse_is_open(tinge_old));

    tinge_granules_set_goal(tinge_granules_used_bytes());
    cr_assert_not_null(new_cell(t, 2));
    cr_assert_eq(stats_now().stalls, 1, "it took a fresh page without waiting");
}

Test(unmoving, at_the_goal_they_keep_off_an_old_page_that_a_passing_pin_holds)
{
    if (!OBJECTS_MOVE)
        cr_skip_test("the fixed mode has no holes");

    tinge_thread *t = start_with((tinge_options){ .background = TINGE_OFF });
    cell *pinned = new_cell(t, 1);

    TINGE_FRAME(t, pinned);
    tinge_pin(t, pinned);
    tinge_collect(t);
    tinge_collect(t);
    cr_assert(tinge_reuse_free_bytes(tinge_old));

    uintptr_t granule = place_of(pinned) / TINGE_GRANULE_BYTES;
    tinge_granules_set_goal(tinge_granules_used_bytes());
    cr_assert_eq(place_of(new_cell(t, 2)) / TINGE_GRANULE_BYTES, granule);
    cr_assert_neq(place_of(new_unmoving(t, 3)) / TINGE_GRANULE_BYTES, granule);
}

Test(unmoving, a_few_among_many_others_leave_room_for_large_objects)
{
    cr_assert_eq(tinge_init(&(tinge_options){ .max_heap_bytes = 48 * MIB }), 0);

    tinge_thread *t = tinge_attach();
    cell *kept = NULL;
    tinge_ref *window = tinge_alloc_refs(t, 40000);

    TINGE_FRAME(t, kept, window);
    for (unsigned i = 0; i < 300000; i++) {
        tinge_store(t, &window[i % 40000], tinge_alloc_bytes(t, 496));
        if (i % 400 == 0) {
            cell *made = new_unmoving(t, i);

            tinge_store(t, &made->next, kept);
            kept = made;
        }
    }
    cr_assert_gt(stats_now().cycles, 2);
    window = tinge_alloc_refs(t, 60);
    for (size_t i = 0; i < 60; i++) {
        tinge_store(t, &window[i], tinge_alloc_bytes(t, 400000));
        cr_assert_not_null(tinge_load(t, &window[i]), "only %zu fitted", i);
    }
}

Test(unmoving, a_trickle_of_referents_made_during_marks_holds_few_pages)
{
    tinge_thread *t = start_with((tinge_options){ .max_heap_bytes = 256 * MIB });
    tinge_ref *kept = tinge_alloc_refs(t, 200);

    TINGE_FRAME(t, kept);
    for (size_t i = 0; i < 100; i++) {
        tinge_hold_run_to(t, NURSERY, TINGE_HOLD_MARK_STARTED);
        tinge_store(t, &kept[i], new_unmoving(t, 1));
        tinge_store(t, &kept[100 + i],
                    tinge_reference_create(t, TINGE_WEAK, cell_in(t, &kept[i]), NULL, NULL));
        tinge_hold_finish(t, NURSERY);
    }
    cr_assert_leq(tinge_granules_used_bytes(), 32 * MIB);
}

Test(unmoving, the_address_of_an_ordinary_object_is_refused)
{
    pid_t child = fork_captured();

    if (child == 0) {
        tinge_thread *t = start();
        _exit(!tinge_unmoving_address(t, new_cell(t, 1)));
    }
    assert_stopped(child, "the cell did not come from tinge_alloc_unmoving()");
}
