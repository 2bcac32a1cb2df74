/* background_test.c: when the collector has threads, and that it does all its work without. */
#include "fixture.h"

#define LENGTH 50000

TestSuite(background, .timeout = 120);

/* Returns the most that was in use. */
static size_t litter_for_cycles(tinge_thread *t, uint64_t cycles)
{
    uint64_t end = stats_now().cycles + cycles;
    size_t peak_bytes = 0;

    for (size_t done = 0; stats_now().cycles < end; done += MIB / 4) {
        if (done > 2048 * MIB)
            cr_assert_fail("allocation brings no cycles");
        litter(t, MIB / 4);
        peak_bytes = tinge_max(peak_bytes, stats_now().used_bytes);
    }
    return peak_bytes;
}

static void assert_works_without_threads(tinge_switch option)
{
    size_t threads = thread_count();
    tinge_thread *t = start_automatic(option);
    cell *list = new_list(t, LENGTH);

    TINGE_FRAME(t, list);
    litter_for_cycles(t, 5);
    cr_assert_leq(thread_count(), threads);
    cr_assert(list_is_whole(t, list, LENGTH));
    cr_assert_gt(stats_now().reclaimed_bytes, 4 * MIB);
    cr_assert_eq(stats_now().relocated_objects >= LENGTH / 2, OBJECTS_MOVE);
}

Test(background, the_option_turns_it_off)
{
    assert_works_without_threads(TINGE_OFF);
}

Test(background, the_option_counts_in_a_struct_that_was_only_zeroed)
{
    size_t threads = thread_count();

    cr_assert_eq(tinge_init(&(tinge_options){ .background = TINGE_OFF }), 0);
    litter_for_cycles(tinge_attach(), 5);
    cr_assert_leq(thread_count(), threads);
}

Test(background, the_variable_turns_it_off_whatever_the_option)
{
    setenv("TINGE_BACKGROUND", "off", true);
    assert_works_without_threads(TINGE_ON);
}

Test(background, a_bad_value_is_refused_by_name, .init = capture_stderr)
{
    tinge_options options = options_for((tinge_switch)7, 0);

    cr_assert(tinge_init(&options) == -1 && errno == EINVAL);
    ASSERT_HAS(captured(), "tinge_options.background is 7");
    setenv("TINGE_BACKGROUND", "sometimes", true);
    cr_assert(tinge_init(NULL) == -1 && errno == EINVAL);
    ASSERT_HAS(captured(), "TINGE_BACKGROUND");
    ASSERT_HAS(captured(), "sometimes");
}

Test(background, off_the_heap_stays_within_its_goal)
{
    tinge_thread *t = start_automatic(TINGE_OFF);
    cell *list = new_list(t, LENGTH);
    size_t live_bytes = LENGTH * (sizeof(cell) + 16) + MIB / 4;

    TINGE_FRAME(t, list);
    cr_assert_eq(tinge_set_heap_factor(t, 2), 0);
    cr_assert_leq(litter_for_cycles(t, 12), 16 * MIB + 2 * live_bytes);
    cr_assert_gt(stats_now().allocated_bytes, 16 * MIB + 2 * live_bytes);
    cr_assert(list_is_whole(t, list, LENGTH));
}

Test(background, off_allocation_alone_clears_a_weak_reference)
{
    tinge_thread *t = start_automatic(TINGE_OFF);
    cell *kept = new_cell(t, 7);
    tinge_reference *to_kept = NULL, *to_lost = NULL;

    TINGE_FRAME(t, kept, to_kept, to_lost);
    to_kept = tinge_reference_create(t, TINGE_WEAK, kept, NULL, NULL);
    to_lost = tinge_reference_create(t, TINGE_WEAK, new_cell(t, 8), NULL, NULL);
    litter_for_cycles(t, 2);
    cr_assert_null(tinge_reference_get(t, to_lost));
    cr_assert_eq(tinge_reference_get(t, to_kept), kept);
}

Test(background, off_the_caller_of_collect_does_the_cycle)
{
    size_t threads = thread_count();
    tinge_thread *t = start_automatic(TINGE_OFF);
    cell *list = new_list(t, LENGTH);
    uintptr_t before = place_of(list);

    TINGE_FRAME(t, list);
    tinge_collect_young(t);
    ASSERT_MOVED(list, before);
    cr_assert_eq(survivors(t, &cell_type), LENGTH);
    cr_assert(list_is_whole(t, list, LENGTH));
    list = NULL;
    cr_assert_eq(survivors(t, &cell_type), 0);
    cr_assert_leq(thread_count(), threads);
}

Test(background, off_both_sides_of_a_fork_in_mid_cycle_go_on_collecting)
{
    tinge_thread *t = start_automatic(TINGE_OFF);
    cell *list = new_list(t, LENGTH);

    TINGE_FRAME(t, list);
    tinge_collect_soon();
    for (int i = 0; i < 50; i++)
        take_least_step(t);
    cr_assert(tinge_cycles[TINGE_YOUNG].phase || tinge_cycles[TINGE_OLD].phase);

    pid_t child = fork_captured();
    size_t threads = thread_count();
    uint64_t cycles = stats_now().cycles;

    litter(t, 48 * MIB);
    bool is_well = stats_now().cycles > cycles && survivors(t, &cell_type) == LENGTH &&
                   list_is_whole(t, list, LENGTH) && thread_count() <= threads;
    if (child == 0)
        _exit(!is_well);
    cr_assert_eq(wait_for(child), 0, "%s", captured());
    cr_assert(is_well);
}

enum { NO_THREAD, NEEDLESS_THREAD, EARNED_THREAD };

static int be_a_small_program(void)
{
    size_t threads = thread_count();

    if (tinge_init(NULL) != 0)
        abort();

    tinge_thread *t = tinge_attach();
    cell *list = new_list(t, 20);

    TINGE_FRAME(t, list);
    tinge_collect_young(t);
    tinge_collect(t);
    tinge_collect_young(t);
    if (stats_now().cycles < 3 || !list_is_whole(t, list, 20))
        abort();
    if (thread_count() <= threads)
        return NO_THREAD;
    return stats_now().collector_cpu_ns < TINGE_MS ? NEEDLESS_THREAD : EARNED_THREAD;
}

/* A millisecond of work earns a thread, and on a slow machine even these cycles take that. */
Test(background, a_small_program_that_collects_starts_no_thread)
{
    for (int tries = 0; tries < 10; tries++) {
        pid_t child = fork();

        if (child == 0)
            _exit(be_a_small_program());

        int outcome = wait_for(child);
        if (outcome == NO_THREAD)
            return;
        cr_assert_eq(outcome, EARNED_THREAD);
    }
    cr_skip_test("the cycles always took long enough to earn a thread");
}

Test(background, a_program_starts_a_thread_only_once_it_is_busy)
{
    size_t threads = thread_count();
    tinge_thread *t = start_automatic(TINGE_DEFAULT);
    cell *list = new_list(t, 1000);

    TINGE_FRAME(t, list);
    cr_assert_leq(thread_count(), threads);
    list = new_list(t, 10L * LENGTH);
    litter_for_cycles(t, 1);
    cr_assert_gt(thread_count(), threads);
    cr_assert(list_is_whole(t, list, 10L * LENGTH));
}
