/* hardship.c: programs that leave the collector little to work with. */
#include "harness.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

#define GUARD_INSTALL 102
#define CONCURRENT "TINGE_COLLECT_EVERY=1M"

static atomic_bool stop;
static pthread_barrier_t all_here;
void *guarded[2];

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static int protect(void *page)
{
    return mprotect(page, page_bytes(), PROT_NONE);
}

static int install_guard(void *page)
{
    return madvise(page, page_bytes(), GUARD_INSTALL);
}

static void check_guarded_objects(int (*guard)(void *page))
{
    for (size_t bytes = 4 * page_bytes(); bytes <= 64 * page_bytes(); bytes *= 16) {
        char *object = GC_memalign(page_bytes(), bytes);

        fill(object, 0, bytes);
        herd *below = herd_in((void **)object);
        herd *above = herd_in((void **)(object + 2 * page_bytes()));
        if (guard(object + page_bytes()) != 0)
            test_skip("this kernel has no guard regions");
        CHECK_KEPT(below);
        CHECK_KEPT(above);
        guarded[bytes > 4 * page_bytes()] = object;
    }
}

TEST(an_object_is_scanned_around_a_protected_page, .tinge_only = true, .settings = CONCURRENT,
     .races = true)
{
    check_guarded_objects(protect);
}

TEST(an_object_is_scanned_around_a_guard_region, .tinge_only = true, .settings = CONCURRENT)
{
    check_guarded_objects(install_guard);
}

static NOINLINE void drop_guarded_objects(size_t bytes, int (*guard)(void *page))
{
    for (int i = 0; i < 20; i++)
        (void)guard((char *)GC_memalign(page_bytes(), bytes) + page_bytes());
}

TEST(a_guard_ends_when_its_object_is_reclaimed, .tinge_only = true)
{
    for (size_t bytes = 4 * page_bytes(); bytes <= 64 * page_bytes(); bytes *= 16) {
        drop_guarded_objects(bytes, protect);
        drop_guarded_objects(bytes, install_guard);
        collect();
        for (int i = 0; i < 60; i++)
            fill(GC_memalign(page_bytes(), bytes), 1, bytes);
    }
}

static void *churn_and_collect(void *unused)
{
    while (!stop) {
        churn(256 * KIB);
        GC_gcollect();
        usleep(100);
    }
    return unused;
}

static void **volatile list;

/* Through small cycles in one pause, the start of the collector's threads, and concurrent ones. */
static void outgrow_a_small_heap(void)
{
    size_t count = 0;

    for (size_t i = 0; i < 20000; i++) {
        void **cell = GC_malloc(1000);

        *cell = list;
        list = cell;
    }
    GC_gcollect();
    for (void **cell = list; cell; cell = *cell)
        count++;
    exit(count == 20000 ? 5 : 1);
}

static void run_on_fiber_of_8_kib(void)
{
    static ucontext_t fiber;
    char *pages = map_pages(72 * KIB, MAP_PRIVATE);

    if (getauxval(AT_MINSIGSTKSZ) > 5 * KIB)
        test_skip("no signal fits on such a fiber here");
    CHECK(mprotect(pages, 64 * KIB, PROT_NONE) == 0);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){ .ss_sp = pages + 64 * KIB, .ss_size = 8 * KIB };
    makecontext(&fiber, outgrow_a_small_heap, 0);
    setcontext(&fiber);
}

TEST(a_fiber_of_8_kib_may_collect_and_exit, .tinge_only = true, .settings = "TINGE_SUMMARY=on",
     .says = "allocated, heap at most", .status = 5, .least_cycles = 3)
{
    run_on_fiber_of_8_kib();
}

TEST(and_may_be_stopped, .tinge_only = true, .status = 5, .least_cycles = 3)
{
    start_thread(churn_and_collect, NULL);
    run_on_fiber_of_8_kib();
}

TEST(a_stop_stays_off_a_small_alternate_stack)
{
    static char memory[64 * KIB];
    stack_t alternate = { .ss_sp = memory + 32 * KIB, .ss_size = 2 * KIB };

    fill(memory, 0x77, sizeof memory);
    while (sigaltstack(&alternate, NULL) != 0)
        alternate.ss_size += KIB;

    pthread_t other = start_thread(churn_and_collect, NULL);
    for (GC_word first = GC_get_gc_no(); GC_get_gc_no() < first + 5;)
        usleep(1000);
    stop = true;
    join_thread(other);
    CHECK(is_filled(memory, 0x77, sizeof memory));
}

