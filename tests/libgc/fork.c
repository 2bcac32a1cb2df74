/* fork.c: the heap in a child. */
#include "harness.h"

#include <dlfcn.h>

static atomic_bool stop;

static void *allocate_and_collect(void *unused)
{
    while (!stop) {
        churn(256 * KIB);
        collect();
        usleep(100); /* Boehm's lock is unfair */
    }
    return unused;
}

static void *check_in_thread(void *watched)
{
    CHECK_KEPT(watched);
    return NULL;
}

static _Noreturn void be_child(herd *inherited)
{
    void **slots = GC_malloc(HERD * sizeof(void *));

    CHECK_KEPT(inherited);
    join_thread(start_thread(check_in_thread, herd_in(slots)));
    GC_reachable_here(slots);
    _exit(0);
}

static pid_t fork_with_notice(void)
{
    GC_atfork_prepare();
    pid_t child = fork();
    if (child == 0)
        GC_atfork_child();
    else
        GC_atfork_parent();
    return child;
}

static void check_children(pid_t (*make_child)(void), bool busy)
{
    void **slots = GC_malloc(HERD * sizeof(void *));
    herd *held = herd_in(slots);
    pthread_t other = busy ? start_thread(allocate_and_collect, NULL) : 0;

    for (int i = 0; i < 6; i++) {
        pid_t child = make_child();
        if (child == 0)
            be_child(held);
        check_child(child);
        collect();
    }
    stop = true;
    if (busy)
        join_thread(other);
    CHECK_KEPT(held);
    GC_reachable_here(slots);
}

TEST(the_child_of_a_single_thread_collects)
{
    check_children(fork, false);
}

TEST(a_child_collects_though_another_thread_was_collecting, .uninitialized = true)
{
    GC_set_handle_fork(1);
    check_children(fork, true);
}

TEST(a_client_may_give_notice_of_a_fork_itself, .uninitialized = true)
{
    GC_set_handle_fork(-1);
    check_children(fork_with_notice, true);
}

/* A raw fork runs no handlers, and leaves the C library's locks as they are. */
static void check_raw_children(pid_t (*raw_fork)(void))
{
    void **slots = GC_malloc(HERD * sizeof(void *));
    herd *held = herd_in(slots);
    pthread_t other = start_thread(allocate_and_collect, NULL);

    for (int i = 0; i < 6; i++) {
        collect();
        GC_atfork_prepare();
        pid_t child = raw_fork();
        if (child == 0) {
            GC_atfork_child();
            GC_word before = GC_get_gc_no();
            churn(256 * KIB);
            collect();
            _exit(GC_get_gc_no() == before || herd_count_alive(held) != HERD);
        }
        GC_atfork_parent();
        check_child(child);
    }
    stop = true;
    join_thread(other);
    GC_reachable_here(slots);
}

TEST(notice_is_enough_for_a_raw_fork, .tinge_only = true, .uninitialized = true,
     .settings = "TINGE_COLLECT_EVERY=1M")
{
    pid_t (*raw_fork)(void) = (pid_t(*)(void))dlsym(RTLD_DEFAULT, "_Fork");

    if (!raw_fork)
        test_skip("this C library has no _Fork");
    GC_set_handle_fork(-1);
    check_raw_children(raw_fork);
}

static size_t finalized;

static void count_finalized(void *object, void *data)
{
    CHECK(probe_is_intact(object) && !data);
    finalized++;
}

TEST(a_child_inherits_finalizers)
{
    void **slots = GC_malloc(HERD * sizeof(void *));
    herd *held = herd_in(slots);

    for (size_t i = 0; i < HERD; i++)
        GC_register_finalizer(slots[i], count_finalized, NULL, NULL, NULL);
    collect();
    pid_t child = fork();
    if (child == 0) {
        fill(slots, 0, HERD * sizeof(void *));
        CHECK_RECLAIMED(held);
        CHECK(finalized >= MOST);
        _exit(0);
    }
    check_child(child);
    CHECK_KEPT(held);
    CHECK(finalized == 0);
    GC_reachable_here(slots);
}
