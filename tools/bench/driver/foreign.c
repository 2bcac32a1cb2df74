/* foreign.c: finds a JDK or Go, compiles the workloads with it into the user's cache directory,
 * and starts them, with any heap limit worked out from that runtime's own object sizes. */
#include "bench/driver/foreign.h"

#include <err.h>
#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/locate.h"
#include "common/text.h"

#define OLDEST_JDK 17
#define JAVA_HEADER_BYTES 12
#define JAVA_ARRAY_HEADER_BYTES 16

static const char *const java_sources[] = { "Bench.java", "GcLog.java", "Histogram.java",
                                            "Workloads.java", NULL };
static const char *const go_sources[] = { "main.go", "workloads.go", NULL };

static void add(child_command *command, const char *word)
{
    child_command_add(command, text_printf("%s", word));
}

static char *make_build_dir(const peer *p)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    char *path = cache && *cache == '/' ? text_printf("%s", cache)
                 : home && *home        ? text_printf("%s/.cache", home)
                                        : NULL;

    if (!path)
        errx(EXIT_FAILURE, "set HOME or XDG_CACHE_HOME, for a place to compile %s", p->name);
    text_append(&path, "/tinge/%s/", p->name);
    for (char *slash = path + 1; (slash = strchr(slash, '/')); slash++) {
        *slash = '\0';
        if (mkdir(path, 0700) != 0 && errno != EEXIST)
            err(EXIT_FAILURE, "cannot make %s", path);
        *slash = '/';
    }
    return path;
}

/* Adds the sources to `command`, runs it and frees it. */
static bool compile(const peer *p, child_command *command, const char *const *sources)
{
    char *activity = text_printf("compiling the workloads for %s", p->name), *failure = NULL;

    for (; *sources; sources++)
        child_command_add(command,
                          locate_or_exit(FILE_DATA, "tools/bench", *sources, EXIT_FAILURE));
    free(child_run(command, activity, &failure, NULL));
    if (failure)
        warnx("%s could not compile the workloads: %s", command->words[0], failure);

    bool compiled = !failure;
    child_command_free(command);
    free(activity);
    free(failure);
    return compiled;
}

typedef struct jdk {
    char *home;
    long version;
} jdk;

/* 0 unless `home` holds a JDK with its compiler. */
static long jdk_version(const char *home)
{
    static const char key[] = "JAVA_VERSION=\"";
    char *release = text_printf("%s/release", home), *compiler = text_printf("%s/bin/javac", home);
    FILE *file = access(compiler, X_OK) == 0 ? fopen(release, "re") : NULL;
    long version = 0;
    char line[256];

    while (file && fgets(line, sizeof(line), file)) {
        if (strncmp(line, key, strlen(key)) == 0)
            version = strtol(line + strlen(key), NULL, 10);
    }
    if (file)
        fclose(file);
    free(release);
    free(compiler);
    return version;
}

/* A `wanted` of 0 asks for the newest. */
static void consider_jdk(jdk *best, const char *home, long wanted)
{
    long version = home ? jdk_version(home) : 0;

    if (version >= OLDEST_JDK && version > best->version && (!wanted || version == wanted)) {
        free(best->home);
        *best = (jdk){ text_printf("%s", home), version };
    }
}

static jdk find_jdk(long wanted)
{
    char *on_path = find_program("javac"), *compiler = on_path ? realpath(on_path, NULL) : NULL;
    jdk best = { 0 };
    glob_t installed;

    consider_jdk(&best, getenv("JAVA_HOME"), wanted);
    consider_jdk(&best, compiler ? dirname(dirname(compiler)) : NULL, wanted);
    if (glob("/usr/lib/jvm/*", 0, NULL, &installed) == 0) {
        for (size_t i = 0; i < installed.gl_pathc; i++)
            consider_jdk(&best, installed.gl_pathv[i], wanted);
        globfree(&installed);
    }
    free(on_path);
    free(compiler);
    return best;
}

static bool prepare_java(peer *p)
{
    jdk found = find_jdk(p->runner ? strtol(p->runner, NULL, 10) : 0);
    child_command command = { 0 };

    if (!found.home)
        return false;
    p->build_dir = make_build_dir(p);
    child_command_add(&command, text_printf("%s/bin/javac", found.home));
    add(&command, "-d");
    add(&command, p->build_dir);
    if (compile(p, &command, java_sources))
        p->program = text_printf("%s/bin/java", found.home);
    free(found.home);
    return p->program != NULL;
}

static size_t java_object_bytes(object_shape shape, size_t ref_bytes)
{
    size_t header = shape.is_array ? JAVA_ARRAY_HEADER_BYTES : JAVA_HEADER_BYTES;

    return (header + shape.refs * ref_bytes + shape.data_bytes + 7) / 8 * 8;
}

static size_t zgc_object_bytes(object_shape shape)
{
    return java_object_bytes(shape, 8);
}

/* G1 compresses its references, in any heap under 32 GiB. */
static size_t g1_object_bytes(object_shape shape)
{
    return java_object_bytes(shape, 4);
}

static void tune_java_heap(const plan *job, bool is_zgc, size_t limit_kib, child_command *command)
{
    child_command_add(command, text_printf("-Xmx%zuk", limit_kib));
    if (job->kind != KIND_FRAG) {
        /* The JVM is spared the cost of first touching its heap. */
        child_command_add(command, text_printf("-Xms%zuk", limit_kib));
        add(command, "-XX:+AlwaysPreTouch");
    } else if (is_zgc) {
        add(command, "-XX:ZUncommitDelay=1");
    } else {
        add(command, "-XX:MinHeapFreeRatio=5");
        add(command, "-XX:MaxHeapFreeRatio=10");
    }
    if (!is_zgc)
        add(command, "-XX:+UseTransparentHugePages");
}

static void begin_java_command(const peer *p, const plan *job, child_command *command)
{
    bool is_zgc = strcmp(p->variant, "ZGC") == 0;
    object_size_fn *size_of = is_zgc ? zgc_object_bytes : g1_object_bytes;

    add(command, p->program);
    child_command_add(command, text_printf("-XX:+Use%s", p->variant));
    if (!job->no_limit)
        tune_java_heap(job, is_zgc, plan_heap_limit(job, size_of) / 1024, command);
    add(command, "-Xlog:disable");
    child_command_add(
        command,
        text_printf("-Xlog:gc,safepoint:file=\"%s%%p.log\":timenanos:filecount=0", p->build_dir));
    child_command_add(command, text_printf("-Dbench.logs=%s", p->build_dir));
    child_command_add(command,
                      text_printf("-Dbench.live=%.0f", plan_peak_live_bytes(job, size_of)));
    add(command, "-cp");
    add(command, p->build_dir);
    add(command, "Bench");
}

static bool prepare_go(peer *p)
{
    char *go = find_program("go");
    child_command command = { 0 };

    if (!go)
        return false;
    p->build_dir = make_build_dir(p);
    child_command_add(&command, go);
    add(&command, "build");
    child_command_add(&command, text_printf("-o=%sbench", p->build_dir));
    if (compile(p, &command, go_sources))
        p->program = text_printf("%sbench", p->build_dir);
    return p->program != NULL;
}

static void begin_go_command(const peer *p, const plan *job, child_command *command)
{
    (void)job;
    add(command, p->program);
}

const peer_launcher java_launcher = { prepare_java, begin_java_command };
const peer_launcher go_launcher = { prepare_go, begin_go_command };
