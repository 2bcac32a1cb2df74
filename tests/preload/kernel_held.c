/* kernel_held.c: pointers that only the kernel or the C library holds. */
#include "harness.h"

#include <aio.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <mqueue.h>
#include <netdb.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#define PAGE ((size_t)getpagesize())
#define SEVERAL 8

static NOINLINE hidden leave_with_epoll(int epoll, int operation, int file)
{
    void *volatile value;
    hidden probe = probe_create_at(&value, 0);
    struct epoll_event event = { .events = EPOLLIN, .data.ptr = value };

    CHECK(epoll_ctl(epoll, operation, file, &event) == 0);
    return probe;
}

TEST(pointers_left_with_epoll_count, .least_cycles = 2)
{
    int epoll = epoll_create1(0);
    int ends[2];

    CHECK(pipe(ends) == 0);
    hidden replaced = leave_with_epoll(epoll, EPOLL_CTL_ADD, ends[0]);
    hidden probe = leave_with_epoll(epoll, EPOLL_CTL_MOD, ends[0]);
    CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){ 0 }) == -1 &&
          errno == EEXIST);
    await_reclaimed(replaced);
    check_all_live(&probe, 1);
    CHECK(epoll_ctl(epoll, EPOLL_CTL_DEL, ends[0], NULL) == 0);
    await_reclaimed(probe);
}

static NOINLINE void leave_with_signals(hidden probes[2])
{
    struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
    timer_t timer;
    sigset_t blocked;

    probes[0] = probe_create_at(&event.sigev_value.sival_ptr, 0);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);

    sigfillset(&blocked);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    probes[1] = probe_create_at(&event.sigev_value.sival_ptr, 0);
    CHECK(sigqueue(getpid(), SIGRTMIN, event.sigev_value) == 0);
}

TEST(values_of_timers_and_queued_signals_count, .least_cycles = 2)
{
    hidden probes[2];

    leave_with_signals(probes);
    check_all_live(probes, 2);
}

static void check_nothing_unfreed_is_reclaimed(void)
{
    hidden probes[8];

    for (size_t i = 0; i < COUNT_OF(probes); i++)
        probes[i] = probe_create();
    scrub();
    churn(10 * MIB);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        CHECK(probe_is_alive(probes[i]));
}

TEST(io_uring_ends_the_reclaiming_of_unfreed_blocks, .says = "no longer reclaimed",
     .least_cycles = 5)
{
    struct io_uring_params parameters = { 0 };
    int ring = (int)syscall(SYS_io_uring_setup, 4, &parameters);

    if (ring < 0)
        test_skip("io_uring is refused here");
    CHECK(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING) !=
          MAP_FAILED);
    check_nothing_unfreed_is_reclaimed();
}

TEST(kernel_aio_ends_the_reclaiming_of_unfreed_blocks, .says = "no longer reclaimed",
     .settings = "TINGE_RECLAIM=unreachable", .least_cycles = 5)
{
    aio_context_t context = 0;

    if (syscall(SYS_io_setup, 4, &context) != 0)
        test_skip("kernel aio is refused here");
    check_nothing_unfreed_is_reclaimed();
}

/* The ring lies in the program's own memory (Linux 6.5), and may have no descriptor either. */
static void set_up_unmapped_ring(unsigned flags)
{
    enum { NO_MMAP = 1 << 14, USER_ADDRESS_AT = 32 };
    struct io_uring_params parameters = { .flags = NO_MMAP | flags };
    char *pages = map_pages(2 * PAGE, MAP_PRIVATE), *second = pages + PAGE;

    memcpy((char *)&parameters.sq_off + USER_ADDRESS_AT, &pages, sizeof pages);
    memcpy((char *)&parameters.cq_off + USER_ADDRESS_AT, &second, sizeof second);
    if (syscall(SYS_io_uring_setup, 4, &parameters) < 0)
        test_skip("such a ring is refused here");
}

TEST(so_does_a_ring_that_is_not_mapped, .says = "no longer reclaimed", .least_cycles = 5)
{
    set_up_unmapped_ring(0);
    check_nothing_unfreed_is_reclaimed();
}

