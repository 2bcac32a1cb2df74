/* peers.c: the table of peers, and the launcher of those that run the C workloads. */
#include "bench/driver/peers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "bench/driver/foreign.h"
#include "common/locate.h"
#include "common/text.h"

#define KIND(name) (UINT64_C(1) << KIND_##name)
#define PORTED_KINDS                                                                               \
    (KIND(TREES) | KIND(RING) | KIND(CACHE) | KIND(FRAG) | KIND(CHURN) | KIND(GCBENCH) |           \
     KIND(SPLAY))
#define C_KINDS (PORTED_KINDS | KIND(FLOOR) | KIND(QUEUE) | KIND(QUEUE_CLEARED))
#define COLLECTOR_KINDS (C_KINDS | KIND(PAUSES) | KIND(MARK))
#define LINKED_KINDS (COLLECTOR_KINDS | KIND(WEAK) | KIND(EPHEMERONS) | KIND(FIBERS))
#define MODE_KINDS (LINKED_KINDS | KIND(SCHEME_JOB))
#define LIBGC_KINDS (COLLECTOR_KINDS | KIND(LIBGC_JOB))
#define ALLOCATOR_KINDS                                                                            \
    (C_KINDS | KIND(OWN) | KIND(ACROSS) | KIND(RELAY) | KIND(LARGE) | KIND(MALLOC_JOB))
#define RECLAIMING_KINDS (ALLOCATOR_KINDS | KIND(LEAKING))

#define REINSTALL "build or install Tinge again"
#define GET_BOEHM "install Boehm's collector (libgc-dev), then build Tinge again"

static bool find_runner(peer *p)
{
    p->program = locate(FILE_HELPER, "tools/bench", p->runner);
    return p->program != NULL;
}

static void begin_runner_command(const peer *p, const plan *job, child_command *command)
{
    (void)job;
    child_command_add(command, text_printf("%s", p->program));
    if (p->variant)
        child_command_add(command, text_printf("--variant=%s", p->variant));
}

static void add_words(child_command *command, const char *words)
{
    while (*words) {
        size_t length = strcspn(words, " ");

        child_command_add(command, text_printf("%.*s", (int)length, words));
        words += length + (words[length] == ' ');
    }
}

static void add_prefix(const peer *p, child_command *command)
{
    if (p->settings) {
        add_words(command, "/usr/bin/env");
        add_words(command, p->settings);
    }
    if (p->run_options) {
        child_command_add(command, own_path());
        add_words(command, "run");
        add_words(command, p->run_options);
        add_words(command, "--");
    }
}

static void begin_preloaded_command(const peer *p, const plan *job, child_command *command)
{
    add_prefix(p, command);
    begin_runner_command(p, job, command);
}

static const peer_launcher native = { find_runner, begin_runner_command };
static const peer_launcher preloaded = { find_runner, begin_preloaded_command };

#define UNDER_MALLOC REINSTALL, &preloaded, "tinge-bench-malloc"

