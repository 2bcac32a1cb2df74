/* cgroup.c: /proc/self/cgroup names the process's group in each hierarchy, and
 * /proc/self/mountinfo says where each hierarchy, or a part of it, can be seen. */
#include "os/cgroup.h"

#include "base/clock.h"
#include "base/output.h"
#include "base/parse.h"
#include "os/lines.h"
#include "os/memory.h"

#include <string.h>

#define PATH_BYTES 1024

typedef struct hierarchy {
    const char *controller; /* "" in version 2, which has one hierarchy for all */
    void (*read)(const char *directory, tinge_cgroup_limits *limits);
} hierarchy;

static void open_in(tinge_lines *lines, const char *directory, const char *name)
{
    char bytes[PATH_BYTES];
    tinge_text path = tinge_text_in(bytes, sizeof bytes);

    tinge_text_add(&path, "%s/%s", directory, name);
    tinge_lines_open(lines, path.cut ? "" : bytes);
}

/* "max", "-1", 0 and nonsense all mean that there is no limit. */
static uint64_t parse_limit(const char *word)
{
    uint64_t value;

    return word && tinge_parse_count(word, &value) && value ? value : TINGE_UNLIMITED;
}

/* The number in a file's first line that has `index` words before it. */
static uint64_t read_limit(const char *directory, const char *name, unsigned index)
{
    tinge_lines lines;

    open_in(&lines, directory, name);
    char *rest = tinge_lines_next(&lines);
    while (index--)
        strsep(&rest, " ");
    uint64_t limit = parse_limit(strsep(&rest, " "));
    tinge_lines_close(&lines);
    return limit;
}

static void limit_memory(tinge_cgroup_limits *limits, uint64_t bytes)
{
    /* Version 1 writes "none" as a number just under 2^63. */
    if (bytes < (uint64_t)1 << 62)
        limits->memory_bytes = tinge_min(limits->memory_bytes, bytes);
}

/* The files are in microseconds. */
static void limit_cpus(tinge_cgroup_limits *limits, uint64_t quota, uint64_t period)
{
    const tinge_cpu_quota *known = &limits->quota;

    if (quota > UINT64_MAX / TINGE_US || period > UINT64_MAX / TINGE_US)
        return;
    limits->cpus = tinge_min(limits->cpus, (quota - 1) / period + 1);
    if (!known->time_ns ||
        (double)quota / (double)period < (double)known->time_ns / (double)known->period_ns)
        limits->quota = (tinge_cpu_quota){ quota * TINGE_US, period * TINGE_US };
}

static void read_unified(const char *directory, tinge_cgroup_limits *limits)
{
    limit_memory(limits, read_limit(directory, "memory.max", 0));
    limit_memory(limits, read_limit(directory, "memory.high", 0));
    limit_cpus(limits, read_limit(directory, "cpu.max", 0), read_limit(directory, "cpu.max", 1));
}

static void read_v1_memory(const char *directory, tinge_cgroup_limits *limits)
{
    tinge_lines lines;

    limit_memory(limits, read_limit(directory, "memory.limit_in_bytes", 0));

    /* This one covers ancestors that a container cannot see. */
    open_in(&lines, directory, "memory.stat");
    for (char *line; (line = tinge_lines_next(&lines));) {
        if (strcmp(strsep(&line, " "), "hierarchical_memory_limit") == 0)
            limit_memory(limits, parse_limit(line));
    }
    tinge_lines_close(&lines);
}

static void read_v1_cpu(const char *directory, tinge_cgroup_limits *limits)
{
    limit_cpus(limits, read_limit(directory, "cpu.cfs_quota_us", 0),
               read_limit(directory, "cpu.cfs_period_us", 0));
}

static const hierarchy hierarchies[] = {
    { "", read_unified },
    { "memory", read_v1_memory },
    { "cpu", read_v1_cpu },
};

/* An empty list holds the empty item. */
static bool list_has(char *list, const char *item)
{
    while (list) {
        if (strcmp(strsep(&list, ","), item) == 0)
            return true;
    }
    return false;
}

/* A line is "id:controllers:group". */
static bool find_group(const char *root, const char *controller, tinge_text *group)
{
    tinge_lines lines;

    open_in(&lines, root, "proc/self/cgroup");
    for (char *line; !group->length && (line = tinge_lines_next(&lines));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");

        if (line && list_has(controllers, controller))
            tinge_text_add(group, "%s", line);
    }
    tinge_lines_close(&lines);
    return group->length && !group->cut;
}

/* mountinfo writes a space as \040. */
static char *unescape(char *path)
{
    char *to = path;

    for (const char *from = path; *from; from++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to++ = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 3;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return path;
}

typedef struct mount {
    const char *group; /* the one at the top of the mount */
    const char *point;
} mount;

/* A line is "id parent device group point options... - type source options". */
static bool parse_mount(char *line, const char *controller, mount *found)
{
    char *tail = strstr(line, " - ");
    if (!tail)
        return false;
    *tail = '\0';
    tail += 3;

    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (strcmp(type, *controller ? "cgroup" : "cgroup2") != 0 ||
        (*controller && !list_has(tail, controller)))
        return false;

    for (unsigned field = 0; field < 3; field++)
        strsep(&line, " ");
    char *group = strsep(&line, " ");
    char *point = strsep(&line, " ");
    if (!point)
        return false;
    *found = (mount){ unescape(group), unescape(point) };
    return true;
}

/* The path from `top` down to `group`, or NULL if it does not lie there. */
static const char *path_below(const char *top, const char *group)
{
    size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);

    if (strncmp(top, group, length) != 0 || (group[length] && group[length] != '/') ||
        strncmp(group + length, "/../", 4) == 0 || strcmp(group + length, "/..") == 0)
        return NULL;
    return group + length;
}

static void read_upward(const char *root, const char *point, const char *below,
                        const hierarchy *kind, tinge_cgroup_limits *limits)
{
    char bytes[PATH_BYTES];
    tinge_text directory = tinge_text_in(bytes, sizeof bytes);

    tinge_text_add(&directory, "%s%s", root, point);
    char *top_end = bytes + directory.length;
    tinge_text_add(&directory, "%s", strcmp(below, "/") == 0 ? "" : below);
    if (directory.cut)
        return;

    kind->read(bytes, limits);
    for (char *slash; (slash = strrchr(top_end, '/'));) {
        *slash = '\0';
        kind->read(bytes, limits);
    }
}

static void read_hierarchy(const char *root, const hierarchy *kind, tinge_cgroup_limits *limits)
{
    char bytes[PATH_BYTES];
    tinge_text group = tinge_text_in(bytes, sizeof bytes);
    tinge_lines lines;

    if (!find_group(root, kind->controller, &group))
        return;

    open_in(&lines, root, "proc/self/mountinfo");
    for (char *line; (line = tinge_lines_next(&lines));) {
        mount found;
        if (!parse_mount(line, kind->controller, &found))
            continue;

        const char *below = path_below(found.group, bytes);
        if (below)
            read_upward(root, found.point, below, kind, limits);
    }
    tinge_lines_close(&lines);
}

tinge_cgroup_limits tinge_cgroup_read(const char *root)
{
    tinge_cgroup_limits limits = { .memory_bytes = TINGE_UNLIMITED, .cpus = TINGE_UNLIMITED };

    for (size_t i = 0; i < sizeof hierarchies / sizeof *hierarchies; i++)
        read_hierarchy(root, &hierarchies[i], &limits);
    return limits;
}
