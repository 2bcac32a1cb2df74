/* session.c: interleaving trials, and the report's outer parts. */
#include "bench/driver/session.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "common/text.h"
#include "os/machine.h"

#define REPORT_VERSION 1

#ifdef __OPTIMIZE__
#define IS_SLOW_BUILD TINGE_ASSERTS
#else
#define IS_SLOW_BUILD 1
#endif

void session_add(session *s, trial t)
{
    s->trials = reallocarray(s->trials, s->count + 1, sizeof(*s->trials));
    if (!s->trials)
        errx(EXIT_FAILURE, "out of memory");
    s->trials[s->count++] = t;
}

void session_note_missing(session *s, const peer *p)
{
    json_t *note = json_pack("{ssss}", "peer", p->name, "advice", p->advice);
    bool is_noted = false;

    if (!s->missing_peers)
        s->missing_peers = json_array();
    for (size_t i = 0; i < json_array_size(s->missing_peers); i++)
        is_noted |= json_equal(json_array_get(s->missing_peers, i), note);
    if (!is_noted)
        json_array_append(s->missing_peers, note);
    json_decref(note);
}

static void run_one(const session *s, trial *t, uint64_t step)
{
    char *activity = text_printf("[%" PRIu64 "/%" PRIu64 "] %s on %s", step, s->runs * s->count,
                                 t->workload->name, t->peer->name);

    if (!t->failure) {
        trial_run(t, activity);
        if (t->failure)
            warnx("%s failed on %s: %s", t->workload->name, t->peer->name, t->failure);
    }
    free(activity);
}

bool session_run(session *s)
{
    bool passed = true;
    uint64_t step = 0;

    for (uint64_t round = 0; round < s->runs; round++) {
        if (s->noise.peer)
            trial_run(&s->noise, "measuring the machine's noise");
        for (size_t i = 0; i < s->count; i++) {
            run_one(s, &s->trials[i], ++step);
            passed &= !s->trials[i].failure;
        }
    }
    for (size_t i = 0; s->trace_directory && i < s->count; i++) {
        trial_trace(&s->trials[i], s->trace_directory);
        passed &= !s->trials[i].failure;
    }
    return passed;
}

/* AArch64 kernels give no model name. */
static void put_cpu_name(json_t *machine, const char *architecture)
{
    FILE *info = fopen("/proc/cpuinfo", "re");
    const char *name = architecture;
    char line[256];

    while (info && name == architecture && fgets(line, sizeof(line), info)) {
        const char *colon = strstr(line, ": ");

        line[strcspn(line, "\n")] = '\0';
        if (colon && strncmp(line, "model name", strlen("model name")) == 0)
            name = colon + 2;
    }
    put_text(machine, "cpu", name);
    if (info)
        fclose(info);
}

static void describe_machine(json_t *machine)
{
    tinge_machine limits = tinge_machine_read("");
    struct utsname system;

    uname(&system);
    put_cpu_name(machine, system.machine);
    put_count(machine, "cpus", limits.cpus);
    put_count(machine, "memory_bytes", limits.memory_bytes);
    put_text(machine, "kernel", system.release);
}

json_t *session_report(const session *s)
{
    json_t *report = document_create("tinge-bench", REPORT_VERSION);

    describe_machine(put_object(report, "machine"));
    json_object_set(report, "arguments", s->arguments);
    put_flag(report, "asserts", IS_SLOW_BUILD);
    put_count(report, "runs", s->runs);
    if (s->noise.peer) {
        json_t *noise = trial_result(&s->noise);

        json_object_set(report, "noise_floor", json_at(noise, "median.latency"));
        json_decref(noise);
    }
    json_array_extend(put_array(report, "missing_peers"), s->missing_peers);

    json_t *results = put_array(report, "results");
    for (size_t i = 0; i < s->count; i++)
        json_array_append_new(results, trial_result(&s->trials[i]));
    return report;
}

static void trial_free(trial *t)
{
    free(t->sweep);
    free(t->failure);
    json_decref(t->runs);
}

void session_free(session *s)
{
    for (size_t i = 0; i < s->count; i++)
        trial_free(&s->trials[i]);
    trial_free(&s->noise);
    json_decref(s->missing_peers);
    json_decref(s->arguments);
    free(s->trials);
}
