#include "arch.h"
#include "base/futex.h"
#include "os/memory.h"
#include "os/thread.h"
#include "os/write_watch.h"
#include "sandbox.h"

#include <pthread.h>
#include <signal.h>

#define THREADS 4
#define ROUNDS 50000

static tinge_lock lock;
static tinge_event event;
static unsigned long guarded;
static _Atomic unsigned progress; /* sequentially consistent */

static void *add_under_lock(void *unused)
{
    for (unsigned i = 0; i < ROUNDS; i++) {
        tinge_lock_acquire(&lock);
        unsigned long seen = guarded;
        if (i % 5000 == 0)
            tinge_sleep_ns(100 * TINGE_US); /* so that the others run out of spins */
        guarded = seen + 1;
        tinge_lock_release(&lock);
    }
    return unused;
}

Test(futex, lock_excludes)
{
    pthread_t threads[THREADS];

    for (size_t i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, add_under_lock, NULL), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    cr_assert_eq(guarded, (unsigned long)THREADS * ROUNDS);
    cr_assert(tinge_lock_try(&lock));
    cr_assert_not(tinge_lock_try(&lock));
}

static void *take_turns(void *second)
{
    for (unsigned turn = second != NULL; turn < 2000;) {
        uint32_t seen = tinge_event_read(&event);

        if (progress != turn) {
            tinge_event_wait(&event, seen, TINGE_FOREVER);
            continue;
        }
        progress++;
        turn += 2;
        tinge_event_signal(&event);
    }
    return NULL;
}

Test(futex, no_signal_is_missed)
{
    pthread_t other;

    cr_assert_eq(pthread_create(&other, NULL, take_turns, &event), 0);
    take_turns(NULL);
    pthread_join(other, NULL);
    cr_assert_eq(progress, 2000);
}

Test(futex, wait_times_out_and_keeps_errno)
{
    uint64_t start_ns = tinge_now_ns();

    errno = EDOM;
    tinge_event_wait(&event, tinge_event_read(&event), 5 * TINGE_MS);
    int error = errno;
    cr_assert_eq(error, EDOM);
    cr_assert_geq(tinge_now_ns() - start_ns, 5 * TINGE_MS);
}

static void count_signal(int number)
{
    (void)number;
    progress++;
}

static void *sleep_while_cancelled(void *slept_ns)
{
    uint64_t start_ns = tinge_now_ns();

    progress = 1;
    tinge_sleep_ns(200 * TINGE_MS);
    *(uint64_t *)slept_ns = tinge_now_ns() - start_ns;
    return NULL;
}

Test(clock, sleep_outlasts_signals_and_cancellation)
{
    pthread_t sleeper;
    uint64_t slept_ns = 0;

    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = count_signal }, NULL);
    cr_assert_eq(pthread_create(&sleeper, NULL, sleep_while_cancelled, &slept_ns), 0);
    EVENTUALLY(progress == 1);
    tinge_sleep_ns(5 * TINGE_MS);
    pthread_kill(sleeper, SIGUSR1);
    pthread_cancel(sleeper);
    pthread_join(sleeper, NULL);
    cr_assert_geq(slept_ns, 200 * TINGE_MS);
}

/* More than a collector thread's whole stack, out of which glibc takes it. */
static _Thread_local volatile char large_tls[1 << 20];

typedef struct self_report {
    bool ours;
    sigset_t blocked;
    char name[16];
    size_t stack_left;
} self_report;

static void describe_self(void *argument)
{
    self_report *report = argument;
    uintptr_t low, high;

    large_tls[0] = 1;
    report->ours = tinge_thread_is_ours();
    pthread_sigmask(SIG_BLOCK, NULL, &report->blocked);
    prctl(PR_GET_NAME, report->name);
    if (tinge_thread_stack(&low, &high))
        report->stack_left = (uintptr_t)__builtin_frame_address(0) - low;
    progress++;
}

Test(thread, is_named_deaf_and_has_room_beside_large_tls)
{
    static self_report report;

    cr_assert(tinge_thread_spawn("a-name-that-is-too-long", describe_self, &report));
    EVENTUALLY(progress == 1);
    cr_assert(report.ours && !tinge_thread_is_ours());
    cr_assert_str_eq(report.name, "a-name-that-is-");
    cr_assert(sigismember(&report.blocked, SIGTERM) && sigismember(&report.blocked, SIGRTMAX));
    cr_assert_geq(report.stack_left, 100 * TINGE_KIB);
}

static void report_in(void *unused)
{
    (void)unused;
    progress++;
}

Test(thread, any_number_can_start_one_after_another)
{
    for (unsigned i = 1; i <= 300; i++) {
        cr_assert(tinge_thread_spawn("brief", report_in, NULL));
        if (i % 20 == 0)
            EVENTUALLY(progress == i);
    }
}

Test(thread, refusal_is_reported)
{
    refuse(SYS_clone3, EAGAIN);
    refuse_when(SYS_clone, 0, BPF_JSET, CLONE_THREAD, EAGAIN);
    cr_assert_not(tinge_thread_spawn("refused", report_in, NULL));
}

