/* fork_test.c: forking with several heaps. */
#include "fixture.h"

#include <stdatomic.h>

TestSuite(fork, .timeout = 120);

static void assert_child_runs(machine *machines, size_t count)
{
    pid_t child = fork_captured();

    if (child == 0) {
        alarm(60);
        for (size_t i = 0; i < count; i++)
            if (!machine_run(&machines[i]) || tinge_heap_destroy(machines[i].heap, 0) != 0)
                _exit(1);
        machine_start(machines, new_heap(), false, 0);
        _exit(!machine_run(machines));
    }
    cr_assert_eq(wait_for(child), 0, "%s", captured());
}

Test(fork, the_child_gets_each_heap_entered_or_left)
{
    static machine machines[3];

    start();
    machine_start(&machines[0], new_heap(), false, 0);
    machine_start(&machines[1], new_heap(), true, 1000);
    machine_start(&machines[2], new_heap(), false, 2000);
    tinge_enter(machines[2].t);
    assert_child_runs(machines, 3);
    for (size_t i = 0; i < 3; i++)
        cr_assert(machine_run(&machines[i]));
}

static _Atomic bool stopping;
static _Atomic long rounds;

/* It is running in both heaps all the time, and so can stop in only one. */
static void *churn_in_both(void *argument)
{
    machine *machines = argument;
    tinge_thread *first = tinge_heap_attach(machines[0].heap),
                 *second = tinge_heap_attach(machines[1].heap);

    for (; !stopping; rounds++) {
        litter(first, 64 * 1024);
        litter(second, 64 * 1024);
        if (rounds % 16 == 0)
            tinge_collect_young(rounds % 32 ? first : second);
    }
    return NULL;
}

static void *make_and_destroy(void *unused)
{
    while (!stopping) {
        tinge_heap *heap = new_heap();

        tinge_heap_collect_soon(heap);
        tinge_heap_destroy(heap, TINGE_FINALIZE_ALL);
    }
    return unused;
}

Test(fork, beside_a_thread_in_two_heaps_and_one_that_makes_more)
{
    static machine machines[2];

    machine_start(&machines[0], new_heap(), true, 0);
    machine_start(&machines[1], new_heap_with((tinge_options){ .background = TINGE_OFF }), true,
                  1000);
    pthread_t others[] = { start_thread(churn_in_both, machines),
                           start_thread(make_and_destroy, NULL) };
    for (int forks = 0; forks < 12; forks++) {
        long before = rounds;

        EVENTUALLY(rounds > before);
        assert_child_runs(machines, 2);
    }
    stopping = true;
    join(others[0]);
    join(others[1]);
}

Test(fork, a_heap_that_is_not_copied_takes_no_other_with_it)
{
    static machine lost, kept;

    if (TINGE_MODE != TINGE_COLORED)
        cr_skip_test("only a colored heap is copied");
    machine_start(&lost, new_heap_with((tinge_options){ .copy_on_fork = TINGE_OFF }), false, 0);
    machine_start(&kept, new_heap(), false, 0);

    pid_t child = fork_captured();
    if (child == 0 && machine_run(&kept))
        machine_run(&lost);
    if (child == 0)
        _exit(1);
    assert_stopped(child, "tinge_enter: a forked child has no heap");

    child = fork_captured();
    if (child == 0)
        _exit(tinge_heap_destroy(lost.heap, TINGE_FINALIZE_ALL) != 0 || !machine_run(&kept));
    cr_assert_eq(wait_for(child), 0, "%s", captured());
}
