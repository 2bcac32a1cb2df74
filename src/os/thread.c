#include "os/thread.h"

#include "base/owner.h"
#include "base/sys.h"
#include "os/memory.h"
#include "os/scheduling.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#define STACK_BYTES (256 * TINGE_KIB)
#define MAX_STARTING 256
#define NAME_BYTES 16

/* What a new thread needs. It is static so that the spawner neither allocates it nor waits. */
typedef struct launch {
    _Atomic bool taken;
    char name[NAME_BYTES];
    tinge_priority priority;
    tinge_heap_shift heap;
    void (*run)(void *);
    void *argument;
} launch;

static launch launches[MAX_STARTING];

static TINGE_THREAD_LOCAL bool is_ours;

/* Relaxed: a spawn that reads 0 finds the size by trial. */
static _Atomic size_t static_tls_bytes;

static int add_tls(struct dl_phdr_info *module, size_t size, void *total)
{
    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += module->dlpi_phdr[i].p_memsz + module->dlpi_phdr[i].p_align;
    }
    return 0;
}

/* glibc takes the program's thread-local storage out of each stack. It is measured at load time
 * because a spawn may come from inside malloc, where the loader's lock is not safe to take. */
__attribute__((constructor(101))) static void measure_static_tls(void)
{
    size_t total = 0;

    dl_iterate_phdr(add_tls, &total);
    atomic_store_explicit(&static_tls_bytes, total, memory_order_relaxed);
}

static launch *claim_launch(void)
{
    for (size_t i = 0; i < MAX_STARTING; i++) {
        /* Acquire pairs with the release in return_launch(): the last user has read it. */
        if (!atomic_exchange_explicit(&launches[i].taken, true, memory_order_acquire))
            return &launches[i];
    }
    return NULL;
}

static void return_launch(launch *used)
{
    used->argument = NULL;
    /* Release pairs with the acquire in claim_launch(). */
    atomic_store_explicit(&used->taken, false, memory_order_release);
}

static void *thread_main(void *argument)
{
    is_ours = true;

    launch *mine = argument;
    void (*run)(void *) = mine->run;
    void *run_argument = mine->argument;

    tinge_this_heap = mine->heap;
    TINGE_SYS(SYS_prctl, PR_SET_NAME, mine->name);
    tinge_scheduling_adopt(&mine->priority);
    return_launch(mine);
    run(run_argument);
    tinge_thread_recount();
    return NULL;
}

/* The mask goes in the attributes. Blocking signals around pthread_create instead would make the
 * caller deaf to the preloaded collector's stop signal while it is inside malloc. */
static int create(pthread_t *joinable, launch *plan, size_t stack_bytes)
{
    pthread_attr_t attributes;
    pthread_t detached;
    sigset_t all;

    sigfillset(&all);
    pthread_attr_init(&attributes);
    if (!joinable)
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, tinge_round_up(stack_bytes, 64 * TINGE_KIB));

    int error = pthread_attr_setsigmask_np(&attributes, &all);
    if (!error)
        error = pthread_create(joinable ? joinable : &detached, &attributes, thread_main, plan);
    pthread_attr_destroy(&attributes);
    return error;
}

/* The C library ends the process when the last thread that it counts ends. Debuggers read that
 * count, so it has a name. It is set before any thread of ours exists. */
static _Atomic unsigned *_Atomic library_thread_count;

static void (*_Atomic end_process)(void);

/* Hidden, so that only a static link finds it. There dlsym does not. */
extern __attribute__((weak, visibility("hidden"))) unsigned __nptl_nthreads;

void tinge_threads_let_process_end(void (*end)(void))
{
    end_process = end;
    if (library_thread_count)
        return;
    library_thread_count =
        &__nptl_nthreads ? (void *)&__nptl_nthreads : dlsym(RTLD_DEFAULT, "__nptl_nthreads");
    if (!library_thread_count)
        dlerror();
}

void tinge_thread_uncount(void)
{
    /* The program's last thread may have gone while one of ours was starting another. */
    if (!library_thread_count || atomic_fetch_sub(library_thread_count, 1) != 1)
        return;
    if (!end_process)
        exit(0);
    end_process();
}

void tinge_thread_recount(void)
{
    if (library_thread_count)
        atomic_fetch_add(library_thread_count, 1);
}

bool tinge_thread_spawn_joinable(pthread_t *thread, const char *name, void (*run)(void *),
                                 void *argument)
{
    tinge_priority priority;
    launch *plan = tinge_scheduling_choose(&priority) ? claim_launch() : NULL;
    if (!plan)
        return false;

    size_t length = strnlen(name, NAME_BYTES - 1);
    memcpy(plan->name, name, length);
    plan->name[length] = '\0';
    plan->priority = priority;
    plan->heap = tinge_this_heap;
    plan->run = run;
    plan->argument = argument;

    int saved_errno = errno;
    size_t bytes = STACK_BYTES + atomic_load_explicit(&static_tls_bytes, memory_order_relaxed);
    int error = create(thread, plan, bytes);

    /* EINVAL says that the thread-local storage does not fit after all. */
    for (; error == EINVAL && bytes < TINGE_GIB; bytes *= 2)
        error = create(thread, plan, 2 * bytes + STACK_BYTES);
    if (error)
        return_launch(plan);
    else
        tinge_thread_uncount();
    errno = saved_errno;
    return !error;
}

bool tinge_thread_spawn(const char *name, void (*run)(void *), void *argument)
{
    return tinge_thread_spawn_joinable(NULL, name, run, argument);
}

void tinge_thread_join(pthread_t thread)
{
    int earlier;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &earlier);
    pthread_join(thread, NULL);
    pthread_setcancelstate(earlier, NULL);
}

bool tinge_thread_is_ours(void)
{
    return is_ours;
}

bool tinge_thread_stack(uintptr_t *low, uintptr_t *high)
{
    int saved_errno = errno;
    pthread_attr_t attributes;
    void *start = NULL;
    size_t bytes = 0;
    bool found = pthread_getattr_np(pthread_self(), &attributes) == 0;

    if (found) {
        found = pthread_attr_getstack(&attributes, &start, &bytes) == 0;
        pthread_attr_destroy(&attributes);
    }
    *low = (uintptr_t)start;
    *high = *low + bytes;
    errno = saved_errno;
    return found;
}

#define DEEPEST_STACK_BYTES (256 * TINGE_GIB)

static int stop_below_tls(struct dl_phdr_info *module, size_t size, void *argument)
{
    tinge_address_range *frames = argument;
    uintptr_t variables = (uintptr_t)module->dlpi_tls_data;

    (void)size;
    if (variables > frames->start && variables < frames->end)
        frames->end = variables;
    return 0;
}

tinge_address_range tinge_thread_frames(void)
{
    tinge_address_range frames;

    if (!tinge_thread_stack(&frames.start, &frames.end))
        return (tinge_address_range){ 0, UINTPTR_MAX };
    /* With no limit, the first thread's stack is said to reach down to malloc's growing heap. */
    frames.start = frames.end - tinge_min(frames.end - frames.start, DEEPEST_STACK_BYTES);
    dl_iterate_phdr(stop_below_tls, &frames);
    return frames;
}
