/* finalizer_test.c: when finalizers run, where, and what they may do. */
#include "base/clock.h"
#include "fixture.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(finalizer, .init = start_heap, .timeout = 300);
TestSuite(finalizer_thread, .init = start_heap_with_finalizer_thread, .timeout = 300);

static atomic_int runs;
static _Atomic(tinge_thread *) runner;

static void count(tinge_thread *self, void *object, void *data)
{
    (void)object, (void)data;
    runner = self;
    runs++;
}

static void revive(tinge_thread *self, void *object, void *slot)
{
    tinge_store(self, (tinge_ref *)slot, object);
    runs++;
}

static void add_dead(tinge_finalizer_fn *finalizer, void *data)
{
    cr_assert_not_null(tinge_finalizer_add(me, new_pair(42), finalizer, data));
}

Test(finalizer, runs_once_and_only_when_the_embedder_asks)
{
    set(TARGET, new_pair(42));
    tinge_finalizer_add(me, get(TARGET), count, NULL);
    tinge_collect(me);
    cr_assert_eq(tinge_finalizers_run(me, 0), 0);

    set(TARGET, NULL);
    tinge_collect(me);
    overwrite_free_memory();
    tinge_collect(me);
    cr_assert_eq(runs, 0);
    cr_assert_eq(tinge_finalizers_run(me, 0), 1);
    cr_assert_eq(runner, me);

    tinge_collect(me);
    cr_assert_eq(tinge_finalizers_run(me, TINGE_MS), 0);
    cr_assert_eq(runs, 1);
}

Test(finalizer, a_cycle_of_objects_is_finalized_together)
{
    set(TARGET, new_pair(42));
    set(KEPT, tinge_load(me, &((cell *)get(TARGET))->next));
    tinge_store(me, &((cell *)get(KEPT))->next, get(TARGET));
    tinge_finalizer_add(me, get(TARGET), revive, &roots[HOLDER]);
    tinge_finalizer_add(me, get(TARGET), revive, &roots[THIRD]);
    tinge_finalizer_add(me, get(KEPT), revive, &roots[SECOND]);
    set(TARGET, NULL);
    set(KEPT, NULL);
    tinge_collect_young(me);
    cr_assert_eq(tinge_finalizers_run(me, 0), 3);
    expect_pair(get(HOLDER), 42);
    expect_pair(get(SECOND), ~42);
    cr_assert_eq(get(THIRD), get(HOLDER));
}

Test(finalizer, a_resurrected_object_lives_on_and_is_not_finalized_again)
{
    set(TARGET, new_pair(42));
    set(SECOND, new_reference(TINGE_PHANTOM));
    set(THIRD, tinge_finalizer_add(me, get(TARGET), revive, &roots[KEPT]));
    set(TARGET, NULL);
    tinge_collect(me);
    tinge_finalizers_wait(me);
    tinge_collect(me);
    overwrite_free_memory();
    expect_pair(get(KEPT), 42);
    cr_assert_eq(drain_queue(), 0);

    /* The reference that was kept does not keep the object. */
    set(KEPT, NULL);
    tinge_collect(me);
    tinge_finalizers_wait(me);
    cr_assert_eq(runs, 1);
    cr_assert_eq(drain_queue(), 1);
}

Test(finalizer, can_be_cancelled_before_or_when_it_is_due)
{
    set(TARGET, new_pair(42));
    for (root name = HOLDER; name <= THIRD; name++)
        set(name, tinge_finalizer_add(me, get(TARGET), count, NULL));
    set(TARGET, NULL);
    tinge_reference_clear(me, get(SECOND));
    tinge_reference_clear(me, get(SECOND));
    tinge_collect(me);
    tinge_reference_clear(me, get(HOLDER));
    cr_assert_eq(tinge_finalizers_run(me, 0), 1);
    cr_assert_eq(runs, 1);
}

static void collect_and_add_again(tinge_thread *self, void *object, void *data)
{
    TINGE_FRAME(self, object);
    tinge_collect(self);
    tinge_finalizers_wait(self);
    if (((cell *)object)->value == 42 && ++runs < 3)
        tinge_finalizer_add(self, object, collect_and_add_again, data);
}

static void expect_reentry(void)
{
    add_dead(collect_and_add_again, NULL);
    for (int round = 1; round <= 3; round++) {
        tinge_collect(me);
        tinge_finalizers_wait(me);
        cr_assert_eq(runs, round);
    }
}

Test(finalizer, may_collect_wait_and_add_itself_again)
{
    expect_reentry();
}

