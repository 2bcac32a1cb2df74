/* init.c: starting the collector. */
#include "base/log.h"
#include "base/owner.h"
#include "base/sanitizer.h"
#include "linked/api/caller.h"
#include "linked/api/fork.h"
#include "linked/control/driver.h"
#include "linked/objects/generation.h"
#include "memory/reserve.h"
#include "os/numa.h"
#include "os/scheduling.h"
#include "os/thread.h"
#include "telemetry/counters.h"
#include "telemetry/trace.h"
#include "work/mark_space.h"
#include "work/quota.h"

#include <errno.h>
#include <string.h>
#include <tingegc/heap.h>

#define QUOTE(text) #text
#define VERSION(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

/* `lock` guards the rest. */
TINGE_OF_PROCESS static struct {
    tinge_lock lock;
    char declared_in[TINGE_FIXED + 1][128]; /* by mode: a file that uses it, or "" */
    tinge_mode running;
    tinge_encoding encoding;
} start;

/* Release pairs with the acquire in tinge_is_running(), and publishes all that tinge_init() set up.
 */
TINGE_OF_PROCESS static _Atomic bool started;

static const char *const mode_names[] = { NULL, "colored", "plain", "fixed" };

bool tinge_is_running(void)
{
    return atomic_load_explicit(&started, memory_order_acquire);
}

const char *tinge_version(void)
{
    return VERSION(TINGE_VERSION_MAJOR, TINGE_VERSION_MINOR, TINGE_VERSION_PATCH);
}

void tinge_require_running(const char *call)
{
    TINGE_CHECK(tinge_is_running(), "%s: tinge_init() has not been called", call);
    tinge_fork_require_heap(call);
}

/* No lock: it is never written once `started` is set. */
tinge_mode tinge_running_mode(void)
{
    return start.running;
}

void tinge_declare_mode(tinge_mode mode, const char *file)
{
    TINGE_CHECK(mode >= TINGE_COLORED && mode <= TINGE_FIXED, "%s uses an unknown mode, %d", file,
                (int)mode);

    tinge_lock_acquire(&start.lock);
    TINGE_CHECK(!start.running || start.running == mode,
                "modes are mixed: %s was compiled in the %s mode, but the heap is %s", file,
                mode_names[mode], mode_names[start.running]);
    strncpy(start.declared_in[mode], file, sizeof start.declared_in[mode] - 1);
    tinge_lock_release(&start.lock);
}

void tinge_declare_encoding(const tinge_encoding *encoding, const char *file)
{
    (void)file;
    tinge_lock_acquire(&start.lock);
    if (encoding->tags)
        start.encoding = *encoding;
    tinge_lock_release(&start.lock);
}

/* 0 after a warning. */
static tinge_mode choose_mode(tinge_mode asked)
{
    tinge_mode chosen = asked;
    const char *source = "tinge_options.mode";

    if (asked > TINGE_FIXED) {
        tinge_warn("tinge_options.mode is %u: use TINGE_COLORED, TINGE_PLAIN or TINGE_FIXED",
                   (unsigned)asked);
        return 0;
    }
    for (tinge_mode mode = TINGE_COLORED; mode <= TINGE_FIXED; mode++) {
        if (!start.declared_in[mode][0])
            continue;
        if (chosen && chosen != mode) {
            tinge_warn("modes are mixed: %s is %s and %s is %s. Compile every file with the same "
                       "TINGE_MODE_ macro",
                       source, mode_names[chosen], start.declared_in[mode], mode_names[mode]);
            return 0;
        }
        chosen = mode;
        source = start.declared_in[mode];
    }
    return chosen ? chosen : TINGE_COLORED;
}

/* A program built against an older header passes less, and one built against a newer passes more.
 */
static bool read_options(const tinge_options *given, tinge_options *options)
{
    *options = (tinge_options)TINGE_OPTIONS_INIT;
    if (!given)
        return true;

    /* A struct that was only zeroed is taken to be the first that had this soname. */
    size_t size =
        given->size ? given->size : offsetof(tinge_options, background) + sizeof(tinge_switch);
    if (size < offsetof(tinge_options, copy_on_fork) || size > 4 * TINGE_KIB) {
        tinge_warn("tinge_options.size is %zu: start from TINGE_OPTIONS_INIT", size);
        return false;
    }
    memcpy(options, given, tinge_min(size, sizeof *options));
    for (size_t at = sizeof *options; at < size; at++) {
        if (((const char *)given)[at]) {
            tinge_warn("tinge_options sets a member that version %s does not have",
                       tinge_version());
            return false;
        }
    }
    return true;
}

