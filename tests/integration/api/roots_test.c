/* roots_test.c: each kind of root keeps its object, follows it, and lets it go. */
#include "fixture.h"

#include <setjmp.h>

TestSuite(roots, .timeout = 120);

Test(roots, a_frame_holds_sixteen_variables_until_its_scope_ends)
{
    tinge_thread *t = start();
    cell *v[16] = { NULL };

    {
        TINGE_FRAME(t, v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8], v[9], v[10], v[11],
                    v[12], v[13], v[14], v[15]);
        for (long i = 0; i < 16; i++) {
            cell *made = new_cell(t, i);
            v[i] = made;
        }
        uintptr_t before = place_of(v[15]);

        tinge_collect_young(t);
        ASSERT_MOVED(v[15], before);
        collect_and_reuse(t);
        for (long i = 0; i < 16; i++)
            cr_assert_eq(v[i]->value, i);
    }
    cr_assert_eq(survivors(t, &cell_type), 0);
}

Test(roots, a_frame_leaves_pointers_to_other_memory_alone)
{
    static long global;
    tinge_thread *t = start();
    long local = 0, *block = malloc(sizeof *block);
    long *to_global = &global, *to_local = &local, *to_block = block;

    TINGE_FRAME(t, to_global, to_local, to_block);
    lonely_cell(t, 0);
    tinge_collect(t);
    cr_assert(to_global == &global && to_local == &local && to_block == block);
    free(block);
}

Test(roots, a_range_holds_what_lies_between_its_bounds)
{
    tinge_thread *t = start();
    void *stack[100] = { NULL };
    tinge_range range = { stack, stack, NULL }, empty = { NULL, NULL, NULL };

    tinge_range_add(t, &range);
    tinge_range_add(t, &empty);
    for (long i = 0; i < 100; i++) {
        cell *made = new_cell(t, i);
        *range.end++ = made;
    }
    uintptr_t before = place_of(stack[10]);

    range.begin = &stack[10];
    range.end = &stack[60];
    void *outside = stack[60];
    tinge_collect_young(t);
    ASSERT_MOVED(stack[10], before);
    cr_assert(survivors(t, &cell_type) == 50 && stack[60] == outside);
    for (long i = 10; i < 60; i++)
        cr_assert_eq(((cell *)stack[i])->value, i);

    tinge_range_remove(t, &range);
    cr_assert_eq(survivors(t, &cell_type), 0);
}

Test(roots, ranges_come_and_go_in_any_order)
{
    enum { COUNT = 16 };
    static tinge_range lasting[COUNT];
    tinge_thread *t = start();
    tinge_range stacked[COUNT];
    void *words[COUNT] = { NULL };
    uint64_t seed = 1;
    size_t added = 0;

    for (int step = 1; step <= 2000; step++) {
        size_t i = random_below(&seed, COUNT);
        tinge_range *range = i % 2 ? &lasting[i] : &stacked[i];

        if (words[i]) {
            cr_assert_eq(((cell *)words[i])->value, (long)i);
            tinge_range_remove(t, range);
            words[i] = NULL;
            added--;
        } else {
            *range = (tinge_range){ &words[i], &words[i] + 1, NULL };
            tinge_range_add(t, range);
            words[i] = new_cell(t, (long)i);
            added++;
        }
        if (step % 50 == 0)
            cr_assert_eq(survivors(t, &cell_type), added);
    }
}

