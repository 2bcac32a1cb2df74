/* access_test.c: exchange, compare-and-exchange and range copy, on slots whose colors are stale. */
#include "fixture.h"

#include <stdatomic.h>

TestSuite(access, .timeout = 120);

static tinge_ref *numbered_cells(tinge_thread *t, size_t count)
{
    tinge_ref *array = tinge_alloc_refs(t, count);

    TINGE_FRAME(t, array);
    for (size_t i = 0; i < count; i++)
        tinge_store(t, &array[i], new_cell(t, (long)i));
    return array;
}

static bool is_stale(const tinge_thread *t, const tinge_ref *slot)
{
    return (slot->bits_ & t->bad_mask_) != 0;
}

Test(access, exchange_returns_the_moved_object)
{
    tinge_thread *t = start();
    tinge_ref *array = numbered_cells(t, 2);

    TINGE_FRAME(t, array);
    uintptr_t before = place_of(tinge_load(t, &array[1]));
    hold_with_stale_slots(t);
    cr_assert(!OBJECTS_MOVE || is_stale(t, &array[1]));

    cell *taken = tinge_exchange(t, &array[1], IMMEDIATE(5));
    TINGE_FRAME(t, taken);
    ASSERT_MOVED(taken, before);
    tinge_hold_finish(t, NURSERY);
    cr_assert(allocated(t, &cell_type) == 2 && taken->value == 1);
    cr_assert_eq(tinge_exchange(t, &array[1], NULL), IMMEDIATE(5));
}

/* Points `*holder` at another array, as a move would. */
static NOT_INLINED void *redirect(tinge_ref **holder, tinge_ref *to, void *value)
{
    *holder = to;
    return value;
}

Test(access, every_write_evaluates_its_value_before_its_slot)
{
    tinge_thread *t = start();
    tinge_ref *left = tinge_alloc_refs(t, 4), *moved = tinge_alloc_refs(t, 4), *holder = left;

    cr_assert_null(tinge_exchange(t, &holder[0], redirect(&holder, moved, IMMEDIATE(0))));
    holder = left;
    cr_assert(tinge_compare_exchange(t, &holder[1], NULL, redirect(&holder, moved, IMMEDIATE(1))));
    holder = left;
    tinge_store(t, &holder[2], redirect(&holder, moved, IMMEDIATE(2)));
    holder = left;
    tinge_store_call(t, &holder[3], redirect(&holder, moved, IMMEDIATE(3)));
    for (size_t i = 0; i < 4; i++)
        cr_assert(tinge_load(t, &moved[i]) == IMMEDIATE(i) && !tinge_load(t, &left[i]), "%zu", i);
}

Test(access, compare_exchange_compares_objects_and_not_bits)
{
    tinge_thread *t = start();
    tinge_ref *array = numbered_cells(t, 2);
    cell *first = tinge_load(t, &array[0]), *second = tinge_load(t, &array[1]);
    uintptr_t before = place_of(first);

    TINGE_FRAME(t, array, first, second);
    hold_with_stale_slots(t);
    ASSERT_MOVED(first, before);
    cr_assert(!OBJECTS_MOVE || (is_stale(t, &array[0]) && is_stale(t, &array[1])));

    cr_assert(tinge_compare_exchange(t, &array[0], first, NULL));
    cr_assert_not(tinge_compare_exchange(t, &array[1], first, NULL));
    cr_assert_not(tinge_compare_exchange(t, &array[1], NULL, first));
    cr_assert(tinge_compare_exchange(t, &array[0], NULL, second));
    tinge_hold_finish(t, NURSERY);
    cr_assert(cell_in(t, &array[0]) == second && cell_in(t, &array[1]) == second);
}

Test(access, every_kind_of_write_keeps_a_young_object_in_an_old_one)
{
    tinge_thread *t = start();
    tinge_ref *old = tinge_alloc_refs(t, 1000), *young = NULL;

    TINGE_FRAME(t, old, young);
    tinge_collect(t);
    young = numbered_cells(t, 4);
    tinge_exchange(t, &old[0], tinge_load(t, &young[0]));
    tinge_compare_exchange(t, &old[200], NULL, tinge_load(t, &young[1]));
    tinge_copy_refs(t, &old[400], &young[2], 1);
    tinge_store_call(t, &old[600], tinge_load_call(t, &young[3]));
    young = NULL;

    tinge_collect_young(t);
    cr_assert_eq(allocated(t, &cell_type), 4);
    for (long i = 0; i < 4; i++)
        cr_assert_eq(cell_in(t, &old[200 * i])->value, i);
}

