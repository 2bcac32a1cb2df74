/* peers.c: the table of peers, and the launcher of those that run the C workloads. */
#include "bench/driver/peers.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "bench/driver/foreign.h"
#include "common/locate.h"
#include "common/text.h"

#define EVERY_KIND ((1U << KIND_COUNT) - 1)
#define COLLECTOR_KINDS                                                                            \
    (EVERY_KIND & ~(1U << KIND_WEAK | 1U << KIND_EPHEMERONS | 1U << KIND_FIBERS))
#define ALLOCATOR_KINDS (COLLECTOR_KINDS & ~(1U << KIND_PAUSES | 1U << KIND_MARK))
#define PORTED_KINDS (ALLOCATOR_KINDS & ~(1U << KIND_FLOOR))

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

static void begin_preloaded_command(const peer *p, const plan *job, child_command *command)
{
    child_command_add(command, own_path());
    child_command_add(command, text_printf("run"));
    begin_runner_command(p, job, command);
}

static const peer_launcher native = { find_runner, begin_runner_command };
static const peer_launcher preloaded = { find_runner, begin_preloaded_command };

peer peers[] = {
    { "tinge", "colored", "Tinge in the colored mode", REINSTALL, &native, "tinge-bench-colored",
      .kinds = EVERY_KIND, .compared = true },
    { "tinge-plain", "plain", "Tinge in the plain mode", REINSTALL, &native, "tinge-bench-plain",
      .kinds = EVERY_KIND, .compared = true },
    { "tinge-fixed", "fixed", "Tinge in the fixed mode", REINSTALL, &native, "tinge-bench-fixed",
      .kinds = EVERY_KIND, .compared = true },
    { "tinge-1gen", "one-generation", "Tinge in the colored mode, with one generation", REINSTALL,
      &native, "tinge-bench-colored", "one-generation", .kinds = EVERY_KIND },
    { "tinge-unthreaded", "unthreaded", "Tinge in the colored mode, with no collector thread",
      REINSTALL, &native, "tinge-bench-colored", "unthreaded", .kinds = EVERY_KIND },
    { "tinge-malloc", "preloaded", "Tinge preloaded, under the malloc version", REINSTALL,
      &preloaded, "tinge-bench-malloc", .kinds = ALLOCATOR_KINDS },
    { "boehm", NULL, "Boehm's collector as it comes", GET_BOEHM, &native, "tinge-bench-boehm",
      .kinds = COLLECTOR_KINDS, .compared = true },
    { "boehm-tuned", NULL, "Boehm's, with interior pointers off and parallel marking on", GET_BOEHM,
      &native, "tinge-bench-boehm", "tuned", .kinds = COLLECTOR_KINDS, .compared = true },
    { "glibc", "malloc", "the C library's malloc and free", REINSTALL, &native,
      "tinge-bench-malloc", .kinds = ALLOCATOR_KINDS, .compared = true },
    { "mimalloc", NULL, "mimalloc's malloc and free",
      "install mimalloc (libmimalloc-dev), then build Tinge again", &native, "tinge-bench-mimalloc",
      .kinds = ALLOCATOR_KINDS, .compared = true },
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

child_command peer_command(const peer *p, const plan *job)
{
    child_command command = { .cpus = job->cpus, .exact_timers = job->sleep };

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
