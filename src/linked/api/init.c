/* init.c: starting a heap. */
#include "linked/api/init.h"

#include "base/log.h"
#include "base/output.h"
#include "base/owner.h"
#include "base/sanitizer.h"
#include "linked/api/caller.h"
#include "linked/api/fork.h"
#include "linked/api/module.h"
#include "linked/control/driver.h"
#include "linked/control/torture.h"
#include "linked/objects/generation.h"
#include "memory/reserve.h"
#include "os/library.h"
#include "os/numa.h"
#include "os/scheduling.h"
#include "os/thread.h"
#include "telemetry/counters.h"
#include "telemetry/trace.h"
#include "work/quota.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <tingegc/heap.h>

#define MANY_HEAPS 500

#define QUOTE(text) #text
#define VERSION(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

/* `lock` guards the rest, and is held while a heap starts or is dismantled. Its holder never takes
 * the loader's lock, which a constructor that starts a heap has. */
TINGE_OF_PROCESS static struct {
    tinge_lock lock;
    size_t heaps;      /* that have started, and have not been dismantled */
    unsigned numbered; /* ever */
    bool has_default, is_starting_default;
    bool has_checked_names;
} starts;

const char *tinge_version(void)
{
    return VERSION(TINGE_VERSION_MAJOR, TINGE_VERSION_MINOR, TINGE_VERSION_PATCH);
}

void tinge_require_running(const char *call)
{
    TINGE_CHECK(tinge_is_running(), "%s: tinge_init() has not been called", call);
    TINGE_CHECK(!tinge_this.why_lost, "%s: %s", call, tinge_this.why_lost);
}

tinge_mode tinge_running_mode(void)
{
    return tinge_build_mode(tinge_this.build);
}

/* A program built against an older header passes less, and one built against a newer passes more.
 */