Test(access, a_copy_behaves_as_memmove_in_every_phase)
{
    enum { COUNT = 200 };
    tinge_thread *t = start();
    tinge_ref *array = NULL;
    uint64_t seed = 7;
    long model[COUNT];

    TINGE_FRAME(t, array);
    for (tinge_hold_point point = TINGE_HOLD_MARK_STARTED;
         point <= (OBJECTS_MOVE ? TINGE_HOLD_RELOCATED : TINGE_HOLD_MARK_ENDED); point++) {
        array = numbered_cells(t, COUNT);
        for (long i = 0; i < COUNT; i++)
            model[i] = i;

        tinge_hold_run_to(t, NURSERY, point);
        for (int step = 0; step < 20; step++) {
            size_t count = random_below(&seed, COUNT - 10), lower = random_below(&seed, 5);
            size_t upper = lower + random_below(&seed, 5);
            size_t to = step % 2 ? lower : upper, from = step % 2 ? upper : lower;

            tinge_copy_refs(t, &array[to], &array[from], count);
            memmove(&model[to], &model[from], count * sizeof *model);
        }
        tinge_hold_finish(t, NURSERY);
        collect_and_reuse(t);
        for (size_t i = 0; i < COUNT; i++)
            cr_assert_eq(cell_in(t, &array[i])->value, model[i]);
    }
}

Test(access, a_copy_sees_overlap_through_a_pinned_address)
{
    tinge_thread *t = start();
    tinge_ref *array = numbered_cells(t, 10);
    tinge_ref *pinned = tinge_pin(t, array);

    tinge_copy_refs(t, &pinned[1], &array[0], 9);
    tinge_copy_refs(t, &array[1], &pinned[0], 9);
    for (long i = 2; i < 10; i++)
        cr_assert_eq(cell_in(t, &array[i])->value, i - 2);
}

static tinge_ref counter;
static _Atomic bool stop;

static void *count_up(void *unused)
{
    tinge_thread *t = tinge_attach();
    uintptr_t added = 0;

    (void)unused;
    while (!stop) {
        cell *next = new_cell(t, 0);
        cell *seen = cell_in(t, &counter);

        next->value = seen->value + 1;
        added += tinge_compare_exchange(t, &counter, seen, next);
    }
    tinge_detach(t);
    return (void *)added;
}

Test(access, racing_threads_lose_no_update_while_cycles_run)
{
    tinge_thread *t = start();
    pthread_t threads[3];
    uintptr_t added = 0;

    tinge_root_add(t, &counter);
    tinge_store(t, &counter, new_cell(t, 0));
    for (size_t i = 0; i < 3; i++)
        threads[i] = start_thread(count_up, NULL);
    for (int cycles = 0; cycles < 10 || cell_in(t, &counter)->value < 100000; cycles++)
        tinge_collect_young(t);
    stop = true;
    for (size_t i = 0; i < 3; i++)
        added += (uintptr_t)join_thread(t, threads[i]);
    cr_assert_eq(cell_in(t, &counter)->value, (long)added);
}

Test(access, slow_paths_preserve_errno)
{
    static tinge_ref root;
    tinge_thread *t = start();
    tinge_ref *array = numbered_cells(t, 2);

    TINGE_FRAME(t, array);
    hold_with_stale_slots(t);
    errno = EDOM;
    tinge_store(t, &array[0], tinge_load(t, &array[1]));
    tinge_root_add(t, &root);
    tinge_exchange(t, &root, tinge_clone(t, array));
    tinge_root_remove(t, &root);
    tinge_unpin(t, tinge_pin(t, array));
    tinge_blocking_begin(t);
    tinge_blocking_end(t);
    litter(t, 4 * MIB);
    cr_assert_eq(errno, EDOM);
    tinge_hold_finish(t, NURSERY);
}
