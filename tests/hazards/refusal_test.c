/* refusal_test.c: each system call of the linked modes is made to fail, under a whole program. The
 * collector must do without it, or say so through tinge_init() or ENOMEM. */
#include "base/clock.h"
#include "program.h"

#include <stdatomic.h>

#define MIB TINGE_MIB
#define REFUSED_TO_START 10
#define REFUSED_TO_ALLOCATE 11

typedef struct refusal {
    const char *name;
    unsigned call;
    int error;
    bool essential; /* the program may get an error */
    bool after_start;
} refusal;

#define SPARE(call, error) ((refusal){ #call, SYS_##call, error, false, false })
#define ESSENTIAL(call, error) ((refusal){ #call, SYS_##call, error, true, false })

static void apply(const refusal *refused)
{
    refuse(refused->call, refused->error);
    if (refused->call == SYS_clone)
        refuse(SYS_clone3, refused->error);
}

static void run_refused(void *argument)
{
    const refusal *refused = argument;

    setenv("TINGE_LOG", "1", 1);
    setenv("TINGE_WORKERS", "2", 1);
    if (!refused->after_start)
        apply(refused);
    if (try_start(16 * MIB) != 0)
        _exit(errno == ENOMEM ? REFUSED_TO_START : 1);

    tinge_thread *t = tinge_attach();
    if (refused->after_start)
        apply(refused);
    if (!push(t, NULL))
        _exit(errno == ENOMEM ? REFUSED_TO_ALLOCATE : 1);
    exercise(t, 24 * MIB);
    tinge_trim(t);
    exercise(t, MIB);
}

static void expect_survival(refusal refused)
{
    for (int late = 0; late < 2; late++) {
        refused.after_start = late;
        capture_stderr();

        int status = in_child(run_refused, &refused);
        bool reported = status == REFUSED_TO_START || status == REFUSED_TO_ALLOCATE;

        cr_expect(status == 0 || (refused.essential && reported), "without %s %s the start: %d\n%s",
                  refused.name, late ? "after" : "before", status, captured());
        if (status == REFUSED_TO_START)
            ASSERT_HAS(captured(), "heap");
    }
}

Test(refusal, calls_that_describe_the_machine_can_be_spared)
{
    expect_survival(SPARE(openat, EMFILE));
    expect_survival(SPARE(read, EIO));
    expect_survival(SPARE(close, EIO));
    expect_survival(SPARE(fstat, EPERM));
    expect_survival(SPARE(sysinfo, EPERM));
    expect_survival(SPARE(prlimit64, EPERM));
    expect_survival(SPARE(sched_getaffinity, EPERM));
    expect_survival(SPARE(get_mempolicy, ENOSYS));
}

Test(refusal, calls_that_tune_memory_can_be_spared)
{
    expect_survival(SPARE(madvise, EINVAL));
    expect_survival(SPARE(mincore, EPERM));
    expect_survival(SPARE(mremap, ENOMEM));
    expect_survival(SPARE(memfd_create, ENOSYS));
    expect_survival(SPARE(ftruncate, ENOSPC));
}

Test(refusal, calls_that_serve_threads_and_the_log_can_be_spared)
{
    expect_survival(SPARE(clone, EAGAIN));
    expect_survival(SPARE(prctl, EPERM));
    expect_survival(SPARE(sched_setaffinity, EPERM));
    expect_survival(SPARE(sched_yield, EPERM));
    expect_survival(SPARE(membarrier, ENOSYS));
    expect_survival(SPARE(clock_nanosleep, EPERM));
    expect_survival(SPARE(write, ENOSPC));
}

Test(refusal, calls_that_supply_memory_give_an_error)
{
    expect_survival(ESSENTIAL(mmap, ENOMEM));
    expect_survival(ESSENTIAL(munmap, ENOMEM));
    expect_survival(ESSENTIAL(mprotect, ENOMEM));
    expect_survival(ESSENTIAL(madvise, ENOMEM));
}

