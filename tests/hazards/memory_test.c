/* memory_test.c: programs that are short of memory, or that watch how much they use. */
#include "../holding.h"
#include "program.h"

#define MIB TINGE_MIB

static pthread_barrier_t everyone;

static size_t resident_bytes(void)
{
    return status_bytes("VmRSS:");
}

/* An array of pointer-free objects, which takes little time to build. */
static tinge_ref *build_bulk(tinge_thread *t, size_t bytes, size_t each_bytes)
{
    tinge_ref *array = tinge_alloc_slow(t, &tinge_refs_type, bytes / each_bytes);
    TINGE_FRAME(t, array);

    MUST(array);
    for (size_t i = 0; i < bytes / each_bytes; i++) {
        void *item = tinge_alloc_slow(t, &tinge_bytes_type, each_bytes);

        MUST(item);
        memset(item, 1, each_bytes);
        tinge_store_call(t, &array[i], item);
    }
    return array;
}

Test(memory, dropped_data_goes_back_to_the_system_unasked)
{
    size_t built_bytes = scaled(128 * MIB, 2048 * MIB);
    size_t allowed_bytes = resident_bytes() + 2 * MIB + 32 * MIB;
    tinge_thread *t = start(0);
    cell *kept = build_list(t, MIB, 0);
    TINGE_FRAME(t, kept);

    build_bulk(t, built_bytes, 4000);
    cr_assert_geq(stats().committed_bytes, built_bytes / 10 * 9);

    tinge_blocking_begin(t);
    EVENTUALLY(stats().committed_bytes < 32 * MIB && resident_bytes() < allowed_bytes);
    tinge_blocking_end(t);
    cr_assert_gt(check_list(t, kept), MIB - CELL_BYTES);
}

Test(memory, empty_program_costs_a_few_megabytes)
{
    size_t before = resident_bytes();
    tinge_thread *t = start(0);

    cr_assert(push(t, NULL));
    tinge_collect(t);
    cr_assert_lt(resident_bytes() - before, 4 * MIB);
}

Test(memory, views_at_rest_do_not_multiply_the_resident_size)
{
    const size_t live_bytes = 24 * MIB;
    size_t before = resident_bytes();
    tinge_thread *t = start(0);
    tinge_ref *array = build_bulk(t, live_bytes, 4000);
    TINGE_FRAME(t, array);

    for (int cycle = 0; cycle < 3; cycle++) {
        tinge_collect(t);
        for (size_t i = 0; i < live_bytes / 4000; i++)
            MUST(*(char *)tinge_load_call(t, &array[i]) == 1);
    }
    tinge_blocking_begin(t);
    EVENTUALLY(resident_bytes() < before + 2 * live_bytes);
    tinge_blocking_end(t);
}

static void visit_bulk(tinge_thread *t, tinge_ref *array, size_t stride)
{
    TINGE_FRAME(t, array);
    for (size_t i = 0; i < tinge_length(array); i += stride)
        MUST(*(char *)tinge_load_call(t, &array[i]) == 1);
}

static void check_peak_since(size_t before)
{
    size_t peak_bytes = status_bytes("VmHWM:") - before;

    TINGE_CHECK(peak_bytes <= stats().peak_committed_bytes / 10 * 22 + 8 * MIB,
                "%zu MiB were resident for %zu committed", peak_bytes / MIB,
                (size_t)stats().peak_committed_bytes / MIB);
}

