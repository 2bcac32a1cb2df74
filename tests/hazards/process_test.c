/* process_test.c: programs that fork, close descriptors, wait for signals and load libraries. */
#include "program.h"

#include <dlfcn.h>
#include <spawn.h>
#include <stdatomic.h>

#define MIB TINGE_MIB

/* Relaxed would do: it only ends a loop. */
static _Atomic bool stopping;

static void *churn(void *unused)
{
    tinge_thread *t = tinge_attach();

    (void)unused;
    while (!stopping)
        exercise(t, 2 * MIB);
    tinge_detach(t);
    return NULL;
}

static void run_other_programs(tinge_thread *t)
{
    char name[] = "true";
    char *arguments[] = { name, NULL };
    pid_t child;
    int status;

    tinge_blocking_begin(t);
    MUST(system("exit 3") == 3 << 8); /* NOLINT(cert-env33-c) */
    MUST(posix_spawnp(&child, name, NULL, NULL, arguments, environ) == 0);
    MUST(waitpid(child, &status, 0) == child && status == 0);
    tinge_blocking_end(t);

    child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0)
        _exit(0);
    MUST(waitpid(child, &status, 0) == child && status == 0);
}

/* Each side writes to the list after the fork, and neither may see the other's write. */
static void fork_and_diverge(tinge_thread *t)
{
    cell *list = build_list(t, 1000 * CELL_BYTES, 1);
    TINGE_FRAME(t, list);
    int written[2];
    int status;
    char byte = 0;

    MUST(pipe(written) == 0);
    pid_t child = fork();
    if (child == 0) {
        MUST(read(written[0], &byte, 1) == 1 && check_list(t, list) == 1000 * CELL_BYTES);
        tinge_store_call(t, &list->next, NULL);
        exercise(t, 4 * MIB);
        _exit(0);
    }
    list->number = 0;
    MUST(write(written[1], &byte, 1) == 1);

    tinge_blocking_begin(t);
    MUST(waitpid(child, &status, 0) == child);
    tinge_blocking_end(t);
    MUST(status == 0);
    MUST(check_list(t, tinge_load_call(t, &list->next)) == 999 * CELL_BYTES);
    close(written[0]);
    close(written[1]);
}

static void fork_beside_other_threads(void *unused)
{
    tinge_thread *t = start(32 * MIB);
    pthread_t others[] = { start_thread(churn, NULL, MIB), start_thread(churn, NULL, MIB) };

    (void)unused;
    set_limit(RLIMIT_CORE, 0);
    for (int round = 0; round < 4 || stats().cycles < 10; round++) {
        run_other_programs(t);
        fork_and_diverge(t);
    }
    stopping = true;
    join_thread(t, others[0]);
    join_thread(t, others[1]);
}

Test(process, forks_and_spawns_while_other_threads_allocate)
{
    capture_stderr();
    cr_assert_eq(in_child(fork_beside_other_threads, NULL), 0, "%s", captured());
}

static void forbid_fork(void)
{
    abort();
}

/* It is the fork handlers that stop the program and copy the heap. */
static void spawn_without_handlers(void *unused)
{
    char name[] = "true";
    char *arguments[] = { name, NULL };
    tinge_thread *t = start(32 * MIB);
    pid_t child;

    (void)unused;
    MUST(push(t, NULL));
    MUST(pthread_atfork(forbid_fork, NULL, NULL) == 0);
    MUST(system("exit 3") == 3 << 8);             /* NOLINT(cert-env33-c) */
    MUST(pclose(popen("exit 4", "r")) == 4 << 8); /* NOLINT(cert-env33-c) */
    MUST(posix_spawnp(&child, name, NULL, NULL, arguments, environ) == 0 && wait(NULL) == child);
}

Test(process, spawning_stops_and_copies_nothing)
{
    cr_assert_eq(in_child(spawn_without_handlers, NULL), 0);
}

#define REUSED_DESCRIPTORS 16

static void close_everything(void)
{
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        close(descriptor);
}

static void reuse_descriptors(void *closed_from_the_start)
{
    setenv("TINGE_LOG", "1", 1);
    if (closed_from_the_start)
        close_everything();

    tinge_thread *t = start(16 * MIB);
    exercise(t, 16 * MIB);

    close_everything();
    for (int i = 0; i < REUSED_DESCRIPTORS; i++)
        MUST(memfd_create("own", 0) == i && pwrite(i, "mine", 4, 0) == 4);
    exercise(t, 32 * MIB);
    tinge_trim(t);
    exercise(t, 16 * MIB);

    for (int i = 0; i < REUSED_DESCRIPTORS; i++) {
        char text[8] = "";

        MUST(read(i, text, sizeof text) == 4 && strcmp(text, "mine") == 0);
    }
}

