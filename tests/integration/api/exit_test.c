/* exit_test.c: finalizers, as threads and the process end. */
#include "fixture.h"

#include <stdatomic.h>

TestSuite(exiting, .timeout = 120);

static _Atomic long begun;

static void count_and_linger(tinge_thread *t, void *object, void *data)
{
    (void)t, (void)object, (void)data;
    begun++;
    usleep(200);
}

static void check_that_none_begins(void)
{
    long before = begun;

    usleep(20000);
    _exit(before > 0 && before < 50000 && begun == before ? 42 : 1);
}

static void *exit_with_finalizers_due(void *unused)
{
    tinge_thread *t = tinge_attach();

    set_cycles_automatic(false);
    for (long i = 0; i < 50000; i++)
        tinge_finalizer_add(t, new_cell(t, i), count_and_linger, NULL);
    atexit(check_that_none_begins);
    tinge_collect(t);
    while (!begun)
        tinge_poll(t);
    exit(0);
    return unused;
}

Test(exiting, no_finalizer_begins_once_any_thread_exits)
{
    for (int from_another = 0; from_another < 2; from_another++) {
        pid_t child = fork_captured();

        if (child == 0 && tinge_init(NULL) == 0 && from_another)
            pthread_join(start_thread(exit_with_finalizers_due, NULL), NULL);
        if (child == 0)
            exit_with_finalizers_due(NULL);
        cr_assert_eq(wait_for(child), 42, "%s", captured());
    }
}

static void count(tinge_thread *t, void *object, void *data)
{
    (void)t, (void)object, (void)data;
    begun++;
}

Test(exiting, the_finalizer_thread_does_not_outlive_the_programs_last)
{
    pid_t child = fork_captured();

    if (child == 0) {
        tinge_thread *t = start();

        alarm(60);
        tinge_finalizer_add(t, new_cell(t, 0), count, NULL);
        tinge_detach(t);
        pthread_exit(NULL);
    }
    cr_assert_eq(wait_for(child), 0, "%s", captured());
}

static void *finalize_one(void *unused)
{
    tinge_thread *t = tinge_attach();

    tinge_finalizer_add(t, new_cell(t, 0), count, NULL);
    tinge_collect(t);
    tinge_finalizers_wait(t);
    tinge_detach(t);
    return unused;
}

static void join_a_worker(void)
{
    pthread_join(start_thread(finalize_one, NULL), NULL);
    _exit(40 + (int)begun);
}

Test(exiting, a_thread_that_an_exit_handler_joins_may_wait_for_finalizers)
{
    pid_t child = fork_captured();

    if (child == 0) {
        tinge_detach(start());
        pthread_join(start_thread(finalize_one, NULL), NULL);
        alarm(60);
        atexit(join_a_worker);
        exit(0);
    }
    cr_assert_eq(wait_for(child), 42, "%s", captured());
}