Test(finalizer_thread, may_collect_wait_and_add_itself_again)
{
    expect_reentry();
}

static void *run_when_due(void *unused)
{
    tinge_thread *self = tinge_attach();

    tinge_finalizers_run(self, -1);
    tinge_detach(self);
    return unused;
}

Test(finalizer, a_chosen_thread_can_wait_for_work)
{
    pthread_t chosen;

    cr_assert_eq(pthread_create(&chosen, NULL, run_when_due, NULL), 0);
    add_dead(count, NULL);
    tinge_collect(me);
    join(chosen);
    cr_assert_eq(runs, 1);
    cr_assert_neq(runner, me);
}

static sem_t began, may_finish;

static void take_semaphore(tinge_thread *self, sem_t *semaphore)
{
    tinge_blocking_begin(self);
    sem_wait(semaphore);
    tinge_blocking_end(self);
}

static void linger(tinge_thread *self, void *object, void *data)
{
    sem_post(&began);
    take_semaphore(self, &may_finish);
    count(self, object, data);
}

static void begin_lingering(void)
{
    sem_init(&began, 0, 0);
    sem_init(&may_finish, 0, 0);
    add_dead(linger, NULL);
    tinge_collect(me);
    take_semaphore(me, &began);
}

static void *let_finish_soon(void *unused)
{
    tinge_sleep_ns(20 * TINGE_MS);
    sem_post(&may_finish);
    return unused;
}

Test(finalizer_thread, waiting_covers_one_that_another_thread_has_begun)
{
    pthread_t helper;

    begin_lingering();
    cr_assert_eq(tinge_finalizers_run(me, 0), 0);
    cr_assert_eq(pthread_create(&helper, NULL, let_finish_soon, NULL), 0);
    tinge_finalizers_wait(me);
    cr_assert_eq(runs, 1);
    cr_assert_neq(runner, me);
    join(helper);
}

static void count_slowly(tinge_thread *self, void *object, void *data)
{
    tinge_blocking_begin(self);
    tinge_sleep_ns(5 * TINGE_MS);
    tinge_blocking_end(self);
    tinge_alloc_bytes(self, 100);
    count(self, object, data);
}

Test(finalizer_thread, garbage_that_awaits_finalizers_is_no_reason_to_fail)
{
    enum { BLOCK_BYTES = 2000 * 1000, BLOCKS = 3 * HEAP_BYTES / BLOCK_BYTES };

    for (int i = 0; i < BLOCKS; i++) {
        void *block = tinge_alloc_bytes(me, BLOCK_BYTES);

        cr_assert_not_null(block, "block %d", i);
        cr_assert_not_null(tinge_finalizer_add(me, block, count_slowly, NULL));
    }
    tinge_collect(me);
    tinge_finalizers_wait(me);
    cr_assert_eq(runs, BLOCKS);
}

Test(finalizer_thread, one_that_waits_for_the_allocating_thread_is_no_deadlock)
{
    begin_lingering();
    set(KEPT, tinge_alloc_bytes(me, HEAP_BYTES / 8 * 5));
    cr_assert_null(tinge_alloc_bytes(me, HEAP_BYTES / 8 * 5));
    cr_assert_eq(errno, ENOMEM);
    sem_post(&may_finish);
    tinge_finalizers_wait(me);
    cr_assert_eq(runs, 1);
}

static void add_again(tinge_thread *self, void *object, void *data)
{
    runs++;
    tinge_finalizer_add(self, object, add_again, data);
}

Test(finalizer_thread, one_that_always_comes_back_does_not_put_off_a_failure_for_ever)
{
    add_dead(add_again, NULL);
    set(KEPT, tinge_alloc_bytes(me, HEAP_BYTES / 8 * 5));
    cr_assert_null(tinge_alloc_bytes(me, HEAP_BYTES / 8 * 5));
    cr_assert_gt(runs, 1);
}

/* At the fork one finalizer is running, one is due, and one has a live object. */
Test(finalizer_thread, survives_fork)
{
    int status = 0;

    begin_lingering();
    set(TARGET, new_cell(1));
    tinge_finalizer_add(me, get(TARGET), count, NULL);
    add_dead(count, NULL);
    tinge_collect(me);

    pid_t child = fork();
    set(TARGET, NULL);
    if (child)
        sem_post(&may_finish);
    tinge_collect(me);
    tinge_finalizers_wait(me);
    if (!child)
        _exit(runner != me ? runs : 0);

    cr_assert_eq(runs, 3);
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert(WIFEXITED(status) && WEXITSTATUS(status) == 2, "the child's status is %#x", status);
}