peer peers[] = {
    { "tinge", "colored", "Tinge in the colored mode", REINSTALL, &native, "tinge-bench-colored",
      .kinds = MODE_KINDS, .compared = true },
    { "tinge-plain", "plain", "Tinge in the plain mode", REINSTALL, &native, "tinge-bench-plain",
      .kinds = MODE_KINDS, .compared = true },
    { "tinge-fixed", "fixed", "Tinge in the fixed mode", REINSTALL, &native, "tinge-bench-fixed",
      .kinds = MODE_KINDS, .compared = true },
    { "tinge-1gen", "one-generation", "Tinge in the colored mode, with one generation", REINSTALL,
      &native, "tinge-bench-colored", "one-generation", .kinds = LINKED_KINDS },
    { "tinge-unthreaded", "unthreaded", "Tinge in the colored mode, with no collector thread",
      REINSTALL, &native, "tinge-bench-colored", "unthreaded", .kinds = LINKED_KINDS },
    { "tinge-malloc", "preloaded", "Tinge preloaded as malloc, collecting nothing", UNDER_MALLOC,
      .kinds = ALLOCATOR_KINDS, .run_options = "" },
    { "tinge-collect", "either", "the same, with --collect", UNDER_MALLOC,
      .kinds = RECLAIMING_KINDS, .run_options = "--collect" },
    { "tinge-untracked", NULL, "the same, with --collect and write tracking off", UNDER_MALLOC,
      .kinds = RECLAIMING_KINDS, .settings = "TINGE_WRITE_TRACKING=off",
      .run_options = "--collect" },
    { "tinge-both", "both", "the same, with --reclaim both", UNDER_MALLOC, .kinds = ALLOCATOR_KINDS,
      .run_options = "--reclaim=both" },
    { "tinge-unreachable", "unreachable", "the same, with --reclaim unreachable", UNDER_MALLOC,
      .kinds = RECLAIMING_KINDS, .run_options = "--reclaim=unreachable" },
    { "tinge-leaks", "leaks", "the same, with --leaks", UNDER_MALLOC, .kinds = KIND(MALLOC_JOB),
      .run_options = "--leaks --leak-status=0" },
    { "tinge-libgc", NULL, "Tinge's stand-in for libgc, under a client of Boehm's", GET_BOEHM,
      &preloaded, "tinge-bench-boehm", .kinds = LIBGC_KINDS, .run_options = "--libgc" },
    { "boehm", NULL, "Boehm's collector as it comes", GET_BOEHM, &native, "tinge-bench-boehm",
      .kinds = LIBGC_KINDS, .compared = true },
    { "boehm-tuned", NULL, "Boehm's, with interior pointers off and parallel marking on", GET_BOEHM,
      &native, "tinge-bench-boehm", "tuned", .kinds = COLLECTOR_KINDS, .compared = true },
    { "glibc", "malloc", "the C library's malloc and free", REINSTALL, &native,
      "tinge-bench-malloc", .kinds = ALLOCATOR_KINDS, .compared = true },
    { "mimalloc", NULL, "mimalloc's malloc and free",
      "install mimalloc (libmimalloc-dev), then build Tinge again", &native, "tinge-bench-mimalloc",
      .kinds = ALLOCATOR_KINDS, .compared = true, .settings = "LD_PRELOAD=libmimalloc.so.2" },
    { "lsan", NULL, "gcc's LeakSanitizer, preloaded", UNDER_MALLOC, .kinds = KIND(MALLOC_JOB),
      .settings = "LD_PRELOAD=liblsan.so.0 LSAN_OPTIONS=exitcode=0" },
    { "zgc-17", NULL, "OpenJDK 17's ZGC, which has one generation",
      "install JDK 17 (openjdk-17-jdk-headless), or set JAVA_HOME to one", &java_launcher, "17",
      "ZGC", .kinds = PORTED_KINDS, .compared = true },
    { "zgc-25", "zgc", "OpenJDK 25's ZGC",
      "install JDK 25 (openjdk-25-jdk-headless, or conda-forge's openjdk=25), or set JAVA_HOME to "
      "one",
      &java_launcher, "25", "ZGC", .kinds = PORTED_KINDS, .compared = true },
    { "g1", NULL, "OpenJDK's G1, from the newest JDK found",
      "install JDK 17 or later (default-jdk-headless), or set JAVA_HOME to one", &java_launcher,
      NULL, "G1GC", .kinds = PORTED_KINDS, .compared = true },
    { "go", NULL, "Go's collector",
      "install Go (golang-go, or conda-forge's go-nocgo), and put it on PATH", &go_launcher,
      .kinds = PORTED_KINDS, .compared = true },
    { 0 },
};

peer *peer_find(const char *name)
{
    for (peer *p = peers; p->name; p++) {
        if (strcasecmp(name, p->name) == 0 || (p->alias && strcasecmp(name, p->alias) == 0))
            return p;
    }
    return NULL;
}

bool peer_is_installed(peer *p)
{
    return p->program || p->launcher->prepare(p);
}

bool peer_is_tinge(const peer *p)
{
    return strncmp(p->name, "tinge", strlen("tinge")) == 0;
}

bool peer_can_run(const peer *p, workload_kind kind)
{
    return (p->kinds >> kind) & 1;
}

static void add_count(child_command *command, const char *name, uint64_t count)
{
    if (count)
        child_command_add(command, text_printf("--%s=%" PRIu64, name, count));
}

static char *job_file(file_role role, char *name)
{
    char *path = locate_or_exit(role, "tools/bench/jobs", name, EXIT_FAILURE);

    free(name);
    return path;
}

static void add_job_command(const peer *p, const workload *w, const plan *job,
                            child_command *command)
{
    child_command_add(command, job_file(FILE_HELPER, text_printf("tinge-bench-job")));
    add_words(command, "--script");
    child_command_add(command, job_file(FILE_DATA, text_printf("%s.sh", w->name)));
    add_words(command, "--expected");
    child_command_add(command, job_file(FILE_DATA, text_printf("%s.txt", w->name)));
    add_count(command, "size", job->size);
    add_words(command, "--");
    add_prefix(p, command);
    if (job->kind == KIND_SCHEME_JOB)
        child_command_add(command,
                          job_file(FILE_HELPER, text_printf("tinge-bench-scheme-%s", p->alias)));
}

child_command peer_command(const peer *p, const workload *w, const plan *job)
{
    child_command command = { .cpus = job->cpus, .exact_timers = job->sleep };

    if (kind_is_job(job->kind)) {
        add_job_command(p, w, job, &command);
        return command;
    }
    p->launcher->begin_command(p, job, &command);
    child_command_add(&command, text_printf("--kind=%s", kind_names[job->kind]));
    add_count(&command, "size", job->size);
    add_count(&command, "closed", job->closed);
    add_count(&command, "operations", job->operations);
    add_count(&command, "rate", job->rate);
    add_count(&command, "collections", job->collections);
    add_count(&command, "threads", job->threads);
    add_count(&command, "seed", job->seed);
    add_count(&command, "max-heap", job->max_heap_bytes);
    if (job->no_limit)
        child_command_add(&command, text_printf("--no-limit=true"));
    else if (!job->max_heap_bytes)
        child_command_add(&command, text_printf("--heap-factor=%g", job->heap_factor));
    if (job->sleep)
        child_command_add(&command, text_printf("--sleep=true"));
    if (job->seconds > 0)
        child_command_add(&command, text_printf("--seconds=%g", job->seconds));
    return command;
}
