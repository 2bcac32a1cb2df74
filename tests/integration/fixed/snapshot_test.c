/* snapshot_test.c: a mark keeps all that was reachable at its start, however the program hides it.
 *
 * Each test takes an object's last pointer away before the workers have traced anything. Only the
 * log can then lead to it, as the first test shows. */
#include "fixture.h"

TestSuite(snapshot, .init = start_heap, .timeout = 60);

Test(snapshot, a_write_that_skips_the_barrier_loses_the_object)
{
    cell *holder = new_holder(7);
    cell *hidden = tinge_load(self, &holder->left);
    TINGE_FRAME(self, holder);

    run_to(TINGE_HOLD_MARK_STARTED);
    memset(&holder->left, 0, sizeof holder->left);
    finish_cycle();
    assert_kept(holder, 0);
    assert_swept(hidden);
}

static void hide_by(void (*overwrite)(tinge_thread *t, void *slot))
{
    cell *holder = new_holder(7);
    cell *hidden = tinge_load(self, &holder->left);
    cell *garbage = new_cell(self, 0);
    TINGE_FRAME(self, holder);

    tinge_store(self, &hidden->left, new_list(100));
    run_to(TINGE_HOLD_MARK_STARTED);
    overwrite(self, &holder->left);
    cr_assert_null(tinge_load(self, &holder->left));
    finish_cycle();
    assert_kept(hidden, 7);
    assert_list(tinge_load(self, &hidden->left), 100);
    assert_swept(garbage);

    tinge_collect(self);
    assert_swept(hidden);
}

static void store_null(tinge_thread *t, void *slot)
{
    tinge_store(t, (tinge_ref *)slot, NULL);
}

Test(snapshot, a_store_keeps_what_it_overwrites)
{
    hide_by(store_null);
}

static void store_null_by_call(tinge_thread *t, void *slot)
{
    tinge_store_call(t, slot, NULL);
}

Test(snapshot, so_does_the_barrier_as_a_function)
{
    hide_by(store_null_by_call);
}

static void exchange_null(tinge_thread *t, void *slot)
{
    tinge_exchange(t, slot, NULL);
}

Test(snapshot, so_does_an_exchange)
{
    hide_by(exchange_null);
}

static void compare_exchange_null(tinge_thread *t, void *slot)
{
    tinge_compare_exchange(t, slot, tinge_load(t, slot), NULL);
}

Test(snapshot, so_does_a_compare_exchange)
{
    hide_by(compare_exchange_null);
}

static void copy_null(tinge_thread *t, void *slot)
{
    static tinge_ref null;

    tinge_copy_refs(t, slot, (const tinge_ref *)&null, 1);
}

Test(snapshot, so_does_a_range_copy)
{
    hide_by(copy_null);
}

static void store_null_elsewhere(tinge_thread *t, void *slot)
{
    (void)t;
    on_another_thread(store_null, slot);
}

Test(snapshot, so_does_a_thread_that_attaches_and_detaches_during_the_mark)
{
    hide_by(store_null_elsewhere);
}

Test(snapshot, an_overwritten_root_keeps_its_object)
{
    static tinge_ref root;
    cell *hidden = new_cell(self, 7);

    tinge_root_add(self, &root);
    tinge_store(self, &root, hidden);
    run_to(TINGE_HOLD_MARK_STARTED);
    tinge_store(self, &root, NULL);
    finish_cycle();
    assert_kept(hidden, 7);
}

Test(snapshot, a_removed_root_keeps_its_object_for_this_cycle_only)
{
    cell *hidden = new_cell(self, 7);
    tinge_handle *handle = tinge_handle_create(self, hidden);

    run_to(TINGE_HOLD_MARK_STARTED);
    tinge_handle_destroy(self, handle);
    finish_cycle();
    assert_kept(hidden, 7);
    tinge_collect(self);
    assert_swept(hidden);
}

Test(snapshot, a_pin_keeps_its_object_through_the_cycle_that_it_ends_in)
{
    cell *hidden = tinge_pin(self, new_cell(self, 7));

    tinge_collect(self);
    assert_kept(hidden, 7);
    run_to(TINGE_HOLD_MARK_STARTED);
    tinge_unpin(self, hidden);
    finish_cycle();
    assert_kept(hidden, 7);
    tinge_collect(self);
    assert_swept(hidden);
}

