/* fork_test.c: a child gets a heap of its own, or if it was not copied an explanation. */
#include "fixture.h"

#include <stdatomic.h>
#include <sys/mman.h>

TestSuite(fork, .timeout = 120);

static int wait_blocked(tinge_thread *t, pid_t child)
{
    tinge_blocking_begin(t);
    int status = wait_for(child);
    tinge_blocking_end(t);
    return status;
}

Test(fork, a_child_that_leaves_the_heap_alone_notices_nothing)
{
    tinge_thread *t = start();
    cell *held = new_cell(t, 42);

    TINGE_FRAME(t, held);
    tinge_blocking_begin(t);
    pid_t child = fork_captured();
    tinge_blocking_end(t);
    if (child == 0) {
        execl("/bin/sh", "sh", "-c", "exit 7", (char *)NULL);
        _exit(1);
    }
    cr_assert_eq(wait_blocked(t, child), 7);
    collect_and_reuse(t);
    cr_assert_eq(held->value, 42);
}

#define LENGTH 10000

static _Atomic bool stop;

static void *allocate_until_stopped(void *unused)
{
    tinge_thread *t = tinge_attach();
    tinge_ref *ring = tinge_alloc_refs(t, 100);

    TINGE_FRAME(t, ring);
    for (size_t i = 0; !stop; i++)
        tinge_store(t, &ring[i % 100], tinge_alloc_bytes(t, i % 300));
    return unused;
}

/* How many cells held `value`. It changes them all. */
static long replace_all(tinge_thread *t, cell *list, long value, long replacement)
{
    long count = 0;

    for (; list; list = cell_in(t, &list->next)) {
        count += list->value == value;
        list->value = replacement;
    }
    return count;
}

static int carry_on_in_child(tinge_thread *t, cell *list, long value)
{
    uint64_t cycles = stats_now().cycles;

    TINGE_FRAME(t, list);
    if (replace_all(t, list, value, -1) != LENGTH)
        return 1;
    stop = true;
    join_thread(t, start_thread(allocate_until_stopped, NULL));
    collect_and_reuse(t);
    if (stats_now().cycles == cycles || replace_all(t, list, -1, -2) != LENGTH)
        return 2;
    return allocated(t, &tinge_refs_type) == 0 ? 0 : 3; /* the other threads' rings */
}

static void fork_while_others_allocate(tinge_switch conservative)
{
    tinge_thread *t = start_with(
        (tinge_options){ .collect_every_bytes = MIB, .conservative_stacks = conservative });
    cell *list = NULL;

    TINGE_FRAME(t, list);
    for (long i = 0; i < LENGTH; i++) {
        cell *front = new_cell(t, 0);

        tinge_store(t, &front->next, list);
        list = front;
    }

    pthread_t threads[] = { start_thread(allocate_until_stopped, NULL),
                            start_thread(allocate_until_stopped, NULL) };
    for (long round = 0; round < 4; round++) {
        litter(t, 2 * MIB);

        pid_t child = fork_captured();
        if (child == 0)
            _exit(carry_on_in_child(t, list, round));
        cr_assert_eq(replace_all(t, list, round, round + 1), LENGTH);

        int status = wait_blocked(t, child);
        cr_assert(status == 0 || (status == 3 && conservative), "%d: %s", status, captured());
    }
    stop = true;
    join_thread(t, threads[0]);
    join_thread(t, threads[1]);
    cr_assert(replace_all(t, list, 4, 0) == LENGTH && stats_now().cycles >= 4);
}

Test(fork, each_side_collects_a_heap_of_its_own)
{
    fork_while_others_allocate(TINGE_DEFAULT);
}

