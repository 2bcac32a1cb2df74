/* neighbours.c: what else a process may be doing with the kernel, and with its own threads. */
#include "harness.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <malloc.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static void *volatile root;

static int open_userfaultfd(void)
{
    int file = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);

    if (file < 0 || ioctl(file, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) != 0)
        test_skip("userfaultfd is refused here");
    return file;
}

/* Nobody serves the faults, so a cycle that caused one would never end. */
static void check_may_register(char *pages)
{
    struct uffdio_register request = { .range = { (uintptr_t)pages, MIB },
                                       .mode = UFFDIO_REGISTER_MODE_MISSING };
    int file = open_userfaultfd();
    hidden probe = probe_create_at((void **)pages, 0);

    background_cycles_start();
    for (int i = 0; i < 200; i++) {
        CHECK(ioctl(file, UFFDIO_REGISTER, &request) == 0);
        if (i % 100 == 1)
            background_cycles_await();
        CHECK(ioctl(file, UFFDIO_UNREGISTER, &request.range) == 0);
        usleep(300);
    }
    background_cycles_stop();
    CHECK(probe_is_alive(probe));
}

TEST(a_program_may_use_userfaultfd_on_its_mappings, .least_cycles = 4, .once = true)
{
    check_may_register(map_pages(MIB, MAP_PRIVATE));
}

TEST(and_on_its_blocks, .least_cycles = 4, .once = true)
{
    check_may_register(root = aligned_alloc(MIB, MIB));
}

static void *wait_for_ever(void *unused)
{
    pause();
    return unused;
}

TEST(a_full_queue_of_signals_does_not_stop_collection, .least_cycles = 4)
{
    for (int i = 0; i < 4; i++)
        start_thread(wait_for_ever, NULL);
    CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 0, 0 }) == 0);
    CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){ 0 }) == -1 && errno == EAGAIN);

    hidden probe = probe_create_at(&root, 0);
    check_all_live(&probe, 1);
    run_cycles();
}

static void *collect_pinned_and_humble(void *processors)
{
    cpu_set_t one;
    int first = 0;

    while (!CPU_ISSET(first, (cpu_set_t *)processors))
        first++;
    CPU_ZERO(&one);
    CPU_SET(first, &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK(setpriority(PRIO_PROCESS, (id_t)gettid(), 19) == 0);
    run_cycles();
    return NULL;
}

TEST(collector_threads_have_the_processs_processors_and_priority, .least_cycles = 4, .once = true)
{
    cpu_set_t all, its;
    int niceness = getpriority(PRIO_PROCESS, 0), checked = 0;

    CHECK(sched_getaffinity(0, sizeof all, &all) == 0);
    pthread_join(start_thread(collect_pinned_and_humble, &all), NULL);
    run_cycles();

    DIR *tasks = opendir("/proc/self/task");
    for (const struct dirent *each; (each = readdir(tasks));) {
        pid_t id = (pid_t)strtol(each->d_name, NULL, 10);

        if (id && id != getpid() && sched_getaffinity(id, sizeof its, &its) == 0) {
            CHECK(CPU_EQUAL(&its, &all) && getpriority(PRIO_PROCESS, (id_t)id) == niceness);
            checked++;
        }
    }
    CHECK(checked >= 2);
}

/* Strict overcommit charges what is writable, and mlockall makes it resident. */
TEST(tables_are_writable_only_as_far_as_they_are_used,
     .settings = "TINGE_LEAKS=on TINGE_LEAK_STATUS=0 TINGE_LEAK_CHILDREN=off TINGE_MAX_HEAP=256G "
                 "TINGE_WORKERS=2",
     .once = true)
{
    churn(5 * MIB);
    CHECK(status_field("VmData:") * KIB < 48 * MIB);
    if (mlockall(MCL_CURRENT) == 0)
        CHECK(status_field("VmRSS:") * KIB < 64 * MIB);
}

TEST(untouched_shared_memory_stays_untouched, .least_cycles = 2)
{
    char *pages = map_pages(64 * MIB, MAP_SHARED);
    hidden probe = probe_create_at((void **)(pages + 60 * MIB), 0);

    check_all_live(&probe, 1);
    CHECK(resident_pages_in(pages, 56 * MIB) == 0);
}

static uint64_t next_random(void)
{
    static uint64_t state = 1;

    return state = state * 6364136223846793005U + 1442695040888963407U;
}

/* One word of the noise is made to point into the block, as one in a few million would by chance.
 */
static NOINLINE hidden point_deep_from(uint64_t *word)
{
    char *block = malloc(4 * MIB);

    *word = (uintptr_t)(block + 3 * MIB) | UINT64_C(0x1234) << 48;
    return hide(block);
}

static NOINLINE bool is_allocated(hidden block)
{
    return malloc_usable_size(reveal(block)) != 0;
}

TEST(noise_keeps_no_large_block_but_a_tagged_pointer_does, .least_cycles = 4)
{
    enum { COUNT = 4 };
    static uint64_t noise[COUNT][200], tagged[COUNT][200];
    hidden by_noise[COUNT], by_tag[COUNT];
    size_t kept = 0;

    for (size_t i = 0; i < COUNT; i++) {
        for (size_t k = 0; k < 200; k++)
            noise[i][k] = next_random();
        by_noise[i] = point_deep_from(&noise[i][100]);
        by_tag[i] = point_deep_from(&tagged[i][100]);
    }
    run_cycles();
    for (size_t i = 0; i < COUNT; i++) {
        CHECK(is_allocated(by_tag[i]));
        kept += is_allocated(by_noise[i]);
    }
    __asm__ volatile("" : : "r"(noise), "r"(tagged) : "memory");
    CHECK(kept < COUNT);
}

static void *leak_a_little(void *start)
{
    pthread_barrier_wait(start);
    for (int i = 0; i < 4000; i++)
        CHECK(malloc(250));
    return NULL;
}

/* They leak 128 MiB through about 20 MiB of room. With a cycle for each that is refused, there
 * would be hundreds. */
TEST(threads_that_wait_for_memory_share_a_cycle, .settings = UNFORCED " TINGE_MAX_HEAP=48M",
     .least_cycles = 4, .most_cycles = 60)
{
    pthread_barrier_t start;
    pthread_t threads[128];

    for (int i = 0; i < 24 * 1024; i++) {
        void **node = malloc(1000);
        *node = root;
        root = node;
    }
    pthread_barrier_init(&start, NULL, COUNT_OF(threads));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = start_thread(leak_a_little, &start);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
}

/* A sleep that went by that library's clock would begin anew at each stop. */
TEST(another_preloaded_library_may_allocate_and_stop_the_clock,
     .settings = "TINGE_LOG=on TINGE_TRACE=/dev/null", .beside = "libpreload-interposer.so",
     .says = "cycle 4:", .least_cycles = 4, .once = true)
{
    CHECK(now_seconds() == 2e9);
    background_cycles_start();
    CHECK(usleep(100000) == 0);
    background_cycles_stop();
}
