/* exiting.c: exit first runs the calling thread's destructors of thread-local objects. So does a
 * thread that only ends, but it goes on to those of its keys, and one of those opens finalizers
 * again. For an exit from a thread that is not watched, there is an ordinary handler. */
#include "collect/references/exiting.h"

#include "base/clock.h"
#include "base/sys.h"
#include "collect/references/finalizers.h"

#include <pthread.h>
#include <stdlib.h>

/* How long a finalizer that has begun is given to finish. */
#define EXIT_PATIENCE_NS TINGE_SECOND
#define THREAD_END_PATIENCE_NS (10 * TINGE_MS)

/* What C++ registers a thread-local object's destructor with. */
int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *module);
extern __attribute__((visibility("hidden"))) void *__dso_handle;

static pthread_key_t ending_key;
static bool has_key;

static void close_for_exit(void)
{
    tinge_finalizers_close(EXIT_PATIENCE_NS);
}

static void open_again(void *unused)
{
    (void)unused;
    tinge_finalizers_open();
}

/* The first thread runs no such destructor unless it exits. */
static void thread_ends_or_exits(void *unused)
{
    (void)unused;
    if (tinge_thread_id() == tinge_process_id())
        close_for_exit();
    else if (has_key && pthread_setspecific(ending_key, &ending_key) == 0)
        tinge_finalizers_close(THREAD_END_PATIENCE_NS);
}

static void watch(void)
{
    static _Thread_local bool is_watched;

    if (is_watched)
        return;

    /* The C library aborts if it cannot allocate its record, so one that size is made free. */
    void *volatile record = malloc(4 * sizeof(void *));
    is_watched = record != NULL;
    free(record);
    if (is_watched)
        __cxa_thread_atexit_impl(thread_ends_or_exits, NULL, &__dso_handle);
}

static void prepare(void)
{
    has_key = pthread_key_create(&ending_key, open_again) == 0;
    (void)atexit(close_for_exit);
}

void tinge_exiting_watch_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, prepare);
    watch();
}

__attribute__((constructor)) static void watch_first_thread(void)
{
    if (tinge_thread_id() == tinge_process_id())
        watch();
}
