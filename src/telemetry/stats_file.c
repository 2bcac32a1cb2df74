/* stats_file.c: the JSON file that TINGE_STATS names. docs/statistics.md describes the format.
 *
 * No descriptor is kept: the file is opened, written and closed as the heap ends. */
#include "base/clock.h"
#include "base/log.h"
#include "base/output.h"
#include "base/sys.h"
#include "telemetry/counters.h"
#include "telemetry/path.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define FORMAT_VERSION 1
#define MAX_TURN_WAIT_MS 500
#define JSON_BYTES 6144
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* A member's name is its key, except that one ending in _ns is written in microseconds, as _us. */
typedef struct field {
    const char *name;
    size_t offset;
} field;

/* clang-format off */
#define TOTAL(member) { #member, offsetof(tinge_stats, member) }
#define GENERATION(member) { #member, offsetof(tinge_generation_stats, member) }
#define REFERENCE(member) { #member, offsetof(tinge_reference_stats, member) }

static const field total_fields[] = {
    TOTAL(cycles),
    TOTAL(allocated_bytes),
    TOTAL(reclaimed_bytes),
    TOTAL(relocated_bytes),
    TOTAL(relocated_objects),
    TOTAL(mutator_relocated_objects),
    TOTAL(in_place_pages),
    TOTAL(used_bytes),
    TOTAL(committed_bytes),
    TOTAL(peak_committed_bytes),
    TOTAL(live_bytes),
    TOTAL(max_heap_bytes),
    TOTAL(external_bytes),
    TOTAL(collector_cpu_ns),
    TOTAL(pauses),
    TOTAL(pause_total_ns),
    TOTAL(pause_max_ns),
    TOTAL(safepoint_reach_max_ns),
    TOTAL(heals),
    TOTAL(heal_total_ns),
    TOTAL(heal_max_ns),
    TOTAL(paces),
    TOTAL(pace_total_ns),
    TOTAL(pace_max_ns),
    TOTAL(stalls),
    TOTAL(stall_total_ns),
    TOTAL(stall_max_ns),
    TOTAL(commit_waits),
    TOTAL(commit_wait_total_ns),
    TOTAL(commit_wait_max_ns),
    TOTAL(failed_allocations),
    TOTAL(helps),
    TOTAL(help_total_ns),
    TOTAL(help_max_ns),
};

static const field generation_fields[] = {
    GENERATION(cycles),
    GENERATION(mark_ns),
    GENERATION(marked_objects),
    GENERATION(relocate_ns),
    GENERATION(live_bytes),
    GENERATION(reclaimed_bytes),
    GENERATION(relocated_bytes),
    GENERATION(promoted_bytes),
    GENERATION(promoted_in_place_bytes),
    GENERATION(tenuring_threshold),
    GENERATION(cards_dirtied),
    GENERATION(cards_scanned),
    GENERATION(cards_redirtied),
    GENERATION(card_scan_ordinary_ns),
    GENERATION(card_scan_large_ns),
};

static const field reference_fields[] = {
    REFERENCE(encountered),
    REFERENCE(discovered),
    REFERENCE(enqueued),
};

/* clang-format on */

_Static_assert(COUNT_OF(total_fields) == sizeof(tinge_stats) / 8 &&
                   COUNT_OF(generation_fields) == sizeof(tinge_generation_stats) / 8 &&
                   COUNT_OF(reference_fields) == sizeof(tinge_reference_stats) / 8,
               "every counter needs a line in its table");

static const char *const generation_names[] = { [TINGE_YOUNG] = "young", [TINGE_OLD] = "old" };
static const char *const reference_names[] = { "soft", "weak", "final", "phantom" };

/* Written at start-up, before `way_in` publishes it. */
TINGE_OF_HEAP static struct {
    tinge_path path;
    const char *_Atomic way_in;
} arranged_;
#define arranged TINGE_IN_HEAP(arranged_)

static void add_fields(tinge_text *json, const char *indent, const void *counters,
                       const field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = fields[i].name;
        int stem = (int)strlen(name) - 3;
        uint64_t value;

        memcpy(&value, (const char *)counters + fields[i].offset, sizeof value);
        tinge_text_add(json, "%s\n%s", i ? "," : "", indent);
        if (stem > 0 && strcmp(name + stem, "_ns") == 0)
            tinge_text_add(json, "\"%.*s_us\": %" PRIu64, stem, name,
                           value / 1000 + (value % 1000 != 0));
        else
            tinge_text_add(json, "\"%s\": %" PRIu64, name, value);
    }
}