/* The child forks in its turn and ends at once, as in daemon(). The array is a large page. */
static void pass_on_to_grandchild(void)
{
    enum { BYTES = 12 * MIB };
    tinge_thread *t = start();
    char *bytes = tinge_alloc_bytes(t, BYTES);

    TINGE_FRAME(t, bytes);
    memset(bytes, 7, BYTES);
    char *pinned = tinge_pin(t, bytes);
    litter(t, 16 * MIB);
    tinge_collect(t); /* which leaves free granules that are not zero */

    cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    pid_t child = fork();
    if (child == 0) {
        pinned[0]++;
        if (fork() != 0)
            _exit(0);

        bool right = bytes[0] == 8 && bytes[1] == 7 && !memcmp(bytes + 1, bytes + 2, BYTES - 2);
        for (int i = 0; i < 100000; i++)
            right &= !memchr(tinge_alloc_bytes(t, 1000), 0xa5, 1000);
        _exit(!right);
    }
    cr_assert_eq(wait_blocked(t, child), 0);

    int status = -1;
    cr_assert(wait(&status) > 0 && status == 0 && bytes[0] == 7, "status %d", status);
}

Test(fork, a_grandchild_has_the_heap_of_the_child)
{
    pass_on_to_grandchild();
}

#if defined(TINGE_MODE_PLAIN) || defined(TINGE_MODE_FIXED)

Test(fork, each_side_collects_with_conservative_stacks)
{
    fork_while_others_allocate(TINGE_ON);
}

#else

Test(fork, views_of_a_file_are_copied_too)
{
    refuse(SYS_mremap, ENOMEM);
    pass_on_to_grandchild();
    cr_assert(tinge_layout.is_file);
}

Test(fork, neither_young_garbage_nor_free_memory_is_copied)
{
    tinge_thread *t = start();

    litter(t, 32 * MIB);
    pid_t child = fork();
    if (child == 0)
        _exit(stats_now().committed_bytes > 8 * MIB);
    cr_assert(wait_blocked(t, child) == 0 && stats_now().committed_bytes >= 32 * MIB);
}

Test(fork, the_parent_keeps_nothing_of_the_copy)
{
    tinge_thread *t = start();
    size_t mappings = 0;

    for (int round = 0; round < 4; round++) {
        mappings = mapping_count();

        pid_t child = fork();
        if (child == 0)
            _exit(0);
        cr_assert_eq(wait_blocked(t, child), 0);
    }
    cr_assert_eq(mapping_count(), mappings);
}

static void assert_child_is_told(tinge_thread *t, const char *reason)
{
    volatile cell *held = new_cell(t, 42);

    TINGE_FRAME(t, held);
    for (int use = 0; use < 4; use++) {
        pid_t child = fork_captured();

        if (child == 0) {
            if (use == 0)
                held->value = -1;
            else if (use == 1)
                new_cell(t, -1);
            else if (use == 2)
                tinge_collect(t);
            else
                tinge_attach();
            _exit(0);
        }
        assert_stopped(child, reason);
    }
    cr_assert(survivors(t, &cell_type) == 1 && held->value == 42);
}

Test(fork, with_the_copy_off_a_child_is_told_so)
{
    assert_child_is_told(start_with((tinge_options){ .copy_on_fork = TINGE_OFF }),
                         "TINGE_COPY_ON_FORK");
}

Test(fork, with_safepoints_disabled_nothing_is_copied)
{
    tinge_thread *t = start();

    tinge_safepoints_disable(t);
    pid_t child = fork_captured();
    if (child == 0) {
        new_cell(t, 0);
        _exit(0);
    }
    assert_stopped(child, "could not be a safepoint");
}

Test(fork, a_child_whose_copy_was_refused_is_told_so)
{
    tinge_thread *t = start();

    new_cell(t, 0);
    refuse_advice(MADV_POPULATE_WRITE, ENOMEM);
    assert_child_is_told(t, "refused the memory to copy it");
}

Test(fork, any_other_fault_in_a_child_without_a_heap_is_still_a_fault)
{
    start_with((tinge_options){ .copy_on_fork = TINGE_OFF });

    pid_t child = fork_captured();
    if (child == 0) {
        *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
        _exit(0);
    }
    cr_assert_eq(wait_for(child), -SIGSEGV);
}

#endif
