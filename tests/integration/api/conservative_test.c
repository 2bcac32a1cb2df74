/* conservative_test.c: stacks and registers as roots, with no frames at all. */
#include "fixture.h"

#include <semaphore.h>

#if defined(TINGE_MODE_PLAIN) || defined(TINGE_MODE_FIXED)

/* A stale word may keep this many of a test's many dead objects. */
#define ACCIDENTS 10

TestSuite(conservative, .timeout = 120);

NOT_INLINED static void scrub_stack(void)
{
    volatile char below[32 << 10];

    for (size_t i = 0; i < sizeof below; i++)
        below[i] = 0;
}

NOT_INLINED static void make_dead_cells(tinge_thread *t)
{
    for (int i = 0; i < 1000; i++)
        new_cell(t, -1);
}

/* Each level's cell is known only to its own activation, in a register or on the stack. */
NOT_INLINED static long descend(tinge_thread *t, long depth)
{
    cell *held = new_cell(t, depth);
    long below = 0;

    if (depth > 1) {
        below = descend(t, depth - 1);
    } else {
        make_dead_cells(t);
        scrub_stack();
        collect_and_reuse(t);
        size_t left = allocated(t, &cell_type);
        cr_assert(left >= 500 && left <= 500 + ACCIDENTS, "%zu cells are left", left);
    }
    return below + held->value;
}

Test(conservative, every_activation_keeps_its_object)
{
    cr_assert_eq(descend(start_conservative(), 500), 500 * 501 / 2);
}

NOT_INLINED static char *inside_new_bytes(tinge_thread *t, size_t size, size_t offset)
{
    char *bytes = tinge_alloc_bytes(t, size);

    memset(bytes, 'x', size);
    litter(t, 3 * MIB);
    return bytes + offset;
}

Test(conservative, a_pointer_inside_or_just_past_an_object_keeps_it)
{
    tinge_thread *t = start_conservative();
    char *volatile inside = inside_new_bytes(t, 1000, 333);
    char *volatile past = inside_new_bytes(t, 1000, 1000);
    char *volatile deep = inside_new_bytes(t, 5 * MIB, 5 * MIB - 1);

    scrub_stack();
    for (int round = 0; round < 2; round++) {
        tinge_collect(t);
        litter(t, 24 * MIB);
    }
    cr_assert(inside[-333] == 'x' && past[-1] == 'x' && past[-1000] == 'x' && *deep == 'x');
}

NOT_INLINED static uintptr_t hang_distant_cell(tinge_thread *t, cell *holder)
{
    litter(t, 3 * MIB);
    tinge_store(t, &holder->next, new_cell(t, 43));
    litter(t, 3 * MIB);
    return place_of(cell_in(t, &holder->next));
}

Test(conservative, what_a_stack_points_to_stays_and_the_rest_may_move)
{
    tinge_thread *t = start_conservative();
    cell *volatile holder = new_cell(t, 42);
    volatile uintptr_t before = hang_distant_cell(t, holder);

    scrub_stack();
    tinge_collect_young(t);
    ASSERT_MOVED(cell_in(t, &holder->next), before);
    litter(t, 16 * MIB);
    cr_assert(holder->value == 42 && cell_in(t, &holder->next)->value == 43);
}

/* The local is loaded after the pages were chosen, so only the pause can find it. */
Test(conservative, an_object_that_reaches_the_stack_late_in_a_cycle_stays)
{
    tinge_thread *t = start_conservative();
    cell *volatile holder = new_cell(t, 42);

    hang_distant_cell(t, holder);
    scrub_stack();
    tinge_hold_run_to(t, NURSERY, OBJECTS_MOVE ? TINGE_HOLD_PAGES_CHOSEN : TINGE_HOLD_MARK_ENDED);
    cell *volatile late = cell_in(t, &holder->next);
    tinge_hold_finish(t, NURSERY);
    litter(t, 16 * MIB);
    cr_assert(late == cell_in(t, &holder->next) && late->value == 43);
}

static sem_t ready, go;

static void *hold_while_blocked(void *unused)
{
    tinge_thread *t = tinge_attach();
    cell *held = new_cell(t, 42);

    (void)unused;
    tinge_blocking_begin(t);
    sem_post(&ready);
    sem_wait(&go);
    tinge_blocking_end(t);

    long value = held->value;
    tinge_detach(t);
    return (void *)value;
}

Test(conservative, a_blocked_thread_keeps_its_object)
{
    tinge_thread *t = start_conservative();

    sem_init(&ready, 0, 0);
    sem_init(&go, 0, 0);
    pthread_t thread = start_thread(hold_while_blocked, NULL);
    sem_wait(&ready);
    collect_and_reuse(t);
    cr_assert_eq(allocated(t, &cell_type), 1);
    sem_post(&go);
    cr_assert_eq(join_thread(t, thread), (void *)42);
}

static cell *build_tree(tinge_thread *t, int depth)
{
    if (depth == 0)
        return new_cell(t, 1);

    cell *left = build_tree(t, depth - 1), *right = build_tree(t, depth - 1);
    cell *sum = new_cell(t, 0);
    tinge_store(t, &sum->next, left);
    sum->value = cell_in(t, &sum->next)->value + right->value;
    return sum;
}

static void *build_trees(void *unused)
{
    tinge_thread *t = tinge_attach();
    uintptr_t wrong = 0;

    (void)unused;
    for (int i = 0; i < 10; i++)
        wrong += build_tree(t, 14)->value != 1 << 14;
    tinge_detach(t);
    return (void *)wrong;
}

Test(conservative, running_threads_need_no_frames)
{
    tinge_thread *t = start_with((tinge_options){
        .max_heap_bytes = 256 * MIB, .conservative_stacks = TINGE_ON, .collect_every_bytes = MIB });
    pthread_t threads[] = { start_thread(build_trees, NULL), start_thread(build_trees, NULL) };

    cr_assert(!join_thread(t, threads[0]) && !join_thread(t, threads[1]));
    cr_assert_geq(stats_now().cycles, 4);
}

#endif
