/* exiting.c: exit first runs the calling thread's destructors of thread-local objects. So does a
 * thread that only ends, but it goes on to those of its keys, and one of those opens finalizers
 * again. For an exit from a thread that is not watched, there is an ordinary handler.
 *
 * Such a destructor cannot be taken back, and keeps its library loaded. So the first thread's is
 * the C library's own function for running exit handlers, and other threads get one only for the
 * default heap. */
#include "linked/references/exiting.h"

#include "base/owner.h"
#include "base/sys.h"
#include "linked/references/finalizers.h"

#include <pthread.h>
#include <stdlib.h>

/* What C++ registers a thread-local object's destructor with. */
int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *module);
extern __attribute__((visibility("hidden"))) void *__dso_handle;

/* An exit handler can be given to any address, and the second runs and forgets those that it has.
 */
int __cxa_atexit(void (*handler)(void *), void *argument, void *owner);
void __cxa_finalize(void *owner);

TINGE_OF_PROCESS static pthread_key_t ending_key;
TINGE_OF_PROCESS static _Atomic bool has_key;
static _Thread_local bool is_watched;

/* It is odd, so that no library that is loaded here later has it as its own. */
#define FIRST_THREAD ((char *)&ending_key + 1)

static void close_for_exit(void)
{
    tinge_finalizers_close(true);
}

static void open_again(void *unused)
{
    (void)unused;
    tinge_finalizers_open();
}

static void first_thread_exits(void *unused)
{
    (void)unused;
    close_for_exit();
}

static void thread_ends_or_exits(void *unused)
{
    (void)unused;
    if (pthread_setspecific(ending_key, &ending_key) == 0)
        tinge_finalizers_close(false);
}

static void watch(void (*destroy)(void *), void *object, void *module)
{
    /* The C library aborts if it cannot allocate its record, so one that size is made free. */
    void *volatile record = malloc(4 * sizeof(void *));
    is_watched = record != NULL;
    free(record);
    if (is_watched)
        __cxa_thread_atexit_impl(destroy, object, module);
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
    if (tinge_exiting_wants_watch(false))
        watch(thread_ends_or_exits, NULL, &__dso_handle);
}

bool tinge_exiting_wants_watch(bool adds_finalizer)
{
    return has_key ? !is_watched && !tinge_heap_number : adds_finalizer;
}

/* The first thread runs no such destructor unless it exits. */
__attribute__((constructor)) static void watch_first_thread(void)
{
    if (tinge_thread_id() == tinge_process_id() &&
        __cxa_atexit(first_thread_exits, NULL, FIRST_THREAD) == 0)
        watch(__cxa_finalize, FIRST_THREAD, __extension__(void *) __cxa_finalize);
}

__attribute__((destructor(101))) static void forget_at_unload(void)
{
    if (tinge_heaps_exist())
        return;
    __cxa_finalize(FIRST_THREAD);
    if (atomic_exchange(&has_key, false))
        pthread_key_delete(ending_key);
}