TEST(so_does_a_ring_without_a_descriptor, .says = "no longer reclaimed", .least_cycles = 5)
{
    enum { REGISTERED_ONLY = 1 << 15 };

    set_up_unmapped_ring(REGISTERED_ONLY);
    check_nothing_unfreed_is_reclaimed();
}

/* Each is registered under the same number, and kept open under another. */
static int register_and_move(hidden probes[SEVERAL])
{
    int epoll = epoll_create1(0);

    for (int i = 0; i < SEVERAL; i++) {
        int file = eventfd(0, 0);

        probes[i] = leave_with_epoll(epoll, EPOLL_CTL_ADD, file);
        CHECK(dup2(file, 100 + i) >= 0 && close(file) == 0);
    }
    return epoll;
}

TEST(a_registration_lasts_as_long_as_its_file_and_its_epoll, .least_cycles = 4)
{
    hidden probes[SEVERAL];
    int epoll = register_and_move(probes), copy = dup(epoll);

    close(epoll);
    check_all_live(probes, SEVERAL);
    close(copy);
    await_most_reclaimed(probes, SEVERAL);

    register_and_move(probes);
    for (int i = 0; i < SEVERAL; i++)
        close(100 + i);
    await_most_reclaimed(probes, SEVERAL);
}

static void *register_among_own_descriptors(void *unused)
{
    hidden probes[SEVERAL];

    if (unshare(CLONE_FILES) != 0)
        test_skip("a thread cannot have descriptors of its own here");
    register_and_move(probes);
    check_all_live(probes, SEVERAL);
    return unused;
}

TEST(an_epoll_that_only_one_thread_has_counts, .least_cycles = 2)
{
    pthread_join(start_thread(register_among_own_descriptors, NULL), NULL);
}

TEST(a_deeply_bound_library_has_the_wrappers_too, .least_cycles = 4)
{
    void *plugin = load_plugin(RTLD_DEEPBIND);
    int (*watch)(void *) = dlsym(plugin, "plugin_watch");
    int (*nap)(void) = dlsym(plugin, "plugin_nap");
    hidden probes[SEVERAL];
    void *volatile value;

    for (size_t i = 0; i < SEVERAL; i++) {
        probes[i] = probe_create_at(&value, 0);
        CHECK(watch(value) == 0);
    }
    value = NULL;
    check_all_live(probes, SEVERAL);
    background_cycles_start();
    CHECK(nap() == 0);
    background_cycles_stop();
}

static sigset_t block_first_real_time_signal(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return set;
}

static NOINLINE hidden value_for_signal(struct sigevent *event)
{
    *event = (struct sigevent){ .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN };
    return probe_create_at(&event->sigev_value.sival_ptr, 0);
}

static NOINLINE hidden complete_request(int file, size_t way)
{
    static char byte;
    static struct aiocb request;
    struct aiocb *list[] = { &request };
    struct sigevent of_list;

    request = (struct aiocb){ .aio_fildes = file, .aio_buf = &byte, .aio_nbytes = 1 };
    request.aio_sigevent.sigev_notify = SIGEV_NONE;

    hidden probe = value_for_signal(way == 4 ? &of_list : &request.aio_sigevent);
    CHECK((way == 0   ? aio_write(&request)
           : way == 1 ? aio_read(&request)
           : way == 2 ? aio_fsync(O_SYNC, &request)
                      : lio_listio(LIO_NOWAIT, list, 1, way == 4 ? &of_list : NULL)) == 0);
    while (aio_error(&request) == EINPROGRESS)
        usleep(200);
    explicit_bzero(&request, sizeof request);
    return probe;
}

static NOINLINE hidden complete_look_up(void)
{
    static const struct addrinfo numeric = { .ai_flags = AI_NUMERICHOST };
    static struct gaicb request = { .ar_name = "127.0.0.1", .ar_request = &numeric };
    struct sigevent event;
    hidden probe = value_for_signal(&event);

    CHECK(getaddrinfo_a(GAI_NOWAIT, (struct gaicb *[]){ &request }, 1, &event) == 0);
    while (gai_error(&request) == EAI_INPROGRESS)
        usleep(200);
    return probe;
}