/* Every cycle is followed by a visit to all that lives, through the views that are good then. */
static void stay_busy(void *on_small_pages)
{
    MUST(!on_small_pages || prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    write_file("/proc/self/clear_refs", "5"); /* restarts the peak */

    size_t before = resident_bytes();
    tinge_thread *t = start(64 * MIB);
    tinge_ref *array = build_bulk(t, 24 * MIB, 4000);
    TINGE_FRAME(t, array);

    for (size_t round = 0; round < 12; round++) {
        make_garbage(t, 32 * MIB);
        if (round % 3 == 0)
            tinge_collect(t);
        visit_bulk(t, array, 1);
    }
    check_peak_since(before);
}

/* Here every step is, and the heap is too large for one step to drop a view. */
static void stay_busy_between_steps(void *unused)
{
    (void)unused;
    setenv("TINGE_BACKGROUND", "off", 1);
    write_file("/proc/self/clear_refs", "5");

    size_t before = resident_bytes();
    tinge_thread *t = start(460 * MIB);
    tinge_ref *array = build_bulk(t, 400 * MIB, 4000);
    TINGE_FRAME(t, array);

    for (size_t round = 0; round < 2; round++) {
        uint64_t cycles = stats().cycles;

        tinge_collect_soon();
        /* The offers grow, since one can be over before a slow machine has taken a step. */
        for (uint64_t offer_ns = 5 * TINGE_US; tinge_work_until(t, tinge_now_ns() + offer_ns);
             offer_ns++)
            visit_bulk(t, array, 256);
        MUST(stats().cycles > cycles);
    }
    check_peak_since(before);
}

Test(memory, busy_views_count_the_heap_about_twice_at_most)
{
    cr_assert_eq(in_child(stay_busy, NULL), 0);
    cr_assert_eq(in_child(stay_busy, &(bool){ true }), 0);
    cr_assert_eq(in_child(stay_busy_between_steps, NULL), 0);
}

/* That is what mlockall would make resident, and it needs no privilege to look. */
Test(memory, little_of_a_large_reservation_is_writable)
{
    size_t before = status_bytes("VmData:");

    cr_assert(push(start(64 * TINGE_GIB), NULL));
    cr_assert_lt(status_bytes("VmData:") - before, 48 * MIB);
}

Test(memory, locking_everything_costs_about_what_the_heap_does)
{
    if (mlockall(MCL_CURRENT) != 0)
        cr_skip_test("the process may not lock its memory");

    size_t before = resident_bytes();
    tinge_thread *t = start(TINGE_GIB);
    cr_assert(push(t, NULL));
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0)
        cr_skip_test("the process may not lock as much as the reservation");
    exercise(t, 64 * MIB);
    cr_assert_lt(resident_bytes() - before, 2 * stats().peak_committed_bytes + 64 * MIB);
}

/* Each limit lets the start get further, until it succeeds. */
static void start_under_rising_limits(void *resource)
{
    bool is_data = *(int *)resource == RLIMIT_DATA;
    const char *measure = is_data ? "VmData:" : "VmSize:";
    size_t failures = 0;

    MUST(try_start(1) == -1); /* the C library makes its buffers */
    for (size_t room = 0;; room += room < 8 * MIB ? 64 * TINGE_KIB : MIB, failures++) {
        size_t mappings = mapping_count(), bytes = status_bytes("VmSize:");
        int descriptor = dup(STDERR_FILENO);
        close(descriptor);

        rlim_t earlier = set_limit(*(int *)resource, status_bytes(measure) + room);
        int error = try_start(64 * MIB) == 0 ? 0 : errno;
        set_limit(*(int *)resource, earlier);
        if (!error)
            break;
        MUST(error == ENOMEM && status_number("Threads:") == 1);
        MUST(mapping_count() == mappings && status_bytes("VmSize:") == bytes);
        MUST(dup(STDERR_FILENO) == descriptor && close(descriptor) == 0);
    }
    MUST(failures > 0);
    exercise(tinge_attach(), 32 * MIB);
}

Test(memory, failed_start_leaves_nothing_and_may_be_tried_again)
{
    for (int i = 0; i < 2; i++) {
        capture_stderr();
        cr_assert_eq(in_child(start_under_rising_limits, &(int){ i ? RLIMIT_AS : RLIMIT_DATA }), 0,
                     "%s", captured());
        ASSERT_HAS(captured(), "for the tables");
    }
}

/* With room for the handles but not for the table of roots to double, or the other way round. */
static void create_handles_until_refused(void *megabytes)
{
    tinge_thread *t = start(16 * MIB);
    tinge_handle *first = tinge_handle_create(t, push(t, NULL));
    rlim_t earlier = set_limit(RLIMIT_DATA, status_bytes("VmData:") + *(size_t *)megabytes * MIB);

    while (tinge_handle_create(t, NULL))
        continue;
    MUST(errno == ENOMEM);
    set_limit(RLIMIT_DATA, earlier);
    MUST(tinge_handle_create(t, NULL));
    exercise(t, MIB);
    MUST(check_list(t, tinge_handle_get(t, first)) == CELL_BYTES);
}

Test(memory, handle_that_malloc_refuses_gives_enomem)
{
    for (size_t megabytes = 3; megabytes <= 6; megabytes++)
        cr_assert_eq(in_child(create_handles_until_refused, &megabytes), 0);
}

