/* sound_test.c: correct programs pass under torture, in bounded memory and mappings. */
#include "fixture.h"

#include <stdatomic.h>

TestSuite(sound, .timeout = 120);

static uint64_t old_cycles(void)
{
    tinge_generation_stats stats;

    tinge_generation_stats_get(TINGE_OLD, &stats, sizeof stats);
    return stats.cycles;
}

static cell *push(tinge_thread *t, cell *list, long value)
{
    TINGE_FRAME(t, list);
    cell *head = new_cell(t, value);

    tinge_store(t, &head->next, list);
    return head;
}

static bool counts_down(tinge_thread *t, const cell *list, long length)
{
    for (; list && list->value == length - 1; list = cell_in(t, &list->next))
        length--;
    return !list && !length;
}

static size_t mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    size_t count = 0;

    for (int letter; (letter = getc(maps)) != EOF;)
        count += letter == '\n';
    fclose(maps);
    return count;
}

Test(sound, each_safepoint_is_a_cycle_that_moves_and_frees)
{
    tinge_thread *t = start_tortured();
    cell *kept = new_cell(t, 7);
    TINGE_FRAME(t, kept);
    uint64_t cycles = old_cycles();

    for (int i = 0; i < 5; i++) {
        uintptr_t before = place_of(kept);

        new_cell(t, i);
        ASSERT_MOVED(kept, before);
        errno = EDOM;
        tinge_poll(t);
        tinge_blocking_begin(t);
        tinge_blocking_end(t);
        cr_assert_eq(errno, EDOM);
    }
    cr_assert_eq(old_cycles(), cycles + 5 * 4UL);
    cr_assert_eq(allocated(t, &cell_type), 1);
    cr_assert_eq(kept->value, 7);
}

Test(sound, nothing_moves_while_safepoints_are_disabled)
{
    tinge_thread *t = start_tortured();
    tinge_latch earlier = tinge_safepoints_disable(t);
    cell *first = new_cell(t, 0), *second = new_cell(t, 1);

    tinge_store(t, &second->next, first);
    tinge_poll(t);
    cr_assert_eq(old_cycles(), 0);
    tinge_safepoints_restore(t, earlier);

    TINGE_FRAME(t, second);
    tinge_poll(t);
    cr_assert_eq(old_cycles(), 1);
    cr_assert(counts_down(t, second, 2));
}

typedef struct either {
    union {
        tinge_ref one, other;
    };
} either;

Test(sound, a_type_may_list_a_slot_twice)
{
    static const tinge_type either_type = TINGE_TYPE(either, one, other);
    tinge_thread *t = start_tortured();
    either *holder = tinge_alloc(t, &either_type);
    TINGE_FRAME(t, holder);

    tinge_store(t, &holder->one, new_cell(t, 7));
    tinge_poll(t);
    cr_assert_eq(cell_in(t, &holder->other)->value, 7);
}

static void pin_and_keep(size_t max_heap_bytes)
{
    enum { COUNT = 200 };
    tinge_thread *t = start_with((tinge_options){ .torture = 1, .max_heap_bytes = max_heap_bytes });
    tinge_ref *unmoving = tinge_alloc_refs(t, COUNT);
    cell *list = NULL, *pins[COUNT], *addresses[COUNT];
    TINGE_FRAME(t, unmoving, list);
    size_t mappings_before = mappings();

    for (long i = 0; i < COUNT; i++) {
        list = push(t, list, i);
        tinge_store(t, &unmoving[i], tinge_alloc_unmoving(t, &cell_type, 0));
        addresses[i] = tinge_unmoving_address(t, tinge_load(t, &unmoving[i]));
        addresses[i]->value = i;
        pins[i] = tinge_pin(t, list);
        if (i % 2)
            tinge_unpin(t, pins[i - 1]);
    }
    for (long i = 1; i < COUNT; i += 2) {
        cr_assert_eq(pins[i]->value, i);
        cr_assert_eq(tinge_unmoving_address(t, tinge_load(t, &unmoving[i])), addresses[i]);
        cr_assert_eq(addresses[i]->value, i);
    }
    cr_assert(counts_down(t, list, COUNT));
    cr_assert_lt(stats_now().peak_committed_bytes, 64 * MIB);
    cr_assert_lt(mappings(), mappings_before + 4000);
}

Test(sound, pins_and_unmoving_objects_stay_on_few_pages)
{
    pin_and_keep(1024 * MIB);
}

Test(sound, and_fit_in_a_small_heap)
{
    pin_and_keep(8 * MIB);
}

