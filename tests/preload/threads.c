/* threads.c: threads of every origin, and the loader. */
#include "harness.h"

#include <aio.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <netdb.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <threads.h>
#include <time.h>

typedef void **slot_fn(void);

static void *keep_in_thread_storage(void *plugin)
{
    static _Thread_local void *volatile own;
    pthread_key_t key = 0;
    void *volatile passing;
    hidden probes[] = { probe_create_at(&own, 0), probe_create_at(&passing, 0),
                        probe_create_at(((slot_fn *)dlsym(plugin, "plugin_thread_variable"))(),
                                        0) };

    /* Past the first 32, a thread's keys lie in blocks of their own. */
    while (key < 40)
        CHECK(pthread_key_create(&key, NULL) == 0);
    pthread_setspecific(key, passing);
    passing = NULL;
    run_cycles();
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        CHECK(probe_is_alive(probes[i]));
    return NULL;
}

TEST(thread_local_storage_is_a_root, .least_cycles = 4)
{
    void *plugin = load_plugin(0);

    keep_in_thread_storage(plugin);
    pthread_join(start_thread(keep_in_thread_storage, plugin), NULL);
}

TEST(libraries_may_come_and_go_during_cycles, .least_cycles = 4)
{
    background_cycles_start();
    for (int i = 0; i < 300; i++) {
        void *plugin = load_plugin(0);
        hidden probe = probe_create_at(((slot_fn *)dlsym(plugin, "plugin_variable"))(), 0);

        if (i % 100 == 0) {
            scrub();
            background_cycles_await();
        }
        CHECK(probe_is_alive(probe) && dlclose(plugin) == 0);
    }
    background_cycles_stop();
}

static int collect_under_the_loaders_lock(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)module;
    (void)size;
    (void)unused;
    run_cycles();
    return 1;
}

TEST(the_first_cycle_may_start_inside_dl_iterate_phdr, .least_cycles = 2)
{
    dl_iterate_phdr(collect_under_the_loaders_lock, NULL);
}

TEST(a_deeply_bound_library_shares_the_allocator, .once = true)
{
    void *(*exchange)(void *) = dlsym(load_plugin(RTLD_DEEPBIND), "plugin_exchange");
    void *theirs = exchange(malloc(50));

    CHECK(malloc_usable_size(theirs) >= 100);
    free(theirs);
}

TEST(a_block_of_glibcs_own_may_be_resized_and_freed, .once = true)
{
    void *(*glibc_malloc)(size_t) = dlsym(RTLD_DEFAULT, "__libc_malloc");

    for (size_t bytes = 10; bytes < 2 * MIB; bytes *= 10) {
        char *moved = realloc(memset(glibc_malloc(bytes), 7, bytes), 2 * bytes);

        CHECK(moved && moved[0] == 7 && moved[bytes - 1] == 7);
        free(moved);
        free(glibc_malloc(bytes));
    }
}

static sem_t notified;

static int keep_on_own_stack(void *unused)
{
    void *volatile local;
    hidden probe = probe_create_at(&local, 0);

    (void)unused;
    scrub();
    background_cycles_await();
    CHECK(probe_is_alive(probe));
    return sem_post(&notified);
}

static void on_notice(union sigval unused)
{
    keep_on_own_stack(unused.sival_ptr);
}

/* The read of an empty pipe keeps a hidden thread of the C library's waiting through it all. */
TEST(threads_that_glibc_starts_are_found, .least_cycles = 4)
{
    struct sigevent notice = { .sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_notice };
    struct addrinfo numeric = { .ai_flags = AI_NUMERICHOST };
    struct gaicb query = { .ar_name = "127.0.0.1", .ar_request = &numeric };
    char byte;
    int ends[2];
    timer_t timer;
    thrd_t thread;

    CHECK(sem_init(&notified, 0, 0) == 0 && pipe(ends) == 0);
    struct aiocb request = {
        .aio_fildes = ends[0], .aio_buf = &byte, .aio_nbytes = 1, .aio_sigevent = notice
    };
    CHECK(aio_read(&request) == 0);
    CHECK(timer_create(CLOCK_MONOTONIC, &notice, &timer) == 0);
    background_cycles_start();

    CHECK(timer_settime(timer, 0, &(struct itimerspec){ .it_value = { 0, 1 } }, NULL) == 0);
    CHECK(getaddrinfo_a(GAI_NOWAIT, (struct gaicb *[]){ &query }, 1, &notice) == 0);
    CHECK(thrd_create(&thread, keep_on_own_stack, NULL) == thrd_success);
    CHECK(write(ends[1], "x", 1) == 1);
    for (int i = 0; i < 4; i++)
        CHECK(sem_wait(&notified) == 0);
    background_cycles_stop();
}

static void *leak_and_return(void *argument)
{
    CHECK(*(uint64_t *)argument == 42);
    memset(malloc(20000), 1, 20000);
    return memcpy(malloc(sizeof(uint64_t)), argument, sizeof(uint64_t));
}

TEST(ten_thousand_short_threads_are_forgotten, .settings = "TINGE_COLLECT_EVERY=8M",
     .least_cycles = 15)
{
    pthread_t threads[20];

    for (size_t done = 0; done < 10000; done += COUNT_OF(threads)) {
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            threads[i] = start_thread(leak_and_return, memcpy(malloc(8), &(uint64_t){ 42 }, 8));
        for (size_t i = 0; i < COUNT_OF(threads); i++) {
            void *result;
            CHECK(pthread_join(threads[i], &result) == 0 && malloc_usable_size(result));
        }
    }
    CHECK(status_field("VmHWM:") < 100 * KIB);
}

static void *keep_on_stack_from_malloc(void *unused)
{
    keep_on_own_stack(unused);
    return NULL;
}

TEST(a_thread_may_run_on_a_block, .least_cycles = 4)
{
    pthread_attr_t attributes;
    pthread_t thread;

    sem_init(&notified, 0, 0);
    background_cycles_start();
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, malloc(256 * KIB), 256 * KIB);
    CHECK(pthread_create(&thread, &attributes, keep_on_stack_from_malloc, NULL) == 0);
    pthread_join(thread, NULL);
}

static void *outlive_main(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    run_cycles();
    printf("the last thread is done\n");
    return NULL;
}

/* The line is buffered, so it appears only if the process ends by exit, with its own descriptors.
 */
TEST(the_process_ends_with_its_last_thread, .says = "the last thread is done", .least_cycles = 4)
{
    static pthread_t main_thread;

    main_thread = pthread_self();
    run_cycles();
    start_thread(outlive_main, &main_thread);
    pthread_exit(NULL);
}

static void *sleep_for_ever(void *unused)
{
    while (sleep(1000) == 0)
        continue;
    return unused;
}

TEST(a_sleeping_thread_can_be_cancelled, .once = true)
{
    pthread_t sleeper = start_thread(sleep_for_ever, NULL);
    void *result;

    background_cycles_start();
    CHECK(pthread_cancel(sleeper) == 0 && pthread_join(sleeper, &result) == 0);
    CHECK(result == PTHREAD_CANCELED);
}
