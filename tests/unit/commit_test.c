#include "granules.h"
#include "memory/granule_pool.h"
#include "memory/views.h"
#include "work/committer.h"

#include <pthread.h>
#include <sched.h>

static void start_eager(tinge_backing backing)
{
    start_pages(backing, TINGE_COMMIT_EAGER, 32);
}

/* Asks the kernel directly, so that a fault in the collector's way of asking is no excuse. */
static void need_shared_huge_pages(void)
{
    char *room = mmap(NULL, 2 * GRANULE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *granule = mmap((void *)tinge_round_up((uintptr_t)room, GRANULE), GRANULE,
                         PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

    *granule = 1;
    if (getpagesize() != 4096 || madvise(granule, GRANULE, MADV_COLLAPSE) != 0)
        cr_skip_test("the kernel gives no huge pages for shared memory");
    munmap(room, 2 * GRANULE);
}

static size_t shared_huge_bytes(void)
{
    const char *name = "ShmemPmdMapped:";
    const char *line = strstr(file_text("/proc/self/smaps_rollup"), name);

    return strtoul(line + strlen(name), NULL, 10) * TINGE_KIB;
}

/* For the whole machine: how often the kernel has had no huge page to collapse into. */
static size_t huge_pages_lacked(void)
{
    const char *name = "thp_collapse_alloc_failed ";
    const char *line = strstr(file_text("/proc/vmstat"), name);

    return line ? strtoul(line + strlen(name), NULL, 10) : 0;
}

Test(commit, small_heap_costs_only_what_is_touched)
{
    start_eager(TINGE_BACKING_VIEWS);
    *bytes_of(take(4)) = 1;
    cr_assert_eq(resident_bytes(), (size_t)getpagesize());
    cr_assert_not(tinge_granules_want_collapse() || tinge_granules_are_huge());
}

Test(commit, lazy_heap_never_populates)
{
    start_pages(TINGE_BACKING_PRIVATE, TINGE_COMMIT_LAZY, 32);
    *bytes_of(take(32)) = 1;
    cr_assert_eq(resident_bytes(), (size_t)getpagesize());
}

Test(commit, grown_heap_is_huge_and_so_become_its_first_granules)
{
    size_t lacked = huge_pages_lacked();

    need_shared_huge_pages();
    start_eager(TINGE_BACKING_VIEWS);
    char *early = bytes_of(take(4));

    early[12345] = 7;
    take(8);
    bool took_huge_pages = tinge_granules_are_huge() && tinge_granules_want_collapse();
    while (tinge_granules_collapse_one())
        continue;
    cr_assert_eq(early[12345], 7);
    if (huge_pages_lacked() != lacked)
        cr_skip_test("the kernel has run out of huge pages");
    cr_assert(took_huge_pages);
    cr_assert_gt(shared_huge_bytes(), 8 * GRANULE);
    cr_assert_not(tinge_granules_want_collapse());
}

Test(commit, with_no_committer_a_heap_that_creeps_up_is_not_waited_for)
{
    start_eager(TINGE_BACKING_VIEWS);
    tinge_config.background = false;
    take(24);
    tinge_pool.spell_began_ns = 0;

    size_t before_bytes = resident_bytes();
    take(1);
    cr_assert_eq(resident_bytes(), before_bytes);
    for (int i = 0; i < 6; i++)
        take(1);
    cr_assert_geq(resident_bytes(), before_bytes + 2 * GRANULE, "only a small share stays so");
}

static _Atomic bool stop;     /* sequentially consistent */
static _Atomic size_t sweeps; /* likewise */

/* Adds one to a word of every page, again and again. */
static void *sweep_small_heap(void *start)
{
    for (; !stop; sweeps++) {
        for (size_t at = 0; at < TINGE_SMALL_HEAP_BYTES; at += 4096)
            ++*(volatile size_t *)((char *)start + at);
    }
    return NULL;
}

Test(commit, no_store_is_lost_to_a_collapse_or_a_dropped_view)
{
    pthread_t writer;

    start_eager(TINGE_BACKING_VIEWS);
    tinge_extent early = take(4);
    uintptr_t color = tinge_layout.color_bits[TINGE_OLD][TINGE_REMAPPED];

    cr_assert_eq(pthread_create(&writer, NULL, sweep_small_heap, (void *)(early.start.at | color)),
                 0);
    take(1);
    do {
        size_t seen = sweeps;

        EVENTUALLY(sweeps > seen);
        tinge_views_drop((tinge_view_set){ color, true }, (tinge_offset){ 0 },
                         tinge_layout.reserved_bytes);
    } while (tinge_granules_collapse_one());
    stop = true;
    pthread_join(writer, NULL);

    for (size_t at = 0; at < early.bytes; at += 4096)
        cr_assert_eq(*(size_t *)(bytes_of(early) + at), sweeps);
}

Test(commit, only_a_mutator_that_waited_is_counted)
{
    tinge_granule_request request = { .bytes = 6 * GRANULE, .for_mutator = true };
    tinge_extent run;

    start_eager(TINGE_BACKING_PRIVATE);
    give(take(6));
    cr_assert(tinge_granules_take(request, &run));
    cr_assert_eq(tinge_counts.total.commit_waits, 0);
    cr_assert(tinge_granules_take(request, &run));
    cr_assert_eq(tinge_counts.total.commit_waits, 1);
}

Test(commit, old_kernel_still_populates)
{
    refuse_advice(MADV_HUGEPAGE, EINVAL);
    refuse_advice(MADV_COLLAPSE, EINVAL);
    refuse_advice(MADV_POPULATE_WRITE, EINVAL);
    refuse_advice(MADV_DONTDUMP, EINVAL);
    refuse_advice(MADV_DODUMP, EINVAL);
    start_eager(TINGE_BACKING_VIEWS);

    tinge_extent run = take(6);
    cr_assert_eq(resident_bytes(), run.bytes);
    cr_assert(run.zeroed && !memchr(bytes_of(run), 1, run.bytes) && !tinge_granules_are_huge());
}

Test(commit, refusal_midway_takes_nothing_and_leaves_nothing)
{
    tinge_extent run;

    start_eager(TINGE_BACKING_VIEWS);
    refuse_when(SYS_madvise, 0, BPF_JEQ, (unsigned)(tinge_layout.base + 7 * GRANULE), ENOMEM);
    errno = EDOM;
    bool taken = try_take(10, &run);
    int error = errno;

    cr_assert(!taken && error == EDOM);
    cr_assert(tinge_granules_committed_bytes() == 0 && resident_bytes() == 0);
    cr_assert(take(7).zeroed);
    cr_assert_not(tinge_granules_commit_ahead(SIZE_MAX));
    cr_assert_eq(tinge_granules_committed_bytes(), 7 * GRANULE);
}

Test(commit, file_with_no_room_is_an_error_and_no_sigbus)
{
    tinge_extent run;

    refuse(SYS_mremap, ENOSYS);
    refuse(SYS_ftruncate, 0); /* the file stays empty, so a store to any page would be fatal */
    start_eager(TINGE_BACKING_VIEWS);
    cr_assert_not(try_take(1, &run));
    refuse_advice(MADV_POPULATE_WRITE, EINVAL);
    cr_assert_not(try_take(1, &run));
}

Test(commit, data_limit_fails_cleanly_and_recovers)
{
    tinge_extent run;

    start_pages(TINGE_BACKING_PRIVATE, TINGE_COMMIT_LAZY, 512);
    rlim_t before = set_limit(RLIMIT_DATA, status_bytes("VmData:") + 32 * GRANULE);
    take(24);
    cr_assert_not(try_take(100, &run));
    set_limit(RLIMIT_DATA, before);
    bytes_of(take(100))[100 * GRANULE - 1] = 1;
}

static void dirty_and_give(size_t granules)
{
    tinge_extent run = take(granules);

    *bytes_of(run) = 1;
    give(run);
}

Test(commit, uncommitted_views_read_as_zero)
{
    start_eager(TINGE_BACKING_VIEWS);
    dirty_and_give(6);
    cr_assert_eq(tinge_granules_uncommit(0, 0), 6 * GRANULE);
    cr_assert_eq(resident_bytes(), 0);

    tinge_extent run = take(1);
    cr_assert(run.zeroed && *bytes_of(run) == 0);
}

Test(commit, pretended_uncommit_promises_no_zeroes)
{
    refuse_advice(MADV_REMOVE, 0);
    start_eager(TINGE_BACKING_VIEWS);
    dirty_and_give(1);
    cr_assert_eq(tinge_granules_uncommit(0, 0), GRANULE);

    tinge_extent run = take(1);
    cr_assert(*bytes_of(run) == 1 && !run.zeroed);
}

Test(commit, refused_uncommit_keeps_the_granules_cached)
{
    start_eager(TINGE_BACKING_VIEWS);
    dirty_and_give(2);
    refuse_advice(MADV_REMOVE, EINVAL);
    cr_assert_eq(tinge_granules_uncommit(0, 0), 0);
    cr_assert_eq(tinge_granules_committed_bytes(), 2 * GRANULE);
    cr_assert_not(take(1).zeroed);
}

static _Atomic bool has_taken;

static void *take_one(void *unused)
{
    tinge_extent extent;

    (void)try_take(1, &extent);
    has_taken = true;
    return unused;
}

Test(commit, a_take_at_the_goal_waits_for_the_granule_that_is_being_committed_ahead)
{
    claim ahead = { .first = 1, .count = 1 };
    pthread_t taker;

    start_pages(TINGE_BACKING_PRIVATE, TINGE_COMMIT_LAZY, 8);
    take(1);
    tinge_granules_set_goal(2 * GRANULE);
    tinge_pool_lock_for_transit();
    tinge_ledger_set(&tinge_pool.ledger, ahead.first, TINGE_LEDGER_MOVING);
    cr_assert(tinge_pool_commit(&ahead));
    tinge_pool_unlock();

    cr_assert_eq(pthread_create(&taker, NULL, take_one, NULL), 0);
    while (!has_taken && !tinge_pool.settled.waiters)
        sched_yield();
    tinge_lock_acquire(&tinge_pool.lock);
    tinge_pool_cache(ahead.first, tinge_now_ns());
    tinge_pool_end_transit();
    pthread_join(taker, NULL);
    cr_assert_eq(tinge_granules_used_bytes(), 2 * GRANULE);
    cr_assert_eq(PEEK(committed), 2);
}

Test(commit, fragmenting_adds_few_mappings)
{
    start_pages(TINGE_BACKING_VIEWS, TINGE_COMMIT_LAZY, 2000);
    size_t before = mapping_count();

    for (size_t i = 0; i < 2000; i++)
        take(1);
    for (size_t i = 0; i < 2000; i += 2)
        tinge_granules_give(tinge_offset_to_addr((tinge_offset){ i * GRANULE }), GRANULE);
    cr_assert_eq(tinge_granules_uncommit(0, 0), 1000 * GRANULE);
    cr_assert_lt(mapping_count(), before + 30);
}

static void aim(size_t ahead_bytes, size_t keep_bytes)
{
    tinge_committer_aim(ahead_bytes, keep_bytes);
    tinge_committer_start();
}

Test(committer, starts_no_thread_for_a_small_heap)
{
    start_eager(TINGE_BACKING_VIEWS);
    take(1);
    size_t threads = status_number("Threads:");

    aim(TINGE_SMALL_HEAP_BYTES, SIZE_MAX);
    cr_assert_eq(status_number("Threads:"), threads);
}

Test(committer, commits_ahead_then_gives_back_what_stays_idle)
{
    start_eager(TINGE_BACKING_VIEWS);
    *bytes_of(take(1)) = 1;
    aim(12 * GRANULE, SIZE_MAX);
    EVENTUALLY(tinge_granules_committed_bytes() == 12 * GRANULE && !tinge_granules_want_collapse());
    cr_assert_geq(resident_bytes(), 11 * GRANULE);
    EVENTUALLY(tinge_count_read(&tinge_counts.total.collector_cpu_ns) > 0);

    aim(0, 3 * GRANULE);
    EVENTUALLY(tinge_granules_committed_bytes() == 3 * GRANULE);
    cr_assert_leq(resident_bytes(), 3 * GRANULE);
}

Test(committer, heap_works_without_the_thread)
{
    start_eager(TINGE_BACKING_PRIVATE);
    refuse(SYS_clone3, EAGAIN);
    refuse_when(SYS_clone, 0, BPF_JSET, CLONE_THREAD, EAGAIN);
    aim(SIZE_MAX, SIZE_MAX);
    take(6);
    cr_assert_eq(tinge_granules_committed_bytes(), 6 * GRANULE);
}

Test(committer, child_starts_its_own)
{
    start_eager(TINGE_BACKING_PRIVATE);
    aim(6 * GRANULE, SIZE_MAX);
    EVENTUALLY(tinge_granules_committed_bytes() == 6 * GRANULE);

    tinge_granules_before_fork();
    pid_t child = fork();
    tinge_granules_after_fork(child == 0);
    if (!child) {
        alarm(30);
        tinge_committer_after_fork();
        aim(9 * GRANULE, SIZE_MAX);
        while (tinge_granules_committed_bytes() < 9 * GRANULE)
            tinge_sleep_ns(TINGE_MS);
        _exit(0);
    }
    cr_assert_eq(wait_for(child), 0);
}
