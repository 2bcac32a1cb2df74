/* tunables.c: the exported variables, and the calls that only set or get a value. */
#include "unaided/libgc/tunables.h"

#include "base/log.h"
#include "base/parse.h"
#include "os/machine.h"
#include "settings/settings.h"
#include "unaided/libgc/messages.h"
#include "unaided/suspend.h"

#include <stdlib.h>

#define LARGEST_COUNT 1000000
#define INTERFACE_VERSION (8 << 16 | 2 << 8 | 2)

static void *give_nothing(size_t bytes)
{
    (void)bytes;
    return NULL;
}

static int never_stop(void)
{
    return 0;
}

void tinge_gc_push_no_roots(void)
{
}

tinge_gc_tunables tinge_gc_tuning = { .least_growth_bytes = 1, .should_stop = never_stop };

int GC_all_interior_pointers = 1;
int GC_dont_gc, GC_finalize_on_demand, GC_no_dls, GC_parallel, GC_find_leak;
tinge_gc_word GC_free_space_divisor = 3;
tinge_gc_word GC_gc_no, GC_max_retries, GC_non_gc_bytes;
char *GC_stackbottom;
void *GC_least_plausible_heap_addr = (void *)UINTPTR_MAX;
void *GC_greatest_plausible_heap_addr;
tinge_gc_refusal_fn *GC_oom_fn = give_nothing;
tinge_gc_resize_fn *GC_on_heap_resize;
tinge_gc_notify_fn *GC_finalizer_notifier;
tinge_gc_notify_fn *GC_push_other_roots = tinge_gc_push_no_roots;

#define GETTER(type, name, setting)                                                                \
    TINGE_GC_EXPORT type GC_get_##name(void)                                                       \
    {                                                                                              \
        return TINGE_GC_GET(setting);                                                              \
    }
#define SETTER(type, name, setting)                                                                \
    TINGE_GC_EXPORT void GC_set_##name(type value)                                                 \
    {                                                                                              \
        TINGE_GC_SET(setting, value);                                                              \
    }
#define ACCESSORS(type, name, setting) GETTER(type, name, setting) SETTER(type, name, setting)

