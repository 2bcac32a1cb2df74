/* watcher.c: when leaks are looked for (at exit, on a signal, on a call), and what follows. */
#include "base/sys.h"
#include "os/futex.h"
#include "os/settings.h"
#include "preload/allocator.h"
#include "preload/collector.h"
#include "preload/leak_watch.h"
#include "preload/leaks/census.h"
#include "preload/leaks/reporter.h"
#include "telemetry/log.h"
#include "telemetry/output.h"
#include "unaided/farewell.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

#define CANNOT_START_STATUS 2

/* Programs find this with dlsym; docs/leaks.md has its contract. */
TINGE_EXPORT int tinge_report_leaks(void);

static bool is_watching;
static bool is_first_process;

/* Held from an inspection to the end of its report. It guards the next. */
static tinge_lock report_lock;
static bool census_is_complete;

/* A request that came at a bad moment. Relaxed: it carries no data. */
static _Atomic bool is_report_owed;

/* Whether the thread is reporting or forking. */
static TINGE_THREAD_LOCAL volatile bool is_occupied;

/* False in a signal handler that has interrupted the holder of a lock that a report needs. */
static bool can_report_here(void)
{
    return !tinge_suspend_self.busy && !is_occupied && !tinge_collector_is_calling();
}

__attribute__((noinline)) static tinge_leak_verdict report(bool is_at_exit)
{
    int saved_errno = errno;
    tinge_leak_verdict verdict = TINGE_LEAKS_UNKNOWN;
    bool is_awaited = tinge_config.leaks.json || tinge_config.leaks.report_path;

    is_occupied = true;
    tinge_lock_acquire(&report_lock);

    int error = tinge_leak_inspect();
    if (error || !census_is_complete)
        tinge_farewell_say("cannot look for leaks: %s", tinge_error_text(error ? error : ENOMEM));
    else
        verdict = tinge_reporter_run(is_at_exit, !is_at_exit || (is_first_process && is_awaited));
    tinge_lock_release(&report_lock);
    is_occupied = false;
    errno = saved_errno;
    return verdict;
}

int tinge_report_leaks(void)
{
    if (!is_watching || !can_report_here())
        return TINGE_LEAKS_UNKNOWN;
    tinge_stack_scrub();
    return report(false);
}

static void serve_request(void)
{
    if (can_report_here() && atomic_exchange_explicit(&is_report_owed, false, memory_order_relaxed))
        report(false);
}

static void on_signal(int number)
{
    (void)number;
    atomic_store_explicit(&is_report_owed, is_watching, memory_order_relaxed);
    serve_request();
}

static void allocated(tinge_fixed_block block, size_t requested_bytes)
{
    tinge_census_label(block, tinge_stack_here(), requested_bytes);
    if (TINGE_UNLIKELY(atomic_load_explicit(&is_report_owed, memory_order_relaxed)))
        serve_request();
}

static bool marked(bool inspection)
{
    bool is_complete = tinge_census_take(!inspection);

    if (inspection)
        census_is_complete = is_complete;
    return is_complete;
}

/* A failure of the program's own says more than ours would. */
static int exiting(int status)
{
    if (!is_watching || (!is_first_process && tinge_stacks_are_all_inherited()))
        return status;
    if (!can_report_here()) {
        tinge_farewell_say("leaks were not looked for: the process ended inside the allocator");
        return status;
    }
    if (report(true) == TINGE_LEAKS_NONE || (status & 0xff) != 0)
        return status;
    return tinge_config.leaks.status;
}

const tinge_leak_watcher *tinge_leak_watcher_choose(void)
{
    static const tinge_leak_watcher watcher = { allocated, marked, exiting };
    const tinge_leak_settings *settings = &tinge_config.leaks;

    if (!settings->on)
        return NULL;
    is_first_process =
        !settings->first_process || settings->first_process == (uint64_t)tinge_process_id();
    is_watching = is_first_process || settings->children;
    if (!is_watching)
        return NULL;
    if (!tinge_stacks_init() || !tinge_census_init() || !tinge_reporter_init()) {
        tinge_warn("leak reports cannot start: memory is short, or a path is too long");
        TINGE_SYS(SYS_exit_group, CANNOT_START_STATUS);
    }
    return &watcher;
}

/* The heap is locked from after this until before either of the next. */
static void before_fork(void)
{
    is_occupied = true;
}

static void after_fork_in_parent(void)
{
    is_occupied = false;
}

static void after_fork_in_child(void)
{
    is_occupied = false;
    is_first_process = false;
    is_watching = is_watching && tinge_config.leaks.children;
    report_lock = (tinge_lock){ 0 };
    atomic_store_explicit(&is_report_owed, false, memory_order_relaxed);
    tinge_stacks_after_fork();
    tinge_census_after_fork();
}

__attribute__((constructor)) static void begin_watching(void)
{
    const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

    tinge_allocator_start();
    if (!is_watching)
        return;
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    if (tinge_config.leaks.signal)
        sigaction(tinge_config.leaks.signal, &action, NULL);
}