Test(sound, large_objects_come_and_go_within_the_limit)
{
    static const size_t sizes[] = { 40000, 300000, 6 * MIB, 12 * MIB };
    tinge_thread *t = start_with((tinge_options){ .torture = 1, .max_heap_bytes = 32 * MIB });
    char *last = NULL;
    TINGE_FRAME(t, last);

    for (int i = 0; i < 12; i++) {
        char *fresh = tinge_alloc_bytes(t, sizes[i % 4]);

        cr_assert(fresh && !fresh[0] && !fresh[sizes[i % 4] - 1]);
        cr_assert(!last || last[tinge_length(last) - 1] == i);
        fresh[0] = fresh[sizes[i % 4] - 1] = (char)(i + 1);
        last = fresh;
    }
}

Test(sound, a_long_interval_does_not_let_the_heap_grow)
{
    tinge_thread *t =
        start_with((tinge_options){ .torture = 1000000, .max_heap_bytes = 2048 * MIB });

    for (int i = 0; i < 100; i++)
        cr_assert(tinge_alloc_bytes(t, 5 * MIB));
    cr_assert_lt(stats_now().peak_committed_bytes, 400 * MIB);
}

static _Atomic long finalized;

static void finalize(tinge_thread *t, void *object, void *unused)
{
    cell *dead = object;
    TINGE_FRAME(t, dead);

    (void)unused;
    new_cell(t, 0);
    finalized += dead->value;
}

Test(sound, finalizers_run_and_weak_slots_clear)
{
    tinge_thread *t = start_tortured();
    tinge_weak_ref *weak = tinge_alloc_weak_refs(t, 20);
    cell *kept = NULL;
    TINGE_FRAME(t, weak, kept);

    for (long i = 0; i < 20; i++) {
        kept = new_cell(t, i);
        tinge_weak_store(t, &weak[i], kept);
        cr_assert(tinge_finalizer_add(t, kept, finalize, NULL));
    }
    for (int i = 0; i < 3; i++)
        tinge_poll(t);
    tinge_finalizers_wait(t);
    cr_assert_eq(finalized, 19 * 18 / 2);
    cr_assert_null(tinge_weak_load(t, &weak[18]));
    cr_assert_eq(tinge_weak_load(t, &weak[19]), kept);
}

static tinge_ref shared;

static void *build_and_share(void *length)
{
    tinge_thread *t = tinge_attach();
    bool is_whole;
    {
        cell *list = NULL;
        TINGE_FRAME(t, list);

        for (long i = 0; i < (long)length; i++) {
            list = push(t, list, i);

            cell *box = tinge_load(t, &shared);
            tinge_store(t, &box->next, list);
            if (i % 16 == 0)
                tinge_unpin(t, tinge_pin(t, tinge_exchange(t, &box->next, list)));
        }
        is_whole = counts_down(t, list, (long)length);
    }
    tinge_detach(t);
    return is_whole ? length : NULL;
}

static void run_threads(uint64_t interval, long length)
{
    tinge_thread *t = start_with((tinge_options){ .torture = interval });
    pthread_t threads[3];

    tinge_root_add(t, &shared);
    tinge_store(t, &shared, new_cell(t, 0));
    for (int i = 0; i < 3; i++)
        threads[i] = start_thread(build_and_share, (void *)length);
    for (int i = 0; i < 3; i++)
        cr_assert(join_thread(t, threads[i]));
    cr_assert_geq(old_cycles(), (uint64_t)length / interval);
}

Test(sound, threads_share_objects)
{
    run_threads(1, 100);
}

Test(sound, threads_run_beside_the_cycles_of_others)
{
    run_threads(50, 1000);
}

#if TINGE_MODE != TINGE_COLORED
static long sum_on_the_way_back(tinge_thread *t, long depth) /* NOLINT(misc-no-recursion) */
{
    cell *volatile unframed = new_cell(t, depth);

    return (depth ? sum_on_the_way_back(t, depth - 1) : 0) + unframed->value;
}

Test(sound, conservative_stacks_need_no_frames)
{
    tinge_thread *t = start_with((tinge_options){
        .torture = 1, .conservative_stacks = TINGE_ON, .max_heap_bytes = 1024 * MIB });

    cr_assert_eq(sum_on_the_way_back(t, 300), 300 * 301 / 2);
    cr_assert_eq(old_cycles(), 301);
    cr_assert_lt(stats_now().peak_committed_bytes, 64 * MIB);
}
#endif

Test(sound, a_forked_child_goes_on)
{
    tinge_thread *t = start_tortured();
    cell *list = push(t, NULL, 0);
    TINGE_FRAME(t, list);

    tinge_pin(t, list);
    list = push(t, list, 1);

    pid_t child = fork();
    for (long i = 2; i < 20; i++)
        list = push(t, list, i);
    if (child == 0)
        _exit(!counts_down(t, list, 20));
    cr_assert_eq(wait_for(child), 0);
    cr_assert(counts_down(t, list, 20));
}
