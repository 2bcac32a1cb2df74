/* host_test.c: a program that knows nothing of Tinge, and loads plug-ins that use it. */
#include "../../unit/sandbox.h"
#include "plugin.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

TestSuite(host, .timeout = 120, .init = capture_stderr);

typedef struct loaded {
    void *library;
    const plugin *calls;
} loaded;

static loaded load(const char *name)
{
    char path[4096];

    (void)snprintf(path, sizeof path, "%s/libplugin-%s.so", getenv("PLUGINS"), name);
    void *library = dlopen(path, RTLD_NOW);
    cr_assert(library, "%s", dlerror());
    return (loaded){ library, dlsym(library, "the_plugin") };
}

static loaded start(const char *name)
{
    loaded one = load(name);

    cr_assert_eq(one.calls->start(false), 0, "%s", captured());
    return one;
}

static bool is_mapped(const char *name)
{
    return strstr(file_text("/proc/self/maps"), name) != NULL;
}

static void *run(void *one)
{
    return ((loaded *)one)->calls->run() ? one : NULL;
}

static void *in_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    void *result = NULL;

    cr_assert(pthread_create(&thread, NULL, function, argument) == 0 &&
              pthread_join(thread, &result) == 0);
    return result;
}

/* It runs whatever fork handlers are registered, and the child runs the exit handlers. */
static void fork_and_exit(void)
{
    pid_t child = fork();

    if (child == 0)
        exit(0);
    cr_assert_eq(wait_for(child), 0, "%s", captured());
}

Test(host, plugins_differ_in_mode_and_encoding)
{
    loaded all[] = { start("colored"), start("plain"), start("fixed"), start("tagged") };
    pthread_t threads[4];

    for (size_t i = 0; i < 4; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, run, &all[i]), 0);
    for (unsigned i = 0; i < 4; i++) {
        void *result;

        cr_assert(pthread_join(threads[i], &result) == 0 && result && run(&all[i]));
        cr_assert_eq(all[i].calls->heaps_mode(), i % 3 + 1);
        cr_assert_eq(all[i].calls->stop(), 2);
    }
    cr_assert_str_eq(captured(), "");
}

Test(host, a_second_start_of_the_default_heap_is_silent)
{
    loaded first = load("plain"), second = load("closing");

    cr_assert(first.calls->start(true) == 0 && second.calls->start(true) == 0);
    cr_assert(run(&first) && run(&second));
    cr_assert_str_eq(captured(), "");
}

Test(host, a_heap_of_another_build_is_refused_by_name)
{
    cr_assert_eq(load("colored").calls->start(true), 0);
    cr_assert_eq(load("fixed").calls->start(true), EINVAL);
    ASSERT_HAS(captured(), "plugin.c is fixed and the heap is colored");
    cr_assert_eq(load("tagged").calls->start(true), EINVAL);
    ASSERT_HAS(captured(), "plugin.c has the tags 0x3");
}

Test(host, so_is_a_handle_of_one)
{
    pid_t child = fork();

    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        load("plain").calls->allocate_with(start("colored").calls->handle());
        _exit(0);
    }
    cr_assert_eq(wait_for(child), -SIGABRT);
    ASSERT_HAS(captured(), "plugin.c is plain and the heap is colored");
}

Test(host, a_mixture_within_a_module_is_refused_and_harms_no_other)
{
    cr_assert_eq(load("mixed").calls->start(false), EINVAL);
    ASSERT_HAS(captured(), "encodings are mixed");
    ASSERT_HAS(captured(), "stranger.c has the tags 0xf");
    ASSERT_HAS(captured(), "plugin.c has none");

    loaded other = start("colored");
    cr_assert(run(&other));
}

static sem_t has_run, may_end;

static void *run_and_outlive(void *one)
{
    void *result = run(one);

    sem_post(&has_run);
    while (sem_wait(&may_end) != 0)
        continue;
    return result;
}

static void use_and_unload(const char *name, bool stops_itself)
{
    loaded one = start(name);
    pthread_t survivor;
    void *result;

    cr_assert_eq(pthread_create(&survivor, NULL, run_and_outlive, &one), 0);
    cr_assert(sem_wait(&has_run) == 0 && run(&one));
    fork_and_exit();
    cr_assert(stops_itself || one.calls->stop() == 2);
    cr_assert_eq(dlclose(one.library), 0);
    cr_assert(!is_mapped("libplugin") && !is_mapped("libtingegc"), "%s is still loaded", name);

    sem_post(&may_end);
    cr_assert(pthread_join(survivor, &result) == 0 && result);
    fork_and_exit();
}

Test(host, unloading_after_the_last_heap_leaves_nothing)
{
    pthread_key_t first_free, still_free;

    sem_init(&has_run, 0, 0);
    sem_init(&may_end, 0, 0);
    use_and_unload("colored", false);
    usleep(10000);
    cr_assert(pthread_key_create(&first_free, NULL) == 0 && pthread_key_delete(first_free) == 0);

    size_t threads = status_number("Threads:");
    use_and_unload("colored", false);
    use_and_unload("fixed", false);
    use_and_unload("static", false);
    use_and_unload("closing", true);
    EVENTUALLY(status_number("Threads:") == threads);
    cr_assert(pthread_key_create(&still_free, NULL) == 0 && still_free == first_free);
    cr_assert_str_eq(captured(), "");
}

Test(host, closing_while_a_heap_lives_is_harmless)
{
    loaded one = start("static");

    cr_assert(run(&one) && dlclose(one.library) == 0 && is_mapped("libplugin-static"));
    fork_and_exit();

    one = load("static");
    cr_assert(in_thread(run, &one) && one.calls->stop() == 2);
    cr_assert(dlclose(one.library) == 0 && !is_mapped("libplugin-static"));
}

static pthread_mutex_t hosts_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool is_wanted;

static void take_lock(void)
{
    is_wanted = true;
    pthread_mutex_lock(&hosts_lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&hosts_lock);
}

/* Its last run begins once the handler is waiting, and so while the heap is stopped. */
static void *run_under_lock(void *one)
{
    pthread_mutex_lock(&hosts_lock);
    sem_post(&has_run);
    while (!is_wanted)
        usleep(100);

    void *result = run(one);
    release_lock();
    return result;
}

static void fork_beside_a_holder(const char *name)
{
    loaded one = start(name);
    pthread_t holder;
    void *result;

    is_wanted = false;
    cr_assert(pthread_create(&holder, NULL, run_under_lock, &one) == 0 && sem_wait(&has_run) == 0);

    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        _exit(!run(&one));
    }
    cr_assert_eq(wait_for(child), -SIGABRT);
    ASSERT_HAS(captured(), "a fork handler that is older than Tinge's");
    cr_assert(pthread_join(holder, &result) == 0 && result && run(&one));

    child = fork();
    if (child == 0)
        _exit(!run(&one));
    cr_assert_eq(wait_for(child), 0, "%s", captured());
}

Test(host, an_older_fork_handler_may_wait_for_a_stopped_thread)
{
    sem_init(&has_run, 0, 0);
    cr_assert_eq(pthread_atfork(take_lock, release_lock, release_lock), 0);
    fork_beside_a_holder("colored");
    fork_beside_a_holder("fixed");
}