/* A search of the list would fault on the ranges in the middle. */
Test(roots, adding_or_removing_a_range_touches_only_its_neighbours)
{
    size_t page_bytes = tinge_kernel_page_bytes(), count = 3 * page_bytes / sizeof(tinge_range);
    tinge_range *ranges =
        mmap(NULL, 3 * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    tinge_thread *t = start();

    for (size_t i = 0; i < count; i++)
        tinge_range_add(t, &ranges[i]);
    cr_assert_eq(mprotect((char *)ranges + page_bytes, page_bytes, PROT_NONE), 0);
    tinge_range_remove(t, &ranges[0]);
    tinge_range_remove(t, &ranges[count - 1]);
    tinge_range_add(t, &ranges[0]);
}

Test(roots, global_roots_are_counted)
{
    enum { COUNT = 2000 };
    static tinge_ref roots[COUNT];
    tinge_thread *t = start();

    for (long i = 0; i < COUNT; i++) {
        tinge_root_add(t, &roots[i]);
        tinge_store(t, &roots[i], new_cell(t, i));
        if (i % 3 == 0)
            tinge_root_add(t, &roots[i]);
    }
    for (long i = 0; i < COUNT; i++)
        tinge_root_remove(t, &roots[i * 7 % COUNT]);

    cr_assert_eq(survivors(t, &cell_type), (COUNT + 2) / 3);
    for (long i = 0; i < COUNT; i += 3) {
        cr_assert_eq(cell_in(t, &roots[i])->value, i);
        tinge_root_remove(t, &roots[i]);
    }
    cr_assert_eq(survivors(t, &cell_type), 0);
}

static void *read_handle(void *handle)
{
    tinge_thread *t = tinge_attach();
    long value = ((cell *)tinge_handle_get(t, handle))->value;

    tinge_handle_destroy(t, handle);
    tinge_detach(t);
    return (void *)value;
}

Test(roots, a_handle_serves_any_thread)
{
    tinge_thread *t = start();
    tinge_handle *handle = tinge_handle_create(t, lonely_cell(t, 42));
    uintptr_t before = place_of(tinge_handle_get(t, handle));

    tinge_collect_young(t);
    ASSERT_MOVED(tinge_handle_get(t, handle), before);
    collect_and_reuse(t);
    cr_assert_eq(join_thread(t, start_thread(read_handle, handle)), (void *)42);
    cr_assert_eq(survivors(t, &cell_type), 0);
    tinge_handle_destroy(t, NULL);
}

Test(roots, a_weak_handle_follows_its_object_and_does_not_keep_it)
{
    tinge_thread *t = start();
    cell *held = lonely_cell(t, 42);
    uintptr_t before = place_of(held);

    TINGE_FRAME(t, held);
    tinge_handle *handle = tinge_handle_create_weak(t, held);
    tinge_collect_young(t);
    ASSERT_MOVED(held, before);
    cr_assert_eq(tinge_handle_get(t, handle), held);
    held = NULL;
    cr_assert(survivors(t, &cell_type) == 0 && !tinge_handle_get(t, handle));
    tinge_handle_destroy(t, handle);
}

/* The holder is new, so this mark does not scan it. */
Test(roots, an_object_survives_leaving_its_only_root_during_a_mark)
{
    tinge_thread *t = start();
    tinge_handle *handle = tinge_handle_create(t, new_cell(t, 1));
    void *pinned = tinge_pin(t, new_cell(t, 2));

    tinge_hold_run_to(t, NURSERY, TINGE_HOLD_MARK_STARTED);
    tinge_ref *holder = tinge_alloc_refs(t, 2);
    TINGE_FRAME(t, holder);
    tinge_store(t, &holder[0], tinge_handle_get(t, handle));
    tinge_store(t, &holder[1], tinge_pinned_object(t, pinned));
    tinge_handle_destroy(t, handle);
    tinge_unpin(t, pinned);
    tinge_hold_finish(t, NURSERY);

    cr_assert_eq(allocated(t, &cell_type), 2);
    cr_assert(cell_in(t, &holder[0])->value == 1 && cell_in(t, &holder[1])->value == 2);
}

Test(roots, a_pin_holds_its_object_in_place_until_the_last_is_undone)
{
    tinge_thread *t = start();
    cell *pinned = tinge_pin(t, lonely_cell(t, 42));

    cr_assert_eq(tinge_pin(t, pinned), pinned);
    tinge_store(t, &pinned->next, new_cell(t, 43));
    tinge_unpin(t, pinned);
    collect_and_reuse(t);
    cr_assert(pinned->value == 42 && cell_in(t, &pinned->next)->value == 43);

    cell *object = tinge_pinned_object(t, pinned);
    uintptr_t before = place_of(object);
    TINGE_FRAME(t, object);
    tinge_unpin(t, pinned);
    tinge_collect(t);
    ASSERT_MOVED(object, before);
    object = NULL;
    cr_assert_eq(survivors(t, &cell_type), 0);
}

static jmp_buf escape;

NOT_INLINED static void descend_and_jump(tinge_thread *t, int depth)
{
    cell *held = new_cell(t, depth);

    TINGE_FRAME(t, held);
    if (depth > 0)
        descend_and_jump(t, depth - 1);
    tinge_collect_young(t);
    if (held->value == 0)
        longjmp(escape, 1);
}

Test(roots, frames_are_restored_after_longjmp)
{
    tinge_thread *t = start();
    cell *volatile outer = lonely_cell(t, 42);
    volatile uintptr_t before = place_of(outer);

    TINGE_FRAME(t, outer);
    tinge_frame_mark mark = tinge_frames_save(t);
    if (!setjmp(escape))
        descend_and_jump(t, 50);
    tinge_frames_restore(t, mark);

    ASSERT_MOVED(outer, before);
    cr_assert_eq(allocated(t, &cell_type), 52);
    cr_assert(survivors(t, &cell_type) == 1 && outer->value == 42);
}

/* Pages are emptied and reused within one relocation, so a second forwarding would lead astray. */
Test(roots, a_local_that_is_registered_twice_is_forwarded_once)
{
    enum { COUNT = 60000 };
    static void *words[COUNT];
    tinge_thread *t = start_with((tinge_options){ .max_heap_bytes = 16 * MIB });
    tinge_range once = { words, words + COUNT, NULL }, twice = once;

    tinge_range_add(t, &once);
    tinge_range_add(t, &twice);
    TINGE_FRAME(t, words[0], words[0]);
    for (long round = 0; round < 4; round++) {
        for (long i = round % 2; i < COUNT; i += round ? 2 : 1) {
            long *made = tinge_alloc_bytes(t, 96);

            *made = i;
            words[i] = made;
            tinge_alloc_bytes(t, 96);
        }
        tinge_collect(t);
        for (long i = 0; i < COUNT; i++)
            if (*(long *)words[i] != i)
                cr_assert_fail("word %ld leads to object %ld", i, *(long *)words[i]);
    }
    cr_assert_geq(stats_now().relocated_objects, OBJECTS_MOVE ? COUNT : 0);
}

Test(roots, locals_of_one_object_are_equal_in_every_phase)
{
    tinge_thread *t = start();
    cell *holder = new_cell(t, 0), *local = NULL;

    TINGE_FRAME(t, holder, local);
    local = lonely_cell(t, 1);
    tinge_store(t, &holder->next, local);
    uintptr_t before = place_of(local);
    for (tinge_hold_point point = TINGE_HOLD_MARK_STARTED;
         point <= (OBJECTS_MOVE ? TINGE_HOLD_RELOCATED : TINGE_HOLD_MARK_ENDED); point++) {
        tinge_hold_run_to(t, NURSERY, point);
        cr_assert_eq(cell_in(t, &holder->next), local);
    }
    tinge_hold_finish(t, NURSERY);
    ASSERT_MOVED(local, before);
}

#if defined(TINGE_MODE_PLAIN) || defined(TINGE_MODE_FIXED)
Test(roots, a_local_may_point_inside_its_object)
{
    static const size_t sizes[] = { 100, 200000, 600000, 5 * MIB };
    tinge_thread *t = start();
    char *byte = NULL;
    long *word = NULL;

    TINGE_FRAME(t, byte, word);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        byte = (char *)tinge_alloc_bytes(t, sizes[i]) + sizes[i] - 1;
        *byte = 'z';
        word = &lonely_cell(t, 42)->value;
        uintptr_t before = place_of(byte);

        tinge_collect_young(t);
        if (sizes[i] < MIB)
            ASSERT_MOVED(byte, before);
        collect_and_reuse(t);
        cr_assert(*byte == 'z' && *word == 42);
        cr_assert_eq(tinge_length(byte + 1 - sizes[i]), sizes[i]);
    }
}
#endif
