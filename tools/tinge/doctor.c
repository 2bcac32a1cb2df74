/* doctor.c: `tinge doctor`, which reports on the machine and changes nothing. */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/flags.h"
#include "common/json.h"
#include "common/units.h"
#include "os/machine.h"
#include "os/memory.h"
#include "os/numa.h"
#include "settings/settings.h"
#include "tinge/commands.h"
#include "tinge/probes.h"

#define REPORT_VERSION 1
#define REASON_BYTES 256

/* Leaves in `reason`, which is shared memory, why the feature is absent, or the empty string. The
 * attempt is made in a child, since a seccomp filter may answer it by killing the process. */
static void attempt(const probe *p, char *reason)
{
    int status;

    reason[0] = '\0';
    pid_t child = fork();
    if (child == 0) {
        const char *step = p->attempt();

        if (step)
            snprintf(reason, REASON_BYTES, "%s%s%s", step, errno ? ": " : "",
                     errno ? strerror(errno) : "");
        _exit(EXIT_SUCCESS);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(EXIT_FAILURE, "cannot try the feature '%s'", p->title);
    if (WIFSIGNALED(status))
        snprintf(reason, REASON_BYTES, "the attempt was killed: %s", strsignal(WTERMSIG(status)));
}

static void examine_features(json_t *features)
{
    char *reason =
        mmap(NULL, REASON_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (reason == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map a page");
    signal(SIGCHLD, SIG_DFL);
    for (const probe *p = probes; p->key; p++) {
        json_t *feature = put_object(features, p->key);

        attempt(p, reason);
        put_flag(feature, "present", !reason[0]);
        put_text(feature, "reason", reason[0] ? reason : NULL);
        put_text(feature, "needs", p->needs);
        put_text(feature, "cost_of_absence", p->cost);
    }
    munmap(reason, REASON_BYTES);
}

static void examine_machine(json_t *machine)
{
    tinge_machine limits = tinge_machine_read("");
    size_t address_space = tinge_address_space_left();
    struct utsname system;

    uname(&system);
    tinge_numa_init();
    put_text(machine, "kernel", system.release);
    put_text(machine, "architecture", system.machine);
    put_count(machine, "page_bytes", tinge_kernel_page_bytes());
    put_count(machine, "cpus", limits.cpus);
    put_count(machine, "numa_nodes", tinge_numa_node_count());
    put_count(machine, "memory_bytes", limits.memory_bytes);
    if (address_space != SIZE_MAX)
        put_count(machine, "address_space_bytes", address_space);
}

/* A bad TINGE_* variable is named on stderr. */
static bool examine_settings(json_t *report)
{
    tinge_settings settings;

    tinge_settings_default(&settings);
    if (!tinge_settings_resolve(&settings))
        return false;

    json_t *in_force = put_object(report, "settings");
    put_count(in_force, "max_heap_bytes", settings.max_heap_bytes);
    put_count(in_force, "workers", settings.workers);
    return true;
}

static void print_figure(const char *title, const json_t *object, const char *key,
                         short_text (*format)(double))
{
    const json_t *figure = json_object_get(object, key);

    if (figure)
        printf("  %-28s%s\n", title, format(json_number_value(figure)).text);
}

static void print_report(const json_t *report)
{
    const json_t *machine = json_object_get(report, "machine");
    const json_t *settings = json_object_get(report, "settings");

    printf("Linux %s on %s\n", json_string_value(json_object_get(machine, "kernel")),
           json_string_value(json_object_get(machine, "architecture")));
    print_figure("Processors allowed", machine, "cpus", format_count);
    print_figure("Memory allowed", machine, "memory_bytes", format_bytes);
    print_figure("Address space allowed", machine, "address_space_bytes", format_bytes);
    print_figure("NUMA nodes", machine, "numa_nodes", format_count);
    print_figure("Kernel page", machine, "page_bytes", format_bytes);
    print_figure("Heap limit", settings, "max_heap_bytes", format_bytes);
    print_figure("Collector workers", settings, "workers", format_count);

    printf("\nKernel features\n");
    for (const probe *p = probes; p->key; p++) {
        const json_t *feature = json_object_get(json_object_get(report, "features"), p->key);
        const char *reason = json_string_value(json_object_get(feature, "reason"));

        if (reason)
            printf("  %-28sMISSING (%s)\n      It needs %s.\n      %s\n", p->title, reason,
                   p->needs, p->cost);
        else
            printf("  %-28spresent\n", p->title);
    }
}

int doctor_main(int argc, char **argv)
{
    bool as_json = false;
    const flag flags[] = {
        { "--json", NULL, "print the result as JSON", .on = &as_json },
        { 0 },
    };
    const command_line line = {
        .command = "tinge doctor",
        .synopsis = "[OPTIONS]",
        .description = "Tries each kernel feature that Tinge can use, and says what each absence "
                       "costs.\nThe status is 1 only if a TINGE_* variable has a bad value.",
        .tables = { flags },
    };

    if (flags_parse(&line, argc, argv) > 0)
        flags_fail(&line, "it takes no operand, and was given '%s'", argv[0]);

    json_t *report = document_create("tinge-doctor", REPORT_VERSION);
    examine_machine(put_object(report, "machine"));
    bool healthy = examine_settings(report);
    examine_features(put_object(report, "features"));

    if (as_json)
        return document_print(report) && healthy ? EXIT_SUCCESS : EXIT_FAILURE;
    print_report(report);
    json_decref(report);
    return healthy ? EXIT_SUCCESS : EXIT_FAILURE;
}
