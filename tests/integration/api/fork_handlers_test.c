/* fork_handlers_test.c: other libraries' fork handlers take their locks, whenever registered. */
#include "fixture.h"

#include <stdatomic.h>

#define FORKS 5

/* A lock that its user holds until a handler wants it, or wants once a handler holds it. */
typedef struct guarded {
    pthread_mutex_t lock;
    _Atomic bool is_held, is_wanted;
} guarded;

static guarded slow = { .lock = PTHREAD_MUTEX_INITIALIZER };
static guarded quick = { .lock = PTHREAD_MUTEX_INITIALIZER };
static _Atomic bool stop;

static void take_slow(void)
{
    slow.is_wanted = true;
    pthread_mutex_lock(&slow.lock);
    slow.is_wanted = false;
}

static void give_slow(void)
{
    pthread_mutex_unlock(&slow.lock);
}

/* It lingers without sleeping, so that the user would come to wait if it were running. */
static void take_quick(void)
{
    pthread_mutex_lock(&quick.lock);
    for (uint64_t until_ns = tinge_now_ns() + 10 * TINGE_MS; tinge_now_ns() < until_ns;)
        continue;
}

static void give_quick(void)
{
    pthread_mutex_unlock(&quick.lock);
}

/* Before letting go it needs a whole cycle. */
static void *hold_across_safepoints(void *unused)
{
    tinge_thread *t = tinge_attach();

    while (!stop) {
        tinge_blocking_begin(t);
        while (slow.is_wanted)
            sched_yield();
        pthread_mutex_lock(&slow.lock);
        tinge_blocking_end(t);
        slow.is_held = true;
        while (!slow.is_wanted && !stop)
            tinge_poll(t);
        tinge_collect_young(t);
        slow.is_held = false;
        pthread_mutex_unlock(&slow.lock);
    }
    return unused;
}

/* As a thread uses an allocator's lock. */
static void *wait_while_running(void *unused)
{
    tinge_thread *t = tinge_attach();

    while (!stop) {
        pthread_mutex_lock(&quick.lock);
        quick.is_held = true;
        pthread_mutex_unlock(&quick.lock);
        tinge_poll(t);
    }
    return unused;
}

static void fork_and_collect(tinge_thread *t)
{
    cell *held = new_cell(t, 42);

    TINGE_FRAME(t, held);
    pid_t child = fork();
    if (child == 0) {
        collect_and_reuse(t);
        _exit(held->value != 42);
    }
    tinge_blocking_begin(t);
    cr_assert_eq(wait_for(child), 0);
    tinge_blocking_end(t);
}

/* The allocator's handlers are the older, as they are in a real program. */
static void register_both(void)
{
    cr_assert_eq(pthread_atfork(take_quick, give_quick, give_quick), 0);
    cr_assert_eq(pthread_atfork(take_slow, give_slow, give_slow), 0);
}

static void fork_among_users(tinge_thread *t)
{
    pthread_t users[] = { start_thread(hold_across_safepoints, NULL),
                          start_thread(wait_while_running, NULL) };

    for (int i = 0; i < FORKS; i++) {
        tinge_blocking_begin(t);
        EVENTUALLY(slow.is_held && quick.is_held);
        tinge_blocking_end(t);
        fork_and_collect(t);
    }
    stop = true;
    join_thread(t, users[0]);
    join_thread(t, users[1]);
    cr_assert_geq(stats_now().cycles, FORKS);
}

Test(fork, handlers_may_be_older_than_the_heap)
{
    register_both();
    fork_among_users(start());
}

Test(fork, handlers_may_be_newer_than_the_heap)
{
    tinge_thread *t = start();

    register_both();
    fork_among_users(t);
}

static void use_heap(void)
{
    tinge_thread *t = tinge_current();

    new_cell(t, 0);
    tinge_collect_young(t);
}

Test(fork, handlers_may_use_the_heap)
{
    cr_assert_eq(pthread_atfork(use_heap, use_heap, use_heap), 0);
    tinge_thread *t = start();
    cr_assert_eq(pthread_atfork(use_heap, use_heap, use_heap), 0);

    fork_and_collect(t);
    cr_assert_eq(stats_now().cycles, 4);
}