Test(thread, captured_stack_pointer_lies_in_the_stack)
{
    tinge_registers registers;
    uintptr_t low, high, pointer = tinge_registers_capture(&registers);

    cr_assert(tinge_thread_stack(&low, &high));
    cr_assert(low < pointer && pointer <= (uintptr_t)__builtin_frame_address(0) && pointer < high);
}

Test(meta, mapping_is_sparse_undumped_and_registered_until_unmapped)
{
    size_t resident = status_bytes("RssAnon:");
    char *table = tinge_meta_map(TINGE_GIB);
    uintptr_t start = (uintptr_t)table, end;

    cr_assert(table && table[TINGE_GIB - 1] == 0);
    cr_assert_lt(status_bytes("RssAnon:"), resident + 32 * TINGE_MIB);
    cr_assert(mapping_has_flag(start, "dd"));
    cr_assert(tinge_meta_find(start + 5, &end) && end == start + TINGE_GIB);
    cr_assert(!tinge_meta_find(1, &end) && end <= start && tinge_meta_find(end, &end));
    cr_assert(!tinge_meta_find(UINTPTR_MAX - 1, &end) && end == UINTPTR_MAX);

    tinge_meta_unmap(table, TINGE_GIB);
    cr_assert_not(tinge_meta_find(start, &end) || is_readable(start));
}

Test(meta, refused_mapping_is_null)
{
    cr_assert_null(tinge_meta_map(SIZE_MAX));
    refuse_when(SYS_mmap, 2, BPF_JEQ, 6 * TINGE_MIB, ENOMEM);
    cr_assert_null(tinge_meta_map(6 * TINGE_MIB));
}

static void assert_release_zeroes_exactly_its_range(void)
{
    const size_t bytes = 256 * TINGE_KIB;
    char *table = tinge_meta_map(bytes);
    uint64_t seed = 3;

    for (unsigned round = 0; round < 50; round++) {
        size_t from = random_below(&seed, bytes);
        size_t length = random_below(&seed, bytes - from) >> round % 8;

        memset(table, 1, bytes);
        tinge_meta_release(table + from, length);
        for (size_t i = 0; i < bytes; i++) {
            if (table[i] != (i - from >= length))
                cr_assert_fail("byte %zu after releasing %zu from %zu", i, length, from);
        }
    }
}

Test(meta, release_zeroes_exactly_its_range)
{
    assert_release_zeroes_exactly_its_range();
    refuse_advice(MADV_DONTNEED, EINVAL);
    assert_release_zeroes_exactly_its_range();
}

Test(meta, release_zeroes_where_the_kernel_only_pretends)
{
    refuse_advice(MADV_DONTNEED, 0);
    assert_release_zeroes_exactly_its_range();
}

static void *map_and_find(void *unused)
{
    for (unsigned i = 0; i < 500; i++) {
        char *table = tinge_meta_map(100);
        uintptr_t end;

        progress += tinge_meta_find((uintptr_t)table, &end);
        tinge_meta_unmap(table, 100);
    }
    return unused;
}

Test(meta, threads_may_map_at_once)
{
    pthread_t threads[THREADS];

    for (size_t i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, map_and_find, NULL), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    cr_assert_eq(progress, THREADS * 500);
}

static tinge_address_range watched;
static unsigned rests, rests_midway;

static void pass_over(tinge_address_range pages, void *unused)
{
    (void)pages, (void)unused;
}

/* Asking arms the pages, as it does for a mark. */
static bool is_watched(uintptr_t from, uintptr_t to)
{
    return tinge_pagemap_each_written((tinge_written_query){ .range = { from, to }, .rearm = true },
                                      pass_over, NULL);
}

static void note_rest(uint64_t duration_ns)
{
    uintptr_t page_bytes = (uintptr_t)getpagesize();

    rests++;
    rests_midway += duration_ns > 0 && duration_ns <= TINGE_MS &&
                    !is_watched(watched.start, watched.start + page_bytes) &&
                    is_watched(watched.end - page_bytes, watched.end);
}

Test(write_watch, a_large_range_is_let_go_in_parts_with_rests_between)
{
    const size_t bytes = 32 * TINGE_UNWATCH_STEP_BYTES;

    if (tinge_write_watch_open() != 0 || tinge_pagemap_open() != 0)
        cr_skip_test("the kernel does not record written pages");
    if (getpagesize() > 4096)
        cr_skip_test("so few pages need no rest");

    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert_neq(memory, MAP_FAILED);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    memset(memory, 1, bytes);
    watched = (tinge_address_range){ (uintptr_t)memory, (uintptr_t)memory + bytes };
    cr_assert_eq(tinge_write_watch_add(watched), 0);
    cr_assert(is_watched(watched.start, watched.end));

    tinge_write_watch_remove(watched, note_rest);
    cr_assert_gt(rests, 0);
    cr_assert_eq(rests_midway, rests);
    cr_assert_not(is_watched(watched.end - TINGE_MIB, watched.end));
}