Test(memory, fragmenting_and_trimming_adds_few_mappings)
{
    const size_t each_bytes = 5 * MIB;
    const size_t count = 24;
    size_t before = mapping_count();
    tinge_thread *t = start(0);
    tinge_ref *array = build_bulk(t, count * each_bytes, each_bytes);
    TINGE_FRAME(t, array);
    tinge_collect(t); /* the collector's threads and tables are mappings too */
    size_t whole = mapping_count();

    for (size_t i = 0; i < count; i += 2)
        tinge_store_call(t, &array[i], NULL);
    tinge_collect(t);
    tinge_trim(t);

    cr_assert_lt(stats().committed_bytes, count * each_bytes / 4 * 3, "nothing was given back");
    cr_assert_lt(mapping_count() - before, 1000);
    cr_assert_lt(mapping_count(), whole + count / 2, "each hole costs a mapping");
}

/* Returns how much was live when allocation failed. */
static size_t fill_until_refused(tinge_thread *t)
{
    cell *list = NULL;
    TINGE_FRAME(t, list);

    for (cell *longer; (longer = push(t, list));)
        list = longer;
    MUST(errno == ENOMEM);
    return check_list(t, list);
}

Test(memory, full_heap_gives_enomem_and_recovers)
{
    tinge_thread *t = start(16 * MIB);

    for (int round = 0; round < 2; round++)
        cr_assert_gt(fill_until_refused(t), 10 * MIB);
    exercise(t, 32 * MIB);
}

static void fill_under_data_limit(void *unused)
{
    tinge_thread *t = start(256 * MIB);

    (void)unused;
    exercise(t, MIB);
    set_limit(RLIMIT_DATA, status_bytes("VmData:") + 16 * MIB);
    size_t live_bytes = fill_until_refused(t);
    MUST(live_bytes > 4 * MIB && live_bytes < 128 * MIB);
    exercise(t, 32 * MIB);
}

Test(memory, commit_that_the_kernel_refuses_gives_enomem_and_recovers)
{
    if (mode() == TINGE_COLORED)
        cr_skip_test("ulimit -d does not count shared memory");
    cr_assert_eq(in_child(fill_under_data_limit, NULL), 0);
}

static void run_in_address_space(void *megabytes)
{
    set_limit(RLIMIT_AS, status_bytes("VmSize:") + *(size_t *)megabytes * MIB);
    set_limit(RLIMIT_FSIZE, 0);

    tinge_thread *t = start(0);
    exercise(t, 32 * MIB);
    MUST(stats().max_heap_bytes < *(size_t *)megabytes * MIB);
}

Test(memory, runs_under_ulimit_v_and_ulimit_f)
{
    for (size_t megabytes = 256; megabytes <= 8192; megabytes *= 2)
        cr_assert_eq(in_child(run_in_address_space, &megabytes), 0, "under %zu MiB", megabytes);
}

static void meet(tinge_thread *t)
{
    tinge_blocking_begin(t);
    pthread_barrier_wait(&everyone);
    tinge_blocking_end(t);
}

/* A late thread may find the heap full of the others' garbage. Each share stays live to the end. */
static void *allocate_flat_out(void *argument)
{
    size_t items = *(size_t *)argument;
    tinge_thread *t = tinge_attach();
    {
        tinge_ref *kept = build_bulk(t, items * 1000, 1000);
        TINGE_FRAME(t, kept);

        for (size_t step = 0; step < items; step++) {
            make_garbage(t, 5000);

            char *item = tinge_alloc_slow(t, &tinge_bytes_type, 1000);
            MUST(item);
            *item = 1;

            tinge_ref *slot = &kept[step * 37 % items];
            MUST(*(char *)tinge_load_call(t, slot) == 1);
            tinge_store_call(t, slot, item);
        }
        meet(t);
    }
    tinge_detach(t);
    return NULL;
}

static void run_crowd(void *count)
{
    const size_t live_bytes = 32 * MIB;
    unsigned threads = *(unsigned *)count;
    size_t items = live_bytes / threads / 1000;
    pthread_t started[128];

    MUST(try_start(live_bytes / 2 * 3) == 0);
    pthread_barrier_init(&everyone, NULL, threads);
    for (unsigned i = 0; i < threads; i++)
        started[i] = start_thread(allocate_flat_out, &items, 256 * TINGE_KIB);
    for (unsigned i = 0; i < threads; i++)
        join_thread(NULL, started[i]);
    MUST(stats().cycles >= 4 && stats().failed_allocations == 0);
}

Test(memory, flat_out_in_a_tight_heap_is_never_out_of_memory)
{
    static unsigned counts[] = { 1, 8, 128 };

    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        cr_assert_eq(in_child(run_crowd, &counts[i]), 0, "with %u threads", counts[i]);
}