static bool read_options(const tinge_options *given, tinge_options *options)
{
    *options = (tinge_options)TINGE_OPTIONS_INIT;
    if (!given)
        return true;

    /* A struct that was only zeroed is taken to be the first that had this soname. */
    size_t size = given->size ? given->size : offsetof(tinge_options, torture) + sizeof(uint64_t);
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

/* The environment's sizes were not chosen for a heap that some library makes, which may be one of
 * thousands, or a sandbox. */
static bool keep_chosen_sizes(const tinge_options *options)
{
    tinge_config.max_heap_bytes = options->max_heap_bytes ?: tinge_config.max_heap_bytes;
    tinge_config.soft_max_heap_bytes =
        options->soft_max_heap_bytes ?: tinge_config.soft_max_heap_bytes;
    if (fpclassify(options->heap_factor) != FP_ZERO)
        tinge_config.heap_factor = options->heap_factor;
    return tinge_settings_check(&tinge_config);
}

static bool read_environment(const tinge_options *options)
{
    if (!(starts.has_checked_names ? tinge_settings_read_values(&tinge_config)
                                   : tinge_settings_read(&tinge_config)) ||
        (tinge_heap_number && !keep_chosen_sizes(options)))
        return false;
    starts.has_checked_names = true;

    tinge_machine machine = tinge_machine_read("");
    tinge_settings_fill(&tinge_config, &machine);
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
    tinge_config.encoding = tinge_build_encoding(tinge_this.build);
    tinge_config.torture = options->torture;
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
    return read_environment(options);
}

/* Every heap sees the environment's paths, so all but the default one add their numbers. */
static const char *own_path(const char *path, tinge_text text)
{
    if (!path || !tinge_heap_number || strncmp(path, "/dev/", strlen("/dev/")) == 0)
        return path;
    tinge_text_add(&text, "%s.heap%u", path, tinge_heap_number);
    return text.bytes;
}

static void start_reports(const tinge_options *options)
{
    const char *name = tinge_active_space->name, *stats_path = tinge_config.stats_path;
    char bytes[PATH_MAX + sizeof ".heap4294967295"];

    if (stats_path != options->stats_path)
        stats_path = own_path(stats_path, tinge_text_in(bytes, sizeof bytes));
    tinge_stats_file_arrange(stats_path, name);
    tinge_trace_start(own_path(tinge_config.trace_path, tinge_text_in(bytes, sizeof bytes)), name,
                      tinge_meta_map);
    tinge_log("%s mode, %s, a heap of up to %zu MiB (soft limit %zu MiB), up to %u workers", name,
              tinge_is_generational() ? "two generations" : "one generation",
              tinge_config.max_heap_bytes / TINGE_MIB, tinge_config.soft_max_heap_bytes / TINGE_MIB,
              tinge_config.workers);
}

void tinge_heap_finish_reports(void)
{
    tinge_stats_file_write();
    tinge_trace_finish();
}

/* A destructor, because it then runs after the program's exit handlers. */
__attribute__((destructor(101))) static void account_at_exit(void)
{
    TINGE_PRESERVE_TURN;

    for (tinge_heap *heap = NULL; (heap = tinge_heaps_next(heap));) {
        tinge_turn_to(heap, NULL);
        tinge_heap_finish_reports();
    }
}

static void unmap(void)
{
    /* The addresses of views that did not come through a fork may be another's by now. */
    if (!tinge_this.why_lost || !tinge_layout.has_views)
        tinge_release_heap();
    tinge_meta_unmap_all();
}

/* With the lock. Returns an error number. What all heaps share is set up while there is no other.
 */
static int start(const tinge_options *options)
{
    static const tinge_space *const spaces[] = { NULL, &tinge_colored_space, &tinge_plain_space,
                                                 &tinge_fixed_space };
    const tinge_space *space = spaces[tinge_running_mode()];

    if (!starts.heaps)
        tinge_scheduling_note();
    if (!configure(options, tinge_running_mode()))
        return EINVAL;
    tinge_log_enable(tinge_config.log);
    if (!starts.heaps) {
        tinge_numa_init();
        tinge_quota_init(tinge_config.quota);
    }
    if (!space->init()) {
        if (starts.heaps >= MANY_HEAPS)
            tinge_warn("the process has %zu heaps, and may have as many mappings as "
                       "vm.max_map_count allows",
                       starts.heaps);
        tinge_heap_end_now();
        unmap();
        return ENOMEM;
    }

    tinge_active_space = space;
    tinge_threads.epoch = 1;
    tinge_threads.hooks = &space->threads;
    tinge_torture_start();
    tinge_driver_init();
    start_reports(options);
    starts.heaps++;
    return 0;
}

/* With the lock. A bad option leaves the default heap any listener that it has been given. */
static int start_default(uint64_t build, const tinge_options *options)
{
    if (starts.has_default)
        return EALREADY;
    tinge_turn_away();
    tinge_this.build = build;
    starts.is_starting_default = true;

    int error = start(options);
    if (error == ENOMEM)
        tinge_heap_free(&tinge_this_);
    starts.has_default = !error;
    starts.is_starting_default = false;
    return error;
}

static int start_other(uint64_t build, const tinge_options *options)
{
    tinge_heap *heap = tinge_heap_allocate();

    if (!heap) {
        tinge_warn("there is no memory to start a heap");
        return ENOMEM;
    }
    tinge_turn_to(heap, NULL);
    heap->build = build;
    tinge_heap_number = starts.numbered + 1;

    int error = start(options);
    if (error)
        tinge_heap_free(heap);
    else
        starts.numbered++;
    return error;
}

static tinge_heap *fail(int error)
{
    errno = error;
    return NULL;
}

static tinge_heap *create(const struct tinge_module_ *caller, const tinge_options *given,
                          int (*starter)(uint64_t build, const tinge_options *options))
{
    TINGE_PRESERVE_TURN;
    tinge_options options;

    tinge_turn_away();
    uint64_t build = read_options(given, &options) ? tinge_build_choose(caller, &options) : 0;
    if (!build)
        return fail(EINVAL);
    if (!tinge_fork_arrange())
        return fail(ENOMEM);
    tinge_threads_let_process_end(NULL);

    void *library = tinge_library_keep();
    tinge_lock_acquire(&starts.lock);
    int error = starter(build, &options);
    if (!error) {
        tinge_this.library = library;
        tinge_heaps_add(&tinge_this);
    }
    tinge_lock_release(&starts.lock);
    if (!error)
        return &tinge_this;
    tinge_library_release(library);
    return fail(error);
}

int tinge_init_from(const struct tinge_module_ *caller, const tinge_options *options)
{
    return (tinge_default_heap() ? fail(EALREADY) : create(caller, options, start_default)) ? 0
                                                                                            : -1;
}

int tinge_init(const tinge_options *options)
{
    return tinge_init_from(NULL, options);
}

tinge_heap *tinge_heap_create_from(const struct tinge_module_ *caller, const tinge_options *options)
{
    return create(caller, options, start_other);
}

tinge_heap *tinge_heap_create(const tinge_options *options)
{
    return create(NULL, options, start_other);
}

tinge_heap *tinge_default_heap(void)
{
    return tinge_heap_is_running(&tinge_this_) ? &tinge_this_ : NULL;
}

/* A large heap takes long to unmap, so that is done without the lock. */
void tinge_heap_dismantle(void)
{
    tinge_heap *heap = &tinge_this;

    unmap();
    tinge_turn_away();
    tinge_lock_acquire(&starts.lock);
    starts.heaps--;
    starts.has_default &= heap != &tinge_this_;
    tinge_heap_free(heap);
    tinge_lock_release(&starts.lock);
}

void tinge_starts_after_fork(void)
{
    bool is_listed = false;

    starts.lock = (tinge_lock){ 0 };
    starts.heaps = 0;
    for (tinge_heap *heap = NULL; (heap = tinge_heaps_next(heap)); starts.heaps++)
        is_listed |= heap == &tinge_this_;
    if (!is_listed && (starts.has_default || starts.is_starting_default))
        tinge_heap_free(&tinge_this_);
    starts.has_default = is_listed;
    starts.is_starting_default = false;
}