static bool read_switch(const char *name, tinge_switch value, bool *setting)
{
    if (value > TINGE_OFF) {
        tinge_warn("tinge_options.%s is %u: use TINGE_ON, TINGE_OFF or TINGE_DEFAULT", name,
                   (unsigned)value);
        return false;
    }
    if (value != TINGE_DEFAULT)
        *setting = value == TINGE_ON;
    return true;
}

static bool configure(const tinge_options *options, tinge_mode mode)
{
    tinge_settings_default(&tinge_config);
    tinge_config.max_heap_bytes = options->max_heap_bytes;
    tinge_config.soft_max_heap_bytes = options->soft_max_heap_bytes;
    tinge_config.collect_every_bytes = options->collect_every_bytes;
    tinge_config.stats_path = options->stats_path;
    tinge_config.workers = options->workers;
    tinge_config.heap_factor = options->heap_factor;
    tinge_config.finalizer_thread = true;
    tinge_config.encoding = start.encoding;
    tinge_threads.conservative = false;

    if (!read_switch("generational", options->generational, &tinge_config.generational) ||
        !read_switch("copy_on_fork", options->copy_on_fork, &tinge_config.copy_on_fork) ||
        !read_switch("background", options->background, &tinge_config.background) ||
        !read_switch("log", options->log, &tinge_config.log) ||
        !read_switch("verify", options->verify, &tinge_config.verify) ||
        !read_switch("finalizer_thread", options->finalizer_thread,
                     &tinge_config.finalizer_thread) ||
        !read_switch("conservative_stacks", options->conservative_stacks,
                     &tinge_threads.conservative))
        return false;
    if (tinge_threads.conservative && mode == TINGE_COLORED) {
        tinge_warn("conservative stacks need the plain or the fixed mode: compile with "
                   "-DTINGE_MODE_PLAIN or -DTINGE_MODE_FIXED");
        return false;
    }
    if (tinge_threads.conservative && tinge_sanitizer_has_fake_stacks()) {
        tinge_warn("conservative stacks cannot see the locals that AddressSanitizer keeps off the "
                   "stack: run with ASAN_OPTIONS=detect_stack_use_after_return=0");
        return false;
    }
    tinge_scheduling_note();
    return tinge_settings_resolve(&tinge_config);
}

/* No thread has been started yet, and all of the collector's own mappings are the space's. */
static void undo_start(void)
{
    tinge_mark_space_forget();
    tinge_release_heap();
    tinge_meta_unmap_all();
    tinge_count_set(&tinge_counts.total.max_heap_bytes, 0);
    tinge_log_enable(false);
}

/* With the lock. Returns an error number. */
static int start_collector(const tinge_options *given)
{
    static const tinge_space *const spaces[] = { NULL, &tinge_colored_space, &tinge_plain_space,
                                                 &tinge_fixed_space };
    tinge_options options;

    if (start.running) {
        tinge_warn("tinge_init: the collector is already running");
        return EALREADY;
    }

    tinge_mode mode = read_options(given, &options) ? choose_mode(options.mode) : 0;
    if (!mode || !configure(&options, mode))
        return EINVAL;

    tinge_log_enable(tinge_config.log);
    tinge_numa_init();
    tinge_threads_let_process_end(NULL);
    if (!spaces[mode]->init() || !tinge_fork_arrange()) {
        undo_start();
        return ENOMEM;
    }

    tinge_active_space = spaces[mode];
    tinge_threads.epoch = 1;
    tinge_threads.hooks = &tinge_active_space->threads;
    tinge_quota_init(tinge_config.quota);
    tinge_driver_init();
    tinge_stats_file_arrange(tinge_config.stats_path, tinge_active_space->name);
    tinge_trace_start(tinge_config.trace_path, tinge_active_space->name, tinge_meta_map);
    tinge_log("%s mode, %s, a heap of up to %zu MiB (soft limit %zu MiB), up to %u workers",
              tinge_active_space->name,
              tinge_is_generational() ? "two generations" : "one generation",
              tinge_config.max_heap_bytes / TINGE_MIB, tinge_config.soft_max_heap_bytes / TINGE_MIB,
              tinge_config.workers);
    start.running = mode;
    atomic_store_explicit(&started, true, memory_order_release);
    return 0;
}

int tinge_init(const tinge_options *options)
{
    tinge_lock_acquire(&start.lock);
    int error = start_collector(options);
    tinge_lock_release(&start.lock);

    if (error)
        errno = error;
    return error ? -1 : 0;
}

/* A destructor, because it then runs after the program's exit handlers. */
__attribute__((destructor(101))) static void account_at_exit(void)
{
    tinge_stats_file_write();
    tinge_trace_finish();
}
