/* destroy_test.c: ending a heap. */
#include "fixture.h"

#include <dirent.h>
#include <malloc.h>
#include <stdatomic.h>

TestSuite(destroy, .timeout = 120);

static long finalized[8];
static _Atomic size_t finalized_count;

static void note(tinge_thread *t, void *object, void *data)
{
    (void)data;
    TINGE_FRAME(t, object);
    collect_and_reuse(t);
    finalized[finalized_count++] = cell_in(t, &((cell *)object)->next)->value;
}

/* The value lies in a second object, which the finalizer must find too. */
static cell *finalizable(tinge_thread *t, long value, tinge_finalizer_fn *finalizer)
{
    cell *made = new_cell(t, 0);
    TINGE_FRAME(t, made);
    cell *inner = lonely_cell(t, value);

    tinge_store(t, &made->next, inner);
    tinge_finalizer_add(t, made, finalizer, NULL);
    return made;
}

static void note_and_add(tinge_thread *t, void *object, void *data)
{
    note(t, object, data);
    finalizable(t, 5, note);
}

/* 1 is due, 2 and 3 are alive, 4 is dead but not yet found, and another has been cancelled. */
static tinge_thread *heap_with_finalizers(void)
{
    tinge_thread *t =
        tinge_heap_attach(new_heap_with((tinge_options){ .finalizer_thread = TINGE_OFF }));

    set_cycles_automatic(false);
    finalizable(t, 1, note);
    tinge_handle_create(t, finalizable(t, 2, note_and_add));
    tinge_handle_create(t, finalizable(t, 3, note));
    tinge_collect(t);
    tinge_reference_clear(t, tinge_finalizer_add(t, new_cell(t, 0), note, NULL));
    finalizable(t, 4, note);
    return t;
}

Test(destroy, runs_the_finalizers_that_are_due_and_then_the_newest_first)
{
    tinge_thread *t = heap_with_finalizers();

    tinge_leave(t);
    cr_assert_eq(tinge_heap_destroy(tinge_heap_of(t), TINGE_FINALIZE_ALL), 0);
    cr_assert_eq(memcmp(finalized, (long[8]){ 1, 4, 3, 2, 5 }, sizeof finalized), 0);
}

Test(destroy, runs_none_unless_asked)
{
    cr_assert_eq(tinge_heap_destroy(tinge_heap_of(heap_with_finalizers()), TINGE_FINALIZE_NONE), 0);
    cr_assert_eq(finalized_count, 0);
}

static void add_itself(tinge_thread *t, void *object, void *data)
{
    finalized_count++;
    cr_assert(tinge_heap_destroy(tinge_heap_of(t), TINGE_FINALIZE_NONE) == -1 && errno == EBUSY);
    tinge_finalizer_add(t, object, add_itself, data);
}

Test(destroy, ends_though_a_finalizer_keeps_adding_itself)
{
    tinge_thread *t = tinge_heap_attach(new_heap());

    finalizable(t, 0, add_itself);
    cr_assert_eq(tinge_heap_destroy(tinge_heap_of(t), TINGE_FINALIZE_ALL), 0);
    cr_assert_eq(finalized_count, 8);
}

static _Atomic long begun, ended;

static void linger(tinge_thread *t, void *object, void *data)
{
    (void)object, (void)data;
    begun++;
    tinge_collect(t);
    ended++;
}

Test(destroy, takes_over_from_the_finalizer_thread)
{
    for (tinge_finalize which = TINGE_FINALIZE_NONE; which <= TINGE_FINALIZE_ALL; which++) {
        tinge_thread *t = tinge_heap_attach(new_heap());

        begun = ended = 0;
        for (long i = 0; i < 50; i++)
            finalizable(t, i, linger);
        tinge_heap_collect_soon(tinge_heap_of(t));
        while (!begun)
            tinge_poll(t);
        cr_assert_eq(tinge_heap_destroy(tinge_heap_of(t), which), 0);
        cr_assert(begun == ended && (ended == 50 || which == TINGE_FINALIZE_NONE));
    }
}

static sem_t may_go_on, has_done;

static void *enter_leave_and_outlive(void *heap)
{
    tinge_thread *t = tinge_heap_attach(heap);

    sem_post(&has_done);
    await(&may_go_on);
    tinge_leave(t);
    sem_post(&has_done);
    await(&may_go_on);
    return tinge_heap_attach(new_heap());
}

Test(destroy, is_refused_until_every_other_thread_has_left)
{
    static machine vm;

    sem_init(&may_go_on, 0, 0);
    sem_init(&has_done, 0, 0);
    machine_start(&vm, new_heap(), false, 1);
    pthread_t other = start_thread(enter_leave_and_outlive, vm.heap);
    await(&has_done);
    cr_assert(tinge_heap_destroy(vm.heap, TINGE_FINALIZE_ALL) == -1 && errno == EBUSY);
    sem_post(&may_go_on);
    await(&has_done);
    cr_assert(machine_run(&vm));
    {
        TINGE_ENTER(vm.t);
        cell *local = NULL;
        TINGE_FRAME(vm.t, local);
        cr_assert(tinge_heap_destroy(vm.heap, TINGE_FINALIZE_NONE) == -1 && errno == EBUSY);
    }
    cr_assert_eq(tinge_heap_destroy(vm.heap, TINGE_FINALIZE_ALL), 0);
    sem_post(&may_go_on);
    cr_assert(join(other));
}

