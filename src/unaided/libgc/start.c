/* start.c: the library's part in the life of a process: start, fork and exit. */
#include "unaided/libgc/start.h"

#include "os/memory.h"
#include "os/thread.h"
#include "settings/settings.h"
#include "telemetry/counters.h"
#include "telemetry/trace.h"
#include "unaided/farewell.h"
#include "unaided/keeper.h"
#include "unaided/libgc/allocate.h"
#include "unaided/libgc/cycles.h"
#include "unaided/libgc/kinds.h"
#include "unaided/libgc/leaks.h"
#include "unaided/libgc/locals.h"
#include "unaided/libgc/lock.h"
#include "unaided/libgc/pause.h"
#include "unaided/libgc/threads.h"
#include "unaided/libgc/tunables.h"
#include "unaided/startup.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static _Atomic bool is_started;

__attribute__((constructor(101))) static void begin_process(void);

static void start(void)
{
    if (!tinge_startup_configure())
        _exit(TINGE_BAD_SETTING_STATUS);
    tinge_gc_read_environment();
    if (tinge_gc_tuning.markers && !getenv("TINGE_WORKERS"))
        tinge_config.workers = (unsigned)tinge_min(tinge_gc_tuning.markers, TINGE_MAX_WORKERS);
    if (!tinge_startup_heap(false))
        _exit(TINGE_BAD_SETTING_STATUS);

    GC_least_plausible_heap_addr = (void *)tinge_blocks.base;
    GC_greatest_plausible_heap_addr = (void *)(tinge_blocks.base + tinge_blocks.bytes);
    GC_parallel = tinge_config.background ? (int)tinge_config.workers - 1 : 0;
    GC_gc_no = 1; /* programs expect an empty cycle to have been counted */
    tinge_gc_cycles_start();
    tinge_gc_kinds_start();
    tinge_gc_threads_start();
    tinge_stats_file_arrange(tinge_config.stats_path, "libgc");
    tinge_trace_start(tinge_config.trace_path, "libgc", tinge_meta_map);
    if (tinge_config.summary)
        tinge_farewell_prepare(false);
    tinge_gc_leaks_start();
}

void tinge_gc_start(void)
{
    /* Acquire pairs with the release below, and brings all that starting has set up. */
    if (TINGE_LIKELY(atomic_load_explicit(&is_started, memory_order_acquire)))
        return;

    int saved_errno = errno;
    begin_process();
    tinge_gc_lock();
    if (!atomic_load_explicit(&is_started, memory_order_relaxed)) {
        start();
        atomic_store_explicit(&is_started, true, memory_order_release);
    }
    tinge_gc_unlock();
    errno = saved_errno;
}

TINGE_GC_EXPORT void GC_init(void)
{
    tinge_gc_start();
}

TINGE_GC_EXPORT int GC_is_init_called(void)
{
    return atomic_load(&is_started);
}

TINGE_GC_EXPORT void GC_enable_incremental(void)
{
    tinge_gc_start();
    TINGE_GC_SET(tinge_gc_tuning.is_incremental, 1);
}

/* GC-LOCKED. The handlers nest within the program's own notices of a fork. */
static unsigned fork_depth;
static bool has_run_handlers; /* so the fork is the C library's, which leaves the child whole */
static bool needs_notice;

/* With the lock no pause is under way, and the library cannot start between the handlers. */
static void before_fork(void)
{
    tinge_gc_lock();
    has_run_handlers = true;
    if (fork_depth++)
        return;
    tinge_gc_lock_before_fork();
    if (atomic_load(&is_started))
        tinge_blocks_before_fork();
}

static void after_fork_in_parent(void)
{
    if (--fork_depth == 0) {
        if (atomic_load(&is_started))
            tinge_blocks_after_fork(false);
        tinge_gc_lock_after_fork(false);
    }
    tinge_gc_unlock();
}

static void after_fork_in_child(void)
{
    if (--fork_depth == 0)
        tinge_gc_lock_after_fork(true);
    if (!fork_depth && atomic_load(&is_started)) {
        tinge_blocks_after_fork(true);
        tinge_gc_threads_after_fork();
        tinge_suspend_before_fork();
        tinge_suspend_after_fork(true);
        tinge_gc_pause_after_fork();
        tinge_scheduler_after_fork();
        tinge_startup_restart_statistics();
        tinge_farewell_after_fork();
        /* After a raw fork, starting a thread may need a lock that nobody is left to release. */
        tinge_config.background &= has_run_handlers;
    }
    tinge_gc_unlock();
}

/* Handlers that are registered early lock the heap after the program's have run, and unlock it
 * before they run again: those may allocate. */
static void prepare_process(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    tinge_threads_let_process_end(tinge_keeper_end_process);
    tinge_suspend_prepare();
    tinge_gc_locals_prepare();
}

/* With the archive, a constructor of the program's may start the library before this is called. */
static void begin_process(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, prepare_process);
}

/* Last of all, so that the statistics file and the summary agree. */
__attribute__((destructor(101))) static void end_process(void)
{
    if (!atomic_load(&is_started))
        return;
    tinge_gc_settle();
    tinge_farewell_account();
}

/* The C library's fork is handled in every mode. */
TINGE_GC_EXPORT void GC_set_handle_fork(int mode)
{
    TINGE_GC_SET(needs_notice, mode <= 0);
}

TINGE_GC_EXPORT void GC_atfork_prepare(void)
{
    if (!TINGE_GC_GET(needs_notice))
        return;
    before_fork();
    has_run_handlers = false;
}

static bool was_prepared(void)
{
    return tinge_gc_is_locked() && fork_depth;
}

TINGE_GC_EXPORT void GC_atfork_parent(void)
{
    if (was_prepared())
        after_fork_in_parent();
}

TINGE_GC_EXPORT void GC_atfork_child(void)
{
    if (was_prepared())
        after_fork_in_child();
}

/* Threads start when a cycle needs them. */
TINGE_GC_EXPORT void GC_start_mark_threads(void)
{
}

TINGE_GC_EXPORT void GC_deinit(void)
{
}