Test(snapshot, a_slot_may_hold_anything_before_it_becomes_a_root)
{
    cell *swept = new_cell(self, 0);
    cell *neighbour = new_cell(self, 1);
    TINGE_FRAME(self, neighbour);
    const uintptr_t leftovers[] = { (uintptr_t)swept, (uintptr_t)&neighbour->value, 8,
                                    (uintptr_t)&swept, (uintptr_t)swept + HEAP_BYTES / 2 };

    tinge_collect(self);
    run_to(TINGE_HOLD_MARK_STARTED);
    for (size_t i = 0; i < sizeof leftovers / sizeof *leftovers; i++) {
        tinge_ref slot;

        memcpy(&slot, &leftovers[i], sizeof slot);
        tinge_store(self, &slot, NULL);
    }
    finish_cycle();
    assert_swept(swept);
    assert_kept(neighbour, 1);
}

Test(snapshot, reading_a_weak_reference_keeps_its_referent)
{
    tinge_reference *read = tinge_reference_create(self, TINGE_WEAK, new_cell(self, 7), NULL, NULL);
    tinge_reference *unread =
        tinge_reference_create(self, TINGE_WEAK, new_cell(self, 8), NULL, NULL);
    TINGE_FRAME(self, read, unread);

    run_to(TINGE_HOLD_MARK_DRAINED);
    cell *referent = tinge_reference_get(self, read);
    finish_cycle();
    assert_kept(referent, 7);
    cr_assert_eq(tinge_reference_get(self, read), referent);
    cr_assert_null(tinge_reference_get(self, unread));
}

enum { MANY = 20000 };

static void clear_many(tinge_thread *t, void *array)
{
    for (size_t i = 0; i < MANY; i++)
        tinge_store(t, &((tinge_ref *)array)[i], NULL);
}

static void hide_many_by(void (*clear)(void *array))
{
    static cell *hidden[MANY];
    tinge_ref *array = tinge_alloc_refs(self, MANY);
    TINGE_FRAME(self, array);

    for (long i = 0; i < MANY; i++) {
        hidden[i] = new_cell(self, i);
        tinge_store(self, &array[i], hidden[i]);
    }
    run_to(TINGE_HOLD_MARK_STARTED);
    clear(array);
    finish_cycle();

    long kept = 0;
    for (long i = 0; i < MANY; i++)
        kept += is_allocated(hidden[i]) && hidden[i]->value == i;
    cr_assert_eq(kept, MANY);
}

static void clear_here(void *array)
{
    clear_many(self, array);
}

Test(snapshot, full_buffers_reach_the_workers)
{
    hide_many_by(clear_here);
}

static void clear_elsewhere(void *array)
{
    on_another_thread(clear_many, array);
}

Test(snapshot, full_buffers_outlive_their_thread)
{
    hide_many_by(clear_elsewhere);
}

/* Nothing reachable is unmarked by then, so the test logs a list that the mark never saw. */
Test(snapshot, what_is_logged_after_the_workers_finish_makes_the_mark_go_on)
{
    cell *holder = new_cell(self, 0);
    tinge_ref slot = { 0 };

    tinge_store(self, &holder->left, new_list(5000));
    tinge_store(self, &slot, holder);
    run_to(TINGE_HOLD_MARK_DRAINED);
    uint64_t pauses = stats_now().pauses;
    tinge_store(self, &slot, NULL);
    finish_cycle();
    assert_list(tinge_load(self, &holder->left), 5000);
    cr_assert_eq(stats_now().pauses, pauses + 2, "the first try at ending did not give up");
}

Test(snapshot, stores_over_marked_objects_do_not_delay_the_end)
{
    cell *holder = new_holder(7);
    TINGE_FRAME(self, holder);

    run_to(TINGE_HOLD_MARK_DRAINED);
    uint64_t pauses = stats_now().pauses;
    for (int i = 0; i < MANY; i++)
        tinge_store(self, &holder->right, holder);
    finish_cycle();
    cr_assert_eq(stats_now().pauses, pauses + 1);
}

Test(snapshot, the_barrier_is_active_only_while_marking)
{
    cr_assert(!self->satb_active_);
    run_to(TINGE_HOLD_MARK_STARTED);
    cr_assert(self->satb_active_);
    run_to(TINGE_HOLD_MARK_ENDED);
    cr_assert(!self->satb_active_);
    finish_cycle();
}