Test(process, reused_descriptors_are_never_touched)
{
    capture_stderr();
    cr_assert_eq(in_child(reuse_descriptors, NULL), 0);
    ASSERT_HAS(captured(), "cycle");
    cr_assert_eq(in_child(reuse_descriptors, &(bool){ true }), 0);
}

/* The collector's threads start while every signal is open, and the program blocks them later. */
static void wait_for_own_signals(void *unused)
{
    static const int signals[] = { SIGHUP,  SIGINT, SIGUSR1, SIGUSR2, SIGPIPE,
                                   SIGTERM, SIGPWR, SIGXCPU, SIGPROF };
    size_t handled = strtoul(strstr(file_text("/proc/self/status"), "SigCgt:") + 7, NULL, 16);
    tinge_thread *t = start(64 * MIB);
    sigset_t waited;

    (void)unused;
    exercise(t, 64 * MIB);
    MUST(status_number("Threads:") > 1);

    /* glibc handles two signals of its own once there are threads. */
    size_t now = strtoul(strstr(file_text("/proc/self/status"), "SigCgt:") + 7, NULL, 16);
    MUST(((now ^ handled) & ~((size_t)3 << 31)) == 0);

    sigemptyset(&waited);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaddset(&waited, signals[i]);
    pthread_sigmask(SIG_BLOCK, &waited, NULL);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        kill(getpid(), signals[i]);
        tinge_collect(t);
        MUST(sigtimedwait(&waited, NULL, &(struct timespec){ 0 }) == signals[i]);
    }
}

Test(process, collector_threads_take_no_signal)
{
    cr_assert_eq(in_child(wait_for_own_signals, NULL), 0);
}

static void *outlive_main(void *main_thread)
{
    MUST(pthread_join(*(pthread_t *)main_thread, NULL) == 0);
    exercise(tinge_attach(), 32 * MIB);
    return NULL;
}

static void leave_by_pthread_exit(void *with_survivor)
{
    static pthread_t main_thread;

    main_thread = pthread_self();
    exercise(start(64 * MIB), 64 * MIB);
    if (with_survivor)
        start_thread(outlive_main, &main_thread, MIB);
    pthread_exit(NULL);
}

Test(process, ends_when_its_own_last_thread_does)
{
    cr_assert_eq(in_child(leave_by_pthread_exit, NULL), 0);
    cr_assert_eq(in_child(leave_by_pthread_exit, &(bool){ true }), 0);
}

#define LOADED(library, function) ((__typeof__(function) *)dlsym(library, #function))

static void *use_loaded_collector(void *library)
{
    tinge_thread *t = LOADED(library, tinge_attach)();
    const tinge_type *bytes = dlsym(library, "tinge_bytes_type");
    __typeof__(tinge_alloc_slow) *allocate = LOADED(library, tinge_alloc_slow);
    char *kept = allocate(t, bytes, 8);
    TINGE_FRAME(t, kept);
    tinge_stats after;

    memcpy(kept, "kept", 5);
    for (int i = 0; i < 10000; i++)
        MUST(allocate(t, bytes, 4000));
    LOADED(library, tinge_collect)(t);
    LOADED(library, tinge_stats_get)(&after, sizeof after);
    MUST(strcmp(kept, "kept") == 0 && after.reclaimed_bytes > 16 * MIB);
    return NULL;
}

/* It ends attached, after closing the library that will detach it. */
static void *load_and_leave(void *path)
{
    tinge_options options = TINGE_OPTIONS_INIT;
    void *library = dlopen(path, RTLD_NOW);

    options.mode = mode();
    options.max_heap_bytes = 16 * MIB;
    MUST(library && LOADED(library, tinge_init)(&options) == 0);
    use_loaded_collector(library);
    MUST(dlclose(library) == 0);
    return NULL;
}

Test(process, collector_outlives_the_thread_that_loaded_it)
{
    char *path = getenv("SHARED_LIBRARY");

    cr_assert(path, "SHARED_LIBRARY must name libtingegc.so");
    join_thread(NULL, start_thread(load_and_leave, path, MIB));
    join_thread(NULL, start_thread(use_loaded_collector, dlopen(path, RTLD_NOW), MIB));
}