/* Hints are remembered, and change nothing. */
#define EXPORTED_HINT(type, name, initial)                                                         \
    TINGE_GC_EXPORT type GC_##name = initial;                                                      \
    ACCESSORS(type, name, GC_##name)
#define HINT(type, name, initial)                                                                  \
    static type hint_##name = initial;                                                             \
    ACCESSORS(type, name, hint_##name)

/* clang-format off */
GETTER(tinge_gc_word, gc_no, GC_gc_no)
GETTER(int, parallel, GC_parallel)
GETTER(int, all_interior_pointers, GC_all_interior_pointers)
GETTER(int, find_leak, GC_find_leak)
SETTER(tinge_gc_word, max_heap_size, tinge_gc_tuning.limit_bytes)
SETTER(unsigned, markers_count, tinge_gc_tuning.markers)
ACCESSORS(int, finalize_on_demand, GC_finalize_on_demand)
ACCESSORS(int, no_dls, GC_no_dls)
ACCESSORS(tinge_gc_word, free_space_divisor, GC_free_space_divisor)
ACCESSORS(tinge_gc_word, max_retries, GC_max_retries)
ACCESSORS(tinge_gc_word, non_gc_bytes, GC_non_gc_bytes)
ACCESSORS(tinge_gc_refusal_fn *, oom_fn, GC_oom_fn)
ACCESSORS(tinge_gc_resize_fn *, on_heap_resize, GC_on_heap_resize)
ACCESSORS(tinge_gc_notify_fn *, finalizer_notifier, GC_finalizer_notifier)
ACCESSORS(tinge_gc_notify_fn *, push_other_roots, GC_push_other_roots)
ACCESSORS(tinge_gc_notify_fn *, start_callback, tinge_gc_tuning.on_start)
ACCESSORS(tinge_gc_event_fn *, on_collection_event, tinge_gc_tuning.on_event)
ACCESSORS(tinge_gc_stop_fn *, stop_func, tinge_gc_tuning.should_stop)
ACCESSORS(size_t, min_bytes_allocd, tinge_gc_tuning.least_growth_bytes)
ACCESSORS(int, disable_automatic_collection, tinge_gc_tuning.only_on_request)
ACCESSORS(int, force_unmap_on_gcollect, tinge_gc_tuning.always_unmaps)

EXPORTED_HINT(int, java_finalization, 1)
EXPORTED_HINT(int, dont_expand, 0)
EXPORTED_HINT(int, dont_precollect, 0)
EXPORTED_HINT(int, full_freq, 19)
EXPORTED_HINT(unsigned long, time_limit, 999999)
HINT(tinge_gc_word, allocd_bytes_per_finalizer, 10000)
HINT(int, rate, 10)
HINT(int, max_prior_attempts, 1)
HINT(int, manual_vdb_allowed, 0)

TINGE_GC_EXPORT int GC_use_entire_heap;
/* clang-format on */

typedef struct time_limit {
    unsigned long milliseconds, nanoseconds;
} time_limit;

static unsigned long time_limit_ns;

TINGE_GC_EXPORT void GC_set_time_limit_tv(time_limit limit)
{
    TINGE_GC_SET(GC_time_limit, limit.milliseconds);
    TINGE_GC_SET(time_limit_ns, limit.nanoseconds);
}

TINGE_GC_EXPORT time_limit GC_get_time_limit_tv(void)
{
    return (time_limit){ TINGE_GC_GET(GC_time_limit), TINGE_GC_GET(time_limit_ns) };
}

TINGE_GC_EXPORT unsigned GC_get_version(void)
{
    return INTERFACE_VERSION;
}

TINGE_GC_EXPORT void GC_set_pages_executable(int wanted)
{
    if (wanted)
        tinge_warn("GC_set_pages_executable has no effect: code cannot be run from the heap");
}

TINGE_GC_EXPORT int GC_get_pages_executable(void)
{
    return 0;
}

TINGE_GC_EXPORT int GC_is_incremental_mode(void)
{
    return TINGE_GC_GET(tinge_gc_tuning.is_incremental);
}

/* The kernel records writes without a fault that the program could see. */
TINGE_GC_EXPORT int GC_incremental_protection_needs(void)
{
    return 0;
}

TINGE_GC_EXPORT int GC_get_suspend_signal(void)
{
    return TINGE_SUSPEND_SIGNAL;
}

/* No second signal is used. Programs ask in order to leave it unblocked. */
TINGE_GC_EXPORT int GC_get_thr_restart_signal(void)
{
    return TINGE_SUSPEND_SIGNAL;
}

TINGE_GC_EXPORT void GC_set_suspend_signal(int number)
{
    (void)number;
}

TINGE_GC_EXPORT void GC_set_thr_restart_signal(int number)
{
    (void)number;
}

void tinge_gc_announce(tinge_gc_event event)
{
    tinge_gc_event_fn *listener = TINGE_GC_GET(tinge_gc_tuning.on_event);

    if (listener)
        listener(event);
}

static void read_size(const char *name, size_t *bytes)
{
    const char *text = getenv(name);

    if (text && !tinge_parse_size(text, tinge_machine_memory_bytes, bytes))
        tinge_warn("%s=%s is ignored: it accepts a size, such as 512M", name, text);
}

/* 0 unless it has a good value. */
static unsigned read_count(const char *name, unsigned most)
{
    const char *text = getenv(name);
    uint64_t count = 0;

    if (!text || (tinge_parse_count(text, &count) && count >= 1 && count <= most))
        return (unsigned)count;
    tinge_warn("%s=%s is ignored: it accepts a number from 1 to %u", name, text, most);
    return 0;
}

void tinge_gc_read_environment(void)
{
    unsigned divisor = read_count("GC_FREE_SPACE_DIVISOR", LARGEST_COUNT);
    unsigned markers =
        read_count(getenv("GC_MARKERS") ? "GC_MARKERS" : "GC_NPROCS", TINGE_MAX_WORKERS);
    unsigned full_frequency = read_count("GC_FULL_FREQUENCY", LARGEST_COUNT);
    unsigned pause_ms = read_count("GC_PAUSE_TIME_TARGET", LARGEST_COUNT);
    const char *unmaps = getenv("GC_FORCE_UNMAP_ON_GCOLLECT");

    read_size("GC_INITIAL_HEAP_SIZE", &tinge_gc_tuning.least_bytes);
    read_size("GC_MAXIMUM_HEAP_SIZE", &tinge_gc_tuning.limit_bytes);
    if (divisor)
        GC_free_space_divisor = divisor;
    if (full_frequency)
        GC_full_freq = (int)full_frequency;
    if (pause_ms)
        GC_time_limit = pause_ms;
    if (markers)
        tinge_gc_tuning.markers = markers;
    if (unmaps)
        tinge_gc_tuning.always_unmaps = !tinge_parse_is(unmaps, "0");
    if (getenv("GC_DONT_GC"))
        GC_dont_gc++;
    if (getenv("GC_ALL_INTERIOR_POINTERS"))
        GC_all_interior_pointers = 1;
    if (getenv("GC_ENABLE_INCREMENTAL"))
        tinge_gc_tuning.is_incremental = 1;
    if (getenv("GC_PRINT_STATS") || getenv("GC_PRINT_VERBOSE_STATS")) {
        tinge_config.log = true;
        tinge_log_enable(true);
    }
    if (getenv("GC_FIND_LEAK"))
        GC_find_leak = 1;
    tinge_gc_messages_start();
}
