/* threads_test.c: attaching, blocking, the latch, and threads that end or misbehave. */
#include "fixture.h"
#include "linked/threads/safepoint.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>

TestSuite(threads, .timeout = 120);

static sem_t ready, go;

static pthread_t start_until_ready(void *(*function)(void *), void *argument)
{
    sem_init(&ready, 0, 0);
    sem_init(&go, 0, 0);

    pthread_t thread = start_thread(function, argument);
    sem_wait(&ready);
    return thread;
}

static void end_region(void *t)
{
    tinge_blocking_end(t);
}

static void *hold_while_blocked(void *moved)
{
    tinge_thread *t = tinge_attach();
    cell *volatile held = lonely_cell(t, 42);
    uintptr_t before = place_of(held);

    TINGE_FRAME(t, held);
    tinge_blocking_begin(t);
    pthread_cleanup_push(end_region, t);
    sem_post(&ready);
    sem_wait(&go);
    pthread_cleanup_pop(true);
    *(bool *)moved = place_of(held) != before;
    return (void *)held->value;
}

Test(threads, cycles_pass_a_blocked_thread_and_heal_its_frames)
{
    tinge_thread *t = start();
    bool moved = false;
    pthread_t thread = start_until_ready(hold_while_blocked, &moved);

    tinge_collect_young(t);
    litter(t, 4 * MIB);
    sem_post(&go);
    cr_assert(join_thread(t, thread) == (void *)42 && moved == OBJECTS_MOVE);
    cr_assert_eq(survivors(t, &cell_type), 0, "the thread that ended was not detached");
}

Test(threads, a_cancelled_thread_is_detached_with_its_frames)
{
    tinge_thread *t = start();
    pthread_t thread = start_until_ready(hold_while_blocked, NULL);

    tinge_hold_run_to(t, NURSERY, TINGE_HOLD_MARK_STARTED);
    pthread_cancel(thread);
    cr_assert_eq(join_thread(t, thread), PTHREAD_CANCELED);
    tinge_hold_finish(t, NURSERY);
    cr_assert_eq(survivors(t, &cell_type), 0);
}

/* The frame is made unreadable, as that of an unwound stack may be. */
static void *end_while_blocked(void *page)
{
    tinge_thread *t = tinge_attach();

    t->frames_ = page;
    tinge_blocking_begin(t);
    sem_post(&ready);
    sem_wait(&go);
    return NULL;
}

Test(threads, the_frames_of_a_thread_that_ends_while_blocked_are_not_healed)
{
    tinge_thread *t = start();
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_t thread = start_until_ready(end_while_blocked, page);

    tinge_hold_run_to(t, NURSERY, TINGE_HOLD_MARK_STARTED);
    mprotect(page, 1, PROT_NONE);
    sem_post(&go);
    join_thread(t, thread);
    tinge_hold_finish(t, NURSERY);
    cr_assert_eq(stats_now().cycles, 1);
}

Test(threads, a_thread_can_attach_again)
{
    tinge_thread *t = start();
    tinge_handle *handle = tinge_handle_create(t, new_cell(t, 42));

    cr_assert_eq(tinge_current(), t);
    tinge_detach(t);
    cr_assert_null(tinge_current());
    t = tinge_attach();
    collect_and_reuse(t);
    cr_assert_eq(((cell *)tinge_handle_get(t, handle))->value, 42);
}

static void *collect_once(void *unused)
{
    tinge_thread *t = tinge_attach();

    sem_post(&ready);
    tinge_collect_young(t);
    tinge_detach(t);
    return unused;
}

static bool is_wanted(tinge_thread *t)
{
    return (atomic_load(&tinge_context_of(t)->carrier->status) & TINGE_STATUS_PAUSE_WANTED) != 0;
}

Test(threads, disabled_safepoints_nest_and_hold_a_pause_back)
{
    tinge_thread *t = start();
    cell *unframed = new_cell(t, 42);
    tinge_latch outer = tinge_safepoints_disable(t), inner = tinge_safepoints_disable(t);
    pthread_t thread = start_until_ready(collect_once, NULL);

    EVENTUALLY(is_wanted(t));
    tinge_safepoints_restore(t, inner);
    tinge_poll(t);
    litter(t, 4 * MIB);
    cr_assert(stats_now().pauses == 0 && unframed->value == 42);

    tinge_safepoints_restore(t, outer);
    tinge_poll(t);
    EVENTUALLY(stats_now().pauses >= 1); /* it is counted after the threads are released */
    join_thread(t, thread);
}

Test(threads, with_safepoints_disabled_a_full_heap_fails_and_does_not_wait)
{
    tinge_thread *t = start_with((tinge_options){ .max_heap_bytes = 16 * MIB });
    tinge_latch earlier = tinge_safepoints_disable(t);

    while (tinge_alloc_bytes(t, 1000))
        continue;
    cr_assert(errno == ENOMEM && stats_now().cycles == 0);
    tinge_safepoints_restore(t, earlier);
    cr_assert_not_null(tinge_alloc_bytes(t, 1000));
}

Test(threads, one_that_holds_up_a_safepoint_is_named_unasked)
{
    char expected[80];

    capture_stderr();
    tinge_thread *t = start();
    pthread_setname_np(pthread_self(), "dawdler");
    snprintf(expected, sizeof expected, "thread %d (dawdler) has held up a safepoint", gettid());

    pthread_t thread = start_until_ready(collect_once, NULL);
    EVENTUALLY(strstr(captured(), expected));
    join_thread(t, thread);
    cr_assert_eq(occurrences(captured(), "has held up"), 1, "%s", captured());
}

static void *ask_for_handshake(void *unused)
{
    sem_post(&ready);
    shake_hands(NULL, NULL);
    return unused;
}

Test(threads, so_is_one_that_holds_up_a_handshake)
{
    capture_stderr();
    tinge_thread *t = start();
    pthread_setname_np(pthread_self(), "dawdler");

    pthread_t thread = start_until_ready(ask_for_handshake, NULL);
    EVENTUALLY(strstr(captured(), "(dawdler) has held up"));
    join_thread(t, thread);
}

static void *end_process(void *unused)
{
    tinge_thread *t = tinge_attach();
    cell *held = new_cell(t, 0);

    (void)unused;
    TINGE_FRAME(t, held);
    tinge_collect_young(t);
    exit(7);
}

Test(threads, an_attached_thread_may_end_the_process)
{
    pid_t child = fork_captured();

    if (child == 0) {
        tinge_thread *t = start();

        start_thread(end_process, NULL);
        for (;;)
            litter(t, MIB);
    }
    cr_assert_eq(wait_for(child), 7, "%s", captured());
}
