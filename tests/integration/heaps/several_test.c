/* several_test.c: heaps beside each other. */
#include "fixture.h"

#include <stdatomic.h>

TestSuite(several, .timeout = 120);

Test(several, one_thread_uses_three_by_turns)
{
    tinge_thread *handles[] = { start(), tinge_heap_attach(new_heap()),
                                tinge_heap_attach(new_heap()) };
    tinge_handle *lists[3];

    for (long i = 0; i < 3; i++) {
        tinge_turn_to(tinge_heap_of(handles[i]), NULL);
        set_cycles_automatic(false);
        lists[i] = tinge_handle_create(handles[i], new_list(handles[i], 1000 * i));
    }
    for (long round = 0; round < 6; round++) {
        tinge_thread *t = handles[round % 3];
        uint64_t next_cycles = stats_of(tinge_heap_of(handles[(round + 1) % 3])).cycles;

        collect_and_reuse(t);
        cr_assert_eq(stats_of(tinge_heap_of(handles[(round + 1) % 3])).cycles, next_cycles);
        for (long i = 0; i < 3; i++)
            cr_assert(is_intact(handles[i], tinge_handle_get(handles[i], lists[i]), 1000 * i));
    }
    for (long i = 0; i < 3; i++) {
        tinge_stats stats = stats_of(tinge_heap_of(handles[i]));

        cr_assert(stats.reclaimed_bytes > MIB && (stats.relocated_objects > 0) == OBJECTS_MOVE);
        cr_assert_eq(tinge_heap_current(tinge_heap_of(handles[i])), handles[i]);
    }
    cr_assert(tinge_current() == handles[0] && tinge_default_heap() == tinge_heap_of(handles[0]));
}

Test(several, a_full_one_leaves_the_others_their_room)
{
    tinge_heap *small = new_heap_with((tinge_options){ .max_heap_bytes = 8 * MIB });
    tinge_thread *t = tinge_heap_attach(small), *other = tinge_heap_attach(new_heap());
    size_t held = 0;

    for (void *object; (object = tinge_alloc_bytes(t, MIB / 2)); held += MIB / 2)
        tinge_pin(t, object);
    cr_assert(errno == ENOMEM && held >= 2 * MIB && held <= 8 * MIB);
    cr_assert(tinge_alloc_bytes(other, 9 * MIB));
    cr_assert_eq(stats_of(small).failed_allocations, 1);
    cr_assert_eq(stats_of(tinge_heap_of(other)).failed_allocations, 0);
    cr_assert_null(tinge_default_heap());
    cr_assert_eq(stats_now().allocated_bytes, 0);
}

static void *collect_in(void *heap)
{
    tinge_thread *t = tinge_heap_attach(heap);

    tinge_collect(t);
    tinge_detach(t);
    return NULL;
}

Test(several, a_pause_that_cannot_begin_holds_up_no_other)
{
    tinge_heap *stuck = new_heap(), *other = new_heap();
    tinge_thread *t = tinge_heap_attach(stuck);
    pthread_t waiter = start_thread(collect_in, stuck);

    EVENTUALLY(tinge_context_of(t)->carrier->status & TINGE_STATUS_PAUSE_WANTED);
    join(start_thread(collect_in, other));
    cr_assert(stats_of(other).pauses > 0 && stats_of(stuck).pauses == 0);
    cr_assert_eq(tinge_heap_destroy(other, TINGE_FINALIZE_ALL), 0);
    join_thread(t, waiter);
    cr_assert_gt(stats_of(stuck).pauses, 0);
}

Test(several, a_thread_is_named_only_once_it_holds_up_another, .init = capture_stderr)
{
    tinge_thread *t = tinge_heap_attach(new_heap());

    tinge_heap_collect_soon(tinge_heap_of(t));
    EVENTUALLY(tinge_context_of(t)->carrier->status & TINGE_STATUS_PAUSE_WANTED);
    tinge_sleep_ns(1200 * TINGE_MS);
    cr_assert_str_eq(captured(), "");

    pthread_t other = start_thread(collect_in, tinge_heap_of(t));
    EVENTUALLY(strstr(captured(), "has held up a safepoint"));
    join_thread(t, other);
}

static void count_pause(tinge_delay_kind kind, uint64_t start_ns, uint64_t duration_ns, void *count)
{
    (void)start_ns, (void)duration_ns;
    *(_Atomic uint64_t *)count += kind == TINGE_DELAY_PAUSE;
    stats_now(); /* of another heap, in the middle of this one's pause */
}

Test(several, calls_without_a_handle_reach_the_heap_that_they_name)
{
    static _Atomic uint64_t pauses;
    tinge_thread *t = start();
    tinge_heap *heap = new_heap_with((tinge_options){ .generational = TINGE_OFF });
    tinge_generation_stats old;

    tinge_turn_to(heap, NULL);
    set_cycles_automatic(false);
    tinge_heap_on_delay(heap, count_pause, &pauses);
    tinge_heap_external_add(heap, 5000);
    tinge_external_add(30);
    tinge_heap_external_remove(heap, 1000);
    cr_assert(stats_of(heap).external_bytes == 4000 && stats_now().external_bytes == 30);

    tinge_collect(t);
    cr_assert_eq(pauses, 0);
    uint64_t cycles = stats_now().cycles;
    tinge_heap_collect_soon(heap);
    EVENTUALLY(stats_of(heap).cycles == 1);
    tinge_heap_generation_stats_get(heap, TINGE_OLD, &old, sizeof old);
    cr_assert(old.cycles == 1 && stats_now().cycles == cycles);
    cr_assert(pauses > 0 && pauses == stats_of(heap).pauses);
}

