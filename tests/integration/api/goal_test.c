/* goal_test.c: with no limit, what a program holds follows what it has live. */
#include "fixture.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/resource.h>

TestSuite(goal, .timeout = 200);

#define BASE_BYTES (16 * MIB)
#define LIST_CELLS 20
#define LIST_BYTES (sizeof(tinge_ref) + LIST_CELLS * (sizeof(cell) + sizeof(void *)))

static tinge_thread *start_untuned(tinge_options options)
{
    cr_assert_eq(tinge_init(&options), 0);
    return tinge_attach();
}

static void assert_peak_within(size_t bytes)
{
    tinge_stats stats = stats_now();

    cr_assert_gt(stats.allocated_bytes, 3 * bytes, "there was no need to collect");
    cr_assert_leq(stats.peak_committed_bytes, bytes, "the peak was %zu MiB",
                  (size_t)stats.peak_committed_bytes / MIB);
}

/* Flat out, in a table of lists that is dead afterwards. */
static void replace_lists(tinge_thread *t, size_t live_bytes, size_t all_bytes)
{
    size_t lists = live_bytes / LIST_BYTES + 1;
    tinge_ref *table = tinge_alloc_refs(t, lists);
    cell *list = NULL;
    uint64_t seed = 1;

    TINGE_FRAME(t, table, list);
    for (size_t i = 0; i < all_bytes / LIST_BYTES; i++, list = NULL) {
        for (long n = 0; n < LIST_CELLS; n++) {
            cell *made = new_cell(t, n);

            tinge_store(t, &made->next, list);
            list = made;
        }
        tinge_store(t, &table[i < lists ? i : random_below(&seed, lists)], list);
    }
}

Test(goal, the_heap_peaks_at_three_times_the_live_data)
{
    replace_lists(start_untuned((tinge_options){ 0 }), 12 * MIB, 200 * MIB);
    assert_peak_within(3 * (12 * MIB) + BASE_BYTES);
}

Test(goal, an_option_changes_the_factor_even_under_a_limit)
{
    tinge_options options = TINGE_OPTIONS_INIT;

    options.max_heap_bytes = 1024 * MIB;
    options.heap_factor = 2;
    replace_lists(start_untuned(options), 16 * MIB, 160 * MIB);
    assert_peak_within(2 * (16 * MIB) + BASE_BYTES);
}

Test(goal, a_call_changes_the_factor, .init = capture_stderr)
{
    tinge_thread *t = start_untuned((tinge_options){ 0 });

    cr_assert(tinge_set_heap_factor(t, 0.5) == -1 && errno == EINVAL);
    ASSERT_HAS(captured(), "from 1.25 to 100");
    cr_assert_eq(tinge_set_heap_factor(t, 2), 0);
    replace_lists(t, 16 * MIB, 160 * MIB);
    assert_peak_within(2 * (16 * MIB) + BASE_BYTES);
}

/* Adds to a list until the heap refuses or the list has that many bytes, and returns its bytes. */
static size_t fill(tinge_thread *t, tinge_ref *root, size_t most_bytes)
{
    size_t bytes = 0;

    for (tinge_ref *block; bytes < most_bytes && (block = tinge_alloc_refs(t, 126));
         bytes += 1024) {
        tinge_store(t, &block[0], tinge_load(t, root));
        tinge_store(t, root, block);
    }
    return bytes;
}

static tinge_ref kept;

Test(goal, it_never_refuses_a_heap_that_only_grows_or_one_large_object)
{
    tinge_thread *t = start_untuned((tinge_options){ 0 });

    cr_assert_not_null(tinge_alloc_bytes(t, 100 * MIB));
    tinge_root_add(t, &kept);
    cr_assert_eq(fill(t, &kept, 200 * MIB), 200 * MIB);
}

Test(goal, the_limit_can_be_raised_and_lowered, .init = capture_stderr)
{
    tinge_thread *t = start_untuned((tinge_options){ .max_heap_bytes = 32 * MIB });

    tinge_root_add(t, &kept);
    cr_assert_leq(fill(t, &kept, SIZE_MAX), 32 * MIB);
    cr_assert_eq(tinge_set_heap_limits(t, 96 * MIB, 0), 0);
    cr_assert_gt(fill(t, &kept, SIZE_MAX), 56 * MIB);

    cr_assert(tinge_set_heap_limits(t, 16 * MIB, 0) == -1 && errno == ENOMEM);
    ASSERT_HAS(captured(), "which is more than 16");
    cr_assert_eq(stats_now().max_heap_bytes, 96 * MIB);

    tinge_store(t, &kept, NULL);
    cr_assert_eq(tinge_set_heap_limits(t, 16 * MIB, 0), 0);
    size_t bytes = fill(t, &kept, SIZE_MAX);
    cr_assert(bytes > 10 * MIB && bytes <= 16 * MIB);
    cr_assert_leq(stats_now().committed_bytes, 16 * MIB);

    cr_assert(tinge_set_heap_limits(t, 100, 0) == -1 && errno == EINVAL);
    cr_assert(tinge_set_heap_limits(t, 4096 * MIB, 0) == -1 && errno == ENOMEM);
    ASSERT_HAS(captured(), "start with a higher limit");
}

static atomic_bool has_ended;

static void *make_garbage(void *unused)
{
    tinge_thread *t = tinge_attach();

    while (!has_ended)
        litter(t, MIB);
    tinge_detach(t);
    return unused;
}

