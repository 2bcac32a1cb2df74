/* watcher.c: when leaks are looked for (at exit, on a signal, on a call), and what follows. */
#include "unaided/malloc/leaks/watcher.h"

#include "base/log.h"
#include "settings/settings.h"
#include "unaided/farewell.h"
#include "unaided/malloc/advice.h"
#include "unaided/malloc/allocator.h"
#include "unaided/origins/census.h"
#include "unaided/origins/helper.h"
#include "unaided/startup.h"

#include <pthread.h>

/* Programs find this with dlsym; docs/leaks.md has its contract. */
TINGE_EXPORT int tinge_report_leaks(void);

/* A program defines these for LeakSanitizer. */
__attribute__((weak, visibility("default"))) int __lsan_is_turned_off(void);
__attribute__((weak, visibility("default"))) const char *__lsan_default_suppressions(void);

static bool is_watching;
static bool is_first_process;

/* A request that came at a bad moment. Relaxed: it carries no data. */
static _Atomic bool is_report_owed;

static bool is_checked(void)
{
    return is_watching && !(__lsan_is_turned_off && __lsan_is_turned_off());
}

tinge_leak_verdict tinge_leaks_check_now(bool even_if_empty)
{
    if (!is_checked() || !tinge_leaks_can_check_here())
        return TINGE_LEAKS_UNKNOWN;
    return tinge_leaks_check(even_if_empty);
}

int tinge_report_leaks(void)
{
    return tinge_leaks_check_now(true);
}

static void serve_request(void)
{
    if (TINGE_UNLIKELY(atomic_load_explicit(&is_report_owed, memory_order_relaxed)) &&
        tinge_leaks_can_check_here() &&
        atomic_exchange_explicit(&is_report_owed, false, memory_order_relaxed))
        tinge_leaks_check(true);
}

static void on_signal(int number)
{
    (void)number;
    atomic_store_explicit(&is_report_owed, is_watching, memory_order_relaxed);
    serve_request();
}

static bool fails_last_check(void)
{
    bool is_awaited = tinge_config.leaks.json || tinge_config.leaks.report_path;

    if (!tinge_leaks_can_check_here()) {
        tinge_farewell_say("leaks were not looked for: the process ended inside the allocator");
        return false;
    }
    return tinge_leaks_check_last(is_first_process && is_awaited) != TINGE_LEAKS_NONE;
}

/* A failure of the program's own says more than ours would. */
static int exiting(int status)
{
    if (!is_checked() || (!is_first_process && tinge_stacks_are_all_inherited()))
        return status;
    return fails_last_check() && (status & 0xff) == 0 ? tinge_config.leaks.status : status;
}

int tinge_leaks_check_early(void)
{
    return exiting(0);
}

/* It may have guard pages. */
static bool has_had_advice(tinge_block_id block)
{
    return tinge_block_has_flag(block, TINGE_BLOCK_ADVISED);
}

const tinge_leak_watcher *tinge_leak_watcher_choose(void)
{
    static const tinge_leak_watcher watcher = { serve_request, tinge_leaks_note_marking, exiting };
    const tinge_leak_settings *settings = &tinge_config.leaks;

    if (!settings->on)
        return NULL;
    is_first_process =
        !settings->first_process || settings->first_process == (uint64_t)tinge_process_id();
    is_watching = is_first_process || settings->children;
    if (is_watching && !tinge_census_init(has_had_advice)) {
        tinge_warn("leak reports cannot start: memory is short");
        TINGE_SYS(SYS_exit_group, TINGE_BAD_SETTING_STATUS);
    }
    return is_watching ? &watcher : NULL;
}

static void after_fork_in_parent(void)
{
    tinge_leaks_after_fork(false);
}

static void after_fork_in_child(void)
{
    is_first_process = false;
    is_watching = is_watching && tinge_config.leaks.children;
    atomic_store_explicit(&is_report_owed, false, memory_order_relaxed);
    tinge_leaks_after_fork(true);
}

__attribute__((constructor)) static void begin_watching(void)
{
    const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

    tinge_allocator_start();
    if (!is_watching)
        return;
    if (__lsan_default_suppressions)
        tinge_helper_set_own_suppressions(__lsan_default_suppressions());
    pthread_atfork(tinge_leaks_before_fork, after_fork_in_parent, after_fork_in_child);
    if (tinge_config.leaks.signal)
        sigaction(tinge_config.leaks.signal, &action, NULL);
}