static void run_machine(tinge_thread *t, void *object, void *other)
{
    (void)t, (void)object;
    ((machine *)other)->value += !machine_run(other);
}

Test(several, a_finalizer_may_use_another)
{
    tinge_thread *t = tinge_heap_attach(new_heap());
    static machine other;

    machine_start(&other, new_heap_with((tinge_options){ .generational = TINGE_OFF }), true, 7);
    for (long i = 0; i < 5; i++)
        tinge_finalizer_add(t, new_cell(t, i), run_machine, &other);
    tinge_collect(t);
    tinge_finalizers_wait(t);
    cr_assert(other.value == 7 && stats_of(other.heap).cycles >= 5);
}

static void *live_in_own_heaps(void *unused)
{
    for (long i = 0; i < 10; i++) {
        static _Thread_local machine own;

        machine_start(&own, new_heap(), i % 2, i);
        tinge_heap_collect_soon(own.heap);
        if (!machine_run(&own) || tinge_heap_destroy(own.heap, TINGE_FINALIZE_NONE) != 0)
            abort();
    }
    return unused;
}

Test(several, threads_make_and_destroy_them_at_once)
{
    pthread_t threads[4];

    for (size_t i = 0; i < 4; i++)
        threads[i] = start_thread(live_in_own_heaps, NULL);
    for (size_t i = 0; i < 4; i++)
        join(threads[i]);
    cr_assert_not(tinge_heaps_exist());
}

Test(several, the_environment_sizes_only_those_that_chose_no_size)
{
    setenv("TINGE_MAX_HEAP", "48M", true);
    cr_assert_eq(stats_of(new_heap()).max_heap_bytes, 16 * MIB);
    cr_assert_eq(stats_of(tinge_heap_create(NULL)).max_heap_bytes, 48 * MIB);
}

Test(several, many_without_limits_leave_the_host_address_space)
{
    tinge_options options = { .size = sizeof options,
                              .mode = TINGE_MODE,
                              .encoding = { .tags = 3 } };

    if (!OBJECTS_MOVE || TINGE_ADDRESS_BITS != 47 || IS_SANITIZED)
        cr_skip_test("it is about the address space that moving heaps take on x86-64");
    for (int i = 0; i < 150; i++)
        cr_assert((tinge_heap_create)(&options), "heap %d", i);
    cr_assert_neq(
        mmap(NULL, (size_t)1 << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
        MAP_FAILED);
}

Test(several, each_writes_files_and_log_lines_of_its_own, .init = enter_scratch,
     .fini = leave_scratch)
{
    capture_stderr();
    cr_assert_eq(tinge_heap_destroy(new_heap_with((tinge_options){ .stats_path = "own.json" }), 0),
                 0);
    ASSERT_HAS(file_text("own.json"), "\"max_heap_bytes\": 16777216");

    setenv("TINGE_STATS", "stats.json", true);
    setenv("TINGE_TRACE", "trace.json", true);
    tinge_heap *heap = new_heap_with((tinge_options){ .max_heap_bytes = 8 * MIB, .log = TINGE_ON });
    tinge_collect(start());
    cr_assert_eq(occurrences(captured(), "\n"), 1);
    ASSERT_HAS(captured(), "heap 2: ");

    cr_assert(tinge_heap_destroy(heap, 0) == 0 && tinge_heap_destroy(tinge_default_heap(), 0) == 0);
    ASSERT_HAS(file_text("stats.json.heap2"), "\"max_heap_bytes\": 8388608");
    ASSERT_HAS(file_text("stats.json"), "\"max_heap_bytes\": 67108864");
    ASSERT_HAS(file_text("trace.json.heap2"), "\"complete\":true");
    cr_assert_null(strstr(file_text("trace.json.heap2"), "old cycle\""));
    ASSERT_HAS(file_text("trace.json"), "old cycle\"");

    start(); /* the file is free again */
    cr_assert_null(strstr(file_text("trace.json"), "old cycle\""));
}

Test(several, an_idle_one_is_small)
{
    enum { COUNT = 200 };
    static machine machines[COUNT];
    size_t resident_bytes = status_bytes("VmRSS:"), mappings = mapping_count();

    if (IS_SANITIZED)
        cr_skip_test("a sanitizer has memory of its own for each heap");
    for (long i = 0; i < COUNT; i++)
        machine_start(&machines[i], new_heap_with((tinge_options){ .max_heap_bytes = 8 * MIB }),
                      false, i);
    cr_assert_lt((status_bytes("VmRSS:") - resident_bytes) / COUNT, MIB);

    FILE *maps = fopen("/proc/self/maps", "r");
    size_t lines = 0;
    for (int letter; (letter = getc(maps)) != EOF;)
        lines += letter == '\n';
    (void)fclose(maps);
    cr_assert_lt((lines - mappings) / COUNT, 50, "a thousand would pass vm.max_map_count");
    cr_assert(machine_run(&machines[0]) && machine_run(&machines[COUNT - 1]));
}
