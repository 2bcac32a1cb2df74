/* thread_end_test.c: key destructors use the heap. This file is built without -fexceptions, so
 * pthread_exit leaves its frames open. */
#include "base/sanitizer.h"
#include "fixture.h"

TestSuite(thread_end, .timeout = 120);

static pthread_key_t key;
static int calls;

static _Thread_local void *kept_word;
static _Thread_local tinge_range kept_range;

static void run_thread(tinge_thread *t, void *(*body)(void *))
{
    join_thread(t, start_thread(body, NULL));
    cr_assert_gt(calls, 0);
    cr_assert_eq(survivors(t, &cell_type), 0, "the thread was not detached");
    cr_assert_eq(tinge_threads.count, 1);
}

static NOT_INLINED void overwrite_stack(void)
{
    char below[16384];

    memset(below, 0x5a, sizeof below);
    __asm__ volatile("" : : "r"(below) : "memory");
}

static void find_only_the_kept_cell(void *t)
{
    overwrite_stack();
    collect_and_reuse(t);
    cr_assert(allocated(t, &cell_type) == 1 && ((cell *)kept_word)->value == 42);
    tinge_range_remove(t, &kept_range);
    calls++;
}

static void *exit_inside_frame(void *unused)
{
    static tinge_range of_stack_words;
    tinge_thread *t = tinge_attach();
    void *framed = new_cell(t, 1), *words[] = { new_cell(t, 2), new_cell(t, 3) };
    tinge_range stacked = { words, words + 1, NULL };

    TINGE_FRAME(t, framed);
    kept_word = new_cell(t, 42);
    kept_range = (tinge_range){ &kept_word, &kept_word + 1, NULL };
    of_stack_words = (tinge_range){ words + 1, words + 2, NULL };
    tinge_range_add(t, &of_stack_words);
    tinge_range_add(t, &stacked);
    tinge_range_add(t, &kept_range);
    pthread_setspecific(key, t);
    pthread_exit(unused);
}

Test(thread_end, a_key_older_than_the_heap_finds_the_stack_forgotten)
{
    pthread_key_create(&key, find_only_the_kept_cell);
    run_thread(start(), exit_inside_frame);
}

Test(thread_end, so_does_a_newer_key)
{
    tinge_thread *t = start();

    pthread_key_create(&key, find_only_the_kept_cell);
    run_thread(t, exit_inside_frame);
}

static void *end_attached(void *unused)
{
    pthread_setspecific(key, tinge_attach());
    return unused;
}

static void detach_in_second_round(void *t)
{
    new_cell(t, 0);
    if (calls++ == 0)
        pthread_setspecific(key, t);
    else
        tinge_detach(t);
}

Test(thread_end, a_destructor_may_put_itself_off_and_then_detach,
     .disabled = TINGE_DESTRUCTOR_ROUNDS < 4)
{
    tinge_thread *t = start();

    pthread_key_create(&key, detach_in_second_round);
    run_thread(t, end_attached);
    cr_assert_eq(calls, 2);
}

static void attach_and_stay(void *unused)
{
    tinge_thread *t = tinge_attach();
    static tinge_range range;

    (void)unused;
    kept_word = new_cell(t, 0);
    range = (tinge_range){ &kept_word, &kept_word + 1, NULL };
    tinge_range_add(t, &range);
    calls++;
}

static void *end_unattached(void *unused)
{
    pthread_setspecific(key, &key);
    return unused;
}

Test(thread_end, a_destructor_may_attach_whether_or_not_the_thread_was)
{
    tinge_thread *t = start();

    pthread_key_create(&key, attach_and_stay);
    run_thread(t, end_unattached);
    run_thread(t, end_attached);
}

static void collect_once(void *t)
{
    cr_assert_eq(survivors(t, &cell_type), 0);
    calls++;
}

static void *end_in_region(void *unused)
{
    end_attached(unused);
    tinge_blocking_begin(tinge_current());
    return unused;
}

static void *end_on_fiber(void *unused)
{
    end_attached(unused);

    tinge_thread *own = tinge_current(), *other = tinge_fiber_create(own, NULL, 0);
    tinge_fiber_switch(own, other);

    cell *held = new_cell(other, 0);
    TINGE_FRAME(other, held);
    pthread_exit(unused);
}

Test(thread_end, a_region_or_a_fiber_ends_before_the_destructors)
{
    tinge_thread *t = start();

    pthread_key_create(&key, collect_once);
    run_thread(t, end_in_region);
    run_thread(t, end_on_fiber);
}