static void *keep_a_herd(void *unused)
{
    void *slots[HERD];
    herd *held = herd_in(slots);

    pthread_barrier_wait(&all_here); /* since making a herd disables collection */
    for (int i = 0; i < 4; i++)      /* threads that ask together share a cycle */
        CHECK_KEPT(held);
    GC_reachable_here(slots);
    return unused;
}

TEST(threads_stop_though_no_signal_can_be_queued, .tinge_only = true, .settings = CONCURRENT,
     .least_cycles = 4)
{
    pthread_t threads[4];

    CHECK(pthread_barrier_init(&all_here, NULL, COUNT_OF(threads)) == 0);
    CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 0, 0 }) == 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = start_thread(keep_a_herd, NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join_thread(threads[i]);
}

static void *allocate_many_sizes(void *unused)
{
    pthread_barrier_wait(&all_here);
    for (size_t i = 0; i < 600; i++) {
        size_t bytes = 16 + i * 97 % 3000;

        fill(i % 2 ? GC_malloc(bytes) : GC_malloc_atomic(bytes), 1, bytes);
    }
    pthread_barrier_wait(&all_here);
    return unused;
}

static void crowd_the_heap(void)
{
    pthread_t threads[100];

    CHECK(pthread_barrier_init(&all_here, NULL, COUNT_OF(threads)) == 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = start_thread(allocate_many_sizes, NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join_thread(threads[i]);
}

TEST(many_threads_share_a_tight_heap, .tinge_only = true, .settings = "TINGE_MAX_HEAP=32M",
     .least_cycles = 2)
{
    crowd_the_heap();
}

TEST(and_one_that_the_program_has_limited, .tinge_only = true,
     .settings = "GC_MAXIMUM_HEAP_SIZE=32M", .least_cycles = 2)
{
    crowd_the_heap();
}

static int allocate_in_the_walk(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)module;
    (void)size;
    (void)unused;
    usleep(1000); /* so that the other thread comes to wait for the loader */
    churn(2 * MIB);
    GC_gcollect();
    return 1;
}

static int leave_the_walk(struct dl_phdr_info *module, size_t size, void *unused)
{
    return module && size && !unused;
}

static void *walk_with_the_lock(void *unused)
{
    usleep(1000);
    dl_iterate_phdr(leave_the_walk, NULL);
    return unused;
}

static void walk_the_modules(void)
{
    pthread_t other = start_thread(churn_and_collect, NULL);

    for (int i = 0; i < 5; i++) {
        dl_iterate_phdr(allocate_in_the_walk, NULL);
        GC_call_with_alloc_lock(walk_with_the_lock, NULL);
    }
    stop = true;
    join_thread(other);
}

TEST(a_program_may_allocate_inside_dl_iterate_phdr, .tinge_only = true, .least_cycles = 5)
{
    walk_the_modules();
}

TEST(and_may_start_the_collectors_threads_there, .tinge_only = true, .settings = CONCURRENT,
     .races = true)
{
    walk_the_modules();
}

TEST(with_the_background_off_one_thread_stays_one, .least_cycles = 3,
     .settings = "TINGE_BACKGROUND=off TINGE_WORKERS=2 GC_MARKERS=1")
{
    void *volatile big = GC_malloc(32 * MIB);

    churn(64 * MIB);
    collect();
    CHECK(big && status_field("Threads:") == 1 && GC_get_parallel() == 0);
}

#define ARRAY_BYTES (512 * MIB)

static NOINLINE void drop_an_array(GC_hidden_pointer *link, uint64_t *noise)
{
    char *array = GC_malloc_atomic(ARRAY_BYTES);

    *link = GC_HIDE_POINTER(array);
    CHECK(GC_general_register_disappearing_link((void **)link, array) == GC_SUCCESS);
    /* What chance would do in a few megabytes of them. */
    *noise = (*noise & ~(uint64_t)0 << 48) | ((uintptr_t)array + ARRAY_BYTES / 3);
}

TEST(random_words_keep_no_large_array)
{
    static GC_hidden_pointer links[4];
    uint64_t *noise = GC_malloc(64 * KIB), state = 1;
    size_t alive = 0;

    for (size_t i = 0; i < 64 * KIB / sizeof *noise; i++)
        noise[i] = state = state * 6364136223846793005U + 1442695040888963407U;
    for (size_t i = 0; i < COUNT_OF(links); i++)
        drop_an_array(&links[i], &noise[1000 * (i + 1)]);
    collect();
    collect();
    for (size_t i = 0; i < COUNT_OF(links); i++)
        alive += links[i] != 0;
    CHECK(alive <= 1);
    GC_reachable_here(noise);
}
