/* stacks.c: blocking regions, and threads that move to another stack. */
#include "harness.h"

#include <poll.h>
#include <ucontext.h>

static sem_t ready, finish;
static herd *outer, *inner;

static void *wait_blocked(void *result)
{
    sem_post(&ready);
    await(&finish);
    return result;
}

static void *hold_and_block_again(void *result)
{
    void *locals[HERD];

    inner = herd_in(locals);
    CHECK_KEPT(outer);
    result = GC_do_blocking(wait_blocked, result);
    GC_reachable_here(locals);
    return result;
}

static void *wait_then_become_active(void *result)
{
    wait_blocked(NULL);
    return GC_call_with_gc_active(hold_and_block_again, result);
}

static void *hold_and_block(void *result)
{
    void *locals[HERD];

    outer = herd_in(locals);
    result = GC_do_blocking(wait_then_become_active, result);
    GC_reachable_here(locals);
    return result;
}

TEST(the_active_frames_of_a_blocked_thread_are_roots)
{
    CHECK(sem_init(&ready, 0, 0) == 0 && sem_init(&finish, 0, 0) == 0);
    pthread_t thread = start_thread(hold_and_block, &ready);

    await(&ready);
    CHECK_KEPT(outer);
    sem_post(&finish);
    await(&ready);
    CHECK_KEPT(outer);
    CHECK_KEPT(inner);
    sem_post(&finish);
    CHECK(join_thread(thread) == &ready);
}

static void *poll_once(void *descriptor)
{
    sem_post(&ready);
    CHECK(poll(&(struct pollfd){ .fd = *(int *)descriptor, .events = POLLIN }, 1, -1) == 1);
    return NULL;
}

static void *poll_blocked(void *descriptor)
{
    return GC_do_blocking(poll_once, descriptor);
}

TEST(a_blocked_thread_is_not_interrupted)
{
    int ends[2];

    CHECK(sem_init(&ready, 0, 0) == 0 && pipe(ends) == 0);
    pthread_t thread = start_thread(poll_blocked, &ends[0]);
    await(&ready);
    for (int i = 0; i < 10; i++)
        CHECK_RECLAIMED(herd_make(probe_create));
    CHECK(write(ends[1], "", 1) == 1);
    join_thread(thread);
}

static void *check_locals(void *result)
{
    void *locals[HERD];

    CHECK_KEPT(herd_in(locals));
    GC_reachable_here(locals);
    return result;
}

TEST(an_active_thread_may_become_active)
{
    CHECK(GC_call_with_gc_active(check_locals, &ready) == &ready);
}

TEST(the_bottom_of_the_first_stack_is_known)
{
    struct GC_stack_base asked, stored;

    CHECK(GC_get_stack_base(&asked) == GC_SUCCESS && GC_get_my_stackbottom(&stored));
    CHECK((uintptr_t)asked.mem_base - (uintptr_t)&asked < MIB);
    CHECK((uintptr_t)GC_stackbottom - (uintptr_t)&asked < MIB && stored.mem_base == GC_stackbottom);
}

static ucontext_t home, coroutine;
static bool coroutine_ran;

static void run_coroutine(void)
{
    coroutine_ran = check_locals(&home) == &home;
}

static void visit_coroutine(void (*set_bottom)(void *bottom))
{
    struct GC_stack_base own;
    size_t bytes = 256 * KIB;
    char *stack = (char *)unscanned_words(bytes / sizeof(void *));

    GC_get_my_stackbottom(&own);
    CHECK(getcontext(&coroutine) == 0);
    coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = bytes };
    coroutine.uc_link = &home;
    makecontext(&coroutine, run_coroutine, 0);
    set_bottom(stack + bytes);
    CHECK(swapcontext(&home, &coroutine) == 0);
    set_bottom(own.mem_base);
    CHECK(coroutine_ran);
    check_locals(NULL);
}

static void set_bottom_by_variable(void *bottom)
{
    GC_stackbottom = bottom;
}

static void set_bottom_by_call(void *bottom)
{
    GC_alloc_lock();
    GC_set_stackbottom(NULL, &(struct GC_stack_base){ bottom });
    GC_alloc_unlock();
}

/* What Crystal does. */
TEST(the_first_thread_changes_stacks_by_a_variable)
{
    visit_coroutine(set_bottom_by_variable);
}

static void *visit_by_call(void *unused)
{
    visit_coroutine(set_bottom_by_call);
    return unused;
}

TEST(any_thread_changes_stacks_by_a_call)
{
    visit_by_call(NULL);
    join_thread(start_thread(visit_by_call, NULL));
}