static void keep_small_without_threads(void *unused)
{
    tinge_thread *t = start(1024 * MIB);

    (void)unused;
    apply(&SPARE(clone, EAGAIN));
    make_garbage(t, 256 * MIB);
    MUST(status_number("Threads:") == 1 && stats().peak_committed_bytes < 192 * MIB);
}

Test(refusal, without_threads_cycles_still_run_before_the_heap_is_full)
{
    cr_assert_eq(in_child(keep_small_without_threads, NULL), 0);
}

/* Each link leaves its leaves on the mark stacks, which come to 8 MB. */
static void mark_a_comb_without_address_space(void *unused)
{
    enum { LINKS = 2000, SLOTS = 500 };

    (void)unused;
    setenv("TINGE_WORKERS", "1", 1);

    tinge_thread *t = start(256 * MIB);
    tinge_ref *comb = NULL, *link = NULL;
    TINGE_FRAME(t, comb, link);

    for (size_t i = 0; i < LINKS; i++, comb = link) {
        MUST(link = tinge_alloc_slow(t, &tinge_refs_type, SLOTS + 1));
        tinge_store_call(t, &link[SLOTS], comb);
        for (size_t slot = 0; slot < SLOTS; slot++) {
            cell *leaf = push(t, NULL);
            tinge_store_call(t, &link[slot], leaf);
        }
    }
    tinge_collect(t);
    tinge_trim(t);
    set_limit(RLIMIT_AS, 0);
    tinge_collect(t);
    make_garbage(t, 8 * MIB);

    size_t leaves = 0;
    for (link = comb; link; link = tinge_load_call(t, &link[SLOTS]))
        for (size_t slot = 0; slot < SLOTS; slot++)
            leaves += check_list(t, tinge_load_call(t, &link[slot])) / CELL_BYTES;
    MUST(leaves == (size_t)LINKS * SLOTS);
}

Test(refusal, marking_goes_on_past_its_reserve_of_stacks)
{
    cr_assert_eq(in_child(mark_a_comb_without_address_space, NULL), 0);
}

/* The program is linked with --wrap=malloc, which catches the collector's own calls. */
void *__real_malloc(size_t bytes); /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
void *__wrap_malloc(size_t bytes); /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */

static _Atomic bool malloc_fails;
static _Atomic unsigned malloc_failures;

void *__wrap_malloc(size_t bytes) /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
{
    if (!malloc_fails)
        return __real_malloc(bytes);
    malloc_failures++;
    return NULL;
}

Test(refusal, without_malloc_attaching_fails_and_no_store_is_lost)
{
    enum { SLOTS = 100000, STRIDE = 500 };

    cr_assert_eq(try_start(64 * MIB), 0);
    malloc_fails = true;
    cr_assert(!tinge_attach() && errno == ENOMEM);
    malloc_fails = false;

    tinge_thread *t = tinge_attach();
    tinge_ref *old = tinge_alloc_slow(t, &tinge_refs_type, SLOTS);
    TINGE_FRAME(t, old);
    tinge_collect(t);

    malloc_fails = true;
    for (size_t i = 0; i < SLOTS; i += STRIDE) {
        cell *young = build_list(t, 3 * CELL_BYTES, 1);
        tinge_store_call(t, &old[i], young);
    }
    for (int cycle = 0; cycle < 3; cycle++) {
        tinge_collect_young(t);
        make_garbage(t, 4 * MIB);
    }
    cr_assert(malloc_failures > 1 || mode() == TINGE_FIXED, "no card buffer was refused");
    for (size_t i = 0; i < SLOTS; i += STRIDE)
        MUST(check_list(t, tinge_load_call(t, &old[i])) == 3 * CELL_BYTES);
}

static void sleep_refused(void *unused)
{
    (void)unused;
    refuse(SYS_clock_nanosleep, EPERM);

    uint64_t start_ns = tinge_now_ns();
    tinge_sleep_ns(20 * TINGE_MS);
    _exit(tinge_now_ns() - start_ns < 20 * TINGE_MS);
}

/* Callers count their sleeps to tell when to give up. */
Test(refusal, a_sleep_lasts_without_the_call_for_it)
{
    cr_assert_eq(in_child(sleep_refused, NULL), 0, "it came back early");
}
