/* entry_test.c: entering and leaving. */
#include "fixture.h"

#include <setjmp.h>
#include <stdatomic.h>

TestSuite(entry, .timeout = 120);

static void *collect_in(void *heap)
{
    tinge_thread *t = tinge_heap_attach(heap);

    collect_and_reuse(t);
    tinge_detach(t);
    return NULL;
}

/* The caller polls nothing meanwhile, so this ends only if it holds nothing up. */
static void collect_elsewhere(tinge_heap *heap)
{
    join(start_thread(collect_in, heap));
}

static tinge_heap *conservative_heap(void)
{
    if (TINGE_MODE == TINGE_COLORED)
        cr_skip_test("the colored mode has no conservative stacks");
    return new_heap_with((tinge_options){ .conservative_stacks = TINGE_ON });
}

Test(entry, a_handle_that_is_left_holds_up_nothing_and_keeps_its_ranges)
{
    static machine vm;

    machine_start(&vm, new_heap(), false, 5);
    cr_assert(!tinge_heap_current(vm.heap) && tinge_entries(vm.t) == 0);
    collect_elsewhere(vm.heap);
    cr_assert_eq(stats_of(vm.heap).relocated_objects >= LIST_CELLS, OBJECTS_MOVE);

    errno = EDOM;
    tinge_enter(vm.t);
    cr_assert(errno == EDOM && tinge_heap_current(vm.heap) == vm.t);
    cr_assert(is_intact(vm.t, vm.list, 5));
}

static bool is_blocked(tinge_thread *t)
{
    return tinge_context_of(t)->carrier->status & TINGE_STATUS_BLOCKED;
}

Test(entry, only_the_last_leave_lets_go)
{
    tinge_thread *t = start();

    tinge_enter(t);
    cr_assert(tinge_attach() == t && tinge_entries(t) == 3);
    tinge_detach(t);
    tinge_leave(t);
    cr_assert_not(is_blocked(t));
    tinge_leave(t);
    cr_assert(is_blocked(t));

    cr_assert(tinge_attach() == t && !is_blocked(t));
    tinge_detach(t);
    cr_assert(is_blocked(t) && tinge_threads.count == 1);
    tinge_detach(t);
    cr_assert_eq(tinge_threads.count, 0);
}

/* Each level calls its host, which idles, calls the next level, and idles again. */
NOT_INLINED static bool call_back(tinge_thread *t, long levels, bool has_frames)
{
    TINGE_ENTER(t);
    cell *list = new_list(t, 1000 * levels), *framed = has_frames ? list : NULL;
    TINGE_FRAME(t, framed);

    tinge_blocking_begin(t);
    collect_elsewhere(tinge_heap_of(t));
    bool are_intact = !levels || call_back(t, levels - 1, has_frames);
    collect_elsewhere(tinge_heap_of(t));
    tinge_blocking_end(t);
    return are_intact && is_intact(t, has_frames ? framed : list, 1000 * levels);
}

Test(entry, a_callback_in_a_blocking_region_may_enter_again)
{
    tinge_thread *t = tinge_heap_attach(new_heap());

    tinge_leave(t);
    cr_assert(call_back(t, 2, true) && is_blocked(t));
}

Test(entry, conservative_locals_outlast_such_a_callback)
{
    tinge_thread *t = tinge_heap_attach(conservative_heap());

    tinge_leave(t);
    cr_assert(call_back(t, 2, false));
}

static uint64_t old_cycles(tinge_heap *heap)
{
    tinge_generation_stats old;

    tinge_heap_generation_stats_get(heap, TINGE_OLD, &old, sizeof old);
    return old.cycles;
}

/* On no thread whose stack is scanned. */
static void collect_in_background(tinge_heap *heap)
{
    uint64_t before = old_cycles(heap);

    tinge_heap_collect_soon(heap);
    EVENTUALLY(old_cycles(heap) > before);
}

Test(entry, a_conservative_stack_that_is_left_is_not_read)
{
    tinge_heap *heap = conservative_heap();
    tinge_thread *t = tinge_heap_attach(heap);
    cell *volatile local = new_cell(t, 1);
    tinge_handle *weak = tinge_handle_create_weak(t, local);

    tinge_blocking_begin(t);
    collect_in_background(heap);
    tinge_blocking_end(t);
    cr_assert_eq(tinge_handle_get(t, weak), local);
    tinge_leave(t);
    collect_in_background(heap);
    tinge_enter(t);
    cr_assert(local && !tinge_handle_get(t, weak));
}

static void *run_machine(void *vm)
{
    return machine_run(vm) ? vm : NULL;
}

static void *start_floating(void *vm)
{
    machine_start(vm, ((machine *)vm)->heap, true, 9);
    return NULL;
}

static void *keep_local(void *vm)
{
    tinge_thread *t = ((machine *)vm)->t;
    TINGE_ENTER(t);
    cell *local = new_list(t, 3);

    collect_and_reuse(t);
    return is_intact(t, local, 3) ? vm : NULL;
}

static void *end_inside(void *vm)
{
    tinge_enter(((machine *)vm)->t);
    tinge_enter(((machine *)vm)->t);
    tinge_blocking_begin(((machine *)vm)->t);
    return NULL;
}

Test(entry, a_floating_handle_outlives_the_threads_that_enter_it)
{
    static machine vm;

    vm.heap = new_heap();
    join(start_thread(start_floating, &vm));
    cr_assert(join(start_thread(run_machine, &vm)) && machine_run(&vm));
    join(start_thread(end_inside, &vm));
    cr_assert(tinge_entries(vm.t) == 0 && join(start_thread(run_machine, &vm)));
}