static NOINLINE void take_signals(const sigset_t *set, size_t count)
{
    siginfo_t details;

    while (count--)
        CHECK(sigwaitinfo(set, &details) == SIGRTMIN);
}

TEST(notifications_keep_their_values_until_they_are_taken, .least_cycles = 4)
{
    enum { WAYS = 6, COUNT = WAYS * SEVERAL };
    sigset_t set = block_first_real_time_signal();
    int file = memfd_create("requests", 0);
    hidden probes[COUNT];

    for (size_t i = 0; i < COUNT; i++)
        probes[i] = i % WAYS == WAYS - 1 ? complete_look_up() : complete_request(file, i % WAYS);
    check_all_live(probes, COUNT);
    take_signals(&set, COUNT);
    await_most_reclaimed(probes, COUNT);
}

TEST(any_number_of_signals_may_be_queued, .least_cycles = 2, .once = true)
{
    static hidden probes[1500];
    struct sigevent event;

    block_first_real_time_signal();
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        probes[i] = value_for_signal(&event);
        if (sigqueue(getpid(), SIGRTMIN, event.sigev_value) != 0)
            test_skip("the queue of signals is short here");
    }
    check_all_live(probes, COUNT_OF(probes));
}

TEST(a_timer_keeps_its_value_until_it_is_deleted, .least_cycles = 4)
{
    hidden probes[SEVERAL];
    timer_t timers[SEVERAL];
    struct sigevent event;

    if (access("/proc/self/timers", R_OK) != 0)
        test_skip("this kernel does not list timers");
    for (size_t i = 0; i < SEVERAL; i++) {
        probes[i] = value_for_signal(&event);
        CHECK(timer_create(CLOCK_MONOTONIC, &event, &timers[i]) == 0);
    }
    check_all_live(probes, SEVERAL);
    for (size_t i = 0; i < SEVERAL; i++)
        CHECK(timer_delete(timers[i]) == 0);
    await_most_reclaimed(probes, SEVERAL);
}

#define NOTIFIED_STACK_BYTES (192 * KIB)

static sem_t notified;

static void on_message(union sigval unused)
{
    pthread_attr_t attributes;
    size_t bytes = 0;

    (void)unused;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstacksize(&attributes, &bytes);
    CHECK(bytes == NOTIFIED_STACK_BYTES);
    sem_post(&notified);
}

static NOINLINE hidden leave_with_queue(mqd_t queue)
{
    pthread_attr_t attributes;
    struct sigevent event = { .sigev_notify = SIGEV_THREAD,
                              .sigev_notify_function = on_message,
                              .sigev_notify_attributes = &attributes };
    hidden probe = probe_create_at(&event.sigev_value.sival_ptr, 0);

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, NOTIFIED_STACK_BYTES);
    CHECK(mq_notify(queue, &event) == 0);
    return probe;
}

TEST(a_message_queue_keeps_its_value_and_its_threads_attributes, .least_cycles = 2)
{
    char name[32];

    snprintf(name, sizeof name, "/tinge-test-%d", getpid());
    mqd_t queue = mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600,
                          &(struct mq_attr){ .mq_maxmsg = 1, .mq_msgsize = 1 });
    if (queue < 0)
        test_skip("there are no message queues here");
    mq_unlink(name);
    sem_init(&notified, 0, 0);

    hidden probe = leave_with_queue(queue);
    check_all_live(&probe, 1);
    for (int i = 0; i < 2000; i++)
        memset(malloc(sizeof(pthread_attr_t)), 0xff, sizeof(pthread_attr_t));
    CHECK(mq_send(queue, "x", 1, 0) == 0 && sem_wait(&notified) == 0);
}

TEST(a_block_may_be_kept_for_good_at_any_moment_of_a_cycle, .settings = "TINGE_COLLECT_EVERY=256K",
     .least_cycles = 100, .once = true)
{
    static hidden blocks[50000];
    void (*keep)(const void *) = dlsym(RTLD_DEFAULT, "__lsan_ignore_object");

    for (int round = 0; round < 30; round++) {
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            void *block = malloc(24);

            keep(block);
            blocks[i] = hide(block);
        }
        churn(MIB);
        for (size_t i = 0; i < COUNT_OF(blocks); i++)
            free(reveal(blocks[i]));
    }
}
