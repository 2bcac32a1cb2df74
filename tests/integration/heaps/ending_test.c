/* ending_test.c: threads that end among several handles. */
#include "fixture.h"

#include <stdatomic.h>

TestSuite(ending, .timeout = 60);

static machine vm;

static void *exit_with_a_stacked_range(void *unused)
{
    void *word = NULL;
    tinge_range range = { .begin = &word, .end = &word + 1 };

    tinge_enter(vm.t);
    tinge_range_add(vm.t, &range);
    pthread_exit(unused);
}

Test(ending, a_floating_handle_drops_the_ranges_on_the_stack)
{
    machine_start(&vm, new_heap(), true, 4);
    join(start_thread(exit_with_a_stacked_range, NULL));
    cr_assert(tinge_context_of(vm.t)->ranges == &vm.range && !vm.range.next_);
    cr_assert(machine_run(&vm));
}

static sem_t is_ready;

/* It ends with a pause waiting for its own handle, and so unable to run on the floating one. */
static void *end_during_a_pause(void *unused)
{
    tinge_thread *own = tinge_heap_attach(vm.heap);

    tinge_blocking_begin(own);
    tinge_enter(vm.t);
    tinge_blocking_begin(vm.t);
    tinge_blocking_end(own);
    sem_post(&is_ready);
    while (!(tinge_context_of(own)->carrier->status & TINGE_STATUS_PAUSE_WANTED))
        usleep(100);
    return unused;
}

Test(ending, no_handle_runs_while_another_waits)
{
    machine_start(&vm, new_heap(), true, 4);
    sem_init(&is_ready, 0, 0);

    pthread_t thread = start_thread(end_during_a_pause, NULL);
    await(&is_ready);

    tinge_tally *tally = tinge_tally_take(tinge_heap_attach(vm.heap), TINGE_REACHABLE);
    cr_assert(tally && tally->objects == LIST_CELLS);
    tinge_tally_free(tally);
    join(thread);
}

static pthread_key_t key;
static bool was_as_promised;

static void use_both(void *other)
{
    was_as_promised = tinge_current() && !tinge_heap_current(vm.heap);
    tinge_detach(tinge_heap_attach(vm.heap));
    was_as_promised &= tinge_mutator_bound_in(vm.heap) && tinge_entries(other) == 0;
}

static void *end_in_two_regions(void *unused)
{
    tinge_blocking_begin(tinge_attach());

    tinge_thread *other = tinge_heap_attach(vm.heap);
    pthread_setspecific(key, other);
    tinge_blocking_begin(other);
    return unused;
}

Test(ending, one_handle_stays_entered_and_destructors_may_borrow_the_rest)
{
    tinge_leave(start());
    vm.heap = new_heap();
    cr_assert_eq(pthread_key_create(&key, use_both), 0);
    join(start_thread(end_in_two_regions, NULL));
    cr_assert(was_as_promised);
}

Test(ending, a_thread_is_watched_until_its_last_detach)
{
    tinge_thread *first = tinge_heap_attach(new_heap());

    tinge_leave(first);
    tinge_detach(tinge_heap_attach(new_heap()));
    cr_assert(tinge_me.is_watched);
    tinge_detach(first);
    cr_assert_not(tinge_me.is_watched);
}