Test(entry, a_floating_handle_has_the_stack_of_whoever_entered_it)
{
    static machine vm;

    vm.heap = conservative_heap();
    join(start_thread(start_floating, &vm));
    cr_assert(keep_local(&vm) && join(start_thread(keep_local, &vm)) && machine_run(&vm));
}

static void *attach_to_both_and_leave_one(void *heaps)
{
    tinge_leave(tinge_heap_attach(((tinge_heap **)heaps)[0]));
    return tinge_heap_attach(((tinge_heap **)heaps)[1]);
}

Test(entry, a_thread_that_ends_is_detached_from_every_heap)
{
    tinge_heap *heaps[] = { new_heap(), new_heap() };

    cr_assert(join(start_thread(attach_to_both_and_leave_one, heaps)));
    for (size_t i = 0; i < 2; i++) {
        tinge_turn_to(heaps[i], NULL);
        cr_assert_eq(tinge_threads.count, 0);
    }
}

static _Atomic bool stopping;

static void *collect_until_stopped(void *heap)
{
    tinge_thread *t = tinge_heap_attach(heap);

    while (!stopping)
        tinge_collect_young(t);
    return NULL;
}

Test(entry, entries_race_with_pauses)
{
    static machine vm;

    machine_start(&vm, new_heap(), true, 0);
    pthread_t collector = start_thread(collect_until_stopped, vm.heap);
    while (stats_of(vm.heap).cycles < 200) {
        TINGE_ENTER(vm.t);

        cr_assert(is_intact(vm.t, vm.list, vm.value));
        vm.list = new_list(vm.t, ++vm.value);
    }
    stopping = true;
    join(collector);
}

Test(entry, those_that_a_longjmp_skips_can_be_left)
{
    static jmp_buf handler;
    tinge_thread *const t = start();
    const unsigned entries = tinge_entries(t);

    if (!setjmp(handler)) {
        tinge_enter(t);
        tinge_enter(t);
        longjmp(handler, 1);
    }
    while (tinge_entries(t) > entries)
        tinge_leave(t);
    cr_assert(!is_blocked(t) && new_cell(t, 1));
}

#define MISUSE(name, message)                                                                      \
    static void commit_##name(tinge_thread *t);                                                    \
    Test(entry, name##_is_misuse)                                                                  \
    {                                                                                              \
        pid_t child = fork_captured();                                                             \
        if (child == 0) {                                                                          \
            commit_##name(tinge_heap_attach(new_heap()));                                          \
            _exit(0);                                                                              \
        }                                                                                          \
        assert_stopped(child, message);                                                            \
    }                                                                                              \
    static void commit_##name(tinge_thread *t)

MISUSE(allocating_after_leaving, "tinge_alloc: the handle has been left")
{
    new_cell(t, 0);
    tinge_leave(t);
    new_cell(t, 0);
}

MISUSE(leaving_twice, "tinge_leave: the handle has been left")
{
    tinge_leave(t);
    tinge_leave(t);
}

MISUSE(leaving_with_a_frame, "a frame is still open")
{
    cell *local = NULL;
    TINGE_FRAME(t, local);
    tinge_leave(t);
}

static void *enter(void *t)
{
    tinge_enter(t);
    return NULL;
}

MISUSE(entering_the_handle_of_another_thread, "tinge_heap_attach_floating")
{
    tinge_leave(t);
    join(start_thread(enter, t));
}

MISUSE(two_threads_in_a_floating_handle, "another thread has entered")
{
    tinge_leave(t);
    join(start_thread(enter, tinge_heap_attach_floating(tinge_heap_of(t))));
}

MISUSE(running_on_two_handles_of_a_heap, "running on another handle")
{
    tinge_heap_attach_floating(tinge_heap_of(t));
}

MISUSE(a_fiber_of_another_heap, "of another heap")
{
    tinge_fiber_switch(t, tinge_fiber_create(tinge_heap_attach(new_heap()), NULL, 0));
}

MISUSE(an_object_of_another_heap, "is not an object")
{
    tinge_pin(t, new_cell(tinge_heap_attach(new_heap()), 0));
}

MISUSE(leaving_with_a_range_on_the_stack, "a root range lies on the thread's stack")
{
    tinge_range range = { 0 };

    tinge_range_add(t, &range);
    tinge_leave(t);
}

MISUSE(leaving_with_a_ranges_words_there, "a root range lies on the thread's stack")
{
    static tinge_range range;
    void *word = NULL;

    range = (tinge_range){ .begin = &word, .end = &word + 1 };
    tinge_range_add(t, &range);
    tinge_leave(t);
}

MISUSE(entering_a_region_beside_another_handle, "tinge_enter: the thread is running on another")
{
    tinge_blocking_begin(t);
    tinge_heap_attach_floating(tinge_heap_of(t));
    tinge_enter(t);
}

MISUSE(ending_one_there, "tinge_blocking_end: the thread is running on another")
{
    tinge_blocking_begin(t);
    tinge_heap_attach_floating(tinge_heap_of(t));
    tinge_blocking_end(t);
}

Test(entry, the_current_handle_is_the_one_that_is_running)
{
    tinge_heap *heap = new_heap();
    tinge_thread *first = tinge_heap_attach(heap);

    tinge_blocking_begin(first);
    tinge_blocking_begin(tinge_heap_attach_floating(heap));
    tinge_enter(first);
    tinge_heap_attach(new_heap());
    cr_assert_eq(tinge_heap_current(heap), first);
}
