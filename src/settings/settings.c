/* settings.c: reading TINGE_* variables. A new setting is a member of tinge_settings, a line in the
 * table below and a row in docs/settings.md. */
#include "settings/settings.h"

#include "base/log.h"
#include "base/parse.h"
#include "os/machine.h"
#include "os/memory.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define PREFIX "TINGE_"
#define MAX_NAME_LENGTH 48
#define MAX_DEFAULT_WORKERS 16
#define DEFAULT_LEAK_STATUS 23 /* as LeakSanitizer's */

#define ACCEPTED_HEAP "a size from 8M to 512G, such as 512M, 1.5G or 50%"
#define ACCEPTED_FACTOR "a number from 1.25 to 100, such as 2 or 1.5"
#define ACCEPTED_WORKERS "a whole number from 1 to 64"

_Static_assert(TINGE_MIN_HEAP_BYTES == 8 * TINGE_MIB && TINGE_MAX_HEAP_BYTES == 512 * TINGE_GIB &&
                   TINGE_MAX_WORKERS == 64,
               "the messages state these limits");

TINGE_OF_HEAP tinge_settings tinge_config_;

typedef struct value_kind {
    bool (*read)(const char *text, void *member);
    const char *accepted;
} value_kind;

static bool is_heap_size(size_t bytes)
{
    return bytes >= TINGE_MIN_HEAP_BYTES && bytes <= TINGE_MAX_HEAP_BYTES;
}

static bool read_heap_size(const char *text, void *member)
{
    size_t bytes;

    if (!tinge_parse_size(text, tinge_machine_memory_bytes, &bytes) || !is_heap_size(bytes))
        return false;
    *(size_t *)member = bytes;
    return true;
}

static bool read_size_or_off(const char *text, void *member)
{
    bool on;

    if (!tinge_parse_switch(text, &on) || on)
        return tinge_parse_size(text, tinge_machine_memory_bytes, member);
    *(size_t *)member = 0;
    return true;
}

static bool is_heap_factor(double factor)
{
    return factor >= TINGE_LEAST_HEAP_FACTOR && factor <= TINGE_MOST_HEAP_FACTOR;
}

static bool read_factor(const char *text, void *member)
{
    double factor;

    if (!tinge_parse_factor(text, &factor) || !is_heap_factor(factor))
        return false;
    *(double *)member = factor;
    return true;
}

static bool read_workers(const char *text, void *member)
{
    uint64_t count;

    if (!tinge_parse_count(text, &count) || count < 1 || count > TINGE_MAX_WORKERS)
        return false;
    *(unsigned *)member = (unsigned)count;
    return true;
}

static bool read_switch(const char *text, void *member)
{
    return tinge_parse_switch(text, member);
}

static bool read_seed(const char *text, void *member)
{
    bool on;

    if (!tinge_parse_switch(text, &on))
        return tinge_parse_count(text, member);
    *(uint64_t *)member = on;
    return true;
}

static bool read_path(const char *text, void *member)
{
    if (strlen(text) >= PATH_MAX)
        return false;
    *(const char **)member = text;
    return true;
}

static bool read_reclaim(const char *text, void *member)
{
    static const char *const words[] = {
        [TINGE_RECLAIM_EITHER] = "either",
        [TINGE_RECLAIM_FREED] = "freed",
        [TINGE_RECLAIM_UNREACHABLE] = "unreachable",
        [TINGE_RECLAIM_BOTH] = "both",
    };

    for (size_t i = TINGE_RECLAIM_FREED; i < sizeof words / sizeof *words; i++) {
        if (tinge_parse_is(text, words[i])) {
            *(tinge_reclaim *)member = (tinge_reclaim)i;
            return true;
        }
    }
    return false;
}

static bool read_is_json(const char *text, void *member)
{
    *(bool *)member = tinge_parse_is(text, "json");
    return *(bool *)member || tinge_parse_is(text, "text");
}

static bool read_status(const char *text, void *member)
{
    uint64_t status;

    if (!tinge_parse_count(text, &status) || status > UINT8_MAX)
        return false;
    *(int *)member = (int)status;
    return true;
}

static bool read_signal(const char *text, void *member)
{
    return tinge_parse_signal(text, member);
}

static bool read_count(const char *text, void *member)
{
    return tinge_parse_count(text, member);
}

