/* exiting.c: exit first runs the calling thread's destructors of thread-local objects. So does a
 * thread that only ends, but it goes on to those of its keys, and one of those opens finalizers
 * again. For an exit from a thread that is not watched, there is an ordinary handler. */
#include "linked/references/exiting.h"

#include "base/owner.h"
#include "base/sys.h"
#include "linked/references/finalizers.h"

#include <pthread.h>
#include <stdlib.h>

/* What C++ registers a thread-local object's destructor with. */
int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *module);
extern __attribute__((visibility("hidden"))) void *__dso_handle;

TINGE_OF_PROCESS static pthread_key_t ending_key;
TINGE_OF_PROCESS static _Atomic bool has_key;
static _Thread_local bool is_first_thread, is_watched;

static void close_for_exit(void)
{
    tinge_finalizers_close(true);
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
    if (is_first_thread)
        close_for_exit();
    else if (pthread_setspecific(ending_key, &ending_key) == 0)
        tinge_finalizers_close(false);
}

static void watch(void)
{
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
    TINGE_OF_PROCESS static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, prepare);
    if (has_key)
        watch();
}

bool tinge_exiting_wants_watch(bool adds_finalizer)
{
    return has_key ? !is_watched : adds_finalizer;
}

__attribute__((constructor)) static void watch_first_thread(void)
{
    is_first_thread = tinge_thread_id() == tinge_process_id();
    if (is_first_thread)
        watch();
}