static void compose(tinge_text *json, const char *way_in, const tinge_counters *counts)
{
    tinge_text_add(json, "{\n  \"version\": %d,\n  \"way_in\": \"%s\",", FORMAT_VERSION, way_in);
    add_fields(json, "  ", &counts->total, total_fields, COUNT_OF(total_fields));

    tinge_text_add(json, ",\n  \"generations\": {");
    for (size_t i = 0; i < COUNT_OF(generation_names); i++) {
        tinge_text_add(json, "%s\n    \"%s\": {", i ? "," : "", generation_names[i]);
        add_fields(json, "      ", &counts->generations[i], generation_fields,
                   COUNT_OF(generation_fields));
        tinge_text_add(json, "\n    }");
    }

    tinge_text_add(json, "\n  },\n  \"references\": {");
    for (size_t i = 0; i < COUNT_OF(reference_names); i++) {
        tinge_text_add(json, "%s\n    \"%s\": {", i ? "," : "", reference_names[i]);
        add_fields(json, "      ", &counts->references[i], reference_fields,
                   COUNT_OF(reference_fields));
        tinge_text_add(json, "\n    }");
    }
    tinge_text_add(json, "\n  }\n}\n");
}

/* Processes that share a path take turns, but nobody's lock holds up an exit for long. */
static void await_turn(int file)
{
    for (unsigned waited_ms = 0; waited_ms < MAX_TURN_WAIT_MS; waited_ms++) {
        if (TINGE_SYS(SYS_flock, file, LOCK_EX | LOCK_NB) != -EWOULDBLOCK)
            return;
        tinge_sleep_ns(TINGE_MS);
    }
}

/* Returns 0 or an error number. */
static int replace_file(const char *path, const tinge_text *json)
{
    /* Opening these anew would truncate the file that the program's output goes to. */
    if (strcmp(path, "/dev/stdout") == 0)
        return tinge_write_all(STDOUT_FILENO, json->bytes, json->length);
    if (strcmp(path, "/dev/stderr") == 0)
        return tinge_write_all(STDERR_FILENO, json->bytes, json->length);

    /* O_NONBLOCK, so that a named pipe with no reader does not hang the exit. */
    int file = (int)TINGE_SYS(SYS_openat, AT_FDCWD, path,
                              O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
    if (file < 0)
        return -file;

    await_turn(file);
    TINGE_SYS(SYS_ftruncate, file, 0L); /* fails, harmlessly, on a device or a pipe */
    int error = tinge_write_all(file, json->bytes, json->length);
    TINGE_SYS(SYS_flock, file, LOCK_UN);

    int closing_error = (int)-TINGE_SYS(SYS_close, file);
    return error ? error : closing_error;
}

void tinge_stats_file_arrange(const char *path, const char *way_in)
{
    bool wanted = path && *path;
    bool fits = !wanted || tinge_path_set(&arranged.path, path);

    if (!fits)
        tinge_warn("cannot write statistics: the path is too long: %s", path);

    /* Release pairs with the acquire in tinge_stats_file_write_from(), which reads the path. */
    atomic_store_explicit(&arranged.way_in, wanted && fits ? way_in : NULL, memory_order_release);
}

void tinge_stats_file_write_from(const tinge_counters *counts)
{
    /* Acquire pairs with the release in tinge_stats_file_arrange(). */
    const char *way_in = atomic_load_explicit(&arranged.way_in, memory_order_acquire);
    if (!way_in)
        return;

    int saved_errno = errno;
    char path_bytes[PATH_MAX], json_bytes[JSON_BYTES];
    tinge_text path = tinge_text_in(path_bytes, sizeof path_bytes);
    tinge_text json = tinge_text_in(json_bytes, sizeof json_bytes);

    tinge_path_expand(&arranged.path, &path);
    compose(&json, way_in, counts);

    int error = path.cut ? ENAMETOOLONG : json.cut ? EOVERFLOW : replace_file(path.bytes, &json);
    if (error)
        tinge_warn("cannot write statistics to %s: %s", path.bytes, tinge_error_text(error));
    errno = saved_errno;
}

void tinge_stats_file_write(void)
{
    tinge_counters counts;

    tinge_counters_snapshot(&counts);
    tinge_stats_file_write_from(&counts);
}