static uint64_t marked_objects(void)
{
    tinge_generation_stats young, old;

    tinge_generation_stats_get(TINGE_YOUNG, &young, sizeof young);
    tinge_generation_stats_get(TINGE_OLD, &old, sizeof old);
    return young.marked_objects + old.marked_objects;
}

/* Cells, and an array with a slot for each, as a list or all hanging from the array. */
static void *keep_long_structure(void *as_list)
{
    size_t count = scaled(2000000, 20000000);
    tinge_thread *t = start(count * (CELL_BYTES + (as_list ? 0 : sizeof(tinge_ref))) / 95 * 100 +
                            (as_list ? 2 : 4) * MIB);
    cell *list = NULL;
    tinge_ref *array = as_list ? NULL : tinge_alloc_slow(t, &tinge_refs_type, count);
    TINGE_FRAME(t, list, array);

    for (size_t i = 0; i < count; i++) {
        list = push(t, as_list ? list : NULL);
        MUST(list);
        if (array)
            tinge_store_call(t, &array[i], list);
    }
    set_cycles_automatic(false); /* so that only the next cycle is counted */
    tinge_collect(t);

    uint64_t before = marked_objects();
    tinge_collect(t);
    MUST(marked_objects() - before >= count && marked_objects() - before <= 3 * count);
    MUST(!as_list || check_list(t, list) == count * CELL_BYTES);
    for (size_t i = 0; array && i < count; i++)
        MUST(check_list(t, tinge_load_call(t, &array[i])) == CELL_BYTES);
    return NULL;
}

static void run_on_small_stack(void *as_list)
{
    size_t bytes = tinge_max(64 * TINGE_KIB, (size_t)PTHREAD_STACK_MIN);

    join_thread(NULL, start_thread(keep_long_structure, as_list, bytes));
}

Test(memory, long_list_survives_on_a_small_stack_in_a_nearly_full_heap)
{
    cr_assert_eq(in_child(run_on_small_stack, &(bool){ true }), 0);
}

Test(memory, long_array_survives_on_a_small_stack_in_a_nearly_full_heap)
{
    cr_assert_eq(in_child(run_on_small_stack, NULL), 0);
}

Test(limits, heap_past_the_limit_is_refused_and_the_largest_works)
{
    const size_t largest_bytes = 512 * TINGE_GIB;

    capture_stderr();
    cr_assert(try_start(largest_bytes + 1) == -1 && errno == EINVAL);
    cr_assert(try_start(8 * MIB - 1) == -1 && errno == EINVAL);
    ASSERT_HAS(captured(), "8M to 512G");
    exercise(start(largest_bytes), MIB);
}

Test(limits, object_past_the_limit_is_refused_without_a_cycle)
{
    static const size_t sizes[] = { 32 * MIB - 15, 32 * MIB, TINGE_GIB, SIZE_MAX / 8, SIZE_MAX };
    tinge_thread *t = start(32 * MIB);

    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        cr_assert(!tinge_alloc_slow(t, &tinge_bytes_type, sizes[i]) && errno == ENOMEM);
        cr_assert(!tinge_alloc_slow(t, &tinge_refs_type, sizes[i]) && errno == ENOMEM);
    }
    cr_assert_eq(stats().cycles, 0);
    cr_assert(tinge_alloc_slow(t, &tinge_bytes_type, 32 * MIB - 16), "the largest must fit");
}

static void *attach_and_wait(void *unused)
{
    tinge_thread *t = tinge_attach();
    cell *own = push(t, NULL);
    TINGE_FRAME(t, own);

    (void)unused;
    tinge_blocking_begin(t);
    pthread_barrier_wait(&everyone);
    pthread_barrier_wait(&everyone);
    tinge_blocking_end(t);
    MUST(check_list(t, own) == CELL_BYTES);
    return NULL;
}

Test(limits, thousand_threads_fit_in_a_small_heap)
{
    enum { THREADS = 1000 };
    pthread_t started[THREADS];
    tinge_thread *t = start(16 * MIB);

    pthread_barrier_init(&everyone, NULL, THREADS + 1);
    tinge_blocking_begin(t);
    for (size_t i = 0; i < THREADS; i++)
        started[i] = start_thread(attach_and_wait, NULL, 256 * TINGE_KIB);
    pthread_barrier_wait(&everyone);
    tinge_blocking_end(t);

    exercise(t, 16 * MIB);
    tinge_blocking_begin(t);
    pthread_barrier_wait(&everyone);
    for (size_t i = 0; i < THREADS; i++)
        join_thread(NULL, started[i]);
    tinge_blocking_end(t);
}