Test(goal, the_limit_changes_while_other_threads_allocate, .init = capture_stderr)
{
    tinge_thread *t = start_untuned((tinge_options){ .max_heap_bytes = 128 * MIB });
    pthread_t others[] = { start_thread(make_garbage, NULL), start_thread(make_garbage, NULL) };

    for (unsigned lowered = 0; lowered < 20; lowered++) {
        cr_assert_eq(tinge_set_heap_limits(t, 128 * MIB, 0), 0);
        litter(t, 16 * MIB);
        cr_assert_eq(tinge_set_heap_limits(t, 24 * MIB, 0), 0, "%s", captured());
        litter(t, 4 * MIB);
        cr_assert_leq(stats_now().committed_bytes, 24 * MIB);
    }
    has_ended = true;
    join_thread(t, others[0]);
    join_thread(t, others[1]);
}

/* Its first cell grows old, and from then on a dead old cell leads to every later one. */
Test(goal, a_queue_is_collected_young)
{
    tinge_thread *t = start_untuned((tinge_options){ 0 });
    cell *head = new_cell(t, 0), *tail = head;

    TINGE_FRAME(t, head, tail);
    litter(t, 100 * MIB);
    for (long i = 1; i < 20000000; i++) {
        cell *made = new_cell(t, i);

        tinge_store(t, &tail->next, made);
        tail = made;
        if (i > 1000)
            head = cell_in(t, &head->next);
    }
    cr_assert_eq(tail->value - head->value, 1000);
    assert_peak_within(BASE_BYTES + 2 * MIB);

    tinge_generation_stats young;
    tinge_generation_stats_get(TINGE_YOUNG, &young, sizeof young);
    cr_assert_lt(young.promoted_bytes, stats_now().allocated_bytes / 4);
}

Test(goal, scattered_pins_keep_little_else)
{
    tinge_thread *t = start_untuned((tinge_options){ 0 });

    for (int i = 0; i < 500; i++) {
        tinge_pin(t, tinge_alloc_bytes(t, 4096));
        litter(t, MIB);
    }
    assert_peak_within(3 * (3 * MIB) + BASE_BYTES);
}

static _Atomic long held, refusals;

static void finalize_slowly(tinge_thread *t, void *object, void *data)
{
    (void)object, (void)data;
    for (int i = 0; i < 8; i++)
        refusals += !tinge_alloc_bytes(t, 16);
    for (volatile int spin = 0; spin < 2000; spin++) {
    }
}

static void make_finalizable_garbage(tinge_thread *t, long count)
{
    while (count--) {
        void *object = tinge_alloc_bytes(t, 1000);

        refusals += !object || !tinge_finalizer_add(t, object, finalize_slowly, NULL);
    }
    cr_assert_eq(refusals, 0);
}

Test(goal, slow_finalizers_hold_the_program_back)
{
    make_finalizable_garbage(start_untuned((tinge_options){ 0 }), 100000);
    assert_peak_within(BASE_BYTES + 8 * MIB);
}

static void *run_finalizers(void *unused)
{
    for (tinge_thread *t = tinge_attach();;)
        tinge_finalizers_run(t, -1);
    return unused;
}

Test(goal, so_do_those_on_a_thread_of_the_programs_own)
{
    tinge_thread *t = start_untuned((tinge_options){ .finalizer_thread = TINGE_OFF });

    start_thread(run_finalizers, NULL);
    make_finalizable_garbage(t, 100000);
    assert_peak_within(BASE_BYTES + 8 * MIB);
}

Test(goal, finalizers_may_allocate_in_a_heap_that_is_full_of_their_objects)
{
    make_finalizable_garbage(start_untuned((tinge_options){ .max_heap_bytes = 12 * MIB }), 60000);
}

static void release_buffer(tinge_thread *t, void *object, void *data)
{
    (void)t, (void)object, (void)data;
    held--;
    tinge_external_remove(MIB);
}

Test(goal, memory_outside_the_heap_follows_it)
{
    tinge_thread *t = start_untuned((tinge_options){ 0 });
    long most = 0;

    for (int i = 0; i < 2000; i++) {
        cr_assert_not_null(tinge_finalizer_add(t, new_cell(t, i), release_buffer, NULL));
        tinge_external_add(MIB);
        if (++held > most)
            most = held;
    }
    cr_assert_leq(most, 32);
}

static void close_file(tinge_thread *t, void *object, void *data)
{
    (void)t, (void)data;
    close((int)((cell *)object)->value);
}

static void open_and_drop_files(tinge_thread *t, int count)
{
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1024, 1024 }), 0);
    for (int i = 0; i < count; i++) {
        int file = open("/dev/null", O_RDONLY);

        if (file < 0 || !tinge_finalizer_add(t, new_cell(t, file), close_file, NULL))
            cr_assert_fail("no more files after %d", i);
    }
}

Test(goal, files_that_finalizers_close_do_not_run_out)
{
    open_and_drop_files(start_untuned((tinge_options){ 0 }), 20000);
}

Test(goal, files_do_not_run_out_though_cycles_are_costly)
{
    tinge_thread *t = start_untuned((tinge_options){ .generational = TINGE_OFF });
    cell *list = NULL;

    TINGE_FRAME(t, list);
    for (long i = 0; i < 1000000; i++) {
        cell *made = new_cell(t, i);

        tinge_store(t, &made->next, list);
        list = made;
    }
    tinge_collect(t);
    open_and_drop_files(t, 4000);
}