static const value_kind a_heap_size = { read_heap_size, ACCEPTED_HEAP };
static const value_kind a_size_or_off = { read_size_or_off, "a size such as 64K or 1M, or off" };
static const value_kind a_factor = { read_factor, ACCEPTED_FACTOR };
static const value_kind a_worker_count = { read_workers, ACCEPTED_WORKERS };
static const value_kind a_switch = { read_switch, "on, off, 1, 0, true, false, yes or no" };
static const value_kind a_seed = { read_seed, "a whole number as the seed, on or off" };
static const value_kind an_interval = { read_seed, "a number of safepoints, on or off" };
static const value_kind a_path = { read_path, "a path of under 4096 bytes" };
static const value_kind a_reclaim_rule = { read_reclaim, "freed, unreachable, either or both" };
static const value_kind a_format = { read_is_json, "text or json" };
static const value_kind a_status = { read_status, "a whole number from 0 to 255" };
static const value_kind a_signal = { read_signal, TINGE_ACCEPTED_SIGNAL };
static const value_kind a_process = { read_count, "a process id" };

#define MEMBER(name) offsetof(tinge_settings, name)

static const struct setting {
    const char *name;
    const value_kind *kind;
    size_t offset;
} table[] = {
    { "TINGE_MAX_HEAP", &a_heap_size, MEMBER(max_heap_bytes) },
    { "TINGE_SOFT_MAX_HEAP", &a_heap_size, MEMBER(soft_max_heap_bytes) },
    { "TINGE_HEAP_FACTOR", &a_factor, MEMBER(heap_factor) },
    { "TINGE_COLLECT_EVERY", &a_size_or_off, MEMBER(collect_every_bytes) },
    { "TINGE_STATS", &a_path, MEMBER(stats_path) },
    { "TINGE_TRACE", &a_path, MEMBER(trace_path) },
    { "TINGE_WORKERS", &a_worker_count, MEMBER(workers) },
    { "TINGE_BACKGROUND", &a_switch, MEMBER(background) },
    { "TINGE_GENERATIONAL", &a_switch, MEMBER(generational) },
    { "TINGE_COPY_ON_FORK", &a_switch, MEMBER(copy_on_fork) },
    { "TINGE_LOG", &a_switch, MEMBER(log) },
    { "TINGE_VERIFY", &a_switch, MEMBER(verify) },
    { "TINGE_TORTURE", &an_interval, MEMBER(torture) },
    { "TINGE_CHAOS", &a_seed, MEMBER(chaos_seed) },
    { "TINGE_RECLAIM", &a_reclaim_rule, MEMBER(reclaim) },
    { "TINGE_COLLECT_ONLY", &a_path, MEMBER(collect_only_path) },
    { "TINGE_WRITE_TRACKING", &a_switch, MEMBER(write_tracking) },
    { "TINGE_SUMMARY", &a_switch, MEMBER(summary) },
    { "TINGE_LEAKS", &a_switch, MEMBER(leaks.on) },
    { "TINGE_LEAK_FORMAT", &a_format, MEMBER(leaks.json) },
    { "TINGE_LEAK_REPORT", &a_path, MEMBER(leaks.report_path) },
    { "TINGE_LEAK_SUPPRESSIONS", &a_path, MEMBER(leaks.suppressions_path) },
    { "TINGE_LEAK_STATUS", &a_status, MEMBER(leaks.status) },
    { "TINGE_LEAK_SIGNAL", &a_signal, MEMBER(leaks.signal) },
    { "TINGE_LEAK_CHILDREN", &a_switch, MEMBER(leaks.children) },
    { "TINGE_LEAK_REPORTER", &a_path, MEMBER(leaks.reporter_path) },
    { "TINGE_LEAK_PID", &a_process, MEMBER(leaks.first_process) },
};

#define SETTING_COUNT (sizeof table / sizeof *table)