static void *leave_and_end(void *heap)
{
    tinge_thread *t = tinge_heap_attach(heap);

    tinge_heap_collect_soon(heap);
    sem_post(&has_done);
    tinge_leave(t);
    return NULL;
}

Test(destroy, races_with_threads_that_leave_and_end)
{
    sem_init(&has_done, 0, 0);
    for (int round = 0; round < 100; round++) {
        tinge_heap *heap = new_heap();
        pthread_t other = start_thread(leave_and_end, heap);

        await(&has_done);
        while (tinge_heap_destroy(heap, TINGE_FINALIZE_NONE) != 0)
            cr_assert_eq(errno, EBUSY);
        join(other);
    }
}

Test(destroy, the_default_heap_can_start_again)
{
    for (size_t round = 1; round <= 3; round++) {
        static _Thread_local machine vm;

        cr_assert_eq(tinge_init(&(tinge_options){ .max_heap_bytes = round * 8 * MIB }), 0);
        cr_assert(stats_now().max_heap_bytes == round * 8 * MIB && stats_now().cycles == 0);
        machine_start(&vm, tinge_default_heap(), false, 1);
        cr_assert(machine_run(&vm));
        cr_assert_eq(tinge_heap_destroy(tinge_default_heap(), TINGE_FINALIZE_ALL), 0);
        cr_assert(!tinge_default_heap() && !tinge_current());
    }
}

static void ignore(tinge_thread *t, void *object, void *data)
{
    (void)t, (void)object, (void)data;
}

/* Leaves behind one of everything that a heap can have, and a cycle that is under way. */
static void use_and_destroy(int round, size_t idle_threads)
{
    tinge_heap *heap = new_heap_with((tinge_options){
        .conservative_stacks = TINGE_MODE != TINGE_COLORED && round % 2 ? TINGE_ON : TINGE_OFF });
    static char fiber_stack[4096];
    static _Thread_local machine floating;

    machine_start(&floating, heap, true, 0);
    tinge_thread *t = tinge_heap_attach(heap);
    tinge_handle *old = tinge_handle_create(t, new_cell(t, 0));
    tinge_handle_create_weak(t, tinge_handle_get(t, old));
    tinge_pin(t, finalizable(t, 0, ignore));
    tinge_fiber_create(t, fiber_stack, sizeof fiber_stack);
    tinge_blocking_begin(t);
    tinge_enter(t);
    tinge_leave(t);
    tinge_blocking_end(t);
    tinge_collect(t);

    cell *young = new_cell(t, 0);
    tinge_store(t, &((cell *)tinge_handle_get(t, old))->next, young);
    if (round % 4 == 0)
        litter(t, 12 * MIB);
    if (round % 3 == 0)
        tinge_heap_collect_soon(heap);
    cr_assert_gt(status_number("Threads:"), idle_threads);
    cr_assert_eq(tinge_heap_destroy(heap, round / 2 % 2 ? TINGE_FINALIZE_ALL : TINGE_FINALIZE_NONE),
                 0);
    EVENTUALLY(status_number("Threads:") == idle_threads);
}

static void *do_nothing(void *unused)
{
    return unused;
}

static size_t open_descriptors(void)
{
    DIR *all = opendir("/proc/self/fd");
    size_t count = 0;

    while (readdir(all))
        count++;
    closedir(all);
    return count;
}

/* The C library keeps some stacks and freed blocks, unless it is told not to, as in meson.build. */
Test(destroy, gives_everything_back)
{
    enum { ROUNDS = 48 };

    mallopt(M_ARENA_MAX, 1);
    join(start_thread(do_nothing, NULL)); /* a sanitizer starts its own with the first */
    usleep(10000);

    size_t threads = status_number("Threads:"), descriptors = open_descriptors();
    for (int round = 0; round < ROUNDS / 2; round++)
        use_and_destroy(round, threads);

    size_t mappings = mapping_count(), malloc_bytes = mallinfo2().uordblks;
    for (int round = 0; round < ROUNDS; round++)
        use_and_destroy(round, threads);
    cr_assert_eq(open_descriptors(), descriptors);
    if (IS_SANITIZED)
        return;
    cr_assert_lt(mapping_count(), mappings + ROUNDS / 2);
    cr_assert_leq(mallinfo2().uordblks, malloc_bytes + (getenv("GLIBC_TUNABLES") ? 0 : 32 * 1024));
}

Test(destroy, the_process_still_ends_with_its_last_thread)
{
    pid_t child = fork_captured();

    if (child == 0) {
        alarm(60);
        tinge_heap_collect_soon(new_heap());
        for (int round = 0; round < 3; round++) {
            tinge_thread *t = tinge_heap_attach(new_heap());

            finalizable(t, 0, ignore);
            tinge_heap_collect_soon(tinge_heap_of(t));
            tinge_heap_destroy(tinge_heap_of(t), TINGE_FINALIZE_NONE);
        }
        (void)fputs("still here", stderr);
        pthread_exit(NULL);
    }
    cr_assert_eq(wait_for(child), 0, "%s", captured());
    ASSERT_HAS(captured(), "still here");
}
