/* threads.c: threads that the library starts, and those that register themselves. */
#include "harness.h"

static sem_t ready, finish;
static herd *held;

static void prepare(void)
{
    CHECK(sem_init(&ready, 0, 0) == 0 && sem_init(&finish, 0, 0) == 0);
}

static NOINLINE void *hold_on_stack(void *result)
{
    void *locals[HERD];

    held = herd_in(locals);
    sem_post(&ready);
    await(&finish);
    GC_reachable_here(locals);
    return result;
}

static void check_held_until_the_end(pthread_t thread, int (*join)(pthread_t, void **))
{
    await(&ready);
    CHECK_KEPT(held);
    sem_post(&finish);
    CHECK(join(thread, NULL) == 0);
    CHECK_RECLAIMED(held);
}

TEST(the_stack_of_a_thread_is_a_root_while_it_lives)
{
    prepare();
    check_held_until_the_end(start_thread(hold_on_stack, NULL), GC_pthread_join);
}

TEST(starting_a_thread_starts_the_collector, .uninitialized = true)
{
    prepare();
    check_held_until_the_end(start_thread(hold_on_stack, NULL), GC_pthread_join);
}

static void *register_with(struct GC_stack_base *base, void *unused)
{
    CHECK(!GC_thread_is_registered() && GC_register_my_thread(base) == GC_SUCCESS);
    CHECK(GC_thread_is_registered() && GC_register_my_thread(base) == GC_DUPLICATE);
    hold_on_stack(unused);
    CHECK(GC_unregister_my_thread() == GC_SUCCESS && !GC_thread_is_registered());
    return NULL;
}

static void *register_twice(void *unused)
{
    struct GC_stack_base base;

    CHECK(GC_get_stack_base(&base) == GC_SUCCESS);
    CHECK((uintptr_t)base.mem_base - (uintptr_t)&base < MIB);
    register_with(&base, unused);
    return GC_call_with_stack_base(register_with, unused);
}

TEST(a_foreign_thread_registers_leaves_and_registers_again)
{
    pthread_t thread;

    prepare();
    GC_allow_register_threads();
    CHECK(GC_thread_is_registered() && pthread_create(&thread, NULL, register_twice, NULL) == 0);
    await(&ready);
    CHECK_KEPT(held);
    sem_post(&finish);
    check_held_until_the_end(thread, pthread_join);
}

static void *check_from_here(void *watched)
{
    CHECK(GC_thread_is_registered());
    CHECK_KEPT(watched);
    return NULL;
}

TEST(any_thread_can_collect_and_sees_the_first_one)
{
    void *locals[HERD];

    join_thread(start_thread(check_from_here, herd_in(locals)));
    GC_reachable_here(locals);
}

static NOINLINE void *make_holder(void)
{
    void **slots = GC_malloc(HERD * sizeof(void *));

    held = herd_in(slots);
    return slots;
}

static void *return_holder(void *by_exit)
{
    void *holder = make_holder();

    sem_post(&ready);
    if (by_exit)
        GC_pthread_exit(holder);
    return holder;
}

TEST(the_result_of_a_thread_lasts_until_it_is_joined)
{
    prepare();
    pthread_t thread = start_thread(return_holder, NULL);
    await(&ready);
    for (int i = 0; i < 5; i++)
        CHECK_KEPT(held);
    probe **slots = join_thread(thread);
    CHECK(probe_is_intact(slots[HERD - 1]));
}

TEST(a_thread_may_end_with_exit)
{
    prepare();
    CHECK(join_thread(start_thread(return_holder, &ready)));
    CHECK_RECLAIMED(herd_make(probe_create));
}

static void *allocate_and_leave(void *unused)
{
    churn(16 * KIB);
    sem_post(&ready);
    return unused;
}

TEST(detached_threads_come_and_go)
{
    pthread_attr_t detached;
    pthread_t thread;

    prepare();
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    for (int i = 0; i < 30; i++) {
        CHECK(GC_pthread_detach(start_thread(allocate_and_leave, NULL)) == 0);
        CHECK(GC_pthread_create(&thread, &detached, allocate_and_leave, NULL) == 0);
        await(&ready);
        await(&ready);
        collect();
    }
    CHECK_RECLAIMED(herd_make(probe_create));
}

/* Returns the thread's result. Nothing but the cancellation lets it end. */
static void *cancel_a_holder(void)
{
    prepare();
    pthread_t thread = start_thread(hold_on_stack, NULL);
    await(&ready);
    CHECK_KEPT(held);
    CHECK(GC_pthread_cancel(thread) == 0);
    return join_thread(thread);
}

TEST(a_cancelled_thread_is_forgotten)
{
    cancel_a_holder();
    CHECK_RECLAIMED(held);
}

/* On Boehm's library, just after a stop, the result may be wrong. */
TEST(a_cancelled_thread_says_so, .tinge_only = true)
{
    CHECK(cancel_a_holder() == PTHREAD_CANCELED);
}

static void *block_signals_and_hold(void *unused)
{
    sigset_t all, now;

    sigfillset(&all);
    CHECK(GC_pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    CHECK(GC_pthread_sigmask(SIG_BLOCK, NULL, &now) == 0 && sigismember(&now, SIGUSR1));
    return hold_on_stack(unused);
}

TEST(a_thread_that_blocks_every_signal_can_still_be_stopped)
{
    prepare();
    check_held_until_the_end(start_thread(block_signals_and_hold, NULL), GC_pthread_join);
}

/* What ECL does: it takes the numbers at their word, and gives them to the C library. */
static void *spare_the_named_signals_and_hold(void *unused)
{
    sigset_t others;

    sigfillset(&others);
    sigdelset(&others, GC_get_suspend_signal());
    sigdelset(&others, GC_get_thr_restart_signal());
    CHECK(pthread_sigmask(SIG_SETMASK, &others, NULL) == 0);
    return hold_on_stack(unused);
}

TEST(the_signals_that_the_library_names_are_all_that_it_needs)
{
    prepare();
    CHECK(GC_get_suspend_signal() > 0 && GC_get_suspend_signal() < NSIG);
    CHECK(GC_get_thr_restart_signal() > 0 && GC_get_thr_restart_signal() < NSIG);
    check_held_until_the_end(start_thread(spare_the_named_signals_and_hold, NULL), GC_pthread_join);
}

static void *count_under_lock(void *counter)
{
    volatile size_t *count = counter;
    size_t before = *count;

    if (before % 256 == 0)
        sched_yield();
    *count = before + 1;
    return counter;
}

static void *count_many(void *counter)
{
    for (int i = 0; i < 5000; i++) {
        CHECK(GC_call_with_alloc_lock(count_under_lock, counter) == counter);
        GC_alloc_lock();
        count_under_lock(counter);
        GC_alloc_unlock();
    }
    return NULL;
}

TEST(the_allocation_lock_excludes_other_threads)
{
    size_t count = 0;
    pthread_t other = start_thread(count_many, &count);

    count_many(&count);
    join_thread(other);
    CHECK(count == 20000);
}