/* The fewest insertions, deletions and changes that turn `typed` into `name`, case aside. */
static size_t edit_distance(const char *typed, size_t length, const char *name)
{
    size_t row[MAX_NAME_LENGTH + 1];

    length = tinge_min(length, MAX_NAME_LENGTH);
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *name; name++) {
        size_t diagonal = row[0]++;

        for (size_t i = 1; i <= length; i++) {
            size_t changed = diagonal + ((typed[i - 1] | ' ') != (*name | ' '));

            diagonal = row[i];
            row[i] = tinge_min(changed, tinge_min(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

static void warn_if_unknown(const char *typed, size_t length)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;

    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const char *name = table[i].name;
        if (strlen(name) == length && memcmp(name, typed, length) == 0)
            return;

        /* Letters in common count too, or a short name would be nearest to everything. */
        size_t distance = 1000 * edit_distance(typed, length, name) / (length + strlen(name));

        /* People leave words out more often than they misspell several letters of one. */
        if (memmem(name, strlen(name), typed + strlen(PREFIX), length - strlen(PREFIX)))
            distance /= 2;
        if (distance < least) {
            least = distance;
            nearest = name;
        }
    }
    tinge_warn("%.*s is not a setting and is ignored; did you mean %s?",
               (int)tinge_min(length, MAX_NAME_LENGTH), typed, nearest);
}

static void warn_of_unknown_names(void)
{
    if (!environ || getauxval(AT_SECURE))
        return;
    for (char **variable = environ; *variable; variable++) {
        if (strncmp(*variable, PREFIX, strlen(PREFIX)) == 0)
            warn_if_unknown(*variable, strcspn(*variable, "="));
    }
}

/* Reports every bad value, not only the first. */
static bool read_environment(tinge_settings *settings)
{
    bool good = true;

    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const struct setting *setting = &table[i];
        const char *text = secure_getenv(setting->name);

        if (!text || tinge_parse_is(text, "") ||
            setting->kind->read(text, (char *)settings + setting->offset))
            continue;
        tinge_warn("%s=%.80s%s is not valid: expected %s", setting->name, text,
                   strlen(text) > 80 ? "..." : "", setting->kind->accepted);
        good = false;
    }
    return good;
}

static bool check_option(const char *name, size_t value, bool in_range, const char *accepted)
{
    if (value && !in_range)
        tinge_warn("the option %s = %zu is not valid: expected %s", name, value, accepted);
    return !value || in_range;
}

/* The environment's values have been checked, so a bad one here is the program's. */
bool tinge_settings_check(const tinge_settings *settings)
{
    size_t hard = settings->max_heap_bytes, soft = settings->soft_max_heap_bytes;
    bool good = check_option("max_heap_bytes", hard, is_heap_size(hard), ACCEPTED_HEAP);

    good &= check_option("soft_max_heap_bytes", soft, is_heap_size(soft), ACCEPTED_HEAP);
    good &= check_option("workers", settings->workers, settings->workers <= TINGE_MAX_WORKERS,
                         ACCEPTED_WORKERS);
    if (fpclassify(settings->heap_factor) != FP_ZERO && !is_heap_factor(settings->heap_factor)) {
        tinge_warn("the option heap_factor is not valid: expected " ACCEPTED_FACTOR);
        good = false;
    }
    return good;
}

static bool settle_reclaim(tinge_settings *settings)
{
    if (settings->reclaim == TINGE_RECLAIM_UNCHOSEN)
        settings->reclaim =
            settings->collect_only_path ? TINGE_RECLAIM_EITHER : TINGE_RECLAIM_FREED;
    if (!settings->collect_only_path || tinge_reclaims_unfreed(settings->reclaim))
        return true;
    tinge_warn("TINGE_COLLECT_ONLY cannot go with TINGE_RECLAIM=%s, which reclaims no leak",
               settings->reclaim == TINGE_RECLAIM_BOTH ? "both" : "freed");
    return false;
}

static size_t default_heap_size(size_t bytes)
{
    bytes &= ~(2 * TINGE_MIB - 1);
    return tinge_min(tinge_max(bytes, TINGE_MIN_HEAP_BYTES), TINGE_MAX_HEAP_BYTES);
}

void tinge_settings_fill(tinge_settings *settings, const tinge_machine *machine)
{
    if (!settings->max_heap_bytes) {
        settings->max_heap_bytes = default_heap_size(machine->memory_bytes / 4 * 3);
        settings->max_heap_is_default = true;
    }
    settings->soft_heap_is_default = !settings->soft_max_heap_bytes;
    if (settings->soft_heap_is_default)
        settings->soft_max_heap_bytes = settings->max_heap_is_default
                                            ? default_heap_size(machine->memory_bytes / 2)
                                            : settings->max_heap_bytes;
    settings->soft_max_heap_bytes =
        tinge_min(settings->soft_max_heap_bytes, settings->max_heap_bytes);
    settings->quota = machine->quota;
    if (!settings->workers)
        settings->workers = (unsigned)tinge_min(machine->cpus, MAX_DEFAULT_WORKERS);
}

void tinge_settings_default(tinge_settings *settings)
{
    *settings = (tinge_settings){
        .background = true,
        .generational = true,
        .copy_on_fork = true,
        .write_tracking = true,
        .leaks = { .children = true, .status = DEFAULT_LEAK_STATUS },
    };
}

bool tinge_settings_read_values(tinge_settings *settings)
{
    tinge_log_bind_stderr();

    bool good = read_environment(settings);
    good &= settle_reclaim(settings);
    return tinge_settings_check(settings) && good;
}

bool tinge_settings_read(tinge_settings *settings)
{
    bool good = tinge_settings_read_values(settings);

    warn_of_unknown_names();
    return good;
}

bool tinge_settings_resolve(tinge_settings *settings)
{
    if (!tinge_settings_read(settings))
        return false;

    tinge_machine machine = tinge_machine_read("");
    tinge_settings_fill(settings, &machine);
    return true;
}
